"""The files that a trial made or changed, as steps of its trace."""

from collections.abc import Iterator

from skillopt.core.trace import TraceStep
from skillopt.trial.cleaner import Cleaner
from skillopt.trial.workspace import Workspace

MAX_FILES_IN_TRACE = 200
_FILE_CHARS = 20_000
_FILE_BYTES_READ = 1 << 20


def deliverables(workspace: Workspace, clean: Cleaner) -> Iterator[TraceStep]:
    changes = list(workspace.changes())
    for change in changes[:MAX_FILES_IN_TRACE]:
        text = "" if change.kind == "deleted" else workspace.read(change.path, _FILE_BYTES_READ)
        yield TraceStep("file", clean.step(change.path), change.kind, clean.step(text, _FILE_CHARS))
    if len(changes) > MAX_FILES_IN_TRACE:
        yield TraceStep("file", f"[{len(changes) - MAX_FILES_IN_TRACE:,} more files]", "changed")
