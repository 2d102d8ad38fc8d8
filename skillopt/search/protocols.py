"""All that the search knows of the world, so that the same code runs on the farm and in a simulation.

Resume is replay: a decision may depend on the answers to these calls and on the seed, and on nothing else.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from skillopt.scoring.values import EditNote, EvaluationStats, IterationStats, StaticScore


@dataclass(frozen=True)
class Cell:
    """One trial. Asking for the same cell again gives the same score and costs nothing."""

    candidate: str  # the text of SKILL.md; opaque to the search
    task: str
    run: int
    purpose: Literal["search", "original", "finalist"] = "search"  # the last two are the verdict's arms


@dataclass(frozen=True)
class Score:
    cell: Cell
    status: Literal["scored", "agent_failed", "skipped"]
    quality: float | None  # 0 when the agent failed; None when skipped
    dimensions: Mapping[str, float] = field(default_factory=dict)  # 1 to 5; empty unless a model judged it
    reason: str = ""
    trial_id: str = ""


@dataclass(frozen=True)
class Stage:
    """Names a grid in progress lines and MLflow, as in `cycle1-mutant`."""

    cycle: int
    role: str  # baseline, parent, mutant, combined, validation, verdict


class Trials(Protocol):
    def run(self, cells: Sequence[Cell], stage: Stage) -> list[Score]:
        """Runs the cells concurrently, starting them in order. Those past the budget are skipped, as "budget"."""

    def affordable(self) -> int:
        """How many new trials the budget is expected to cover, apart from those held back."""

    def hold_back(self, trials: int) -> None:
        """Keeps the price of this many trials out of reach until the next call; 0 releases it."""


@dataclass(frozen=True)
class ProposalRequest:
    parent: str
    evidence: tuple[Score, ...]  # the parent's runs on the minibatch
    cycle: int
    slot: int  # which of the round's proposals this is
    rejected: tuple[EditNote, ...] = ()  # edits that were tried and lost, oldest first


@dataclass(frozen=True)
class Proposal:
    text: str | None  # None: nothing worth a trial, and `refusal` says why
    edits: tuple[EditNote, ...] = ()
    refusal: str = ""


class Proposer(Protocol):
    def propose(self, requests: Sequence[ProposalRequest]) -> list[Proposal]:
        """Reflects on all requests concurrently. Raises InfrastructureError when the run must stop."""

    def combine(self, base: str, ours: str, theirs: str) -> str | None:
        """Adds to `ours` the change that leads from `base` to `theirs`; None when they clash or break a limit."""

    def static(self, candidate: str) -> StaticScore: ...


class Observer(Protocol):
    def evaluated(self, stats: EvaluationStats) -> None: ...

    def iterated(self, stats: IterationStats) -> None: ...
