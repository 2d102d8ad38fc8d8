"""How one trial was scored."""

from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel, Field

from skillopt.core import formulas
from skillopt.core.stored import Stored
from skillopt.core.tasks import check_name


@dataclass(frozen=True)
class Weights:
    findings: float  # their share of the judged score
    checks: float  # their share of the quality


class DimensionScore(BaseModel):
    score: float  # 1 to 5
    reason: str


class FindingResult(BaseModel):
    finding: str
    met: bool
    evidence: str
    unscored: bool = Field(default=False, exclude_if=lambda unscored: not unscored)  # the judge could not see enough

    @property
    def missed(self) -> bool:
        return not (self.met or self.unscored)


class CheckResult(BaseModel):
    type: str  # a check type, or "should_trigger"
    value: str
    passed: bool
    detail: str = ""

    @property
    def name(self) -> str:
        return check_name(self.type, self.value)


class Judgment(Stored):
    stored_as = "Judgment"

    quality: float  # 0 to 1. It is stored without the findings' share, which each run adds with `rescored`.
    composite: float | None = None  # None: no model judged it
    dimensions: dict[str, DimensionScore] = {}
    findings: list[FindingResult] = []
    checks: list[CheckResult] = []
    cost_usd: float | None = 0.0  # None: the price is unknown
    model: str = ""  # that really answered
    overage: bool = False  # a subscription paid for it with extra usage

    @property
    def scored_findings(self) -> dict[str, bool]:
        """Whether each is met, by its text. A text that the task repeats gets a number, the same in every run."""
        named: dict[str, FindingResult] = {}
        for result in self.findings:
            name, copies = result.finding, 1
            while name in named:
                copies += 1
                name = f"{result.finding} ({copies})"
            named[name] = result
        return {name: result.met for name, result in named.items() if not result.unscored}

    def rescored(self, weights: Weights) -> Self:
        if self.composite is None:
            return self
        met_rate = formulas.share(list(self.scored_findings.values()))
        judged = formulas.judged(self.composite, met_rate, weights.findings)
        pass_rate = formulas.share([check.passed for check in self.checks])
        return self.model_copy(update={"quality": formulas.quality(judged, pass_rate, weights.checks)})

    def finding_worth(self, weights: Weights) -> float:
        """What meeting one more finding adds to the quality, if the dimensions stay as they are."""
        scored, judged_share = len(self.scored_findings), 1 - weights.checks if self.checks else 1.0
        return judged_share * weights.findings / scored if scored else 0.0
