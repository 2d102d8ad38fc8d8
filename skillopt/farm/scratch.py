"""Temporary folders that go with the last process to use them or, after a kill, at the next start."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from skillopt.trial.trees import remove_tree

PREFIX = "skillopt-farm-"


class Scratch:
    """Processes on one node that give the same name share the folder. Each holds a shared lock on it."""

    def __init__(self, parent: Path, name: str) -> None:
        self.path = parent / f"{PREFIX}{name}"
        while not self._hold():
            pass

    def sweep(self) -> None:
        """Removes the folders beside this one that no living process holds."""
        for other in self.path.parent.glob(f"{PREFIX}*"):
            _remove_if_unused(other)

    def release(self) -> None:
        os.close(self._lock)
        _remove_if_unused(self.path)

    def _hold(self) -> bool:
        """False if another process removed the folder before the lock was ours."""
        self.path.mkdir(mode=0o700, exist_ok=True)
        with suppress(FileNotFoundError):
            self._lock = _open(self.path)
            fcntl.flock(self._lock, fcntl.LOCK_SH)
            if _is_at(self._lock, self.path):
                return True
            os.close(self._lock)
        return False


def _open(path: Path) -> int:
    return os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.lstat())
    except FileNotFoundError:
        return False


def _remove_if_unused(path: Path) -> None:
    with suppress(OSError):  # in use, gone already, or another user's
        lock = _open(path)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(lock).st_uid == os.getuid() and _is_at(lock, path):
                remove_tree(path)
        finally:
            os.close(lock)
