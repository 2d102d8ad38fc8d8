"""One project's saved sessions. Only the Claude CLI keeps any."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from skillopt.agents.claude.session_files import default_sessions_folder, read_session, session_files, starting_folder
from skillopt.core.errors import InputError
from skillopt.core.folders import real
from skillopt.core.happenings import Happening, ReadingCounts
from skillopt.core.text import one_line, plural, some

_LONGEST_PATH = 4096


class SavedSessions:
    def __init__(self, place: Path | None, project: Path) -> None:
        """`place` is where they are kept, if not where the CLI keeps them. `project` need not exist any more."""
        self.place = place or default_sessions_folder()
        self.project = real(project)
        self.counts = ReadingCounts()
        self._holds = lru_cache(maxsize=16)(self._is_in_project)  # most rows repeat the folder of the row before
        self.files = self._own_files()

    def read(self, file: Path, *, counted: bool = False) -> Iterator[Happening]:
        """Only one reading of each file should be `counted`."""
        return read_session(file, self._holds, self.counts if counted else ReadingCounts())

    def _own_files(self) -> list[Path]:
        own: list[Path] = []
        others: Counter[str] = Counter()
        for file in session_files(self.place):
            try:
                folder = starting_folder(file)
            except OSError:
                self.counts.unreadable_files += 1
                continue
            if folder and self._holds(folder):
                own.append(file)
            else:
                others[one_line(folder or "", 200)] += 1
        self.counts.sessions, self.counts.other_sessions = len(own), others.total()
        if not own:
            raise InputError(self._none_found(others))
        return own

    def _is_in_project(self, folder: str) -> bool:
        if len(folder) > _LONGEST_PATH or not folder.isprintable() or not Path(folder).is_absolute():
            return False
        path = real(Path(folder))
        if real(Path.home()).is_relative_to(self.project):  # every project lies below it
            return path == self.project
        # A clone inside the folder is a project of its own. In a worktree or a submodule, .git is a file.
        between = (path, *path.parents)[: len(path.parts) - len(self.project.parts)]
        return path.is_relative_to(self.project) and not any(os.path.isdir(each / ".git") for each in between)  # noqa: PTH112

    def _none_found(self, others: Counter[str]) -> str:
        found = f"no session in {self.place} was started in {self.project}"
        if self.counts.unreadable_files:
            found += f", and {plural(self.counts.unreadable_files, 'file')} there could not be opened"
        if folders := [folder for folder, _ in others.most_common() if folder]:
            return (
                f"{found}; those there are from {some(folders, 3)}. Run the command in the project where you used "
                "the skill, or name that with --project-root"
            )
        return f"{found}; it holds none. Give --from-sessions the folder where Claude Code keeps them, after PATH"
