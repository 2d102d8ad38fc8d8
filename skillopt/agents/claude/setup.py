"""What all of a run's trials with the Claude CLI share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from skillopt.config.settings import RunnerConfig
from skillopt.core.secrets import Credentials
from skillopt.trial.programs import Programs

SandboxKind = Literal["bubblewrap", "builtin", "none"]


@dataclass(frozen=True)
class ClaudeSetup:
    """Made on the driver, and the same for each worker."""

    runner: RunnerConfig
    credentials: Credentials
    sandbox: SandboxKind
    timeout_s: float
    max_usd: float
    hidden_paths: tuple[Path, ...] = ()  # store and answer key, for a sandbox that denies rather than allows
    secret_env: dict[str, str] = field(default_factory=dict, repr=False)  # `runner.env` entries that have no value
    mcp_servers: dict[str, Any] = field(default_factory=dict, repr=False)  # as read from `runner.mcp_config`
    programs: Programs = field(default_factory=Programs)
    network_env: dict[str, str] = field(default_factory=dict)  # proxies and package indexes, for `runner.setup`
    withheld_env: tuple[str, ...] = ()  # the names of those that it does not get
