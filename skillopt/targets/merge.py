"""Three-way merge of two edited versions of an artifact, file by file and line by line."""

from difflib import SequenceMatcher
from typing import NamedTuple

from skillopt.core.artifact import Artifact
from skillopt.targets.document import newline_of, split_lines
from skillopt.targets.frontmatter import BOM


class _Hunk(NamedTuple):
    start: int  # replaces base[start:end]
    end: int
    text: str


def merge_artifacts(base: Artifact, ours: Artifact, theirs: Artifact) -> Artifact | None:
    """Both sides' changes, or None if they clash in any file."""
    before, mine, merged = base.components, ours.components, {}
    for path, text in theirs.changes_from(base).items():
        if path not in before:  # they created it
            both = text if mine.get(path, text) == text else None
        else:  # we may lack it, if it was created for `base`
            both = merge(before[path], mine[path], text) if path in mine else None
        if both is None:
            return None
        merged[path] = both
    return ours.edited(merged)


def merge(base: str, ours: str, theirs: str) -> str | None:
    """Both sides' changes, or None if they change the same line. Insertions at one place are both kept, ours first."""
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    newline = newline_of(base)
    lines = _lines(base, newline)
    hunks = _hunks(lines, _lines(ours, newline)) + _hunks(lines, _lines(theirs, newline))
    merged: list[str] = []
    previous = _Hunk(0, 0, "")
    for hunk in sorted(hunks, key=lambda hunk: (hunk.start, hunk.end)):
        if (hunk.start, hunk.end) == (previous.start, previous.end) and merged:
            both = _combine(previous, hunk)
            if both is None:
                return None
            merged[-1] = both
        elif hunk.start < previous.end:
            return None
        else:
            merged += [*lines[previous.end : hunk.start], hunk.text]
        previous = hunk
    text = (BOM if base.startswith(BOM) else "") + "".join(merged + lines[previous.end :])
    return text if ours.endswith("\n") or theirs.endswith("\n") else text.removesuffix(newline)


def _lines(text: str, newline: str) -> list[str]:
    # A missing final line end would make appending look like a change to the last line.
    text = text.removeprefix(BOM)
    return split_lines(text if text.endswith("\n") or not text else text + newline)


def _hunks(base: list[str], changed: list[str]) -> list[_Hunk]:
    opcodes = SequenceMatcher(None, base, changed, autojunk=len(base) > 2000).get_opcodes()
    return [_Hunk(start, end, "".join(changed[a:b])) for tag, start, end, a, b in opcodes if tag != "equal"]


def _combine(first: _Hunk, second: _Hunk) -> str | None:
    """Two changes to the same lines."""
    if first.text == second.text:
        return first.text
    if first.start != first.end:
        return None
    shorter, longer = sorted((first.text, second.text), key=len)
    return longer if "\n" + shorter in "\n" + longer else first.text + _new_lines(second.text, first.text)


def _new_lines(text: str, already: str) -> str:
    """Two proposals often share some bullets. In code, a table or another section, a repeated line may be meant."""
    known, lines = set(split_lines(already)), split_lines(text)
    if any(
        line.lstrip().startswith(("```", "~~~", "|")) or (line.startswith("#") and line not in known) for line in lines
    ):
        return text
    return "".join(line for line in lines if line not in known or not line.strip())
