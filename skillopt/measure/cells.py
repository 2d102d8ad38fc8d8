"""A grid of trials, as the search and the verdict ask for one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from skillopt.core.artifact import Artifact
from skillopt.core.judgment import Judgment
from skillopt.core.trials import TrialRecord


@dataclass(frozen=True)
class Arm:
    """What a trial tests: an artifact, or none, in the hands of an agent."""

    artifact: Artifact | None
    agent: int = 0  # which of the run's agents; only a comparison can have two


@dataclass(frozen=True)
class Cell:
    """One trial. Asking for the same cell again gives the same score and costs nothing."""

    arm: Arm
    task: str
    run: int
    purpose: Literal["search", "original", "finalist"] = "search"  # the last two are a verdict's arms


@dataclass(frozen=True)
class Score:
    cell: Cell
    status: Literal["scored", "agent_failed", "skipped"]
    quality: float | None  # 0 when the agent failed; None when skipped
    dimensions: Mapping[str, float] = field(default_factory=dict)  # 1 to 5; empty unless a model judged it
    reason: str = ""
    trial_id: str = ""
    record: TrialRecord | None = None  # tokens, time and cost; None when skipped
    judgment: Judgment | None = None  # each finding and check; None unless scored
    may_pass: bool = False  # it was skipped, and repeating the command may give it a score
    findings: Mapping[str, bool] = field(default_factory=dict)  # whether each that was scored is met, by its text
    finding_worth: float = 0.0  # what each of them adds to the quality
    answer_chars: int | None = None  # the length of the agent's final answer; only in a verdict's scored runs

    @property
    def criteria(self) -> list[bool]:
        """Whether each finding and check is met."""
        return [*self.findings.values(), *(check.passed for check in (self.judgment.checks if self.judgment else ()))]

    @property
    def named_criteria(self) -> dict[str, bool]:
        checks = self.judgment.checks if self.judgment else ()
        return {**self.findings, **{check.name: check.passed for check in checks}}


@dataclass(frozen=True)
class Stage:
    """Names a grid in progress lines and MLflow, as in `cycle1-mutant`."""

    cycle: int
    role: str  # baseline, parent, mutant, combined, validation, verdict; a gate's screening and suspects


SCREENING = Stage(0, "screening")  # of a gate, which runs only the changed side


class Trials(Protocol):
    def run(self, cells: Sequence[Cell], stage: Stage) -> list[Score]:
        """Runs the cells concurrently, starting them in order. Those past the budget are skipped, as "budget"."""

    def affordable(self) -> int:
        """How many new trials the budget is expected to cover, apart from those held back."""

    def hold_back(self, trials: int) -> None:
        """Keeps the price of this many trials out of reach until the next call; 0 releases it."""
