"""What comes out of a trial."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

if TYPE_CHECKING:
    import pyarrow as pa


class TrialRecord(BaseModel):
    """completed and agent_failed are results. An infrastructure failure is retried; a fatal one stops the run."""

    trial_id: str
    status: Literal["completed", "agent_failed", "infrastructure", "fatal"]
    reason: str = ""  # a key of `failures.REASONS`
    detail: str = ""  # for a person: the cause and, when fatal, the fix
    scored_from: Literal["trace", "stream"] = "trace"
    skill_loaded: bool = False
    other_skills: list[str] = []  # that the agent loaded, such as a sibling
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
    models: list[str] = []  # that really answered the agent itself, in order of first answer
    overage: bool = False  # a subscription paid for it with extra usage
    resets_at: float | None = None  # Unix time at which the usage limit that stopped it ends


@dataclass(frozen=True)
class TrialResult:
    record: TrialRecord
    trace: "pa.Table"
