"""A task's input files: found in the skill, suite or project folder or their repository, and never outside them."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.files import File
from skillopt.core.folders import FileReader, real, walk
from skillopt.core.problems import Problem
from skillopt.core.structured import Data, Table
from skillopt.core.text import some
from skillopt.suite import shapes
from skillopt.suite.cases import Case
from skillopt.suite.fields import as_text, fields_of, first_key
from skillopt.suite.places import SKIPPED, Places

_INLINE = '{"path": ..., "content": ...}'
_TO_SUPPLY = f"add the file or correct its path, give its text as {_INLINE}, or pass the --project-root that has it"


class Fixtures:
    def __init__(self, places: Places, reader: FileReader, is_saved_result: Callable[[Path], bool]) -> None:
        self._places = places
        self._reader = reader
        self._is_saved_result = is_saved_result
        self._found: dict[tuple[Path, str], list[File]] = {}
        self._beside: dict[Path, list[File]] = {}
        self._problems: list[Problem] = []  # of the case that is being loaded
        self._missing: list[str] = []
        self.named_the_skill = False
        self.withheld: set[Path] = set()  # from a folder that a case asks for
        self.folders: set[Path] = set()  # those named `fixtures` that a file came from

    def load(self, case: Case, inherited: Sequence[File]) -> tuple[tuple[File, ...], list[Problem]]:
        placed, self._problems, self._missing = {file.path: file for file in inherited}, [], []
        for file in (file for entry in case.files for file in self._entry(entry, case)):
            if placed.setdefault(file.path, file) != file:
                raise InputError(f"{case.place}: two different fixtures are both placed at {file.path}")
        for file in self._files_beside(case) if case.copies_beside else ():
            placed.setdefault(file.path, file)
        for folder in {str(folder) for path in placed for folder in Path(path).parents} & placed.keys():
            raise InputError(f"{case.place}: {folder} is both a file and a folder among its fixtures")
        if missing := list(dict.fromkeys(self._missing)):
            subject = f"the fixtures {some(missing)} are" if missing[1:] else f"the fixture {missing[0]} is"
            self._report(case, f"{subject} not in {self._places.searched}", _TO_SUPPLY)
        return tuple(placed.values()), self._problems

    def _files_beside(self, case: Case) -> list[File]:
        folder = real(case.source if case.source.is_dir() else case.source.parent)

        def keep(path: Path) -> bool:
            is_output = path.parent == folder and path.name.lower() in ("baselines", "results")
            return not is_output and self._places.may_share(path) and not self._is_withheld(real(path))

        if folder not in self._beside:
            files = walk(folder, keep)
            self._beside[folder] = [self._reader.read(file, file.relative_to(folder).as_posix()) for file in files]
        return self._beside[folder]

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
        found = self._places.find(path, case.source)
        if found is None:
            self._refuse_outside(path, case)
            self._missing.append(written)
            return []
        self._refuse_answer(found, case)
        if not self._places.is_own(found) and self._is_withheld(found):
            cause = f"the fixture {written} may hold secrets or answers, so it is not taken from the repository"
            self._report(case, cause, f"give the text that the task needs as {_INLINE}")
            return []
        if destination is None and _leaves_workspace(path):
            destination = found.relative_to(self._places.root_of(found) or found.parent).as_posix()
        destination = destination or path
        if (found, destination) not in self._found:
            self.folders.update(folder for folder in (found, *found.parents) if folder.name == "fixtures")
            self._found[found, destination] = [
                self._reader.read(file, (destination / file.relative_to(found)).as_posix())
                for file in walk(found, lambda each: self._is_input(each, found, case))
                if self._is_input(file, found, case)
            ]
        return self._found[found, destination]

    def _report(self, case: Case, cause: str, fix: str) -> None:
        self._problems.append(Problem(f"{case.place}: {cause}", fix, stops=True))

    def _is_input(self, path: Path, named: Path, case: Case) -> bool:
        target, places = real(path), self._places
        if path.name in SKIPPED:
            return False
        if not (places.is_in_reach(target) or target.is_relative_to(named)):
            raise _outside(path, case)
        if not places.is_own(named) and places.is_private(target) and not places.is_private(named):
            return False
        if not (places.is_own(named) and places.is_own(target)) and self._is_withheld(target):
            return False
        self._refuse_answer(path, case)
        is_the_skill = target == places.skill_file  # a copy would show every candidate's trials the original
        self.named_the_skill |= is_the_skill
        return not is_the_skill

    def _is_withheld(self, path: Path) -> bool:
        """Of files that the user did not put among the fixtures themselves."""
        is_evals = path.name.lower() == "evals.json" or self._places.is_answer(path)
        if self._places.is_secret(path) or is_evals or self._is_saved_result(path):
            self.withheld.add(path)
        return path in self.withheld

    def _refuse_outside(self, path: str, case: Case) -> None:
        """An absolute path to nothing is just missing: its author had it."""
        direct = self._places.direct(path, case.source)
        outside = [each for each in direct if not self._places.is_in_reach(real(each))]
        for each in outside:
            if os.path.lexists(each) or (outside == direct and not Path(path).is_absolute()):
                raise _outside(each, case)

    def _refuse_answer(self, path: Path, case: Case) -> None:
        if self._places.is_answer(real(path)):
            raise InputError(f"{case.place}: the fixture {path} is part of the answer key, which no trial may see")


def _outside(path: Path, case: Case) -> InputError:
    return InputError(
        f"{case.place}: the fixture {path} leads outside the skill, suite and project folders and their repository; "
        "copy it into one"
    )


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
