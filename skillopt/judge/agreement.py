"""How far two judges agree on the same trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from pydantic import BaseModel

from skillopt.core.judgment import DimensionScore, Judgment

_WORST_SHOWN = 5


@dataclass(frozen=True)
class Pair:
    task: str
    trial_id: str
    first: Judgment
    second: Judgment


class DimensionAgreement(BaseModel):
    name: str
    within_one: float  # the share of trials on which the scores are at most 1 point apart
    exact: float
    mean_difference: float  # second judge minus first


class Disagreement(BaseModel):
    task: str
    trial_id: str
    dimension: str
    first: DimensionScore
    second: DimensionScore


class Calibration(BaseModel):
    run_id: str
    first_judge: str
    second_judge: str
    trials: int  # scored by both judges
    dimensions: list[DimensionAgreement]
    findings_agreement: float | None  # None: no expected finding was scored by both
    disagreements: list[Disagreement]  # the worst, worst first
    cost_usd: float | None  # spent now; None: the price is unknown
    scripted: bool
    warnings: list[str]


def by_dimension(pairs: Sequence[Pair]) -> list[DimensionAgreement]:
    agreements = []
    for name in pairs[0].first.dimensions:
        gaps = [pair.second.dimensions[name].score - pair.first.dimensions[name].score for pair in pairs]
        within_one, exact = (fmean(abs(gap) <= most for gap in gaps) for most in (1, 0))
        agreements.append(
            DimensionAgreement(name=name, within_one=within_one, exact=exact, mean_difference=fmean(gaps))
        )
    return agreements


def on_findings(pairs: Sequence[Pair]) -> float | None:
    both = (each for pair in pairs for each in zip(pair.first.findings, pair.second.findings, strict=True))
    same = [first.met == second.met for first, second in both if not (first.unscored or second.unscored)]
    return fmean(same) if same else None


def worst_disagreements(pairs: Sequence[Pair]) -> list[Disagreement]:
    found = [
        Disagreement(task=pair.task, trial_id=pair.trial_id, dimension=name, first=first, second=second)
        for pair in pairs
        for name, first in pair.first.dimensions.items()
        if (second := pair.second.dimensions[name]).score != first.score
    ]
    return sorted(found, key=lambda each: -abs(each.first.score - each.second.score))[:_WORST_SHOWN]
