"""Where a skill's eval cases are."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.structured import Data, Table, as_bool, read_data
from skillopt.suite import shapes
from skillopt.suite.cases import Case, read_cases
from skillopt.suite.includes import take_includes
from skillopt.suite.layout import find_cases
from skillopt.suite.plugin_eval import CASE_FILES, is_case_folder, read_case_folder

_SUFFIXES = (".json", ".yaml", ".yml")
_DRAFT = re.compile(r"(.*)\.drafted(?:-\d+)?\.json", re.IGNORECASE)
_NOT_A_SUITE = re.compile(r"result|report|benchmark|grading|metadata|schema|^config|^skillopt|^package", re.IGNORECASE)
_NOT_CASE_FOLDERS = ("results", "mocks", "files", "fixtures", "node_modules", "baselines")
_CASE_FOLDER_DEPTH = 4


@dataclass
class Sources:
    cases: list[Case] = field(default_factory=list)
    read: list[Path] = field(default_factory=list)  # files and case folders
    passed_over: list[Path] = field(default_factory=list)  # files that hold cases too
    results: list[Path] = field(default_factory=list)  # files that list the cases with their outcomes
    unread_keys: dict[Path, list[str]] = field(default_factory=dict)


def find_evals(folders: Sequence[Path]) -> Path | None:
    """The first folder's own evals, in whatever form; else an evals.json that one of the others has."""
    for folder in folders:
        below = next((each for each in children(folder) if each.name.lower() == "evals" and each.is_dir()), None)
        if below and (main_files(below) or (folder == folders[0] and _may_hold_cases(below))):
            return below
        if beside := _named(folder, "evals"):
            return beside[0]
    return None


def _may_hold_cases(folder: Path) -> bool:
    return bool(data_files(folder) or _case_files(folder)) or any(case_folders(folder))


def read_sources(path: Path, skill_name: str, more: Sequence[Path] = ()) -> Sources:
    """A file with the tasks drafted from it, or all that a folder holds. Then the files in `more`."""
    sources = _read_path(path, skill_name)
    for file in more:
        if file not in sources.read:
            _read(sources, file, skill_name)
    return sources


def _read_path(path: Path, skill_name: str) -> Sources:
    sources = Sources()
    if path.name in CASE_FILES and is_case_folder(path.parent):
        path = path.parent
    if not path.is_dir():
        drafts = [
            each for each in data_files(path.parent) if (match := _DRAFT.fullmatch(each.name)) and match[1] == path.stem
        ]
        for file in (path, *drafts):
            _read(sources, file, skill_name)
        return sources
    main = main_files(path)
    if len(main) > 1:
        raise InputError(f"{path} has both {main[0].name} and {main[1].name}; name one with --evals")
    others = [each for each in data_files(path) if each not in main and each.name not in CASE_FILES]
    drafts = [each for each in others if _DRAFT.fullmatch(each.name)]
    for source in (*main, *case_folders(path)):
        _read(sources, source, skill_name)
    has_suite = bool(sources.read)
    for file in others:
        if file in drafts or _NOT_A_SUITE.search(file.name):
            continue
        if holds_results(file):
            sources.results.append(file)
        else:
            _read_if_cases(sources, file, skill_name, triggers_only=has_suite)
    if not has_suite:
        for file in _case_files(path):
            _read_if_cases(sources, file, skill_name, triggers_only=False)
    for file in drafts:
        _read(sources, file, skill_name)
    return sources


def _read(sources: Sources, source: Path, skill_name: str) -> None:
    data: Data = [read_case_folder(source)] if source.is_dir() else read_data(source)
    included = take_includes(data, source)
    for file, content in ((source, data), *((each, read_data(each)) for each in included)):
        cases, sources.unread_keys[file] = read_cases(content, file, skill_name)
        sources.cases += cases
        sources.read.append(file)


def _read_if_cases(sources: Sources, file: Path, skill_name: str, *, triggers_only: bool) -> None:
    """A file of any other name may be a trigger set, more cases, or just a fixture."""
    if "trigger" not in file.name.lower():
        try:
            cases = read_cases(read_data(file), file, skill_name)[0]
        except InputError:
            if not triggers_only:
                raise
            return
        if not any(case.is_graded for case in cases):
            return
        if triggers_only and any(case.criteria.should_trigger is None for case in cases):
            sources.passed_over.append(file)
            return
    _read(sources, file, skill_name)


def holds_results(file: Path) -> bool:
    if shapes.RESULT_NAMES.search(file.stem):
        return True
    with suppress(InputError):
        cases = list(find_cases(read_data(file), str(file), []))
        return bool(cases) and all(map(_has_outcome, cases))
    return False


def _has_outcome(case: Table) -> bool:
    has_verdict = "should_trigger" in case and any(as_bool(case.get(key)) is not None for key in ("pass", "passed"))
    return has_verdict or any(case.get(key) is not None for key in shapes.RESULT_KEYS)


def children(folder: Path) -> list[Path]:
    return sorted(each for each in folder.glob("*") if not each.name.startswith("."))


def data_files(folder: Path) -> list[Path]:
    return [each for each in children(folder) if each.suffix.lower() in _SUFFIXES and each.is_file()]


def main_files(folder: Path) -> list[Path]:
    """In a folder that is named for evals, an eval.yaml is one file of cases among others."""
    return _named(folder, "evals") or ([] if folder.name.lower() in shapes.EVAL_FOLDERS else _named(folder, "eval"))


def _case_files(folder: Path) -> list[Path]:
    files = (file for name in shapes.CASE_FILE_FOLDERS for file in data_files(folder / name))
    return [file for file in files if file.name not in CASE_FILES and not holds_results(file)]


def _named(folder: Path, stem: str) -> list[Path]:
    return [each for each in data_files(folder) if each.stem.lower() == stem]


def case_folders(folder: Path, depth: int = _CASE_FOLDER_DEPTH) -> Iterator[Path]:
    if is_case_folder(folder):
        yield folder
    elif depth:
        for child in children(folder):
            if child.is_dir() and child.name not in _NOT_CASE_FOLDERS:
                yield from case_folders(child, depth - 1)
