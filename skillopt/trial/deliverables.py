"""The files that a trial made or changed, as steps of its trace."""

import base64
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from skillopt.core.quoting import shares
from skillopt.core.trace import LEFT_OUT, TraceStep, pictures_in_turn
from skillopt.trial.cleaner import Cleaner
from skillopt.trial.produced.contents import ContentReader, Contents
from skillopt.trial.produced.diffs import diff
from skillopt.trial.produced.relevance import Relevance, ranked, top_folder
from skillopt.trial.workspace import FileChange, Workspace

MAX_FILES_IN_TRACE = 200
MOST_PICTURES_IN_TRACE = 12
MOST_KEPT_FILES = 20
KEPT_FILE_BYTES = 5_000_000
KEPT_TRIAL_BYTES = 8_000_000
_LEADING_FILES = 10
_LEADING_FILE_CHARS = 60_000
_FILE_CHARS = 20_000
_FILE_BYTES_READ = 25_000_000
_TRIAL_BYTES_READ = 100_000_000
_SMALLEST_SECTION = 200


def deliverables(workspace: Workspace, clean: Cleaner, said: str = "") -> Iterator[TraceStep]:
    """Most relevant first. `said` is what the user and the agent told each other: the files that it names lead."""
    changes = {change.path: change for change in workspace.changes()}
    if not changes:
        return
    relevance = ranked(list(changes), said)
    wanted = [path for path, rank in relevance.items() if rank < Relevance.INSTALLED]
    shown = sorted(wanted, key=lambda path: changes[path].kind == "deleted")[:MAX_FILES_IN_TRACE]
    collection = _Collection(workspace, clean)
    for place, path in enumerate(shown):
        is_minor = relevance.pop(path) == Relevance.BY_PRODUCT
        limit = _FILE_CHARS if is_minor or place >= _LEADING_FILES else _LEADING_FILE_CHARS
        yield collection.step(changes[path], limit, is_minor=is_minor)
    if relevance:
        yield _left_out(relevance, clean)
    yield from pictures_in_turn(collection.pictures)[:MOST_PICTURES_IN_TRACE]


class _Collection:
    """Has room of its own, so that a trace that tool output has filled still holds the files."""

    def __init__(self, workspace: Workspace, clean: Cleaner) -> None:
        self.pictures: list[TraceStep] = []
        self._root = workspace.path
        self._clean = clean
        self._reader = ContentReader(clean.redact)
        self._kept: list[int] = []  # sizes

    def step(self, change: FileChange, limit: int, *, is_minor: bool) -> TraceStep:
        step = TraceStep("file", self._clean.whole(change.path, 1000), change.kind)
        if change.kind == "deleted":
            return step
        skims = (is_minor and not change.original) or self._reader.bytes_read > _TRIAL_BYTES_READ
        most_bytes = 0 if skims else _FILE_BYTES_READ
        now = self._reader.read(self._root / change.path, most_bytes)
        before = self._reader.read(change.original, most_bytes) if change.original and now.is_comparable else None
        text, is_whole = self._change(before, now, limit) if before and before.is_comparable else self._fit(now, limit)
        for caption, picture in now.pictures.items():
            self.pictures.append(TraceStep("picture", step.name, self._clean.whole(caption, 200), data=picture))
        return replace(step, output=text, partial=now.partial or not is_whole, data=self._keep(now.data))

    def _change(self, before: Contents, now: Contents, limit: int) -> tuple[str, bool]:
        change = self._clean.whole(diff(before.text, now.text, limit) or "[Its text is the same.]", limit)
        text = f"[The change]\n{change}"
        if len(now.text) > _FILE_CHARS and not now.is_document:
            return text, False
        whole, is_whole = self._fit(now, max(limit - len(change), _FILE_CHARS))
        return f"{text}\n\n[The file as it is now]\n{whole}", is_whole

    def _fit(self, contents: Contents, limit: int) -> tuple[str, bool]:
        if len(contents.text) <= limit:
            return self._clean.whole(contents.text, limit), True
        sections = self._shortened(contents.sections, limit)
        return self._clean.whole("\n\n".join(sections), limit + limit // 10), False  # the notes of the cuts need room

    def _shortened(self, sections: Sequence[str], limit: int) -> Iterator[str]:
        for section, room in zip(sections, shares(list(map(len, sections)), limit), strict=True):
            yield self._clean.whole(section, max(room, _SMALLEST_SECTION))

    def _keep(self, data: bytes) -> str:
        room = min(KEPT_FILE_BYTES, KEPT_TRIAL_BYTES - sum(self._kept))
        if not 0 < len(data) <= room or len(self._kept) >= MOST_KEPT_FILES:
            return ""
        self._kept.append(len(data))
        return base64.b64encode(data).decode()


def _left_out(files: Mapping[str, Relevance], clean: Cleaner) -> TraceStep:
    folders = Counter(map(top_folder, files)).most_common(20)
    counts = clean.whole("\n".join(f"{count:,} in {folder}" for folder, count in folders), 2000)
    may_matter = min(files.values()) < Relevance.INSTALLED
    return TraceStep("file", f"[{len(files):,} more files]", LEFT_OUT, counts, partial=may_matter)
