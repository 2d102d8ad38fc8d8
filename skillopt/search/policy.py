"""What a search policy decides, in our own terms. `gepa_loop.py` has GEPA ask for each decision."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar, Literal, Protocol

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.figures import EditNote, EvaluationStats, Mixture
from skillopt.measure.cells import Score, Stage
from skillopt.measure.statistics import evaluation_stats
from skillopt.search.logbook import Child, Logbook
from skillopt.search.protocols import Observer, ProposalRequest, Proposer
from skillopt.search.roles import Roles
from skillopt.search.runs import Runs

Minibatch = tuple[Artifact, tuple[str, ...]]  # a candidate and some tasks
Stop = Literal["budget", "ceiling", "iterations", "perfect", "refusals", "stalled", "unscored"]

DEFAULT_MINIBATCH = 2


@dataclass(frozen=True)
class Measurement:
    evidence: tuple[Score, ...]
    scores: Mapping[str, float]  # by task; one that has no scored run is missing


@dataclass(frozen=True)
class Accepted:
    """A candidate for GEPA's pool."""

    candidate: Artifact
    parents: tuple[Artifact, ...]
    scores: Mapping[str, float]  # on the validation tasks


@dataclass(frozen=True)
class Appetite:
    """How many trials a policy takes."""

    baseline: int  # at least
    proposal: float  # on average
    proposals: int  # at most
    baseline_share: float = 0.0  # of the search's trials, if that is more, up to one run of each task
    when_perfect: int | None = None  # if it stops at full marks
    hurried: tuple[int, int] = (0, 1)  # where trials are few: so many proposals, at so many trials each

    def proposals_in(self, trials: int, reflection_trials: float) -> int:
        count, each = self.hurried
        hurried = min(count, trials / (each + reflection_trials))
        return min(self.proposals, max(0, int(max(hurried, trials / (self.proposal + reflection_trials)))))


@dataclass(frozen=True)
class Setup:
    original: Artifact
    roles: Roles
    config: Config
    width: int
    runs: Runs
    proposer: Proposer
    observer: Observer


class Sampling(Protocol):
    """A policy's own way to start a round, in place of GEPA's defaults."""

    def begin_round(self) -> int:
        """Returns how many proposals it makes."""

    def parent(self, frontier: Sequence[Artifact]) -> Artifact: ...

    def minibatch(self, parent: Artifact) -> tuple[str, ...]: ...


def minibatch_size(roles: Roles, config: Config) -> int:
    return min(config.skillopt.reflection_minibatch_size or DEFAULT_MINIBATCH, len(roles.train))


class Policy(ABC):
    default_runs: ClassVar[int]

    def __init__(self, setup: Setup) -> None:
        self.original, self.roles, self.config = setup.original, setup.roles, setup.config
        self.runs, self.proposer, self.observer = setup.runs, setup.proposer, setup.observer
        self.logbook = Logbook(setup.original)
        self.static = cache(setup.proposer.static)
        self.sampling: Sampling | None = None
        self.stopped_because: Stop | None = None
        self.cycle = 0
        # These two are GEPA's, as they stood after the last round.
        self.pool = [setup.original]
        self.frontier = [setup.original]

    @classmethod
    def runs_per_task(cls, config: Config) -> int:
        return config.optimization.runs_per_task or cls.default_runs

    @staticmethod
    @abstractmethod
    def appetite(roles: Roles, config: Config, width: int) -> Appetite: ...

    @abstractmethod
    def baseline(self) -> Mapping[str, float]:
        """Runs the original, and returns its validation scores."""

    @abstractmethod
    def reason_to_stop(self) -> Stop | None:
        """Asked before each round; None to go on."""

    @abstractmethod
    def measure_parents(self, minibatches: Sequence[Minibatch]) -> list[Measurement]:
        """One with no evidence gets no proposal."""

    def propose(self, evidence: Sequence[tuple[Minibatch, tuple[Score, ...]]]) -> list[Child | None]:
        """GEPA's proposal step: a child for each parent and its runs, or None where no edit is worth a trial."""
        rejected = self.logbook.rejected_edits()
        requests = [
            ProposalRequest(parent, scores, self.cycle, slot, rejected, self.under_test(parent))
            for slot, ((parent, _), scores) in enumerate(evidence)
        ]
        children = []
        for request, ((parent, tasks), _), proposal in zip(
            requests, evidence, self.proposer.propose(requests), strict=True
        ):
            if proposal.candidate and not self.admits(proposal.candidate, parent):
                proposal = replace(proposal, candidate=None, refusal="This version has been tried already.")
            self.logbook.proposed(request, proposal)
            children.append(Child(proposal.candidate, parent, tasks) if proposal.candidate else None)
        return children

    @abstractmethod
    def measure_children(self, minibatches: Sequence[Minibatch]) -> list[Measurement]: ...

    @abstractmethod
    def select(self) -> list[Accepted]:
        """Those of the round's children that enter the pool."""

    @abstractmethod
    def score(self, candidate: Artifact) -> float | None:
        """What candidates are ranked by."""

    @abstractmethod
    def leader(self) -> Artifact: ...

    def admits(self, candidate: Artifact, parent: Artifact) -> bool:
        """Whether a proposal is worth a trial."""
        return candidate != parent

    def under_test(self, parent: Artifact) -> tuple[EditNote, ...]:
        return ()

    def mixtures(self) -> list[Mixture]:
        return []

    def runs_behind(self, candidate: Artifact) -> list[Score]:
        """The scored runs that had all that it changes."""
        return [score for score in self.runs.asked(candidate, self.roles.searched) if score.quality is not None]

    def noise(self) -> float:
        return self.runs.noise()

    def finish(self) -> None:  # noqa: B027
        """After the last round."""

    def report(self, candidate: Artifact, scores: Sequence[Score], role: str) -> EvaluationStats:
        stage = Stage(self.cycle, role)
        stats = evaluation_stats(
            scores, stage=stage, candidate=candidate, static=self.static(candidate), config=self.config
        )
        self.observer.evaluated(stats)
        return stats
