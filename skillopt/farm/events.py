"""What the farm is asked to do, and what it reports back."""

from collections.abc import Callable
from dataclasses import dataclass

from skillopt.core.judgment import Judgment
from skillopt.core.tasks import Task
from skillopt.core.trials import TrialResult
from skillopt.trial.spec import TrialSpec


@dataclass(frozen=True)
class Job:
    """Ends in exactly one of: Judged, Skipped, or a Finished whose agent failed."""

    spec: TrialSpec
    task: Task
    stored: Callable[[], TrialResult] | None = None  # the trial is already paid for: only judge it


@dataclass(frozen=True)
class Finished:
    result: TrialResult  # completed or agent_failed


@dataclass(frozen=True)
class Judged:
    trial_id: str
    judgment: Judgment


@dataclass(frozen=True)
class Skipped:
    trial_id: str
    reason: str
    detail: str


@dataclass(frozen=True)
class Retried:
    """An attempt failed. Reported for the last attempt too, before its Skipped."""

    trial_id: str
    reason: str
    cost_usd: float | None  # spent on the failed attempt
    by_judge: bool = False


Event = Finished | Judged | Skipped | Retried
