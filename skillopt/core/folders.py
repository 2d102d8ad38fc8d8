"""Reading the user's folders into memory, within limits."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.files import File

MAX_FILES = 20_000
MAX_TOTAL_BYTES = 200_000_000


def real(path: Path) -> Path:
    """With links followed. Unlike `Path.resolve`, a loop of links is no error."""
    return Path(os.path.realpath(path))


def absolute(path: Path) -> Path:
    """Without `..`, and with its links as they are."""
    return Path(os.path.normpath(path.absolute()))


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    """As `Path.is_relative_to`, which takes ten times as long."""
    return any(path.parts[: len(each.parts)] == each.parts and path.root == each.root for each in folders)


def walk(path: Path, keep: Callable[[Path], bool], _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The regular files at or under a path, in a fixed order. `keep` sees each entry before it is followed."""
    if path.is_file():
        yield path
    elif path.is_dir() and (folder := real(path)) not in _above:
        for child in sorted(path.iterdir()):
            if keep(child):
                yield from walk(child, keep, _above | {folder})


class FileReader:
    """Reads each file once, however many tasks name it, and refuses what would not fit in memory."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._read: dict[Path, tuple[bytes, int]] = {}
        self._size = 0

    def read(self, path: Path, placed_at: str) -> File:
        source = real(path)
        if source not in self._read:
            status = source.stat()
            self._size += status.st_size
            if self._size > MAX_TOTAL_BYTES or len(self._read) >= MAX_FILES:
                limit = f"{MAX_TOTAL_BYTES // 10**6} MB or {MAX_FILES:,} files"
                raise InputError(
                    f"{self._what} pass the limit of {limit} at {path}; move large files to the project root"
                )
            self._read[source] = (source.read_bytes(), status.st_mode & 0o777)
        return File(placed_at, *self._read[source])


def named_folder(folder: Path) -> Path:
    """Absolute, and under the name that the user gave it, unless that was `.` or `..`."""
    return folder.absolute() if folder.name not in ("", "..") else real(folder)
