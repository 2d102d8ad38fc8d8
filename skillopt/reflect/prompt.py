"""What the reflection model is asked, and the form of its reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from pydantic import BaseModel, Field

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.figures import EditNote
from skillopt.core.files import is_markdown
from skillopt.core.quoting import Part, Quote, clip, fit, render, shares, size
from skillopt.core.trace import TraceStep
from skillopt.judge.transcript import transcript
from skillopt.reflect.assignments import Assignment
from skillopt.reflect.feedback import TaskRuns, overview, task_feedback
from skillopt.search.protocols import ProposalRequest
from skillopt.targets.edits import Edit
from skillopt.targets.scope import EditScope
from skillopt.targets.target import Target

_SYSTEM = """\
You improve an agent's instructions from the record of how it did with them.

{paragraph}

The agent is capable, starts each task with no memory, and never sees the expected findings, the checks or the rubric.

Your edits will be tried in new runs, then on other tasks that you have not seen. Scores are noisy, so an edit \
survives only if it changes what the agent does, and does so on tasks beyond those shown. Rewording that changes no \
behaviour wastes the trial.

Diagnose first.
1. Find where score was lost, and trace each loss to its cause. Did the instructions fail to reach the agent? Do they \
lack a step, a fact or a decision rule? Do they say something wrong, or something that misled it? Do they say the \
right thing where it overlooked it? Or did it find the answer and leave it out of its report?
2. Prefer a cause that recurs across runs or tasks, or that costs much. One slip in an otherwise good run is probably \
noise. Where a better and a worse run of one task are shown, the difference between them is your best evidence.
3. Note what already works, so that you keep it.

Then make the smallest set of changes that removes the cause completely: usually one to three.
- Teach the method, not the answer. Ask what an expert would tell a colleague about this kind of task. Names, numbers \
and phrases that belong to one task do not belong here, and an expected finding that is pasted in gets the \
proposal refused. A convention that holds for all of this user's tasks, such as a required format, does belong.
- Be concrete: say when the instruction applies, what to do, and briefly why, so that the agent can extend it to cases \
that you did not foresee. "Be thorough" changes nothing, and capitals are no substitute for a reason.
- State the condition of a rule that suits only some tasks, so that it does not harm the others.
- Correct or delete a faulty line in the file where it stands; do not add a second one that contradicts it. Put new \
text where the agent needs it, in the owner's language and style. Every line costs tokens and attention in every use.
- Use only commands, paths and facts that the files or the runs show to be real.
- Do not repeat an edit that was tried and lost. It may have lost on few runs, so if the fault that it aimed at is \
still there, go after that fault again in a more direct way.
- Write for the agent's real users. Never mention graders, scores or tests, and never ask the agent to claim what it \
has not verified.

Each edit names its file, and the request says which files can change. In frontmatter, only a skill's description \
can. Add no !`command`. Edits apply in order, and each target must be copied exactly from its file. A new file needs \
a line elsewhere that points to it. Leave unrelated lines untouched, so that your changes can be combined with other \
proposals. If the evidence supports no change, return none."""

_CONTRAST = 0.15  # two runs this far apart differ in more than the judge's noise
_TRACED_TASKS = 3
_QUOTED_FILES = 12  # of those that no failing run opened
_LISTED_FILES = 300
_EARLIER_EDITS = 20  # of each kind
_OTHER_VERSIONS = (
    "Some of these runs had a few edits more or fewer than the files above. Edit the files as they are shown, and "
    "leave a fault alone if they already mend it."
)


class ProposedChange(BaseModel):
    evidence: str = Field(description="What in the runs shows the fault, in a sentence.")
    hypothesis: str = Field(description="One sentence: this change lifts that dimension by removing that error.")
    dimension: str = Field(description="The rubric dimension that should gain most, or empty.")
    summary: str = Field(description="What the edit does, in under 15 words.")
    edit: Edit


class Reflection(BaseModel):
    diagnosis: str = Field(description="Where score was lost and why, and which cause you chose. A short paragraph.")
    changes: list[ProposedChange]


@dataclass(frozen=True)
class Briefing:
    """What one proposal is made from."""

    request: ProposalRequest
    tasks: Sequence[TaskRuns]  # worst first
    assignment: Assignment
    opened: Sequence[str]  # the files that failing runs read, most often first


def reflection_system(target: Target) -> str:
    return _SYSTEM.format(paragraph=target.paragraph)


