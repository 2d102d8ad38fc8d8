"""One task's way through the gate."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from skillopt.core.failures import REASONS
from skillopt.core.formulas import mean
from skillopt.core.gate_results import Standing
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Cell, Score
from skillopt.verdict.no_regression.evidence import FALSE_ALARMS, Rule, Tally

FINISHES = "The agent finishes the task"
PASS_MARK = 0.7
MEETS_RUBRIC = f"The rubric's score is at least {PASS_MARK}"


def criteria_met(score: Score) -> dict[str, bool]:
    """By name. A task with no finding or check has only the rubric to go by."""
    if score.status != "scored":
        return {FINISHES: False}
    return {FINISHES: True, **(score.named_criteria or {MEETS_RUBRIC: (score.quality or 0.0) >= PASS_MARK})}


def is_met(score: Score, criterion: str) -> bool | None:
    """None if the judge could not tell. An agent that failed met nothing."""
    return criteria_met(score).get(criterion) if score.status == "scored" else False


@dataclass(eq=False)
class Inquiry:
    skill: str
    task: Task
    before: Arm | None  # None: the base has nothing to compare with
    after: Arm
    screening: list[Score] = field(default_factory=list)
    pairs: list[tuple[Score, Score]] = field(default_factory=list)
    tallies: dict[str, Tally] = field(default_factory=dict)  # of the criteria that the screening missed
    gap: str = ""  # why a run that it needed has no score

    def screening_cells(self, runs: int) -> list[Cell]:
        return [Cell(self.after, self.task.name, run, "finalist") for run in range(runs)]

    def pair_cells(self, pairs: int) -> list[Cell]:
        assert self.before
        name, first, screened = self.task.name, len(self.pairs), len(self.screening)
        return [
            cell
            for run in range(first, first + pairs)
            for cell in (Cell(self.before, name, run, "original"), Cell(self.after, name, screened + run, "finalist"))
        ]

    def add_screening(self, scores: list[Score]) -> None:
        self.gap = _gap(scores)
        self.screening = [score for score in scores if score.status != "skipped"]
        names = [name for score in self.screening for name in criteria_met(score)]
        if any(score.status == "agent_failed" for score in self.screening):
            names += self.task.graded or [MEETS_RUBRIC]  # a crash must not hide a finding that is lost
        for name in dict.fromkeys(names):
            if misses := sum(is_met(score, name) is False for score in self.screening):
                self.tallies[name] = Tally(len(self.screening), misses)

    def add_pairs(self, scores: list[Score]) -> None:
        """Up to the first that is incomplete: to go on past it would let the gaps choose the evidence."""
        for pair in zip(scores[::2], scores[1::2], strict=True):
            self.gap = _gap(pair)
            if self.gap:
                return
            self.pairs.append(pair)
            for name, tally in self.tallies.items():
                before, after = (is_met(score, name) for score in pair)
                if before is not None and after is not None:
                    self.tallies[name] = tally.with_pair(before, after)

    @property
    def is_suspect(self) -> bool:
        """By its screening."""
        return bool(self.tallies and self.before)

    @property
    def evidence(self) -> float:
        """A mean of e-values is one, and costs nothing where findings fail together."""
        return mean([tally.evidence for tally in self.tallies.values()]) if self.tallies else 0.0

    @property
    def looks_worse(self) -> bool:
        return self.is_suspect and bool(self._looking_worse())

    def is_confirmed(self, rule: Rule) -> bool:
        return self.evidence >= rule.bar

    def pairs_due(self, rule: Rule) -> int:
        if self.gap or not self.looks_worse or self.is_confirmed(rule):
            return 0
        return rule.pairs_due(self.evidence, len(self.pairs), len(self.tallies))

    @property
    def scores(self) -> tuple[list[Score], list[Score]]:
        """Before and after."""
        return [before for before, _ in self.pairs], [*self.screening, *(after for _, after in self.pairs)]

    @property
    def limit_of_base(self) -> str:
        """A limit, such as the allowance, that ended runs of the base and so alone excuses a miss of the change."""
        before = self.scores[0]
        limits = [score.reason for score in before if score.status == "agent_failed" and REASONS[score.reason].fix]
        finished = [score for score in before if score.status == "scored"]
        unexcused = (name for name in self.tallies if all(is_met(score, name) is not False for score in finished))
        return limits[0] if limits and any(map(self._always_missed, unexcused)) else ""

    def standing(self, rule: Rule) -> Standing:
        before, after = self.scores
        if self.is_confirmed(rule):
            return "regressed"
        never_finished = all(score.status == "agent_failed" for score in (*before, *after))
        if self.gap or ((never_finished or self.limit_of_base) and not self.pairs_due(rule)):
            return "not_run"
        if not self.tallies:
            return "passed"
        if self.looks_worse:
            return "suspect" if self.pairs else "unexamined"
        return "failing" if any(self._always_missed(name) for name in self.tallies) or not self.before else "cleared"

    def at_fault(self, rule: Rule) -> list[str]:
        """The criteria that its standing rests on."""
        tallies = self.tallies
        match self.standing(rule):
            case "regressed":
                names = [name for name, tally in tallies.items() if tally.evidence >= 1 / FALSE_ALARMS]
            case "suspect":
                names = self._looking_worse()
            case "failing" if self.before:
                names = [name for name in tallies if self._always_missed(name)]
            case _:
                names = list(tallies)
        return [FINISHES] if FINISHES in names else names

    def _looking_worse(self) -> list[str]:
        """Not one that no pair was scored on: more of them would not change that."""
        scored = {name: tally for name, tally in self.tallies.items() if tally.pairs or not self.pairs}
        return [name for name, tally in scored.items() if tally.looks_worse]

    def _always_missed(self, criterion: str) -> bool:
        return not any(is_met(score, criterion) for score in self.scores[1])


def _gap(scores: Iterable[Score]) -> str:
    return next((score.reason for score in scores if score.status == "skipped"), "")
