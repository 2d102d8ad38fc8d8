"""The folders that a case's files may come from, and what may never be taken from them."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from skillopt.core.folders import is_within, real
from skillopt.suite import shapes
from skillopt.suite.repository import repository_of

SKIPPED = (".git", ".skillopt", ".DS_Store", "__pycache__")


class Places:
    def __init__(
        self,
        skill_file: Path,
        suite_dir: Path,
        project_root: Path | None,
        answers: Sequence[Path],
        private: Sequence[Path],
    ) -> None:
        """`answers` are the eval files and the config; `private`, the folders that exist for evals alone."""
        self.skill_file = real(skill_file)
        self._skill_dir, self._suite_dir = real(skill_file.parent), real(suite_dir)
        self._project = [real(project_root)] if project_root else []
        self._own = [self._skill_dir, self._suite_dir, *self._project]
        self._repository = repository_of(self._skill_dir)
        self._answers = {real(each) for each in answers}
        self._private = [real(each) for each in private]
        self._found: dict[tuple[Path, str], Path | None] = {}

    @property
    def searched(self) -> str:
        """For messages."""
        return "the skill, suite or project folder" + (" or the repository" if self._repository else "")

    def find(self, path: str, source: Path) -> Path | None:
        """`source` is the eval file or case folder that names it."""
        if (source, path) not in self._found:
            self._found[source, path] = next(filter(os.path.lexists, self._candidates(path, source)), None)
        return self._found[source, path]

    def find_quietly(self, path: str, source: Path) -> Path | None:
        """For a word that may be no path at all."""
        found = self.find(path, source)
        return found if found and found.exists() and self.may_share(found) else None

    def direct(self, path: str, source: Path) -> list[Path]:
        suite = _folder_of(source)
        own = [suite, self._skill_dir] if source.is_dir() else [self._skill_dir, suite]
        return [base / path for base in (*own, *self._project)]

    def _candidates(self, path: str, source: Path) -> Iterator[Path]:
        suite, direct = _folder_of(source), self.direct(path, source)
        # Authors also write a bare name for a file in files/, or a path from their repository's root.
        shelves = (folder / name for folder in (suite, self._suite_dir) for name in ("files", "fixtures"))
        bases = (*shelves, *suite.parents, suite / source.stem)
        yield from filter(self.is_own, map(real, (*direct, *(base / path for base in bases))))
        if repository := self._repository:
            above = [
                base for base in (*self._skill_dir.parents, *suite.parents) if base.is_relative_to(repository.root)
            ]
            for each in (*direct, *(base / path for base in above)):
                # The current folder is no sure boundary, so there neither `..` nor a link may lead into it.
                is_plain = real(each) == each and not Path(path).is_absolute()
                if real(each).is_relative_to(repository.root) and (repository.is_marked or is_plain):
                    yield real(each)

    def root_of(self, path: Path) -> Path | None:
        roots = (*self._own, *([self._repository.root] if self._repository else []))
        return next((root for root in roots if path.is_relative_to(root)), None)

    def is_own(self, path: Path) -> bool:
        """In a folder that the user named, as against the rest of the repository."""
        return is_within(path, self._own)

    def is_in_reach(self, path: Path) -> bool:
        repository = self._repository
        return self.is_own(path) or bool(repository and repository.is_marked and path.is_relative_to(repository.root))

    def is_answer(self, path: Path) -> bool:
        return not self._answers.isdisjoint((path, *path.parents))

    def is_private(self, path: Path) -> bool:
        return is_within(path, self._private)

    def in_skill(self, path: Path) -> bool:
        return path.is_relative_to(self._skill_dir)

    def in_suite(self, path: Path) -> bool:
        return path.is_relative_to(self._suite_dir)

    def in_project(self, path: Path) -> bool:
        return is_within(path, self._project)

    def is_shipped(self, path: Path) -> bool:
        """A part of the skill that its agent is meant to have, though a check may run it too."""
        if not self.in_skill(path) or self.is_private(path):
            return False
        parts = path.relative_to(self._skill_dir).parts
        is_usual = (
            len(parts) > 1
            and parts[0].lower() not in shapes.GRADING_FOLDERS
            and not shapes.ANSWER_NAMES.search(parts[0])
        )
        return is_usual or path.name.encode() in self.skill_file.read_bytes()

    def may_share(self, path: Path) -> bool:
        """Whether a trial may get a file that no case lists by name."""
        target = real(path)
        is_there = self.is_in_reach(target) or (target == path and self.root_of(target) is not None)
        return is_there and not (self.is_secret(target) or self.is_answer(target) or target == self.skill_file)

    def is_secret(self, path: Path) -> bool:
        parts = path.relative_to(self.root_of(path) or path.parent).parts
        is_settings = path.parent.name == ".claude" and fnmatch(path.name, "settings*.json")
        return is_settings or any(part in SKIPPED or re.match(r"\.env", part, re.IGNORECASE) for part in parts)


def _folder_of(source: Path) -> Path:
    return real(source if source.is_dir() else source.parent)
