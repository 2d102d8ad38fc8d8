"""Tasks as values."""

from dataclasses import dataclass
from typing import Literal

from skillopt.digest import digest
from skillopt.files import File, files_digest

ADVISED_TASKS = 20  # varied tasks in a suite that can be trusted

Split = Literal["train", "val", "test"]
CheckType = Literal["contains", "not_contains", "regex", "not_regex", "file_exists", "tool_used", "command"]


@dataclass(frozen=True)
class Check:
    type: CheckType
    value: str

    @property
    def needs_workspace(self) -> bool:
        return self.type in ("command", "file_exists")


@dataclass(frozen=True)
class Task:
    name: str  # unique in its suite
    prompt: str
    expected_findings: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    files: tuple[File, ...] = ()  # placed in the workspace under their paths
    split: Split = "train"
    should_trigger: bool | None = None  # when set, whether the skill loaded is one more check
    model_written: bool = False
    drafted_from: str | None = None

    @property
    def is_trigger_case(self) -> bool:
        """Nothing but loading is graded, so the trial may stop as soon as that is known."""
        return self.should_trigger is not None and not self.expected_findings and not self.checks

    @property
    def digest(self) -> str:
        criteria = (self.expected_findings, self.checks, self.should_trigger)
        return digest(self.name, self.prompt, criteria, files_digest(self.files))
