"""What runs a trial. An Agent is made on the driver and sent to each actor, which opens its runners."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

from skillopt.config.settings import Config, RunnerConfig, TargetKind
from skillopt.core.secrets import Credentials
from skillopt.core.trials import TrialResult
from skillopt.models.route import Route
from skillopt.trial.spec import TrialSpec


@dataclass(frozen=True)
class Abilities:
    workspace: bool  # it works on files, with tools
    on_demand: bool  # it decides for itself whether to load a skill
    settings: frozenset[str]  # the keys of `runner` that it reads


@dataclass(frozen=True)
class Conditions:
    """What besides the config can change a result. It goes into each trial's key, so it holds no path or port."""

    provider: str
    aliases: Mapping[str, str] = field(default_factory=dict)  # which model a name such as `sonnet` stands for
    servers: Mapping[str, Any] = field(default_factory=dict, repr=False)  # MCP servers
    version: str = ""
    sandbox: str = "none"


class Runner(Protocol):
    """Runs one trial at a time, on any thread."""

    def run(self, spec: TrialSpec, bundles: Mapping[str, Path], cancelled: Callable[[], bool]) -> TrialResult:
        """`bundles` holds the folder of each of the spec's bundles. A failure is told in the record, not raised."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Agent(ABC):
    abilities: ClassVar[Abilities]

    settings: RunnerConfig
    credentials: Credentials
    conditions: Conditions
    timeout_s: float
    max_usd: float  # for one trial, its simulated user included
    user_route: Route | None = field(default=None, kw_only=True)  # to the model that plays a task's `user`

    @classmethod
    @abstractmethod
    def prepare(cls, config: Config, hidden_paths: Sequence[Path]) -> Self:
        """Raises InputError unless trials can run here. No trial may see `hidden_paths`."""

    @staticmethod
    @abstractmethod
    def model_name(settings: RunnerConfig) -> str:
        """As `judge.model` would spell it."""

    @staticmethod
    @abstractmethod
    def review(settings: RunnerConfig, target: TargetKind, place: str, project_root: Path | None) -> Iterable[str]:
        """Warnings about this setup; raises InputError if it cannot work. Needs no credential and starts nothing."""

    @staticmethod
    def requirements(settings: RunnerConfig) -> dict[str, Callable[[], str]]:
        """For `skillopt doctor`, by subject: each says what it found, or raises."""
        return {}

    @staticmethod
    def lacking(
        settings: RunnerConfig,
        folders: Sequence[Path],
        programs: Sequence[str],
        python_modules: Sequence[str],
        node_modules: Sequence[str],
    ) -> set[str]:
        """The names that a trial would not find, before `runner.setup`. Needs no credential and starts no trial.

        `folders` are the project root and the skill's folder.
        """
        return set()

    @staticmethod
    def provided(settings: RunnerConfig, folders: Sequence[Path]) -> list[str]:
        """The folders of programs that trials get read-only."""
        return []

    @property
    def program(self) -> str:
        """The path, on the driver, of the program whose version is in `conditions`. Empty if there is none."""
        return ""

    def at_version(self, version: str, program: str) -> Self | None:
        """This agent with the version that a run began with, at `program`. None: it is no longer installed."""
        return self if version == self.conditions.version else None

    @abstractmethod
    def arrive(self) -> str:
        """Called once in each actor. Returns why this node cannot run its trials, or nothing."""

    @abstractmethod
    def open(self, directory: Path) -> Runner:
        """The runner owns `directory` until it is closed."""
