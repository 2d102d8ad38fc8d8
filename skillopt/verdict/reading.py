"""What one set of scores says: the overall difference, and the drops that the gate confirms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from skillopt.measure.cells import Cell, Score
from skillopt.measure.paired import Difference, Pair, paired_difference
from skillopt.verdict import gate
from skillopt.verdict.gate import ALPHA, Subject

Outcome = Literal["improved", "regressed", "inconclusive"]
PURPOSES: tuple[Literal["original", "finalist"], ...] = ("original", "finalist")


@dataclass(frozen=True)
class Reading:
    tasks: list[Subject]
    dimensions: list[Subject]
    second: dict[str, Subject]  # by task, from the second look's runs alone
    regressed: list[Subject]
    pairs: list[Pair]  # of the tasks that were scored on both sides
    overall: Difference | None
    alpha: float

    @property
    def is_better(self) -> bool:
        complete = len(self.pairs) == len(self.tasks)
        return self.overall is not None and complete and self.overall.interval(self.alpha)[0] > 0

    @property
    def outcome(self) -> Outcome:
        if self.regressed or (self.overall is not None and self.overall.p_drop < ALPHA / 2):
            return "regressed"
        return "improved" if self.is_better else "inconclusive"

    def suspects(self, tuned: Sequence[Subject]) -> list[Subject]:
        return [] if self.regressed else gate.by_suspicion([*self.tasks, *tuned])

    def statuses(self) -> list[gate.Status]:
        """Of the tasks, then of the dimensions."""
        looks = [(subject, self.second) for subject in self.tasks] + [(subject, {}) for subject in self.dimensions]
        better = self.is_better
        return [gate.status_of(subject, self.regressed, second, better_overall=better) for subject, second in looks]


def read(first_look: Sequence[Score], second_look: Sequence[Score], alpha: float) -> Reading:
    tasks, dimensions = _task_subjects(first_look), _dimension_subjects(first_look)
    second = _task_subjects(second_look)
    regressed = gate.confirmed_drops([*tasks, *dimensions], gate.FIRST_LOOK_ALPHA)
    regressed += gate.confirmed_drops(second, gate.SECOND_LOOK_ALPHA)
    pairs = [subject.pairs[0] for subject in tasks if subject.difference]
    overall = paired_difference(pairs) if pairs else None
    return Reading(tasks, dimensions, {each.name: each for each in second}, regressed, pairs, overall, alpha)


def _task_subjects(scores: Sequence[Score]) -> list[Subject]:
    pairs = _pairs([(score.cell, score.quality) for score in scores])
    return [gate.task_subject(name, pair) for name, pair in pairs.items()]


def _dimension_subjects(scores: Sequence[Score]) -> list[Subject]:
    return [
        gate.dimension_subject(name, [*_pairs([(score.cell, score.dimensions.get(name)) for score in scores]).values()])
        for name in dict.fromkeys(name for score in scores for name in score.dimensions)
    ]


def _pairs(values: Sequence[tuple[Cell, float | None]]) -> dict[str, tuple[list[float], list[float]]]:
    pairs: dict[str, tuple[list[float], list[float]]] = {}
    for cell, value in values:
        sides = pairs.setdefault(cell.task, ([], []))
        if value is not None:
            sides[PURPOSES.index(cell.purpose)].append(value)
    return pairs
