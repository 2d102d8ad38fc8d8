"""A task's input files: found in the skill, suite or project folder, and never outside them."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.files import File
from skillopt.core.folders import FileReader, is_within, real, walk
from skillopt.core.problems import Problem
from skillopt.core.structured import Data, Table
from skillopt.suite import shapes
from skillopt.suite.cases import Case
from skillopt.suite.fields import as_text, fields_of, first_key

_SKIPPED = (".git", ".skillopt", ".DS_Store", "__pycache__")


class Fixtures:
    def __init__(
        self, skill_file: Path, suite_dir: Path, project_root: Path | None, answer_key: Sequence[Path]
    ) -> None:
        self._skill_file = real(skill_file)
        self._skill_dir = real(skill_file.parent)
        self._project = [real(project_root)] if project_root else []
        self._roots = [self._skill_dir, real(suite_dir), *self._project]
        self._answer_key = [real(each) for each in answer_key]
        self._reader = FileReader("the tasks' files")
        self._located: dict[tuple[Path, str], Path | None] = {}
        self._found: dict[tuple[Path, str], list[File]] = {}
        self.missing: list[Problem] = []
        self.named_the_skill = False
        self.folders: set[Path] = set()  # those named `fixtures` that a file came from

    def load(self, case: Case, inherited: Sequence[File]) -> tuple[File, ...]:
        placed = {file.path: file for file in inherited}
        try:
            for file in (file for entry in case.files for file in self._entry(entry, case)):
                if placed.setdefault(file.path, file) != file:
                    raise InputError(f"{case.place}: two different fixtures are both placed at {file.path}")
        except (OSError, ValueError) as error:
            raise InputError(f"{case.place}: cannot read a fixture: {error}") from None
        for folder in {str(folder) for path in placed for folder in Path(path).parents} & placed.keys():
            raise InputError(f"{case.place}: {folder} is both a file and a folder among its fixtures")
        return tuple(placed.values())

    def _entry(self, entry: Data, case: Case) -> Iterator[File]:
        if not isinstance(entry, Table):
            yield from self._from_disk(as_text(entry), None, case)
            return
        fields = fields_of(entry, case.place)
        path_key, source_key = first_key(fields, shapes.FILE_PATH), first_key(fields, shapes.FILE_SOURCE)
        content_key = next((key for key in shapes.FILE_CONTENT if key in fields), None)
        path = as_text(fields[path_key]) if path_key else None
        if path and content_key:
            yield _inline(path, fields[content_key], case)
        elif source := as_text(fields[source_key]) if source_key else path:
            yield from self._from_disk(source, _destination(path, case) if path and source_key else None, case)
        elif content_key:
            raise InputError(f"{case.place}: an inline fixture has no `path`; add the name that the agent sees")
        else:
            yield from (_inline(name, content, case) for name, content in entry.items())

    def _from_disk(self, written: str, destination: str | None, case: Case) -> list[File]:
        path = posixpath.normpath(written.replace("\\", "/"))
        if (case.source, path) not in self._located:
            self._located[case.source, path] = self._locate(path, case)
        found = self._located[case.source, path]
        if found is None:
            cause = f"{case.place}: the fixture {written} is not in the skill, suite or project folder"
            self.missing.append(Problem(cause, "add the file, or correct its path", stops=True))
            return []
        if destination is None and _leaves_workspace(path):
            destination = next(found.relative_to(root).as_posix() for root in self._roots if found.is_relative_to(root))
        destination = destination or path
        if (found, destination) not in self._found:
            self.folders.update(folder for folder in (found, *found.parents) if folder.name == "fixtures")
            self._found[found, destination] = [
                self._reader.read(file, (destination / file.relative_to(found)).as_posix())
                for file in walk(found, lambda each: self._is_input(each, case))
                if self._is_input(file, case)
            ]
        return self._found[found, destination]

    def _is_input(self, path: Path, case: Case) -> bool:
        if path.name in _SKIPPED:
            return False
        self._check(path, case)
        is_the_skill = real(path) == self._skill_file  # a copy would show every candidate's trials the original
        self.named_the_skill |= is_the_skill
        return not is_the_skill

    def _locate(self, path: str, case: Case) -> Path | None:
        suite = real(case.source if case.source.is_dir() else case.source.parent)
        own = [suite, self._skill_dir] if case.source.is_dir() else [self._skill_dir, suite]
        direct = [base / path for base in (*own, *self._project)]
        # Authors also write a bare name for a file in files/, or a path from their repository's root.
        guesses = [base / path for base in (suite / "files", suite / "fixtures", *suite.parents)]
        for target in map(real, (*direct, *guesses)):
            if os.path.lexists(target) and is_within(target, self._roots):
                self._check(target, case)
                return target
        # A path that leads outside is refused. An absolute one to nothing is just missing: its author had it.
        outside = [each for each in direct if not is_within(real(each), self._roots)]
        for each in outside:
            if os.path.lexists(each) or (outside == direct and not Path(path).is_absolute()):
                self._check(each, case)
        return None

    def _check(self, path: Path, case: Case) -> None:
        target = real(path)
        if not is_within(target, self._roots):
            raise InputError(
                f"{case.place}: the fixture {path} leads outside the skill, suite and project folders; copy it into one"
            )
        if is_within(target, self._answer_key):
            raise InputError(f"{case.place}: the fixture {path} is part of the answer key, which no trial may see")


def _inline(path: str, content: Data, case: Case) -> File:
    text = content if isinstance(content, str) else "" if content is None else as_text(content)
    return File(_destination(path, case), text.encode())


def _destination(written: str, case: Case) -> str:
    path = posixpath.normpath(written.replace("\\", "/"))
    if _leaves_workspace(path) or path == "." or "\0" in path:
        raise InputError(f"{case.place}: the fixture path {written} leads outside the workspace; make it relative")
    return path


def _leaves_workspace(path: str) -> bool:
    return path.split("/")[0] in ("", "..")
