"""How far the judge agrees with the marks that a user gave to a sample of a run's findings.

The findings that the judge called met and those that it called not met are sampled apart, and not in proportion.
So each group has its own rate, and a figure for the whole run weighs them by their sizes in the run.
"""

from collections.abc import Sequence
from math import hypot

from pydantic import BaseModel
from scipy.special import betaincinv

CONFIDENCE = 0.95


class Rate(BaseModel):
    share: float
    ci_low: float
    ci_high: float

    @property
    def opposite(self) -> "Rate":
        return Rate(share=1 - self.share, ci_low=1 - self.ci_high, ci_high=1 - self.ci_low)


class JudgedGroup(BaseModel):
    """The findings to which the judge gave the same mark."""

    in_run: int
    marked: int
    wrong: int  # of those marked: the user said the opposite
    wrong_rate: Rate | None  # None: none is marked


class JudgeMiss(BaseModel):
    id: str
    task: str
    trial_id: str
    finding: str
    judge_met: bool  # the user said the opposite
    reason: str  # the judge's


class MarkedCalibration(BaseModel):
    run_id: str
    judge: str
    marked: int
    unmarked: int  # rows left empty or marked unsure
    judged_met: JudgedGroup
    judged_not_met: JudgedGroup
    agreement: Rate | None  # these two: estimates for the whole run; None unless each group in it has a mark
    met_by_marks: Rate | None
    met_by_judge: float
    misses: list[JudgeMiss]
    scripted: bool
    warnings: list[str]


class WrittenSheet(BaseModel):
    run_id: str
    path: str
    rows: int
    findings_in_run: int
    scripted: bool


def judged_group(in_run: int, wrong: Sequence[bool]) -> JudgedGroup:
    rate = _exact_rate(sum(wrong), len(wrong)) if wrong else None
    return JudgedGroup(in_run=in_run, marked=len(wrong), wrong=sum(wrong), wrong_rate=rate)


def run_agreement(met: JudgedGroup, not_met: JudgedGroup) -> Rate | None:
    wrong = _weighted((met.in_run, met.wrong_rate), (not_met.in_run, not_met.wrong_rate))
    return wrong.opposite if wrong else None


def met_by_marks(met: JudgedGroup, not_met: JudgedGroup) -> Rate | None:
    confirmed = met.wrong_rate.opposite if met.wrong_rate else None
    return _weighted((met.in_run, confirmed), (not_met.in_run, not_met.wrong_rate))


def _exact_rate(count: int, total: int) -> Rate:
    """Clopper and Pearson's interval, which holds for few marks and for no error at all."""
    tail = (1 - CONFIDENCE) / 2
    low = float(betaincinv(count, total - count + 1, tail)) if count else 0.0
    high = float(betaincinv(count + 1, total - count, 1 - tail)) if count < total else 1.0
    return Rate(share=count / total, ci_low=low, ci_high=high)


def _weighted(*groups: tuple[int, Rate | None]) -> Rate | None:
    """The groups are sampled independently, so their margins add in quadrature, each side apart (the MOVER method)."""
    if any(size and rate is None for size, rate in groups):
        return None
    total = sum(size for size, _ in groups)
    parts = [(size / total, rate) for size, rate in groups if rate]
    share = min(1.0, sum(weight * rate.share for weight, rate in parts))
    below = hypot(*(weight * (rate.share - rate.ci_low) for weight, rate in parts))
    above = hypot(*(weight * (rate.ci_high - rate.share) for weight, rate in parts))
    return Rate(share=share, ci_low=max(0.0, share - below), ci_high=min(1.0, share + above))
