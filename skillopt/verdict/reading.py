"""What one set of scores says: the overall difference, and the drops that the gate confirms."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from skillopt.core.formulas import mean
from skillopt.measure.cells import Score
from skillopt.measure.paired import Difference, Pair, paired_difference, pooled_variance
from skillopt.verdict import gate
from skillopt.verdict.doubts import doubted_error, extra_failures
from skillopt.verdict.gate import Subject
from skillopt.verdict.levels import ALPHA, Bar
from skillopt.verdict.shorter import for_ruling_out_loss
from skillopt.verdict.sides import PURPOSES, pairs_by_task

Outcome = Literal["improved", "regressed", "inconclusive"]


@dataclass(frozen=True)
class Reading:
    tasks: list[Subject]
    dimensions: list[Subject]
    findings: list[Subject]  # those that some runs met and others missed
    second: dict[str, Subject]  # by task or finding, from the second look's runs alone
    regressed: list[Subject]
    pairs: list[Pair]  # of the tasks that were scored on both sides
    overall: Difference | None
    bar: Bar

    @property
    def outcome(self) -> Outcome:
        margin = self.bar.margin
        if self.regressed or self._is_below(-(margin or 0.0)):
            return "regressed"
        holds = self._is_above(0.0) if margin is None else self._is_above(-margin) and not self.doubted_tasks
        return "improved" if holds else "inconclusive"

    @property
    def doubted_tasks(self) -> list[str]:
        """Those with a finding that was met less often, and that no second look has cleared."""
        statuses = ((each.task, gate.status_of(each, self.regressed, self.second)) for each in self.findings)
        return list(dict.fromkeys(task for task, status in statuses if status == "suspect"))

    @property
    def noise(self) -> float:
        """The standard deviation of one task's runs on one side."""
        return math.sqrt(pooled_variance(side for pair in self.pairs for side in pair)[0])

    def suspects(self, tuned: Sequence[Subject]) -> list[str]:
        """The tasks that are worth a second look."""
        return [] if self.regressed else gate.by_suspicion([*self.tasks, *tuned, *self.findings], self.noise)

    def statuses(self) -> list[gate.Status]:
        """Of the tasks, then of the dimensions."""
        looks = [(subject, self.second) for subject in self.tasks] + [(subject, {}) for subject in self.dimensions]
        better = self._is_above(0.0)
        return [gate.status_of(subject, self.regressed, second, better_overall=better) for subject, second in looks]

    def _is_above(self, gain: float) -> bool:
        complete = len(self.pairs) == len(self.tasks)
        return self.overall is not None and complete and self.overall.interval(self.bar.alpha)[0] > gain

    def _is_below(self, gain: float) -> bool:
        if self.overall is None:
            return False
        return replace(self.overall, gain=self.overall.gain - gain).p_drop < ALPHA / 2 * self.bar.gate_share


def read(first_look: Sequence[Score], second_look: Sequence[Score], bar: Bar) -> Reading:
    tasks, dimensions, findings = _tasks(first_look), _dimensions(first_look), _findings(first_look)
    doubted, on_trial = {each.name for each in findings if each.dropped}, {each.name for each in tasks}
    varying = [each for each in findings if each.varies]  # no other can show a drop, so none other counts as a test
    tasks_again = _tasks(second_look)
    findings_again = [each for each in _findings(second_look) if each.name in doubted or each.task not in on_trial]
    families = (
        ([*tasks, *dimensions], gate.FIRST_LOOK_ALPHA),
        (varying, gate.FIRST_LOOK_ALPHA),
        (tasks_again, gate.SECOND_LOOK_ALPHA),
        ([each for each in findings_again if each.varies], gate.SECOND_LOOK_ALPHA),
    )
    regressed = [each for family, alpha in families for each in gate.confirmed_drops(family, alpha * bar.gate_share)]
    pairs = [subject.pairs[0] for subject in tasks if subject.difference]
    second = {each.name: each for each in (*tasks_again, *findings_again)}
    return Reading(tasks, dimensions, varying, second, regressed, pairs, _overall(pairs, first_look, bar), bar)


def _overall(pairs: Sequence[Pair], scores: Sequence[Score], bar: Bar) -> Difference | None:
    if not pairs:
        return None
    found = paired_difference(pairs)
    after = [score for _, side in pairs for score in side]
    if bar.margin is not None:
        return for_ruling_out_loss(found, pairs, bar)
    if found.gain <= 0:
        return found
    error = doubted_error(found.error, mean(after), len(after), extra_failures(scores), bar.steady_runs)
    return replace(found, error=error)


def _tasks(scores: Sequence[Score]) -> list[Subject]:
    return [gate.task_subject(name, pair) for name, pair in pairs_by_task(scores, lambda each: each.quality).items()]


def _dimensions(scores: Sequence[Score]) -> list[Subject]:
    def subject(name: str) -> Subject:
        return gate.dimension_subject(name, [*pairs_by_task(scores, lambda each: each.dimensions.get(name)).values()])

    return list(map(subject, dict.fromkeys(name for score in scores for name in score.dimensions)))


def _findings(scores: Sequence[Score]) -> list[Subject]:
    outcomes: defaultdict[tuple[str, str], tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for score in scores:
        for text, met in score.findings.items():
            outcomes[score.cell.task, text][PURPOSES.index(score.cell.purpose)].append(float(met))
    return [gate.finding_subject(task, text, pair) for (task, text), pair in outcomes.items() if all(pair)]
