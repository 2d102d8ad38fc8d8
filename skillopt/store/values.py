"""The store's own records."""

from typing import Literal

from pydantic import BaseModel

from skillopt.config import Config


class RunRecord(BaseModel):
    run_id: str
    kind: Literal["optimize", "eval", "compare"]
    skill_name: str
    skill_dir: str  # absolute, on the machine that ran it
    skill_digest: str
    original_text: str
    started_at: float
    store_root: str = ""  # where the store was then; it may since have been copied or fetched
    skill_files: dict[str, str] = {}  # path -> SHA-256
    compared_text: str | None = None  # the second SKILL.md of a compare
    config: Config
    width: int = 1
    attempt: int = 1  # which verdict on these tasks this run gives
    verdict_tasks: str = ""  # their digest
    scripted: bool = False


class TaskRecord(BaseModel):
    """Enough of a task to show it and to judge its trials again."""

    name: str
    prompt: str
    expected_findings: list[str]
    checks: list[tuple[str, str]]
    split: str
    should_trigger: bool | None
    model_written: bool


class TrialEntry(BaseModel):
    """One cell of a run, journalled once, when it is settled."""

    trial_id: str
    judgment_key: str | None  # None unless scored
    cycle: int
    role: str
    purpose: str  # search, original or finalist
    candidate: str  # its id
    task: str
    run: int
    status: Literal["scored", "agent_failed", "skipped"]
    reason: str = ""
    quality: float | None = None
    cost_usd: float | None = 0.0  # agent and judge
    ran: bool = True  # False: skipped before the agent had a result


class SpendEntry(BaseModel):
    """Where the run stood after one iteration."""

    iteration: int
    cost_usd: float
    trials: int
    best_score: float


class Waste(BaseModel):
    """What one run spent on a trial's failed attempts."""

    agent_usd: float | None = 0.0
    judge_usd: float | None = 0.0


class Probe(BaseModel):
    """A model answered when the run started."""

    cost_usd: float | None


class Epoch(BaseModel):
    """How often --fresh has been used on a skill. Results of earlier epochs are kept, but not reused."""

    number: int = 0
