"""The files that trials made, inside the page itself, so that it stays one file that can be sent to someone."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from skillopt.core.pictures import Picture
from skillopt.core.trace import TraceStep, data_bytes
from skillopt.store.records import TrialEntry
from skillopt.store.store import Store

PAGE_FILE_BYTES = 40_000_000  # in base64


@dataclass(frozen=True)
class Download:
    path: str
    data: str  # in base64

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def size(self) -> int:
        return len(self.data.rstrip("=")) * 3 // 4

    @property
    def url(self) -> str:
        """With this type a browser saves the file and never shows it, so no HTML or SVG in it can run."""
        return f"data:application/octet-stream;base64,{self.data}"


def trials_without_room(store: Store, entries: Sequence[TrialEntry]) -> set[str]:
    """Every task's first run on each side of the verdict has room before any second run, and the search comes last."""
    room, without = PAGE_FILE_BYTES, set()
    for entry in sorted(entries, key=lambda entry: (entry.purpose == "search", entry.run, entry.task)):
        trial = store.trial(entry.trial_id)
        size = data_bytes(trial.trace) if trial else 0
        if size <= room:
            room -= size
        else:
            without.add(entry.trial_id)
    return without


def downloads(steps: Sequence[TraceStep]) -> list[Download]:
    return [Download(step.name, step.data) for step in steps if step.kind == "file" and step.data]


def previews(steps: Sequence[TraceStep]) -> list[Picture]:
    return [Picture(f"{step.name} {step.input}".strip(), step.data) for step in steps if step.kind == "picture"]
