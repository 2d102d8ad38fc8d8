"""Tasks as values."""

from dataclasses import dataclass
from typing import Literal

from skillopt.core.digest import digest
from skillopt.core.files import File, files_digest

Split = Literal["train", "val", "test"]
CheckType = Literal["contains", "not_contains", "regex", "not_regex", "file_exists", "tool_used", "command"]

SETUP_FOLDER = ".skillopt-setup"  # holds a task's files that only its setup reads, and which that takes away
_NAMED_FILES = 20


def check_name(kind: str, value: str) -> str:
    """For where a check stands among findings."""
    return f"check {kind}: {value}"


@dataclass(frozen=True)
class Check:
    type: CheckType
    value: str

    @property
    def needs_workspace(self) -> bool:
        return self.type in ("command", "file_exists")


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class Conversation:
    """What is said before and after a task's prompt."""

    history: tuple[Message, ...] = ()  # the agent finds these already said; they begin with the user's
    turns: tuple[str, ...] = ()  # the user's later messages, each sent once the agent has replied
    user: str = ""  # what a simulated user knows and wants; it speaks once the turns are used up

    def __bool__(self) -> bool:
        return bool(self.history or self.turns or self.user)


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
    conversation: Conversation = Conversation()
    setup: tuple[str, ...] = ()  # bash scripts, run in the workspace before the agent starts
    verifiers: tuple[File, ...] = ()  # for `command` checks: placed in the workspace once the agent has ended

    @property
    def is_trigger_case(self) -> bool:
        """Nothing but loading is graded, so the trial may stop as soon as that is known."""
        return self.should_trigger is not None and not self.expected_findings and not self.checks

    @property
    def criteria(self) -> list[str]:
        """Its findings and checks, by name."""
        return list(
            dict.fromkeys([*self.expected_findings, *(check_name(each.type, each.value) for each in self.checks)])
        )

    @property
    def graded(self) -> list[str]:
        """Its criteria, and whether the skill loads if it says that."""
        loading = (
            [] if self.should_trigger is None else [check_name("should_trigger", str(self.should_trigger).lower())]
        )
        return [*self.criteria, *loading]

    @property
    def briefing(self) -> str:
        """What the agent is sent. Eval files often say "the attached file" and leave it to the harness to name it."""
        paths = [file.path for file in self.files if not file.path.startswith(f"{SETUP_FOLDER}/")]
        if not paths or all(path in self.prompt for path in paths):
            return self.prompt
        more = f", and {len(paths) - _NAMED_FILES} more" if len(paths) > _NAMED_FILES else ""
        return f"{self.prompt}\n\nInput files: {', '.join(paths[:_NAMED_FILES])}{more}"

    @property
    def staging(self) -> tuple[object, ...]:
        """What else decides a trial. Empty for a plain task, whose keys must stay as they were stored."""
        is_plain = not (self.conversation or self.setup or self.verifiers)
        return () if is_plain else (self.conversation, self.setup, files_digest(self.verifiers))

    @property
    def digest(self) -> str:
        criteria = (self.expected_findings, self.checks, self.should_trigger)
        return digest(self.name, self.prompt, criteria, files_digest(self.files), *self.staging)
