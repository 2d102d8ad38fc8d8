"""With `measure.cells.Trials`, all that the search knows of the world: so it runs on the farm and in a simulation.

Resume is replay: a decision may depend on the answers to these calls and on the seed, and on nothing else.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from skillopt.core.artifact import Artifact
from skillopt.core.figures import EditNote, EvaluationStats, IterationStats, StaticScore
from skillopt.measure.cells import Score


@dataclass(frozen=True)
class ProposalRequest:
    parent: Artifact
    evidence: tuple[Score, ...]  # runs of the minibatch, with the parent or with a version that is much like it
    cycle: int
    slot: int  # which of the round's proposals this is
    rejected: tuple[EditNote, ...] = ()  # edits that were tried and lost, oldest first
    under_test: tuple[EditNote, ...] = ()  # edits that may yet be kept, and that the parent lacks


@dataclass(frozen=True)
class Proposal:
    candidate: Artifact | None  # None: nothing worth a trial, and `refusal` says why
    edits: tuple[EditNote, ...] = ()
    refusal: str = ""
    diagnosis: str = ""


class Proposer(Protocol):
    def propose(self, requests: Sequence[ProposalRequest]) -> list[Proposal]:
        """Reflects on all requests concurrently. Raises InfrastructureError when the run must stop."""

    def combine(self, base: Artifact, ours: Artifact, theirs: Artifact) -> Artifact | None:
        """Adds to `ours` the change that leads from `base` to `theirs`; None when they clash or break a limit."""

    def static(self, candidate: Artifact) -> StaticScore: ...


class Observer(Protocol):
    def evaluated(self, stats: EvaluationStats) -> None: ...

    def iterated(self, stats: IterationStats) -> None: ...
