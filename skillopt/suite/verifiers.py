"""The files that a task's `command` checks need, which reach the workspace only once the agent has ended."""

import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from skillopt.core.files import File
from skillopt.core.folders import walk
from skillopt.core.problems import Problem
from skillopt.suite import shapes
from skillopt.suite.cases import Case
from skillopt.suite.commands import NamedFile, is_script, named_files, neighbours
from skillopt.suite.places import Places


@dataclass
class Verifiers:
    sources: dict[str, Path] = field(default_factory=dict)  # by their paths in the workspace
    secret: list[Path] = field(default_factory=list)  # those that the skill and the project must come without
    problems: list[Problem] = field(default_factory=list)


def find_verifiers(case: Case, given: tuple[File, ...], places: Places) -> Verifiers:
    """A verifier replaces whatever is at its path, so nothing that may be the agent's own work counts as one."""
    found, inputs = Verifiers(), {file.path for file in given}

    def is_the_agents(path: str) -> bool:
        name = posixpath.basename(path)
        if path in inputs:
            return case.mentions(name) or not is_for_grading(name)
        return case.mentions(name) and not _names_evals(path)

    commands = (check.value for check in case.criteria.checks if check.type == "command")
    for named in (each for command in commands for each in named_files(command)):
        if named.path.startswith(".claude/"):
            continue
        source = places.find_quietly(named.path, case.source)
        if source is None:
            if named.path not in inputs and not is_the_agents(named.path) and _is_missed(named, case):
                cause = f"{case.place}: a check runs {named.word}, which is not in {places.searched}"
                fix = "add the script, or correct its path; if the agent is to write it, name it in the prompt"
                found.problems.append(Problem(cause, fix, stops=True))
        elif _is_verifier(named, source, places):
            is_skills_own = places.is_shipped(source) and named.path not in inputs
            if is_the_agents(named.path) and not is_skills_own:
                continue
            needed = _with_neighbours(named, source, places)
            files = {path: file for path, file in needed if file == source or not is_the_agents(path)}
            found.sources |= files
            # A helper that it imports may be one that the skill needs too.
            own = (file for file in files.values() if file == source or _is_for_grading_near(file, source))
            found.secret += [file for file in own if not places.is_shipped(source) and not places.is_shipped(file)]
    return found


def _names_evals(path: str) -> bool:
    return path.split("/")[0].lower() in shapes.EVAL_FOLDERS and "/files/" not in path and "/fixtures/" not in path


def _is_missed(named: NamedFile, case: Case) -> bool:
    """As against a script that the agent or the setup is to write."""
    name = posixpath.basename(named.path)
    is_expected = _names_evals(named.path) or (is_script(name) and not case.setup and is_for_grading(name))
    return named.is_run and is_expected and not any(name in step for step in case.setup)


def is_for_grading(name: str) -> bool:
    """Going by a file's name."""
    return (shapes.VERIFIER_NAMES if is_script(name) else shapes.ANSWER_NAMES).search(name) is not None


def _is_for_grading_near(file: Path, verifier: Path) -> bool:
    """Going by its name, or by its folders from the verifier's on."""
    folders = [verifier.parent.name, *Path(os.path.relpath(file.parent, verifier.parent)).parts]
    is_among_tests = ".." not in folders and any(name.lower() in shapes.GRADING_FOLDERS for name in folders)
    return is_for_grading(file.name) or is_among_tests or _is_in_answers(file, verifier)


def _is_in_answers(file: Path, verifier: Path) -> bool:
    return shapes.ANSWER_NAMES.search(os.path.relpath(file, verifier.parent)) is not None


def _is_verifier(named: NamedFile, source: Path, places: Places) -> bool:
    is_answer = shapes.ANSWER_NAMES.search(source.name) is not None
    if places.is_private(source):
        return named.is_run or "/" in named.path or is_answer
    if not named.is_run or not source.is_file():
        return False
    if places.in_skill(source):
        return True
    if places.in_project(source):  # the agent has it, and may be meant to run or to mend it
        return shapes.GRADER_NAMES.search(source.name) is not None
    return places.in_suite(source) or is_for_grading(source.name) or _names_evals(named.path)


def _with_neighbours(named: NamedFile, source: Path, places: Places) -> Iterator[tuple[str, Path]]:
    if source.is_dir():
        for file in walk(source, places.may_share):
            yield posixpath.join(named.path, file.relative_to(source).as_posix()), file
        return
    yield named.path, source
    is_in_workspace = places.in_project(source) and not places.is_private(source) and not places.in_skill(source)
    if not named.is_run:
        return

    def may_take(path: Path) -> bool:
        if is_in_workspace:  # the rest is there already, and may be the agent's to change
            is_beside = path.parent == source.parent and path.is_file() and not is_script(path.name)
            is_key = _is_in_answers(path, source) or (is_beside and _is_for_grading_near(path, source))
            return is_key and places.in_project(path) and places.may_share(path)
        is_near = path.is_relative_to(source.parent) or places.is_private(path) or places.in_skill(path)
        return is_near and places.may_share(path)

    for file in neighbours(source, may_take):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(named.path), os.path.relpath(file, source.parent)))
        is_likely_output = "/" not in path and not is_script(path) and not shapes.ANSWER_NAMES.search(path)
        if not path.startswith("../") and not is_likely_output:
            yield path, file
