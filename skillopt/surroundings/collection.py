"""The files that are taken for a trial, within limits."""

from collections.abc import Iterator
from pathlib import Path

from skillopt.core.files import File
from skillopt.core.folders import is_within, real, walk
from skillopt.core.problems import Problem
from skillopt.surroundings.gate import Gate, is_private
from skillopt.surroundings.home import Home

MAX_FILES = 5_000
MAX_BYTES = 100_000_000


class Collection:
    def __init__(self, home: Home, gate: Gate) -> None:
        self._home = home
        self._gate = gate
        self._size = 0
        self.files: dict[str, File] = {}  # by their paths in the workspace
        self.sources: set[Path] = set()  # where they were read
        self.problems: list[Problem] = []

    def take(self, source: Path, placed: str) -> list[tuple[Path, File]] | None:
        """A file, or all of a folder that may be given. None, and a problem, if that cannot be done."""
        try:
            found = self._within_limits(source, placed)
            if found is None:
                limit = f"{MAX_BYTES // 10**6} MB or {MAX_FILES:,} files"
                cause = f"trials will not get all of {self.shown(source)}: the surroundings would pass {limit}"
                self.problems.append(Problem(cause, "list what the skill does not need in .gitignore"))
                return None
            for path, at in found:
                self.sources.add(path)
                if at not in self.files:
                    self.files[at] = File(at, path.read_bytes(), path.stat().st_mode & 0o777)
                    self._size += len(self.files[at].data)
        except OSError as error:
            cause = f"trials will not get all of {self.shown(source)}: {error.filename}: {error.strerror}"
            self.problems.append(Problem(cause, "make it readable, or list it in .gitignore"))
            return None
        return [(path, self.files[at]) for path, at in found]

    def shown(self, path: Path) -> str:
        boundary = self._home.boundary
        return str(path.relative_to(boundary) if boundary in path.parents else path)

    def _within_limits(self, source: Path, placed: str) -> list[tuple[Path, str]] | None:
        found, size, count = [], self._size, len(self.files)
        for path, at in self._walk(source, placed):
            found.append((path, at))
            if at not in self.files:
                size, count = size + path.stat().st_size, count + 1
            if size > MAX_BYTES or count > MAX_FILES:
                return None
        return found

    def _walk(self, source: Path, placed: str) -> Iterator[tuple[Path, str]]:
        reach = [self._home.boundary, real(source)]

        def keep(path: Path) -> bool:
            if path.is_symlink() and (not is_within(real(path), reach) or real(path) in self._home.folder.parents):
                return False
            return self._gate.refusal(path) is None

        if self._gate.refusal(source) is None:
            for path in walk(source, keep):
                at = (Path(placed) / path.relative_to(source)).as_posix()
                is_free = not f"{at}/".startswith(f"{self._home.placed}/")
                if is_free and at.isprintable() and not is_private(at) and self._gate.refusal(real(path)) is None:
                    yield path, at
