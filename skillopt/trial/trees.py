"""Listing and removing folders that an agent has had its way with. Links are never followed."""

import os
import shutil
import stat
import subprocess
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    """Differs after any write: unlike the modification time, the change time cannot be set back."""

    mode: int
    inode: int = 0
    size: int = 0
    changed_ns: int = 0

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


def scan(root: Path, enter: Callable[[str], bool] = lambda _: True) -> dict[str, Entry]:
    """Everything below `root` by relative path, shallowest first."""
    entries = {}
    pending = deque([""])
    while pending:
        folder = pending.popleft()
        # A folder that cannot be listed counts as empty, so a reset replaces what it should hold.
        with suppress(OSError), os.scandir(f"{root}/{folder}") as children:
            for child in children:
                path, status = folder + child.name, child.stat(follow_symlinks=False)
                if not stat.S_ISDIR(status.st_mode):
                    entries[path] = Entry(status.st_mode, status.st_ino, status.st_size, status.st_ctime_ns)
                    continue
                entries[path] = Entry(status.st_mode)
                if enter(path):
                    pending.append(path + "/")
    return entries


def remove_tree(path: Path) -> None:
    """Remove a file, link or folder, if it is there."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):  # folders without permissions, or nested too deep for Python
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, path.absolute()], stderr=subprocess.DEVNULL)
        if path.exists():
            raise OSError(f"cannot remove {path}") from None


def empty_folder(path: Path) -> None:
    remove_tree(path)
    path.mkdir(mode=0o700, parents=True)


def files_in(roots: Iterable[Path]) -> dict[str, Path]:
    """The files of these folders, by their paths from there."""
    return {path: root / path for root in roots for path, entry in scan(root).items() if not entry.is_folder}
