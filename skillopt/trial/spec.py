"""What goes into a trial."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from skillopt.config.settings import RunnerConfig
from skillopt.core.secrets import Credentials
from skillopt.core.tasks import Check


@dataclass(frozen=True)
class AgentSetup:
    """What all of a run's trials share. Made on the driver; each worker finds its own copy of the CLI."""

    runner: RunnerConfig
    credentials: Credentials
    cli_version: str
    sandbox: Literal["bubblewrap", "builtin", "none"]
    timeout_s: float
    max_usd: float
    fingerprint: str  # digest of all here that can change a result; holds no secret, path or port
    hidden_paths: tuple[Path, ...] = ()  # store and answer key, for a sandbox that denies rather than allows
    secret_env: dict[str, str] = field(default_factory=dict, repr=False)  # `runner.env` entries that have no value
    mcp_servers: dict[str, Any] = field(default_factory=dict, repr=False)  # as read from `runner.mcp_config`


@dataclass(frozen=True)
class Bundle:
    """Files that travel to each node once."""

    digest: str
    archive: Path  # on the driver


@dataclass(frozen=True)
class TrialSpec:
    trial_id: str  # 32 hex digits; the session id is the same number as a UUID
    prompt: str
    skill_name: str  # any project skill of this name is left out of the workspace
    skill_text: str | None  # None: the no-skill arm
    skill_files: str | None = None  # these three are bundle digests
    task_files: str | None = None
    project: str | None = None
    workspace_checks: tuple[Check, ...] = ()
    stop_when_triggered: bool = False  # a trigger case: end as soon as loading is known
    traceparent: str | None = None
    max_usd: float | None = None  # what a retry has left of the allowance; None: all of it

    @property
    def bundles(self) -> list[str]:
        return [bundle for bundle in (self.project, self.task_files, self.skill_files) if bundle]
