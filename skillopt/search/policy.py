"""What a search policy decides, in our own terms. `engine.py` puts these decisions to GEPA."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from skillopt.config.settings import Config
from skillopt.core.figures import EvaluationStats
from skillopt.measure.cells import Score, Stage
from skillopt.measure.statistics import evaluation_stats
from skillopt.search.logbook import Logbook, Mutant
from skillopt.search.protocols import Observer, Proposer
from skillopt.search.roles import Roles
from skillopt.search.runs import Runs

Minibatch = tuple[str, tuple[str, ...]]  # a candidate and a minibatch
Stop = Literal["budget", "iterations", "perfect", "refusals", "stalled", "unscored"]

DEFAULT_MINIBATCH = 2


@dataclass(frozen=True)
class Measurement:
    evidence: tuple[Score, ...]
    scores: Mapping[str, float]  # by task; one that has no scored run is missing


@dataclass(frozen=True)
class Entrant:
    """A candidate for GEPA's pool."""

    text: str
    parents: tuple[str, ...]
    scores: Mapping[str, float]  # on the validation tasks


@dataclass(frozen=True)
class Setup:
    original: str
    roles: Roles
    config: Config
    width: int
    runs: Runs
    proposer: Proposer
    observer: Observer


def minibatch_size(roles: Roles, config: Config) -> int:
    return min(config.skillopt.reflection_minibatch_size or DEFAULT_MINIBATCH, len(roles.train))


class Policy(ABC):
    def __init__(self, setup: Setup) -> None:
        self.original, self.roles, self.config = setup.original, setup.roles, setup.config
        self.runs, self.proposer, self.observer = setup.runs, setup.proposer, setup.observer
        self.logbook = Logbook(setup.original)
        self.static = cache(setup.proposer.static)
        self.cycle = 0
        self.stopped_because: Stop | None = None

    @abstractmethod
    def baseline(self) -> Mapping[str, float]:
        """Runs the original, and returns its validation scores."""

    @abstractmethod
    def reason_to_stop(self) -> Stop | None:
        """Asked before each round; None to go on."""

    @abstractmethod
    def assign(self, frontier: Sequence[str], gepa_choice: Callable[[], Minibatch]) -> list[Minibatch]:
        """The parents and minibatches of a round."""

    @abstractmethod
    def measure_parents(self, assignments: Sequence[Minibatch]) -> list[Measurement]: ...

    @abstractmethod
    def measure_mutants(self, mutants: Sequence[Mutant]) -> list[Measurement]: ...

    @abstractmethod
    def select(self, mutants: Sequence[Mutant]) -> list[Entrant]:
        """Settles the round's hypotheses, and returns no more entrants than there are mutants."""

    @abstractmethod
    def score(self, text: str) -> float | None:
        """What candidates are ranked by."""

    @abstractmethod
    def leader(self) -> str: ...

    def admits(self, text: str, parent: str) -> bool:
        """Whether a proposal is worth a trial."""
        return text != parent

    def finish(self) -> None:  # noqa: B027
        """A last chance to change the leader."""

    def report(self, text: str, scores: Sequence[Score], role: str) -> EvaluationStats:
        stage = Stage(self.cycle, role)
        stats = evaluation_stats(scores, stage=stage, candidate=text, static=self.static(text), config=self.config)
        self.observer.evaluated(stats)
        return stats
