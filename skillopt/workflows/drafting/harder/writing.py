"""Has the model write one task for each aim, and drops those whose support is not really there."""

from collections.abc import Sequence
from functools import partial

from pydantic import BaseModel, ConfigDict, Field

from skillopt.agents.kinds import AGENTS
from skillopt.core.quoting import Part, Quote, fit, render
from skillopt.core.tasks import Task
from skillopt.core.text import one_line
from skillopt.reflect.coverage import PROMPT_BYTES
from skillopt.reflect.questions import Questions
from skillopt.suite.answers import SavedResults
from skillopt.suite.drafting import DraftedFile, DraftedTask, accept, as_case, how_it_works, quoted_task, related_task
from skillopt.suite.support import find_support, given_texts
from skillopt.workflows.drafting.harder.aims import Aim
from skillopt.workflows.drafting.harder.drafts import HardDraft, Outcome
from skillopt.workflows.drafting.harder.records import TriedTask
from skillopt.workflows.inputs import Inputs

_SYSTEM = """\
You write hard, fair test tasks for an agent's instructions, called the skill below. The agent gets one task's prompt \
and files, {works}, and cannot ask the user anything. A judge then reads its work against the task's findings. The \
skill passes the tasks that it has. Yours will be run, and only those that it fails are kept.

Write one task for each aim:
- For an untested section: a request in which that section decides the right result, and where an agent that skims \
it, or never opens its file, goes wrong. Leave the aim out if the section asks for nothing that a task could show.
- For a missed finding: a new situation that needs the same thing, and makes it easier to overlook.
- For a variation: stay close to the task, and change one detail so that a rule of the skill almost applies but must \
not, or applies where it does not seem to, or meets another rule.

- Write each prompt as a real user would, in the language of the existing tasks, and so that it is plainly a job for \
this skill. Do not name the skill or hint at the findings.
- Each task stands alone: whatever its prompt refers to is in the prompt or in its files. It gets no other task's \
setup or earlier messages. Keep files under 60 lines.
- Give 1 to 4 findings. Each is one specific statement, in your own words, that a reader of the transcript can call \
met or unmet.
- Hard is not unfair. With each finding, quote the sentence or line that requires it or makes it true, from the skill, \
the prompt or the task's files. Copy it exactly, in one piece, with its Markdown. A program looks for it, and drops \
the whole task if one quotation is not found. Expect nothing that rests only on your taste or on outside knowledge."""


