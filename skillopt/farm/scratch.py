"""Temporary folders that go with the last process to use them, however it ends.

Copies of a large project take minutes to remove, so that is left to a janitor: a process that outlives its caller.
"""

import fcntl
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from skillopt.farm import janitor

PREFIX = "skillopt-farm-"
_RELEASE_WAIT_S = 5.0
# The janitor runs in the background, since Ray kills an actor's direct children along with it. Input that ends
# without a line means a death, after which the dead process's own children get a second to stop writing.
_WHEN_TOLD = 'exec 3<&0; (read -r _ <&3 || sleep 1; exec "$@") & wait'


class Scratch:
    """Processes on one node that give the same name share the folder. Each holds a shared lock on it."""

    def __init__(self, parent: Path, name: str) -> None:
        self.path = parent.absolute() / f"{PREFIX}{name}"
        while not self._hold():
            pass
        self._janitor = _Janitor(self.path)

    def sweep(self) -> None:
        """Has the folders beside this one removed that lost their janitor too, as in a reboot. Returns at once."""
        if abandoned := [other for other in self.path.parent.glob(f"{PREFIX}*") if janitor.is_abandoned(other)]:
            _Janitor(*abandoned).begin()

    def release(self) -> None:
        """What takes more than a few seconds to remove goes after this returns."""
        os.close(self._lock)
        self._janitor.begin()
        self._janitor.wait(_RELEASE_WAIT_S)

    def _hold(self) -> bool:
        """False if a janitor has the folder, or took it away before the lock was ours."""
        self.path.mkdir(mode=0o700, exist_ok=True)
        with suppress(FileNotFoundError):
            self._lock = janitor.open_folder(self.path)
            with suppress(BlockingIOError):
                fcntl.flock(self._lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                if janitor.is_at(self._lock, self.path):
                    return True
            os.close(self._lock)
        return False


class _Janitor:
    """A sleeping shell, until it is told to begin or this process dies."""

    def __init__(self, *folders: Path) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _WHEN_TOLD, "sh", sys.executable, "-I", "-S", janitor.__file__, *folders],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ},
            start_new_session=True,
        )

    def begin(self) -> None:
        assert self._shell.stdin is not None
        with self._shell.stdin as orders, suppress(BrokenPipeError):  # if it was killed, the next sweep does its work
            orders.write(b"\n")

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._shell.wait(seconds)
