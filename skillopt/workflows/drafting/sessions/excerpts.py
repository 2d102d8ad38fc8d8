"""The second reading: the chosen requests and what followed them. Each text is redacted whole, and only then cut."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from skillopt.core.happenings import (
    AgentAnswer,
    AgentCall,
    CallOutput,
    Departure,
    FileSighting,
    Happening,
    Objection,
    SkillUse,
    UserPrompt,
)
from skillopt.core.quoting import clip
from skillopt.core.secret_patterns import is_secret_file
from skillopt.workflows.drafting.sessions.ranking import Lead
from skillopt.workflows.drafting.sessions.recovery import MAX_FILE_BYTES, FileRules, Recovery

_REQUEST_BYTES = 8_000
_WORDS_BYTES = 2_000
_STEP_BYTES = 400
_MOST_STEPS = 24
_MOST_OBJECTIONS = 8
_MOST_EARLIER_FILES = 50


@dataclass
class SessionExcerpt:
    lead: Lead
    request: str
    stands_as_typed: bool  # it is whole, and no slash command
    recovery: Recovery
    earlier: str = ""  # the exchange before it
    steps: list[str] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)  # all that the user said or did while the agent worked
    answer: str = ""
    next_message: str = ""


def excerpts_of(
    happenings: Iterable[Happening], leads: Sequence[Lead], rules: FileRules, scrub: Callable[[str], str]
) -> Iterator[SessionExcerpt]:
    """Of one session, which is read no further than the last of its leads."""
    wanted = {lead.number: lead for lead in leads}
    writer: _ExcerptWriter | None = None
    number, request, answer = 0, "", ""
    unchanged: dict[str, FileSighting] = {}
    for happening in happenings:
        match happening:
            case UserPrompt(text, _, False) as prompt:
                number += 1
                if writer:
                    yield writer.finished(answer, text)
                writer = None
                if not wanted:
                    return
                if lead := wanted.pop(number, None):
                    writer = _ExcerptWriter(lead, prompt, rules, scrub)
                    writer.recall(request, answer, unchanged.values())
                request, answer = text, ""
            case Departure():
                if writer:
                    yield writer.finished(answer, "")
                writer, request, answer = None, "", ""
            case AgentAnswer(text):
                answer = text
            case SkillUse(folder=folder):
                rules.add_skill_folder(folder)
            case FileSighting() as sighting:
                _track(unchanged, sighting)
        if writer:
            writer.add(happening)
    if writer:
        yield writer.finished(answer, "")


def _track(unchanged: dict[str, FileSighting], sighting: FileSighting) -> None:
    unchanged.pop(sighting.path, None)
    is_small = len(sighting.text) + len(sighting.path) <= MAX_FILE_BYTES
    if sighting.shown == "whole" and is_small and not sighting.is_changed:
        unchanged[sighting.path] = sighting
    if len(unchanged) > _MOST_EARLIER_FILES:
        del unchanged[next(iter(unchanged))]


class _ExcerptWriter:
    def __init__(self, lead: Lead, prompt: UserPrompt, rules: FileRules, scrub: Callable[[str], str]) -> None:
        self._scrub = scrub
        self._withheld: set[str] = set()  # calls
        self._recalled: list[FileSighting] = []
        whole = scrub(prompt.text)
        request = clip(whole, _REQUEST_BYTES)
        self._excerpt = SessionExcerpt(lead, request, request == whole and not prompt.command, Recovery(rules, scrub))

    def recall(self, request: str, answer: str, files: Iterable[FileSighting]) -> None:
        """An agent does not read again what it has read, so a file that the request names may have come earlier."""
        if request:
            self._excerpt.earlier = f"User: {self._cut(request, _STEP_BYTES)}\nAgent: {self._cut(answer, _STEP_BYTES)}"
        self._recalled = [file for file in files if PurePosixPath(file.path).name in self._excerpt.request]

    def add(self, happening: Happening) -> None:
        excerpt = self._excerpt
        has_room = len(excerpt.steps) < _MOST_STEPS
        match happening:
            case FileSighting():
                excerpt.recovery.seen(happening)
            case AgentCall(call_id, text, paths):
                for path in paths:
                    excerpt.recovery.named(path)
                if has_room and any(map(is_secret_file, paths)):
                    self._withheld.add(call_id)
                    excerpt.steps.append("A call on a file that may hold secrets is left out.")
                elif has_room:
                    excerpt.steps.append(f"Call: {self._cut(text, _STEP_BYTES)}")
            case CallOutput(call_id, text) if has_room and call_id not in self._withheld:
                excerpt.steps.append(f"Output: {self._cut(text, _STEP_BYTES)}")
            case Objection(""):
                self._object("Stopped the agent.", "")
            case Objection(text):
                self._object("Rejected a call, and said:", text)
            case UserPrompt(text, _, True):
                self._object("Said:", text)

    def finished(self, answer: str, next_message: str) -> SessionExcerpt:
        for file in self._recalled:  # last, since a sighting during the request is the fresher
            self._excerpt.recovery.seen(file)
        self._excerpt.answer = self._cut(answer, _WORDS_BYTES)
        self._excerpt.next_message = self._cut(next_message, _WORDS_BYTES)
        return self._excerpt

    def _object(self, what: str, words: str) -> None:
        objections = self._excerpt.objections
        if len(objections) < _MOST_OBJECTIONS and (words or objections[-1:] != [what]):
            objections.append(f"{what} {self._cut(words, _WORDS_BYTES)}".strip())

    def _cut(self, text: str, limit: int) -> str:
        return clip(self._scrub(text), limit)
