"""What happened in a saved session, in words that no agent's file format shows through. No text here is redacted."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class UserPrompt:
    text: str
    id: str  # the same in every copy of the session; empty if it has none
    is_queued: bool = False  # typed while the agent was working
    command: str = ""  # the name in `/name arguments`


@dataclass(frozen=True)
class AgentAnswer:
    text: str


@dataclass(frozen=True)
class AgentCall:
    id: str
    text: str  # the tool and its arguments
    paths: tuple[str, ...] = ()  # the files that it seems to name, by absolute paths


@dataclass(frozen=True)
class CallOutput:
    id: str
    text: str


@dataclass(frozen=True)
class Objection:
    """The user stopped the agent, or rejected a call."""

    text: str = ""  # the reason that they gave


@dataclass(frozen=True)
class FileSighting:
    path: str  # absolute
    text: str  # all of it, as it was before the call, only if `shown` is "whole"
    shown: Literal["whole", "part", "not_text", "absent"]
    is_changed: bool = False  # by this call


@dataclass(frozen=True)
class SkillOffer:
    names: tuple[str, ...]


@dataclass(frozen=True)
class SkillUse:
    name: str = ""  # after its plugin's and a colon, if it has one
    folder: str = ""


@dataclass(frozen=True)
class Aside:
    """No part of the conversation, but it may show what is a secret."""

    text: str


@dataclass(frozen=True)
class Departure:
    """The user's next request is made in another project."""


Happening = (
    UserPrompt
    | AgentAnswer
    | AgentCall
    | CallOutput
    | Objection
    | FileSighting
    | SkillOffer
    | SkillUse
    | Aside
    | Departure
)


@dataclass
class ReadingCounts:
    sessions: int = 0
    other_sessions: int = 0  # of other projects, or of none
    unreadable_files: int = 0
    typed_prompts: int = 0
    queued_prompts: int = 0
    rows_elsewhere: int = 0  # written while a session had left the project
    unknown_rows: int = 0  # of a type or shape that is not known
    unreadable_lines: int = 0  # no JSON, no UTF-8, or too long
    cut_lines: int = 0  # the last of a file, and unfinished