class SupportedFinding(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str
    quote: str = Field(description="Copied exactly from the skill, the prompt or one of the task's files.")


class HarderTask(BaseModel):
    model_config = ConfigDict(extra="forbid")

    aim: int = Field(description="Its number.")
    name: str = Field(description="A few lower-case words joined by hyphens.")
    drafted_from: str = Field(description="The task of the suite whose situation, files or answer it shares, if any.")
    reuses_files: bool = Field(description="Whether the agent also gets the files of the task in drafted_from.")
    prompt: str
    files: list[DraftedFile]
    findings: list[SupportedFinding]


class HarderTasks(BaseModel):
    model_config = ConfigDict(extra="forbid")

    harder_tasks: list[HarderTask]


def write_tasks(
    aims: Sequence[Aim], inputs: Inputs, earlier: Sequence[Task], tried: Sequence[TriedTask], questions: Questions
) -> list[HardDraft]:
    """`earlier` are this selection's drafts so far, which no new one may repeat."""
    prompt = _prompt(aims, inputs, tried, min(PROMPT_BYTES, questions.model.prompt_bytes))
    system = _SYSTEM.format(works=agent_works(inputs))
    reply = questions.ask(system, prompt, HarderTasks, partial(_require_known_aims, len(aims)))
    drafts: list[HardDraft] = []
    for written in reply.harder_tasks:
        known = [*inputs.tasks, *earlier, *(draft.task for draft in drafts)]
        drafts.append(_checked(written, aims[written.aim - 1], inputs, known))
    return drafts


def agent_works(inputs: Inputs) -> str:
    return how_it_works(has_tools=AGENTS[inputs.config.runner.agent].abilities.workspace)


def _prompt(aims: Sequence[Aim], inputs: Inputs, tried: Sequence[TriedTask], limit: int) -> str:
    skill, graded = inputs.artifact, [task for task in inputs.tasks if not task.is_trigger_case]
    earlier = [Quote(f"earlier draft, {each.result}", each.prompt) for each in tried]
    per_aim = limit // 2 // len(aims)
    return render(
        [
            "# The skill",
            *fit([Quote(skill.entry, skill.text)], limit // 4),
            "# The suite",
            *fit([quoted_task(task) for task in graded], limit // 6),
            *(["# Tried already, and not to be repeated", *fit(earlier, limit // 16)] if earlier else []),
            *(part for number, aim in enumerate(aims, 1) for part in _aim_parts(number, aim, inputs, per_aim)),
            f"Write the tasks for aims 1 to {len(aims)}.",
        ]
    )


def _aim_parts(number: int, aim: Aim, inputs: Inputs, limit: int) -> list[Part]:
    quotes = [Quote(f"aim {number}: section of {each.path}", each.text.strip()) for each in aim.sections]
    if aim.task is None:
        return [f"# Aim {number}: an untested section", *fit(quotes, limit)]
    about = [Quote(f"aim {number}: {(task := quoted_task(aim.task)).label}", task.text)]
    about += [Quote(f"aim {number}: missed finding", aim.miss.finding)] if aim.miss else []
    own_files = [] if aim.task in inputs.tasks else ["This task is not in the suite, so write out any files."]
    heading = f"# Aim {number}: {'a missed finding' if aim.miss else 'a variation'}"
    return [heading, *fit(about, limit // 2), *own_files, *fit(quotes, limit // 2)]


def _require_known_aims(count: int, reply: HarderTasks) -> None:
    numbers = [task.aim for task in reply.harder_tasks]
    if len(set(numbers)) < len(numbers) or not all(1 <= number <= count for number in numbers):
        raise ValueError(f"write at most one task for each of the aims 1 to {count}")


def _checked(written: HarderTask, aim: Aim, inputs: Inputs, known: Sequence[Task]) -> HardDraft:
    quotes = {text: each.quote for each in written.findings if (text := each.text.strip())}
    plain = DraftedTask(
        name=written.name,
        kind="edge_case",
        drafted_from=_source(written, aim, inputs.tasks) or "",
        reuses_files=written.reuses_files,
        prompt=written.prompt,
        files=written.files,
        expected_findings=list(quotes),
    )
    task = accept(plain, known, is_variation=aim.task is not None)
    if task is None:
        reason = "it repeats a task, has no prompt or finding, or has files that cannot be placed"
        return HardDraft(
            Task(one_line(written.name, 60), written.prompt), aim.name, outcome=Outcome("unusable", reason)
        )
    texts = given_texts(inputs.artifact, task)
    found = {finding: find_support(finding, quote, texts) for finding, quote in quotes.items()}
    draft = HardDraft(task, aim.name, as_case(task, plain), tuple(filter(None, found.values())))
    if unsupported := [finding for finding, support in found.items() if support is None]:
        draft.outcome = Outcome("unfair", f"neither the skill nor the task has the quotation for: {unsupported[0]}")
    elif path := _taken_for_answer_key(task, inputs, known):
        draft.outcome = Outcome("unusable", f"it copies {path}, which trials would then lose as an answer key")
    return draft


def _source(written: HarderTask, aim: Aim, suite: Sequence[Task]) -> str | None:
    """The task of the suite whose side of the split the draft must follow. The model's word alone is not enough."""
    if aim.task:
        return aim.task.name if aim.task in suite else aim.task.drafted_from
    is_named = any(task.name == written.drafted_from for task in suite)
    return written.drafted_from if is_named else related_task(written.prompt, suite)


def _taken_for_answer_key(task: Task, inputs: Inputs, known: Sequence[Task]) -> str | None:
    """A file of the skill that would look like saved results if the suite had this task."""
    before, after = SavedResults(known, inputs.source), SavedResults([*known, task], inputs.source)
    paths = {file.path: inputs.folder / file.path for file in inputs.artifact.files}
    return next((name for name, path in paths.items() if after(path) and not before(path)), None)
