"""A trial's files as a model is shown them: those that matter whole, and the others as far as there is room."""

from collections.abc import Sequence
from dataclasses import replace

from skillopt.core.pictures import Picture
from skillopt.core.quoting import Part, Quote, clip, fit, size
from skillopt.core.trace import LEFT_OUT, TraceStep, pictures_in_turn
from skillopt.trial.produced.relevance import Relevance, ranked

_LEADING_FILES = 8
_LEAST_BYTES = 1_200  # of a file: rather fewer files than a glimpse of each
_MINOR_FILE_BYTES = 2_000
_LIST_BYTES = 3_000
_NOT_SHOWN = "\n[You cannot see its pictures.]"


class ProducedFiles:
    def __init__(self, steps: Sequence[TraceStep], said: str, most_pictures: int) -> None:
        files = {step.name: step for step in steps if step.kind == "file" and step.input != LEFT_OUT}
        relevance = ranked(list(files), said)
        place = {path: number for number, path in enumerate(relevance)}
        in_trace = sorted((step for step in steps if step.kind == "picture"), key=lambda step: place[step.name])
        shown = pictures_in_turn(in_trace)[:most_pictures]
        self.pictures = [Picture(f"Picture {number}:", step.data) for number, step in enumerate(shown, 1)]
        self.is_partial = len(shown) < len(in_trace) or any(step.partial for step in steps)
        self._notes = [_quote(step) for step in steps if (step.kind, step.input) == ("file", LEFT_OUT)]
        if shown:
            captions = (f"Picture {number}: {step.name} {step.input}" for number, step in enumerate(shown, 1))
            self._notes.append(Quote("what the pictures show", "\n".join(map(str.strip, captions))))
        unseen = {step.name for step in in_trace} - {step.name for step in shown}
        whole = {path: _quote(files[path], _NOT_SHOWN if path in unseen else "") for path in relevance}
        self.quotes = [*whole.values(), *self._notes]
        self._groups = _by_relevance(whole, relevance)

    @property
    def size(self) -> int:
        return sum(map(size, self._groups)) + size(self._notes)

    def parts(self, limit: int) -> list[Part]:
        """Each group may take all but a fifth of the room that the groups before it have left."""
        if self.size <= limit:
            return [quote for group in (*self._groups, self._notes) for quote in group]
        for_notes = min(size(self._notes) + _LIST_BYTES, limit // 5)
        room = limit - for_notes
        parts: list[Part] = []
        omitted: list[Quote] = []
        for number, group in enumerate(self._groups, 1):
            share = room - min(sum(map(size, self._groups[number:])), room // 5)
            count = _how_many_fit(group, share)
            fitted = fit(group[:count], share)
            parts += fitted
            omitted += group[count:]
            room -= size(fitted)
        names = [Quote("not shown, for lack of room", "\n".join(quote.label for quote in omitted))] if omitted else []
        return [*parts, *fit([*self._notes, *names], for_notes)]


def _quote(step: TraceStep, note: str = "") -> Quote:
    return Quote(f"file {step.input}: {step.name[:200]}", step.output + note)


def _by_relevance(quotes: dict[str, Quote], relevance: dict[str, Relevance]) -> list[list[Quote]]:
    named, ordinary = (
        [quotes[path] for path, rank in relevance.items() if rank == wanted]
        for wanted in (Relevance.NAMED, Relevance.ORDINARY)
    )
    minor = [quotes[path] for path, rank in relevance.items() if rank > Relevance.ORDINARY]
    glimpses = [replace(quote, text=clip(quote.text, _MINOR_FILE_BYTES)) for quote in minor]
    major = [*named, *ordinary]
    # The first of the others lead too: a named file may be a huge log, and the deliverable may have no given name.
    leading = min(len(named), _LEADING_FILES) + _LEADING_FILES // 2
    return [major[:leading], major[leading:], glimpses]


def _how_many_fit(quotes: Sequence[Quote], limit: int) -> int:
    for count, quote in enumerate(quotes):
        limit -= min(quote.size, quote.overhead + _LEAST_BYTES)
        if limit < 0:
            return count
    return len(quotes)
