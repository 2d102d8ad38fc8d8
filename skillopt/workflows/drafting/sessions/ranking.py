"""Which requests are worth showing to a model. This first reading keeps no text, so any amount can be ranked."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from skillopt.core.digest import digest
from skillopt.core.happenings import Departure, FileSighting, Happening, Objection, SkillOffer, SkillUse, UserPrompt
from skillopt.workflows.drafting.sessions.subject import SessionSubject

# This only ranks. The model reads each follow-up, in any language, and decides whether it corrects.
_CORRECTS = re.compile(
    r"^(no|nope|stop|wait|actually|don'?t|do not)\b(?! (problem|worries))"
    r"|\b(that'?s|that is|this is|it'?s|it is|you'?re|you are|still) (wrong|incorrect|not|broken|failing)\b"
    r"|\byou (forgot|missed|ignored|didn'?t|did not|should(n'?t)? have|were supposed)\b"
    r"|\b(not what i|i (said|meant|asked|told you)|instead|try again|redo|undo|revert|(didn|doesn)'?t work)\b",
    re.IGNORECASE,
)
_OPENING_CHARACTERS = 2000  # of a prompt; the rest is usually pasted


class Promise(IntEnum):
    """How much a request is likely to teach, the most first."""

    CORRECTION = 0
    MISSED_TRIGGER = 1  # the user then invoked the skill
    POSSIBLE_CORRECTION = 2  # the skill had not loaded, but the request has words of its description
    POSSIBLE_MISS = 3
    USE = 4
    OTHER = 5


@dataclass
class Lead:
    """A typed request, and the signs in what followed it."""

    file: Path
    number: int  # among the typed prompts of its file, from 1
    id: str
    likeness: int  # equal for a request that is repeated, with the same first file and objections
    shared_words: int
    was_offered: bool
    was_loaded_before: bool
    is_follow_up: bool  # it corrects the request before it
    is_loaded: bool = False
    is_corrected: bool = False
    is_invoked_next: bool = False
    has_files: bool = field(default=False, repr=False)

    @property
    def is_unloaded_though_offered(self) -> bool:
        return (self.was_offered or self.is_invoked_next) and not (self.is_loaded or self.was_loaded_before)

    @property
    def promise(self) -> Promise | None:
        """None: nothing links it to the skill, so no model sees it."""
        if self.is_corrected and (self.is_loaded or (self.was_loaded_before and self.shared_words)):
            return Promise.CORRECTION
        if self.is_invoked_next and self.is_unloaded_though_offered:
            return Promise.MISSED_TRIGGER
        if self.is_corrected and (self.shared_words or self.was_loaded_before):
            return Promise.POSSIBLE_CORRECTION
        if self.is_follow_up:
            return None  # it is shown with the request that it corrects
        if self.is_loaded:
            return Promise.USE
        if self.is_unloaded_though_offered and self.shared_words:
            return Promise.POSSIBLE_MISS
        return Promise.OTHER if self.was_offered or self.was_loaded_before or self.shared_words else None


def leads_in(file: Path, happenings: Iterable[Happening], subject: SessionSubject) -> Iterator[Lead]:
    lead: Lead | None = None
    number, is_offered, was_loaded = 0, False, False
    for happening in happenings:
        match happening:
            case UserPrompt(text, row_id, False, command):
                number += 1
                opening, invokes = text[:_OPENING_CHARACTERS], subject.is_called(command)
                corrects = lead is not None and _corrects(opening)
                if lead:
                    lead.is_corrected |= corrects
                    lead.is_invoked_next = invokes or (not command and _asks_for(subject, opening))
                    yield lead
                lead = Lead(
                    file=file,
                    number=number,
                    id=digest(row_id or (file.stem.encode(errors="replace").hex(), number))[:12],
                    likeness=hash(text),
                    shared_words=subject.shared_words(opening),
                    was_offered=is_offered,
                    was_loaded_before=was_loaded,
                    is_follow_up=corrects and not invokes,
                    is_loaded=invokes or subject.is_always_loaded,
                )
                was_loaded |= invokes
            case SkillOffer(names) if any(map(subject.is_called, names)):
                is_offered = True
                if lead:  # the list is saved after the prompt that it was sent with
                    lead.was_offered = True
            case SkillUse(name) if lead and subject.is_called(name):
                lead.is_loaded = was_loaded = True
            case Objection(text) if lead:
                lead.is_corrected, lead.likeness = True, hash((lead.likeness, text))
            case UserPrompt(text) if lead:
                lead.is_corrected |= _corrects(text[:_OPENING_CHARACTERS])
            case FileSighting(path) if lead and not lead.has_files:
                lead.has_files, lead.likeness = True, hash((lead.likeness, path))
            case Departure() if lead:
                yield lead
                lead = None
    if lead:
        yield lead


def _corrects(text: str) -> bool:
    return bool(_CORRECTS.search(text.replace("’", "'")))


def _asks_for(subject: SessionSubject, text: str) -> bool:
    """As in "use the triage skill"."""
    return any(f"{name} skill".casefold() in text.casefold() for name in subject.names)


class Shortlist:
    """The best `size` leads of any number."""

    def __init__(self, size: int, is_done: Callable[[Lead], bool]) -> None:
        self._size = size
        self._is_done = is_done
        self._done: set[int] = set()
        self._best: defaultdict[Promise, dict[int, tuple[tuple[float, ...], Lead]]] = defaultdict(dict)
        self.waiting = 0  # all that are linked to the skill and not done
        self.done = 0

    def consider(self, lead: Lead, saved_at: float) -> None:
        if (promise := lead.promise) is None:
            return
        if self._is_done(lead):
            self.done += 1
            self._done.add(lead.likeness)
            for kept in self._best.values():
                kept.pop(lead.likeness, None)
            return
        self.waiting += 1
        if lead.likeness in self._done:
            return
        kept = self._best[promise]
        is_sure = promise in (Promise.CORRECTION, Promise.MISSED_TRIGGER, Promise.USE)
        kept[lead.likeness] = (0 if is_sure else lead.shared_words, saved_at, -lead.number), lead
        if len(kept) > self._size:
            del kept[min(kept, key=lambda likeness: kept[likeness][0])]

    def chosen(self) -> list[Lead]:
        def best(*promises: Promise) -> list[Lead]:
            ordered = (sorted(self._best[each].values(), key=lambda pair: pair[0], reverse=True) for each in promises)
            return [lead for pairs in ordered for _, lead in pairs]

        # Shared words are weak evidence, so such guesses may not crowd out every real use.
        guesses, share = best(Promise.POSSIBLE_CORRECTION, Promise.POSSIBLE_MISS), self._size // 3
        sure = best(Promise.CORRECTION, Promise.MISSED_TRIGGER)
        different: dict[int, Lead] = {}
        for lead in (*sure, *guesses[:share], *best(Promise.USE), *guesses[share:], *best(Promise.OTHER)):
            different.setdefault(lead.likeness, lead)
        return list(different.values())[: self._size]
