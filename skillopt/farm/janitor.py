"""Removes the scratch folders that no process holds. Run as a script, so it imports only the standard library."""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_TRIES = 3


def open_folder(path: Path) -> int:
    return os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)


def is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.lstat())
    except FileNotFoundError:
        return False


def is_abandoned(path: Path) -> bool:
    with suppress(OSError), _claimed(path):
        return True
    return False


@contextmanager
def _claimed(path: Path) -> Iterator[None]:
    """Raises OSError if the folder is in use, gone, or another user's."""
    lock = open_folder(path)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.fstat(lock).st_uid != os.getuid() or not is_at(lock, path):
            raise PermissionError(path)
        yield
    finally:
        os.close(lock)


def _remove(path: Path) -> None:
    with suppress(OSError), _claimed(path):
        # An actor that replaces a dead one asks for the same name, and must not wait for this.
        doomed = path.rename(path.with_name(f"{path.name.partition('.')[0]}.{os.urandom(4).hex()}"))
        for _ in range(_TRIES):  # a trial may have locked a folder, and a dying process may still write
            if subprocess.run(["rm", "-rf", doomed]).returncode == 0:
                return
            subprocess.run(["chmod", "-R", "u+rwx", doomed])
            time.sleep(0.1)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        _remove(Path(folder))
