"""The store's own records."""

from typing import Literal

from skillopt.config.settings import Config
from skillopt.core.stored import Stored


class RunRecord(Stored):
    stored_as = "RunRecord"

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


class TaskRecord(Stored):
    """Enough of a task to show it and to judge its trials again."""

    stored_as = "TaskRecord"

    name: str
    prompt: str
    expected_findings: list[str]
    checks: list[tuple[str, str]]
    split: str
    should_trigger: bool | None
    model_written: bool


class TrialEntry(Stored):
    """One cell of a run, journalled once, when it is settled."""

    stored_as = "TrialEntry"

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


class SpendEntry(Stored):
    """Where the run stood after one iteration."""

    stored_as = "SpendEntry"

    iteration: int
    cost_usd: float
    trials: int
    best_score: float


class Waste(Stored):
    """What one run spent on a trial's failed attempts."""

    stored_as = "Waste"

    agent_usd: float | None = 0.0
    judge_usd: float | None = 0.0


class Probe(Stored):
    """A model answered when the run started."""

    stored_as = "Probe"

    cost_usd: float | None


class Epoch(Stored):
    """How often --fresh has been used on a skill. Results of earlier epochs are kept, but not reused."""

    stored_as = "Epoch"

    number: int = 0
