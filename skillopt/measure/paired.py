"""The paired test, stratified by task, and the interval that inverts it.

It asks about the mean gain on the given tasks, so only run-to-run noise counts against a gain. Every task and side has
its own variance (Welch), since tasks differ widely in noise and an edit can make a task steadier or shakier.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from scipy.special import stdtr, stdtrit

from skillopt.core.formulas import mean, variance

Pair = tuple[Sequence[float], Sequence[float]]  # one task's scores before and after; neither is empty

ASSUMED_NOISE = 0.1  # between runs of one task, until some are repeated; counts as one repeat
ROUNDING = 1e-12  # differences below this come from floating point


@dataclass(frozen=True)
class Difference:
    gain: float
    error: float  # the standard error; infinite when the runs say nothing about their noise
    df: float

    @property
    def p_drop(self) -> float:
        """One-sided: the chance of a gain this low if the two sides were alike."""
        return float(stdtr(self.df, self.gain / self.error)) if self.error else 0.5

    @property
    def p_value(self) -> float:
        return 2 * float(stdtr(self.df, -abs(self.gain) / self.error)) if self.error else 1.0

    def interval(self, alpha: float, span: float = 1.0) -> tuple[float, float]:
        """The gains that the two-sided test does not reject, within what scores `span` apart allow."""
        half = t_quantile(self.df, 1 - alpha / 2) * self.error
        return max(-span, self.gain - half), min(span, self.gain + half)


def paired_difference(pairs: Sequence[Pair]) -> Difference:
    gains = _gains(pairs)
    cells = [side for pair in pairs for side in pair]
    pooled, pooled_df = pooled_variance(cells)
    singles = sum(len(cell) == 1 for cell in cells)
    gain, least = _without_rounding(mean(gains)), _least_error(cells, gains)
    if pooled_df < singles:
        # Too few repeats to show the noise. The spread between tasks includes it, and errs on the safe side.
        if len(gains) == 1:
            return Difference(gain, math.inf, 1)
        return Difference(gain, max(math.sqrt(variance(gains) / len(gains)), least), len(gains) - 1)
    # The variance of the summed gains, as parts with their degrees of freedom. Welch's (1947) formula for those of
    # the whole does not collapse at two runs a cell, as Satterthwaite's does.
    parts = [(variance(cell) / len(cell), len(cell) - 1) for cell in cells if len(cell) > 1]
    parts.append((pooled * singles, pooled_df))
    seen = math.fsum(part for part, _ in parts)
    total = max(seen, (least * len(pairs)) ** 2)
    parts.append((total - seen, pooled_df))
    df = 1 / math.fsum((part / total) ** 2 / (part_df + 2) for part, part_df in parts) - 2 if total else pooled_df
    return Difference(gain, math.sqrt(total) / len(pairs), min(df, pooled_df))


def _least_error(cells: Sequence[Sequence[float]], gains: Sequence[float]) -> float:
    """Runs that all agree do not prove that there is no noise: allow for one run a side landing a step away.

    The step is the mean change of a task, weighted by itself so that tasks that stood still do not shrink it.
    A uniform gain is then significant from four runs a side, as it is under an exact permutation test.
    """
    pass_fail = all(score in (0, 1) for cell in cells for score in cell)
    moved = math.fsum(map(abs, gains))
    step = 1.0 if pass_fail else math.fsum(gain**2 for gain in gains) / moved if moved else 0.0
    return math.sqrt(2) * step / (sum(len(cell) for cell in cells) / 2)


def across_tasks_p_value(pairs: Sequence[Pair]) -> float | None:
    """The plain paired t-test over task means, which speaks of other tasks like these."""
    gains = _gains(pairs)
    if len(gains) < 2:
        return None
    error = max(math.sqrt(variance(gains) / len(gains)), ROUNDING)
    return Difference(mean(gains), error, len(gains) - 1).p_value


def pooled_variance(groups: Iterable[Sequence[float]]) -> tuple[float, int]:
    """The variance within groups and its degrees of freedom; (0, 0) when no group has two values."""
    repeated = [group for group in groups if len(group) > 1]
    df = sum(len(group) - 1 for group in repeated)
    return (math.fsum(variance(group) * (len(group) - 1) for group in repeated) / df if df else 0.0), df


def holm(p_values: Sequence[float], alpha: float) -> list[bool]:
    """Which hypotheses to reject so that the chance of any false rejection is at most alpha."""
    rejected = [False] * len(p_values)
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[index] > alpha / (len(p_values) - rank):
            break
        rejected[index] = True
    return rejected


def t_quantile(df: float, probability: float) -> float:
    return float(stdtrit(df, probability))


def _gains(pairs: Sequence[Pair]) -> list[float]:
    return [_without_rounding(mean(after) - mean(before)) for before, after in pairs]


def _without_rounding(gain: float) -> float:
    return gain if abs(gain) > ROUNDING else 0.0
