"""What a trial gets beyond the artifact's own folder, so that it works as it does for its owner."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from skillopt.core.digest import digest
from skillopt.core.files import File, files_digest
from skillopt.core.problems import Problem


@dataclass(frozen=True)
class Plugin:
    name: str  # the CLI lists its skills as <name>:<skill>
    root: str  # these two are paths in the workspace
    skill_folder: str


@dataclass(frozen=True)
class Layout:
    """How a trial is arranged around the artifact."""

    plugin: Plugin | None = None  # None: a skill goes into `runner.skill_dir`
    # Each from a path in the workspace, or one that starts with ~/, to a path in the workspace. One that would
    # replace a file of the project or the task is not made.
    links: tuple[tuple[str, str], ...] = ()
    tools: tuple[str, ...] = ()  # offered beside `runner.tools`, and spelled like those

    @property
    def workspace_links(self) -> tuple[tuple[PurePosixPath, PurePosixPath], ...]:
        """Without those in the home."""
        return tuple((PurePosixPath(path), PurePosixPath(to)) for path, to in self.links if not path.startswith("~/"))


@dataclass(frozen=True)
class Surroundings:
    files: tuple[File, ...] = ()  # by their paths in the workspace
    layout: Layout = Layout()
    problems: tuple[Problem, ...] = ()

    @cached_property
    def digest(self) -> str | None:
        """None for an artifact that stands alone."""
        return digest(files_digest(self.files), self.layout) if self.files or self.layout != Layout() else None
