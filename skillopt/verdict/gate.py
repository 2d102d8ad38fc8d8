"""The regression gate: which tasks, dimensions and findings dropped past their threshold, and not by chance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from skillopt.core.figures import Change
from skillopt.core.formulas import mean
from skillopt.measure.paired import ROUNDING, Difference, Pair, holm, paired_difference
from skillopt.verdict.levels import ALPHA

TASK_THRESHOLD = 0.1
DIMENSION_THRESHOLD = 1.0
DIMENSION_SPAN = 4.0
FINDING_THRESHOLD = 0.5  # of the runs
SUSPICION = 1.0  # the standard errors of a drop that is worth more runs
# With "worse overall" at ALPHA / 2, these keep false alarms under ALPHA, with a margin for scores far from normal.
FIRST_LOOK_ALPHA = 0.005
SECOND_LOOK_ALPHA = 0.015

Status = Literal["improved", "unchanged", "regressed", "suspect", "unscored"]


@dataclass(frozen=True)
class Subject:
    """One task, dimension or finding, with its scores on the tasks that have some on both sides."""

    name: str
    pairs: Sequence[Pair]
    difference: Difference | None
    threshold: float
    span: float
    task: str = ""  # whose runs show more of it; empty for a dimension

    @property
    def dropped(self) -> bool:
        return self.difference is not None and self.difference.gain < -self.threshold - ROUNDING

    @property
    def repeated(self) -> bool:
        """One run a side shows no noise, and so supports no interval and no claim."""
        return sum(len(scores) for pair in self.pairs for scores in pair) > 2

    @property
    def p_drop(self) -> float:
        return self.difference.p_drop if self.difference else 1.0

    @property
    def varies(self) -> bool:
        return len({score for pair in self.pairs for scores in pair for score in scores}) > 1

    def spread(self, noise: float) -> float:
        """Of one run, given that of a task's score."""
        return noise


class FindingSubject(Subject):
    @property
    def p_drop(self) -> float:
        """Fisher's exact test: the chance that so few of all the runs that met it fall on the later side."""
        ((before, after),) = self.pairs
        met = round(sum(before) + sum(after))
        ways = (math.comb(len(after), n) * math.comb(len(before), met - n) for n in range(round(sum(after)) + 1))
        return sum(ways) / math.comb(len(before) + len(after), met)

    def spread(self, noise: float) -> float:
        rate = mean([score for scores in self.pairs[0] for score in scores])
        return math.sqrt(rate * (1 - rate))


def task_subject(name: str, pair: Pair) -> Subject:
    return Subject(name, [pair], paired_difference([pair]) if all(pair) else None, TASK_THRESHOLD, 1.0, name)


def finding_subject(task: str, text: str, pair: Pair) -> Subject:
    return FindingSubject(f"{task}: {text}", [pair], paired_difference([pair]), FINDING_THRESHOLD, 1.0, task)


def dimension_subject(name: str, pairs: Sequence[Pair]) -> Subject:
    complete = [pair for pair in pairs if all(pair)]
    difference = paired_difference(complete) if complete else None
    return Subject(name, complete, difference, DIMENSION_THRESHOLD, DIMENSION_SPAN)


def confirmed_drops(subjects: Sequence[Subject], alpha: float) -> list[Subject]:
    significant = holm([subject.p_drop for subject in subjects], alpha)
    return [subject for subject, sure in zip(subjects, significant, strict=True) if sure and subject.dropped]


def by_suspicion(subjects: Sequence[Subject], noise: float) -> list[str]:
    """The tasks that dropped or lost a finding, the surest drop first. `noise` is that between runs of a task."""

    def errors_down(subject: Subject) -> float:
        ((before, after),) = subject.pairs
        error = max(subject.spread(noise), ROUNDING) * math.sqrt(1 / len(before) + 1 / len(after))
        return (mean(before) - mean(after)) / error

    dropped = sorted((subject for subject in subjects if subject.dropped), key=errors_down, reverse=True)
    return list(dict.fromkeys(subject.task for subject in dropped if errors_down(subject) >= SUSPICION))


def status_of(
    subject: Subject, regressed: Sequence[Subject], second_looks: Mapping[str, Subject], *, better_overall: bool = False
) -> Status:
    """A few runs seldom prove one task's gain, so passing the threshold is enough once the overall gain is proven."""
    second = second_looks.get(subject.name)
    if subject.difference is None:
        return "unscored"
    if any(other is subject or other is second for other in regressed):
        return "regressed"
    if subject.dropped:
        cleared = second is not None and second.difference is not None and not second.dropped
        return "unchanged" if cleared else "suspect"
    proven = subject.difference.gain > 0 and subject.difference.p_value < ALPHA
    large = subject.repeated and subject.difference.gain > subject.threshold + ROUNDING
    return "improved" if proven or (large and better_overall) else "unchanged"


def change(subject: Subject, status: Status, *, in_scope: bool = True) -> Change:
    before, after = ([pair[side] for pair in subject.pairs if pair[side]] for side in (0, 1))
    low, high = (
        subject.difference.interval(ALPHA, subject.span) if subject.difference and subject.repeated else (None, None)
    )
    return Change(
        name=subject.name,
        before=mean([mean(scores) for scores in before]) if before else None,
        after=mean([mean(scores) for scores in after]) if after else None,
        n_before=sum(map(len, before)),
        n_after=sum(map(len, after)),
        gain=subject.difference.gain if subject.difference else None,
        ci_low=low,
        ci_high=high,
        status=status,
        in_scope=in_scope,
    )
