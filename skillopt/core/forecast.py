"""What --dry-run shows."""

from pydantic import BaseModel

from skillopt.core.results import SkippedTask


class Forecast(BaseModel):
    tasks: dict[str, int]  # by split
    trials: dict[str, int]  # by purpose; upper limits
    usd_per_trial: float | None  # None: a price is unknown
    estimated_cost_usd: float | None
    max_usd: float
    detectable_gain: float | None = None
    scope: str | None = None
    skipped_tasks: list[SkippedTask] = []
    warnings: list[str]
