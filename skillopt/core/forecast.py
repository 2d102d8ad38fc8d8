"""What --dry-run shows."""

from pydantic import BaseModel

from skillopt.core.results import SkippedTask


class Evidence(BaseModel):
    """How much of the store a forecast rests on. Where a count is 0, a typical figure stands in."""

    trials: int = 0  # for the price and the time of a trial
    repeats: int = 0  # for the noise: runs of a task beyond its first
    reflections: int = 0


class Reuse(BaseModel):
    """What the command would not pay for again."""

    trials: int = 0
    reflections: int = 0
    unjudged: int = 0  # of the trials, those that still need a judgment
    run_id: str | None = None  # the stored run of the same command
    finished: bool = False
    confirmed: bool = True  # False: with no credential, the provider, the CLI and the tasks' files were not compared


class FirstTrials(BaseModel):
    """What would replace the typical figures."""

    trials: int
    estimated_cost_usd: float | None
    command: str


class Forecast(BaseModel):
    tasks: dict[str, int]  # by split
    trials: dict[str, int]  # by purpose, reused ones included; upper limits
    usd_per_trial: float | None  # None: a price is unknown
    estimated_cost_usd: float | None  # of what is not stored
    max_usd: float
    detectable_gain: float | None = None
    provable_margin: float | None = None  # in its place, where the goal is `shorter`
    scope: str | None = None
    skipped_tasks: list[SkippedTask] = []
    warnings: list[str]
    usd_per_trial_range: tuple[float, float] | None = None  # where the mean price is likely to lie
    usd_per_reflection: float | None = None
    seconds_per_trial: float
    estimated_seconds: float
    edits: int | None = None  # that a search can try
    noise: float  # the standard deviation between runs of one task
    quality: float | None = None  # the original's, if it was measured
    scripted: bool = False  # so are the figures of the store that it rests on
    measured: Evidence
    stored: Reuse
    first_trials: FirstTrials | None = None
