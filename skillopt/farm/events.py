"""What the farm is asked to do, and what it reports back."""

from collections.abc import Callable
from dataclasses import dataclass

from skillopt.core.judgment import Judgment
from skillopt.core.tasks import Task
from skillopt.core.trials import TrialResult
from skillopt.trial.spec import TrialSpec


@dataclass(frozen=True)
class Job:
    """One attempt at running a trial or at judging it. The farm never retries, since each attempt costs money.

    It is either Withdrawn, or Started and then one of Finished, Judged and Failed.
    """

    spec: TrialSpec
    task: Task
    stored: Callable[[], TrialResult] | None = None  # the trial has run: judge it
    earlier: tuple["Failed", ...] = ()  # the attempts before this one


@dataclass(frozen=True)
class Started:
    trial_id: str


@dataclass(frozen=True)
class Withdrawn:
    trial_id: str


@dataclass(frozen=True)
class Finished:
    result: TrialResult  # completed or agent_failed

    @property
    def trial_id(self) -> str:
        return self.result.record.trial_id


@dataclass(frozen=True)
class Judged:
    trial_id: str
    judgment: Judgment


@dataclass(frozen=True)
class Failed:
    trial_id: str
    reason: str  # a key of `failures.REASONS`
    detail: str
    cost_usd: float | None = 0.0
    vanished: bool = False  # its actor was lost, and with it what the attempt had cost
    evidence: str = ""
    node: str = ""
    retry_after_s: float = 0.0
    resets_at: float | None = None


Event = Started | Withdrawn | Finished | Judged | Failed
