"""A diff, line by line as the page shows it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from skillopt.core.artifact import Manifest
from skillopt.report.changes import file_diffs
from skillopt.store.store import Store

_KINDS = {"+": "added", "-": "removed", "@": "hunk", "\\": "hunk"}
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")


@dataclass
class ShownLine:
    kind: str  # added, removed, same or hunk
    text: str
    edit: int | None = None  # the number of the edit that made it

    @property
    def is_change(self) -> bool:
        return self.kind in ("added", "removed")


@dataclass(frozen=True)
class ShownFile:
    path: str
    lines: list[ShownLine]
    note: str = ""

    def count(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)


def shown_files(store: Store, entry: str, before: Manifest, after: Manifest) -> list[ShownFile]:
    return [
        ShownFile(file.path, [], "differs; its text is not shown")
        if file.lines is None
        else ShownFile(
            file.path, shown_lines("".join(file.lines[2:])), "" if file.change == "changed" else f"({file.change})"
        )
        for file in file_diffs(store, entry, before, after)
    ]


def shown_lines(hunks: str) -> list[ShownLine]:
    return [_shown(line.removesuffix("\r")) for line in hunks.split("\n") if line.removesuffix("\r")]


def changed_lines(files: Iterable[ShownFile]) -> set[tuple[str, str, str]]:
    """The path, kind and text of each."""
    return {(file.path, line.kind, line.text) for file in files for line in file.lines if line.is_change}


def _shown(line: str) -> ShownLine:
    if start := _HUNK.match(line):
        return ShownLine("hunk", f"from line {max(1, int(start[1]))}")
    return ShownLine(_KINDS.get(line[0], "same"), line[1:])
