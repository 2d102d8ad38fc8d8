"""A run's conversations as the report shows them, cut so that a run of any size gives a page that opens."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from skillopt.core.pictures import Picture
from skillopt.core.text import shorten
from skillopt.core.trace import TraceStep, to_steps
from skillopt.report.downloads import Download, downloads, previews, trials_without_room
from skillopt.store.records import TrialEntry
from skillopt.store.store import Store

PAGE_CHARACTERS = 6_000_000  # of conversation, shared equally by the trials
TRIAL_CHARACTERS = 60_000
_MOST_FILES = 20
_STEP_CHARACTERS = 300  # the least that a step is cut to; past that, steps are left out


@dataclass
class TraceView:
    steps: list[TraceStep] = field(default_factory=list)
    downloads: list[Download] = field(default_factory=list)
    previews: list[Picture] = field(default_factory=list)
    lacks_room: bool = False  # for its files


class Conversations:
    def __init__(self, store: Store, shown: Sequence[TrialEntry]) -> None:
        self._store = store
        self._share = min(TRIAL_CHARACTERS, PAGE_CHARACTERS // max(1, len(shown)))
        self._without_room = trials_without_room(store, shown)
        self.reason_limit = self._share // 20  # for each of the judge's texts

    def of(self, entry: TrialEntry) -> TraceView:
        """Read when it is written, so that the run's traces are never all in memory."""
        if not (trial := self._store.trial(entry.trial_id)):
            return TraceView()
        steps = to_steps(trial.trace)
        if entry.trial_id in self._without_room:
            return TraceView(_fitted(steps, self._share), lacks_room=True)
        return TraceView(_fitted(steps, self._share), downloads(steps), previews(steps))


def _fitted(trace: Sequence[TraceStep], characters: int) -> list[TraceStep]:
    """The answer keeps up to a third of the room; the other steps share the rest."""
    answers = [replace(step, output=shorten(step.output, characters // 3)) for step in trace if step.kind == "answer"]
    # The prompt stands above the task's trials, and is repeated only to keep its place in a conversation.
    is_conversation = any(step.kind in ("history", "user") for step in trace)
    unshown = ("request", "answer", "picture", *([] if is_conversation else ["prompt"]))
    steps = _with_fewer_files([step for step in trace if step.kind not in unshown])
    room = characters - sum(len(answer.output) for answer in answers)
    half = max(1, room // _STEP_CHARACTERS // 2)
    if len(steps) > 2 * half + 1:
        steps = [
            *steps[:half],
            TraceStep("text", output=f"[… {len(steps) - 2 * half:,} steps left out …]"),
            *steps[-half:],
        ]
    each = room // max(1, len(steps))
    cut = [replace(step, input=shorten(step.input, each // 3), output=shorten(step.output, each)) for step in steps]
    return cut + answers


def _with_fewer_files(steps: Sequence[TraceStep]) -> list[TraceStep]:
    """Files end a trace, the most relevant first, so leaving out its middle would keep the least relevant."""
    files = [place for place, step in enumerate(steps) if step.kind == "file"]
    if len(files) <= _MOST_FILES + 1:
        return list(steps)
    others = TraceStep("file", output=f"[… {len(files) - _MOST_FILES:,} more left out …]")
    return [*steps[: files[_MOST_FILES]], others, *steps[files[-1] + 1 :]]
