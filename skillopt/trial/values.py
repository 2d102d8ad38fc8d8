"""What goes into a trial and what comes out."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from skillopt.config import RunnerConfig
from skillopt.suite.values import Check

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Credentials:
    provider: str  # anthropic, gateway, vertex, bedrock
    env: dict[str, str] = field(default_factory=dict, repr=False)  # the CLI's provider variables
    files: dict[str, bytes] = field(default_factory=dict, repr=False)  # variable -> the file that it must point to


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


class TrialRecord(BaseModel):
    """completed and agent_failed are results. An infrastructure failure is retried; a fatal one stops the run."""

    trial_id: str
    status: Literal["completed", "agent_failed", "infrastructure", "fatal"]
    reason: str = ""  # a short code: timeout, max_turns, trial_budget, no_answer, rate_limit, server_error, ...
    detail: str = ""  # for a person: the cause and, when fatal, the fix
    scored_from: Literal["trace", "stream"] = "trace"
    skill_loaded: bool = False
    cost_usd: float | None = 0.0  # None: the price is unknown
    allowance_usd: float | None = None  # what the agent might have spent
    started_at: float = 0.0  # Unix time
    duration_s: float = 0.0
    tool_calls: int = 0
    llm_requests: int = 0
    total_tokens: int = 0
    cache_read_tokens: int = 0
    denials: int = 0  # calls that the sandbox or permissions refused
    rate_limits: int = 0  # 429s and 529s, those that the CLI's own retries got past included
    node: str = ""


@dataclass(frozen=True)
class TrialResult:
    record: TrialRecord
    trace: "pa.Table"
