"""How one trial was scored."""

from pydantic import BaseModel, Field

from skillopt.core.stored import Stored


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


class Judgment(Stored):
    stored_as = "Judgment"

    quality: float  # 0 to 1: the composite and the checks' pass rate, blended
    composite: float | None = None  # None: no model judged it
    dimensions: dict[str, DimensionScore] = {}
    findings: list[FindingResult] = []
    checks: list[CheckResult] = []
    cost_usd: float | None = 0.0  # None: the price is unknown
    model: str = ""  # that really answered
    overage: bool = False  # a subscription paid for it with extra usage
