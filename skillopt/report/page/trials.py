"""A run's trials by task and side, each with its place on the page."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from skillopt.core.artifact import Manifest
from skillopt.core.formulas import mean
from skillopt.core.judgment import Judgment
from skillopt.core.trials import TrialRecord
from skillopt.report.stored import trial_entries
from skillopt.store.records import RunRecord, TaskRecord, TrialEntry
from skillopt.store.store import Store

MOST_TRIALS = 2_000

PageColumn = Literal["before", "after", "edited"]  # edited: a version with edits, in the search


@dataclass(frozen=True)
class Graded:
    """One finding or check in one run."""

    met: bool | None  # None: the judge could not tell
    evidence: str


@dataclass(eq=False)
class PageTrial:
    entry: TrialEntry
    record: TrialRecord | None
    judgment: Judgment | None
    side: PageColumn
    in_search: bool
    anchor: str
    is_shown: bool = False

    @cached_property
    def criteria(self) -> dict[str, Graded]:
        """Findings, then checks, under the names that results give them."""
        if not self.judgment:
            return {}
        scored = [each for each in self.judgment.findings if not each.unscored]
        named = zip(self.judgment.scored_findings, scored, strict=True)
        return (
            {each.finding: Graded(None, each.evidence) for each in self.judgment.findings}
            | {name: Graded(each.met, each.evidence) for name, each in named}
            | {each.name: Graded(each.passed, each.detail) for each in self.judgment.checks}
        )


@dataclass
class TrialColumn:
    """One side's runs of a task, the lowest score first."""

    side: PageColumn
    trials: list[PageTrial]

    @property
    def scores(self) -> list[float]:
        return [trial.entry.quality for trial in self.trials if trial.entry.quality is not None]

    @property
    def mean(self) -> float | None:
        return mean(self.scores) if self.scores else None

    @property
    def failed(self) -> list[PageTrial]:
        return [trial for trial in self.trials if trial.entry.status == "agent_failed"]

    def graded_on(self, criterion: str) -> list[PageTrial]:
        """Those that missed it come first."""
        graded = (trial for trial in self.trials if criterion in trial.criteria)
        return sorted(graded, key=lambda trial: (False, True, None).index(trial.criteria[criterion].met))

    def tally(self, criterion: str) -> tuple[int, int]:
        """The runs that met it, and those in which it was scored."""
        outcomes = [trial.criteria[criterion].met for trial in self.graded_on(criterion)]
        return outcomes.count(True), len(outcomes) - outcomes.count(None)


@dataclass
class TaskTrials:
    name: str
    record: TaskRecord | None
    anchor: str
    trials: list[PageTrial] = field(default_factory=list)

    @cached_property
    def measured(self) -> list[TrialColumn]:
        """The runs of a verdict or an eval."""
        return _columns(trial for trial in self.trials if not trial.in_search)

    @cached_property
    def searched(self) -> list[TrialColumn]:
        return _columns(trial for trial in self.trials if trial.in_search)

    @property
    def columns(self) -> list[TrialColumn]:
        """Those that the task opens with."""
        return self.measured or self.searched

    def column(self, side: PageColumn) -> TrialColumn:
        return next((each for each in self.columns if each.side == side), TrialColumn(side, []))


class PageTrials:
    """All but the traces, which `Conversations` reads one at a time."""

    def __init__(self, store: Store, run: RunRecord) -> None:
        self.tasks: dict[str, TaskTrials] = {}
        self.by_id: dict[str, PageTrial] = {}
        for task in store.entries(run.run_id, TaskRecord):
            self._task(task.name).record = task
        original = run.original_id or Manifest(run.original_text, {}).id
        for number, entry in enumerate(trial_entries(store, run.run_id), 1):
            in_search = run.kind == "optimize" and entry.purpose == "search"
            side: PageColumn = "before" if entry.purpose == "original" else "after"
            if in_search:
                side = "before" if entry.candidate == original else "edited"
            judgment = store.get(Judgment, entry.judgment_key) if entry.judgment_key else None
            trial = PageTrial(entry, store.trial_record(entry.trial_id), judgment, side, in_search, f"run-{number}")
            self.by_id[entry.trial_id] = trial
            self._task(entry.task).trials.append(trial)
        self.shown = _most_telling_first(self.tasks.values())[:MOST_TRIALS]
        for trial in self.shown:
            trial.is_shown = True

    @property
    def with_runs(self) -> list[TaskTrials]:
        return [task for task in self.tasks.values() if task.trials]

    @property
    def sides(self) -> list[PageColumn]:
        """Those that some task opens with."""
        found = {column.side for task in self.tasks.values() for column in task.columns}
        return [side for side in _ORDER if side in found]

    def anchor_of(self, trial: PageTrial) -> str:
        """That of its task, if the page leaves it out."""
        return trial.anchor if trial.is_shown else self.tasks[trial.entry.task].anchor

    def _task(self, name: str) -> TaskTrials:
        return self.tasks.setdefault(name, TaskTrials(name, None, f"task-{len(self.tasks) + 1}"))


_ORDER: tuple[PageColumn, ...] = ("before", "after", "edited")


def criteria_of(columns: Sequence[TrialColumn]) -> list[str]:
    """Those that the last column met least come first."""

    def shares_met(name: str) -> tuple[float, float]:
        (met_first, runs_first), (met, runs) = columns[0].tally(name), columns[-1].tally(name)
        return (met / runs if runs else 1.0), -(met_first / runs_first if runs_first else 0.0)

    names = dict.fromkeys(name for column in columns for trial in column.trials for name in trial.criteria)
    return sorted(names, key=shares_met)


def _columns(trials: Iterable[PageTrial]) -> list[TrialColumn]:
    def lowest_first(trial: PageTrial) -> tuple[bool, float, int, int, str]:
        entry = trial.entry
        return entry.quality is None, entry.quality or 0.0, entry.cycle, entry.run, entry.trial_id

    ordered = sorted(trials, key=lowest_first)
    columns = (TrialColumn(side, [trial for trial in ordered if trial.side == side]) for side in _ORDER)
    return [column for column in columns if column.trials]


def _most_telling_first(tasks: Iterable[TaskTrials]) -> list[PageTrial]:
    """The lowest run of every task and side, before the second lowest of any."""
    ranked = [
        ((is_aside, place), trial)
        for task in tasks
        for is_aside, columns in ((False, task.columns), (True, task.searched if task.measured else []))
        for column in columns
        for place, trial in enumerate(column.trials)
    ]
    return [trial for _, trial in sorted(ranked, key=lambda each: each[0])]
