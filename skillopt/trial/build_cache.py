"""What `runner.setup` has built on this node, by key. Commands that run at once share it, and later ones find it."""

import fcntl
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from skillopt.core.atomic import replacing
from skillopt.core.failures import Failure, Unprepared
from skillopt.trial.trees import empty_folder, remove_tree, scan

MOST_BUILDS = 8
MOST_BYTES = 10 * 10**9  # of one build, and of all that are not in use
_POLL_S = 0.2
_FILE_CLOCK_LAG_S = 0.02


def cache_folder() -> Path:
    named = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (named if named.is_absolute() else Path.home() / ".cache").resolve() / "skillopt" / "environments"


class CachedBuild:
    """A shared lock is held while it is in use, and an exclusive one while it is built or removed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._ready = folder / "ready"  # written last, with the build's size; its date is that of the last use
        self._failed = folder / "failed"
        self._lock_path = folder.with_suffix(".lock")
        self._lock: int | None = None

    def obtain(self, build: Callable[[Path], None], cancelled: Callable[[], bool]) -> Self:
        """Of all that ask at once, one calls `build` on an empty folder. If that raises Unprepared, they all do."""
        asked_at = time.time() - _FILE_CLOCK_LAG_S
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            while not (self._take(fcntl.LOCK_SH) and self._ready.exists()):
                if self._take(fcntl.LOCK_EX):
                    self._build_unless_done(build, asked_at)
                elif cancelled():
                    raise Unprepared(Failure("cancelled"))
                else:
                    time.sleep(_POLL_S)
            self._ready.touch()
        except BaseException:
            self.release()
            raise
        return self

    def release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _take(self, mode: int) -> bool:
        self.release()
        self._lock = os.open(self._lock_path, os.O_RDWR | os.O_CREAT, 0o600)
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(self._lock, mode | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(self._lock), self._lock_path.stat()):  # or it was evicted in between
                return True
        self.release()
        return False

    def _build_unless_done(self, build: Callable[[Path], None], asked_at: float) -> None:
        if self._ready.exists():
            return
        if self._failed.exists() and self._failed.stat().st_mtime >= asked_at:
            raise Unprepared(Failure("setup_failed", self._failed.read_text("utf-8")))
        self._evict_others()
        empty_folder(self.folder)
        try:
            build(self.folder)
            size = sum(entry.size for entry in scan(self.folder).values())
            if size > MOST_BYTES:
                raise Unprepared(Failure("setup_failed", f"it made more than {MOST_BYTES / 10**9:g} GB of files"))
        except BaseException as error:
            empty_folder(self.folder)
            if isinstance(error, Unprepared) and error.failure.reason == "setup_failed":
                self._failed.write_text(error.failure.evidence, "utf-8")
            raise
        with replacing(self._ready) as ready:
            ready.write(str(size).encode())

    def _evict_others(self) -> None:
        """Keeps those that are in use, and the last used that fit."""
        folders = (lock.with_suffix("") for lock in self.folder.parent.glob("*.lock") if lock != self._lock_path)
        others = sorted(((other._last_use(), other) for other in map(CachedBuild, folders)), key=lambda each: each[0])
        kept, total = 1, 0
        for (used_at, size), other in reversed(others):
            if used_at and kept < MOST_BUILDS and total + size <= MOST_BYTES:
                kept, total = kept + 1, total + size
            elif other._take(fcntl.LOCK_EX):
                with suppress(OSError):
                    other._ready.unlink(missing_ok=True)
                    remove_tree(other.folder)
                    other._lock_path.unlink()
                other.release()

    def _last_use(self) -> tuple[float, int]:
        """Its time and the build's size; zeros for one that was never finished."""
        try:
            return self._ready.stat().st_mtime, int(self._ready.read_text())
        except (OSError, ValueError):
            return 0.0, 0
