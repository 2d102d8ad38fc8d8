"""What changed in a text, for a reader, in time linear in its size. difflib alone is cubic at worst."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from skillopt.core.text import shorten

_CONTEXT_LINES = 3
_ANCHOR_LINES = 3  # this many equal lines end a change
_REFINED_LINES = 60  # difflib finds the equal lines within a change of up to this many
_LONG_LINE = 400


def diff(before: str, after: str, limit: int) -> str:
    """Hunks as in a unified diff. No further one is begun after `limit` characters."""
    old, new = (text.replace("\r\n", "\n").split("\n") for text in (before, after))
    hunks = ["[The line endings changed.]"] if ("\r\n" in before) != ("\r\n" in after) else []
    for removed, added in _changes(old, new):
        if limit <= 0:
            return "\n".join([*hunks, f"[More changes follow from line {added.start + 1:,}.]"])
        hunks.append(_hunk(old, new, removed, added))
        limit -= len(hunks[-1])
    return "\n".join(hunks)


def _changes(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[slice, slice]]:
    at_old = at_new = 0
    while at_old < len(old) or at_new < len(new):
        if at_old < len(old) and at_new < len(new) and old[at_old] == new[at_new]:
            at_old, at_new = at_old + 1, at_new + 1
            continue
        old_end, new_end = _next_agreement(old, new, at_old, at_new)
        yield slice(at_old, old_end), slice(at_new, new_end)
        at_old, at_new = old_end, new_end


def _next_agreement(old: Sequence[str], new: Sequence[str], at_old: int, at_new: int) -> tuple[int, int]:
    """The nearest places from which the two agree again. At the latest, those are their ends."""
    in_old: dict[tuple[str, ...], int] = {}
    in_new: dict[tuple[str, ...], int] = {}
    while True:
        ours, theirs = tuple(old[at_old : at_old + _ANCHOR_LINES]), tuple(new[at_new : at_new + _ANCHOR_LINES])
        if ours == theirs:
            return at_old, at_new
        if ours in in_new:
            return at_old, in_new[ours]
        if theirs in in_old:
            return in_old[theirs], at_new
        in_old.setdefault(ours, at_old)
        in_new.setdefault(theirs, at_new)
        at_old, at_new = min(at_old + 1, len(old)), min(at_new + 1, len(new))


def _hunk(old: Sequence[str], new: Sequence[str], removed: slice, added: slice) -> str:
    lines = [
        f"@@ line {added.start + 1:,} @@",
        *_unchanged(new[max(added.start - _CONTEXT_LINES, 0) : added.start]),
        *_refined(old[removed], new[added]),
        *_unchanged(new[added.stop : added.stop + _CONTEXT_LINES]),
    ]
    return "\n".join(lines)


def _refined(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    if max(len(old), len(new)) > _REFINED_LINES:
        yield from _replaced(old, new)
        return
    for tag, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes():
        yield from _unchanged(new[start:end]) if tag == "equal" else _replaced(old[old_start:old_end], new[start:end])


def _unchanged(lines: Sequence[str]) -> list[str]:
    return [" " + shorten(line, _LONG_LINE).replace("\n", " ") for line in lines]


def _replaced(old: Sequence[str], new: Sequence[str]) -> list[str]:
    pairs = [_around_difference(*pair) for pair in zip(old, new, strict=False)]
    removed = [*(line for line, _ in pairs), *old[len(pairs) :]]
    added = [*(line for _, line in pairs), *new[len(pairs) :]]
    return [*(f"-{line}" for line in removed), *(f"+{line}" for line in added)]


def _around_difference(old: str, new: str) -> tuple[str, str]:
    """A minified file is one line, whose middle would be the first thing to be cut."""
    if min(len(old), len(new)) <= _LONG_LINE:
        return old, new
    same_start = _common_start(old, new)
    same_end = _common_start(old[same_start:][::-1], new[same_start:][::-1])
    head, tail = (max(same - _LONG_LINE // 2, 0) for same in (same_start, same_end))
    old, new = ("…" * bool(head) + line[head : len(line) - tail] + "…" * bool(tail) for line in (old, new))
    return old, new


def _common_start(old: str, new: str) -> int:
    return bisect_left(range(min(len(old), len(new))), True, key=lambda at: old[: at + 1] != new[: at + 1])
