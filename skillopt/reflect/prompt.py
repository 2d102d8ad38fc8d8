"""What the reflection model is asked, and the form of its reply."""

from collections.abc import Callable, Sequence

from pydantic import BaseModel, Field

from skillopt.config.settings import Config
from skillopt.core.files import File
from skillopt.core.quoting import Part, Quote, clip, fit, render, shares, size
from skillopt.core.trace import Step
from skillopt.judge.transcript import transcript
from skillopt.reflect.assignments import Assignment
from skillopt.reflect.feedback import TaskRuns, overview, task_feedback
from skillopt.search.protocols import ProposalRequest
from skillopt.targets.edits import Edit

SYSTEM = """\
You improve a Claude Code skill from the record of how an agent did with it.

A skill is a SKILL.md file. At first the agent sees only its `description`, and decides from that whether to load \
it. Only then does it read the body, and it opens the files beside it only if the body gives it a reason to. The \
agent is capable, starts each task with no memory, and never sees the expected findings, the checks or the rubric.

Your edits will be tried in new runs, then on other tasks that you have not seen. Scores are noisy, so an edit \
survives only if it changes what the agent does, and does so on tasks beyond those shown. Rewording that changes no \
behaviour wastes the trial.

Diagnose first.
1. Find where score was lost, and trace each loss to its cause. Did the skill fail to load? Does it lack a step, a \
fact or a decision rule? Does it say something wrong, or something that misled the agent? Does it say the right \
thing where the agent overlooked it? Or did the agent find the answer and leave it out of its report?
2. Prefer a cause that recurs across runs or tasks, or that costs much. One slip in an otherwise good run is probably \
noise. Where a better and a worse run of one task are shown, the difference between them is your best evidence.
3. Note what already works, so that you keep it.

Then make the smallest set of changes that removes the cause completely: usually one to three.
- Teach the method, not the answer. Ask what an expert would tell a colleague about this kind of task. Names, numbers \
and phrases that belong to one task do not belong in the skill, and an expected finding that is pasted in gets the \
proposal refused. A convention that holds for all of this user's tasks, such as a required format, does belong.
- Be concrete: say when the instruction applies, what to do, and briefly why, so that the agent can extend it to cases \
that you did not foresee. "Be thorough" changes nothing, and capitals are no substitute for a reason.
- State the condition of a rule that suits only some tasks, so that it does not harm the others.
- Correct or delete a faulty instruction; do not add a second one that contradicts it. Put new text where the agent \
needs it, in the skill's own language and style. Every line costs tokens and attention in every future use.
- Use only commands, paths and facts that the skill, its files or the runs show to be real.
- If the skill did not load, no change to the body can help that run. Change the description: say what the skill does \
and for which kinds of request, in the words that users use, within 1,024 characters. If it loaded when unwanted, say \
what it is not for. Leave a description that works alone.
- Do not repeat an edit that was tried and lost. It may have lost on few runs, so if the fault that it aimed at is \
still there, go after that fault again in a more direct way.
- Write for the agent's real users. Never mention graders, scores or tests, and never ask the agent to claim what it \
has not verified.

Only SKILL.md can change, and in its frontmatter only the description. Add no !`command`. Edits apply in order, and \
each target must be copied exactly from SKILL.md. Leave unrelated lines untouched, so that your changes can be \
combined with other proposals. If the evidence supports no change, return none."""

_CONTRAST = 0.15  # two runs this far apart differ in more than the judge's noise
_TRACED_TASKS = 3
_QUOTED_FILES = 12
_REJECTED_EDITS = 20


class ProposedChange(BaseModel):
    evidence: str = Field(description="What in the runs shows the fault, in a sentence.")
    hypothesis: str = Field(description="One sentence: this change lifts that dimension by removing that error.")
    dimension: str = Field(description="The rubric dimension that should gain most, or empty.")
    summary: str = Field(description="What the edit does, in under 15 words.")
    edit: Edit


class Reflection(BaseModel):
    diagnosis: str = Field(description="Where score was lost and why, and which cause you chose. A short paragraph.")
    changes: list[ProposedChange]


def user_prompt(
    request: ProposalRequest,
    tasks: Sequence[TaskRuns],
    assignment: Assignment,
    files: Sequence[File],
    config: Config,
    read_trace: Callable[[str], list[Step]],
    limit: int,
) -> str:
    """`tasks` come worst first. The skill is shown whole, since edits quote it; all else shares `limit` bytes."""
    feedback = overview(tasks, request.parent, config.quality_dimensions)
    feedback += [task_feedback(number, runs) for number, runs in enumerate(tasks, 1)]
    references = _references(files, request.parent)
    rejected = [
        Quote("rejected edit", f"{note.summary}\nHypothesis: {note.hypothesis}")
        for note in request.rejected[-_REJECTED_EDITS:]
    ]
    traced = _runs_to_show(tasks, assignment.lead) if config.skillopt.pass_traces_to_reflection else []
    wants = [size(feedback), min(size(references), limit // 4), min(size(rejected), limit // 10), limit * bool(traced)]
    for_feedback, for_references, for_rejected, for_traces = shares(wants, limit)
    traces = [
        part for title, trial in traced for part in (title, *transcript(read_trace(trial), for_traces // len(traced)))
    ]
    return render(
        [
            *_section("The skill", [Quote("SKILL.md", request.parent)]),
            *_section("Files beside it, which you cannot change", fit(references, for_references)),
            *_section("Feedback, worst task first", fit(feedback, for_feedback)),
            *_section("Some of the runs", traces),
            *_section("Edits that were tried and lost", fit(rejected, for_rejected)),
            *_section("Your assignment", [assignment.text]),
        ]
    )


def repair_prompt(prompt: str, reflection: Reflection, problem: str) -> str:
    parts: list[Part] = [
        "# Your first proposal could not be used",
        Quote("first proposal", clip(reflection.model_dump_json(), 20_000)),
        Quote("what was wrong with it", problem),
        "Nothing was applied. Give the whole proposal again, corrected, against the SKILL.md shown above.",
    ]
    return f"{prompt}\n\n{render(parts)}"


def _section(title: str, parts: Sequence[Part]) -> list[Part]:
    return [f"# {title}", *parts] if parts else []


def _runs_to_show(tasks: Sequence[TaskRuns], lead: int) -> list[tuple[str, str]]:
    """A title and a trial id for the worst run of a few tasks, and for a much better run of the first of them."""
    order = [index for index in dict.fromkeys([lead, *range(len(tasks))]) if not tasks[index].task.is_trigger_case]
    chosen = [(index, tasks[index].runs[0]) for index in order[:_TRACED_TASKS]]
    if chosen and (best := tasks[order[0]].runs[-1]).quality - chosen[0][1].quality >= _CONTRAST:
        chosen.insert(1, (order[0], best))
    return [(f"## A run of task {index + 1}, quality {run.quality:.2f}", run.trial_id) for index, run in chosen]


def _references(files: Sequence[File], skill_text: str) -> list[Quote]:
    """Text files in full, those that the skill names first; the rest by name."""
    ordered = sorted(files, key=lambda file: (file.path not in skill_text, not file.path.endswith(".md"), file.path))
    shown = {file.path: file for file in [file for file in ordered if b"\0" not in file.data[:8000]][:_QUOTED_FILES]}
    quotes = [Quote(path, file.data.decode(errors="replace")) for path, file in shown.items()]
    others = "\n".join(file.path for file in ordered if file.path not in shown)
    return [*quotes, Quote("names of other files", others)] if others else quotes
