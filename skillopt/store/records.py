"""The store's own records."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter

from skillopt.config.settings import Config, RunnerConfig, TargetKind
from skillopt.core.artifact import SKILL_ENTRY, Manifest
from skillopt.core.figures import Candidate
from skillopt.core.results import CompareResult, OptimizeResult
from skillopt.core.stored import Stored
from skillopt.core.tasks import Conversation, Task


class Origin(BaseModel):
    """What a run started under. A later command that resumes it works under the same."""

    command: str  # the key of all that was asked, apart from the cap and the fields below
    content: str  # the key that its verdict's trials are stored under
    epoch: str
    fresh: bool
    caps_usd: list[float]  # the one that it is planned for, then the higher ones that it went on under
    programs: list[tuple[str, str]]  # each agent's version and path; empty texts for one that has none

    @property
    def versions(self) -> list[str]:
        return [version for version, _ in self.programs]


class Provenance(BaseModel):
    """Where a run's latest command found its inputs, so that a top-up can read them again. It holds no secret."""

    source: Path  # the entry file that gave the tasks
    config_file: Path | None = None
    file_settings: dict[str, Any] = {}  # what that file set, by dotted key
    evals: Path | None = None  # None: they were not named, but found
    project_root: Path | None = None
    sides: list[Path] = []  # A and B of a comparison
    other_runner: RunnerConfig | None = None  # B's, if it differs
    out: Path | None = None
    tasks: dict[str, str] = {}  # their digests, by name
    surroundings: str | None = None  # their digest


class RunRecord(Stored):
    stored_as = "RunRecord"

    run_id: str
    kind: Literal["optimize", "eval", "compare", "gate"]
    skill_name: str
    skill_dir: str  # absolute, on the machine that ran it
    skill_digest: str
    original_text: str
    started_at: float
    store_root: str = ""  # where the store was then; it may since have been copied or fetched
    target: TargetKind = "skill"
    entry: str = SKILL_ENTRY  # the file in `skill_dir` that `original_text` was read from
    skill_files: dict[str, str] = {}  # the other files, from path to SHA-256
    left_out: list[str] | None = None  # what else the folder held, such as the answer key; None in format 1
    original_id: str = ""  # empty in format 1, whose ids covered the entry alone
    compared_text: str | None = None  # these three: B of a comparison
    compared_files: dict[str, str] | None = None
    compared_digest: str = ""
    side_names: list[str] = []  # A and B as the user named them; empty if stored by a release that kept no names
    project: str | None = None  # its digest, or empty for no project root; None in format 1
    method: str = ""  # the version of the search that started an optimization
    config: Config
    width: int = 1
    attempt: int = 1  # which verdict on these tasks this run gives
    verdict_tasks: str = ""  # their digest
    scripted: bool = False
    origin: Origin | None = None  # None in format 1
    provenance: Provenance | None = None  # None: stored by a release that had no top-ups

    @property
    def original(self) -> Manifest:
        return Manifest(self.original_text, self.skill_files)

    @property
    def compared(self) -> Manifest | None:
        files = self.skill_files if self.compared_files is None else self.compared_files
        return None if self.compared_text is None else Manifest(self.compared_text, files)

    def manifest_of(self, candidate: Candidate) -> Manifest:
        return self.original.edited(candidate.text, candidate.files)


class TopUp(Stored):
    """A run's latest top-up. It is stored before its first trial, so that no result can change its size or level."""

    stored_as = "TopUp"

    run_id: str
    test: int  # its number among all the tests on these tasks
    trials: int  # the most that it adds
    usd: float
    earlier: OptimizeResult | CompareResult = Field(union_mode="left_to_right")  # the result that it adds to
    earlier_entries: int  # how many of the run's TrialEntry records that rests on
    done: bool = False  # until then, repeating the command resumes it

    @property
    def key(self) -> str:
        """What its own spending and probe are stored under."""
        return f"{self.run_id}/top-up-{self.test}"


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
    conversation: Conversation = Conversation()

    @classmethod
    def of(cls, task: Task) -> Self:
        return cls(
            name=task.name,
            prompt=task.prompt,
            expected_findings=list(task.expected_findings),
            checks=[(check.type, check.value) for check in task.checks],
            split=task.split,
            should_trigger=task.should_trigger,
            model_written=task.model_written,
            conversation=task.conversation,
        )

    def as_task(self) -> Task:
        """Without its files."""
        checks = [{"type": kind, "value": value} for kind, value in self.checks]
        return TypeAdapter(Task).validate_python(self.model_dump() | {"checks": checks})


class TrialEntry(Stored):
    """One cell of a run, journalled when it is settled. A skipped one that later gets a score is journalled again."""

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


class RoleSpending(BaseModel):
    attempts: int = 0  # these three: of the attempts that show what such a call costs
    usd: float = 0.0
    dearest_usd: float = 0.0
    failed_usd: float | None = 0.0  # what attempts without a result reported; None: their price is unknown


class Spending(Stored):
    """What one run has paid, over all of its invocations. An unknown price counts as a typical one."""

    stored_as = "Spending"

    usd: float = 0.0
    lost_usd: float = 0.0  # of that, on attempts that gave no result
    cut_off_usd: float = 0.0  # of that, on those that a kill or a usage limit ended
    running_usd: float = 0.0  # what the attempts under way are likely to cost
    roles: dict[str, RoleSpending] = {}
    last_failure: str = ""
    ran_short: bool = False  # the cap kept it from work that it had planned


class Stall(Stored):
    """The search stopped here rather than go on without a trial."""

    stored_as = "Stall"

    reasons: dict[str, str] = {}  # by trial
    lasting: list[str] = []  # the reasons that a resume did not cure


class Waste(Stored):
    """What one run spent on a trial's failed attempts. Only format 1 wrote these: see Spending."""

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


def without_secrets(config: Config) -> Config:
    """A store is copied and shared, so it keeps neither the values of runner.env nor a password in an address."""
    settings = config.model_dump()
    settings["runner"]["env"] = dict.fromkeys(config.runner.env)
    for section, key in (("mlflow", "tracking_uri"), *((name, "api_base") for name in ("runner", "judge", "skillopt"))):
        settings[section][key] = settings[section][key] and re.sub(r"://[^/]*@", "://", settings[section][key])
    return Config.model_validate(settings)