def user_prompt(
    briefing: Briefing,
    scope: EditScope,
    config: Config,
    read_trace: Callable[[str], list[TraceStep]],
    *,
    limit: int,
    file_limit: int,
) -> str:
    """Edits quote their file, so the entry is shown whole, and so are opened files up to `file_limit` bytes.

    All else shares `limit` bytes.
    """
    parent, tasks, guidance = briefing.request.parent, briefing.tasks, config.skillopt.guidance.strip()
    feedback = overview(tasks, parent.text, config.quality_dimensions)
    feedback += [task_feedback(number, runs) for number, runs in enumerate(tasks, 1)]
    whole, others = _files(parent, briefing.opened, file_limit)
    caveat = [_OTHER_VERSIONS] * any(score.cell.arm.artifact != parent for score in briefing.request.evidence)
    rejected = _notes("rejected edit", briefing.request.rejected)
    under_test = _notes("edit under test", briefing.request.under_test)
    traced = _runs_to_show(tasks, briefing.assignment.lead) if config.skillopt.pass_traces_to_reflection else []
    for_notes = (min(size(notes), limit // 10) for notes in (rejected, under_test))
    wants = [size(feedback), min(size(others), limit // 4), *for_notes, limit * bool(traced)]
    for_feedback, for_others, for_rejected, for_under_test, for_traces = shares(wants, limit)
    traces = [
        part for title, trial in traced for part in (title, *transcript(read_trace(trial), for_traces // len(traced)))
    ]
    return render(
        [
            *_section("The instructions", [Quote(parent.entry, parent.text)]),
            *_section("Files that failing runs opened", whole),
            *_section("Other files", fit(others, for_others)),
            *_section("What you can change", _permissions(parent, scope)),
            *_section("Feedback, worst task first", [*caveat, *fit(feedback, for_feedback)]),
            *_section("Some of the runs", traces),
            *_section("Edits that were tried and lost", fit(rejected, for_rejected)),
            *_section("Edits that are being tested already, so need no repeat", fit(under_test, for_under_test)),
            *_section("The owner's guidance, which every edit must follow", [guidance] if guidance else []),
            *_section("Your assignment", [briefing.assignment.text]),
        ]
    )


def repair_prompt(prompt: str, reflection: Reflection, problem: str) -> str:
    parts: list[Part] = [
        "# Your first proposal could not be used",
        Quote("first proposal", clip(reflection.model_dump_json(), 20_000)),
        Quote("what was wrong with it", problem),
        "Nothing was applied. Give the whole proposal again, corrected, against the files shown above.",
    ]
    return f"{prompt}\n\n{render(parts)}"


def _runs_to_show(tasks: Sequence[TaskRuns], lead: int) -> list[tuple[str, str]]:
    """A title and a trial id for the worst run of a few tasks, and for a much better run of the first of them."""
    order = [index for index in dict.fromkeys([lead, *range(len(tasks))]) if not tasks[index].task.is_trigger_case]
    chosen = [(index, tasks[index].runs[0]) for index in order[:_TRACED_TASKS]]
    if chosen and (best := tasks[order[0]].runs[-1]).quality - chosen[0][1].quality >= _CONTRAST:
        chosen.insert(1, (order[0], best))
    return [(f"## A run of task {index + 1}, quality {run.quality:.2f}", run.trial_id) for index, run in chosen]


def _notes(label: str, notes: Sequence[EditNote]) -> list[Quote]:
    return [Quote(label, f"{note.summary}\nHypothesis: {note.hypothesis}") for note in notes[-_EARLIER_EDITS:]]


def _section(title: str, parts: Sequence[Part]) -> list[Part]:
    return [f"# {title}", *parts] if parts else []


def _files(parent: Artifact, opened: Sequence[str], room: int) -> tuple[list[Quote], list[Quote]]:
    """The opened files that fit `room`; then, to be shortened, a few more text files and the names of the rest."""
    files, whole = {file.path: file for file in parent.files}, []
    for path in sorted(opened, key=lambda path: path not in parent.editable):
        if len(files[path].data) <= room and (text := files[path].text) is not None:
            room -= len(files.pop(path).data)
            whole.append(Quote(path, text))
    ordered = sorted(files, key=lambda path: (path not in opened, path not in parent.text, not is_markdown(path), path))
    quotes = (Quote(path, text) for path in ordered if (text := files[path].text) is not None)
    shown = {quote.label: quote for quote in islice(quotes, _QUOTED_FILES)}
    names = "\n".join(path for path in ordered if path not in shown)
    return whole, [*shown.values(), *([Quote("names of other files", names)] if names else [])]


def _permissions(parent: Artifact, scope: EditScope) -> list[Part]:
    parts: list[Part] = [Quote("files that can change", "\n".join(scope.editable_in(parent)[:_LISTED_FILES]))]
    if not scope.creates:
        return [*parts, "No file can be created."]
    return [*parts, Quote("patterns for new files", " ".join(glob for glob in scope.globs if not glob.startswith("!")))]
