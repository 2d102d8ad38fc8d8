"""Puts what a trial may use but not change into its workspace and home, without copying it."""

import os
import shutil
from pathlib import Path

from skillopt.core.folders import is_within, real

_SMALL_FILE_BYTES = 1 << 20


class Attachments:
    """Those of one trial. None replaces a file of the project, the task or the artifact."""

    def __init__(self, workspace: Path, home: Path, *, can_mount: bool) -> None:
        self._workspace = workspace
        self._roots = (workspace, home)
        self._can_mount = can_mount
        self._mounts: dict[Path, Path] = {}

    @property
    def mounts(self) -> dict[Path, Path]:
        """From place to source. A place that the agent has turned into a link could lead out of the sandbox."""
        return {place: source for place, source in self._mounts.items() if real(place) == place and place.exists()}

    def add(self, source: Path, place: Path) -> None:
        if source.is_symlink():
            self.link(source.readlink(), place)
        elif free := self._free(place):
            if source.is_file() and source.stat().st_size <= _SMALL_FILE_BYTES:  # such as a lock file
                shutil.copyfile(source, free)
                free.chmod(source.stat().st_mode | 0o200)
            elif not self._can_mount:
                free.symlink_to(source)
            else:
                (free.mkdir if source.is_dir() else free.touch)()
                self._mounts[free] = source

    def link(self, target: Path, place: Path) -> None:
        if free := self._free(place):
            free.symlink_to(target)

    def _free(self, place: Path) -> Path | None:
        place = real(place.parent) / place.name
        if os.path.lexists(place) or not is_within(place, self._roots) or is_within(place, self._mounts):
            return None
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            return None
        self._keep_out_of_git(place)
        return place

    def _keep_out_of_git(self, place: Path) -> None:
        exclude = self._workspace / ".git/info/exclude"
        if place.is_relative_to(self._workspace) and real(exclude) == exclude and exclude.is_file():
            with exclude.open("ab") as patterns:
                patterns.write(os.fsencode(f"\n/{place.relative_to(self._workspace)}\n"))
