"""Finds a skill's evals where its repository keeps them, as in tests/<plugin>/<skill>/ or evals/<skill>/."""

import filecmp
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.folders import real
from skillopt.core.structured import Table, read_data
from skillopt.suite import shapes
from skillopt.suite.cases import Case
from skillopt.suite.repository import repository_of, skills_under
from skillopt.suite.sources import (
    case_folders,
    children,
    data_files,
    find_evals,
    holds_results,
    main_files,
    read_sources,
)
from skillopt.targets.skill import skill_entries
from skillopt.targets.target import OUTPUT_SUFFIX

_SHELVES = (*shapes.EVAL_FOLDERS, *shapes.TEST_FOLDERS)
_DEPTH = 4  # of the folders between a shelf and the skill's evals


def discover_evals(skill_dir: Path, name: str, warnings: list[str]) -> Path | None:
    """The nearest evals that are this skill's and no namesake's."""
    skill = real(skill_dir)
    if own := _within_skill(skill):
        return _as_typed(own)
    repository = repository_of(skill)
    for base in (each for each in skill.parents if repository and each.is_relative_to(repository.root)):
        for found in _named_for(skill, base, name):
            rival = _rival(skill, base, name, found)
            if rival is None:
                return _as_typed(found)
            warnings.append(
                f"{_as_typed(found)} is not read, since it may be meant for {_as_typed(rival)}; if it is for this "
                "skill, name it with --evals"
            )
        if shared := _for_whole_folder(skill, base, name):
            return _as_typed(shared)
    return None


def trigger_sets_beside(evals: Path, name: str) -> list[Path]:
    """In the folder that holds discovered evals, if that is named for the skill."""
    files = data_files(evals.parent) if _is_named_for(real(evals).parent.name, name) else []
    named = (each for each in files if "trigger" in each.name.lower() and not holds_results(each))
    return [each for each in named if any(case.criteria.should_trigger is not None for case in _cases_in(each))]


def folders_of_layout(suite_dir: Path, name: str) -> list[Path]:
    """A skill's own folder on a shelf of evals, and those of other skills beside it: their outputs are alike."""
    suite = real(suite_dir)
    own = next((each for each in (suite, suite.parent) if _is_named_for(each.name, name)), None)
    shelves = [each.name.lower() for each in own.parents[: _DEPTH + 1]] if own else []
    if own is None or skill_entries(own) or not set(shelves) & set(_SHELVES):
        return []
    return [own, *(each for each in children(own.parent) if main_files(each) and not skill_entries(each))]


def _within_skill(skill: Path) -> Path | None:
    beside = [each for each in data_files(skill) if each.stem.lower() == "eval"]
    return next(filter(None, (*beside, *map(_suite_in, _shelves(skill)))), None)


def _shelves(folder: Path) -> list[Path]:
    found = [each for each in children(folder) if each.name.lower() in _SHELVES and each.is_dir()]
    return sorted(found, key=lambda each: _SHELVES.index(each.name.lower()))


def _named_for(skill: Path, base: Path, name: str) -> Iterator[Path]:
    """Only through folders that are named like those on the way to the skill, so never through another plugin's."""
    on_the_way = {*_SHELVES, "skills", *(part.lower() for part in skill.parent.relative_to(base).parts)}

    def search(folder: Path, depth: int, *, is_for_evals: bool) -> Iterator[Path]:
        is_for_evals |= folder.name.lower() in shapes.EVAL_FOLDERS
        entries = [each for each in children(folder) if each.is_dir() and real(each).is_relative_to(base)]
        for each in entries:
            if depth and each.name.lower() in on_the_way:
                yield from search(each, depth - 1, is_for_evals=is_for_evals)
        for each in entries:
            if _is_named_for(each.name, name) and not skill_entries(each) and (suite := _suite_in(each, is_for_evals)):
                yield suite
        for each in data_files(folder):
            if _is_named_for(each.stem, name) and (is_for_evals or _holds_graded_cases(each)):
                yield each

    for shelf in _shelves(base):
        yield from search(shelf, _DEPTH, is_for_evals=False)


def _is_named_for(stem: str, name: str) -> bool:
    return re.fullmatch(rf"{re.escape(name)}(?:[._-]evals?)?", stem, re.IGNORECASE) is not None


def _suite_in(folder: Path, is_for_evals: bool = False) -> Path | None:
    """A folder of tests may hold nothing but unit tests and their data."""
    if main_files(folder):
        return folder
    inner = (_suite_in(each) for each in _shelves(folder) if each.name.lower() in shapes.EVAL_FOLDERS)
    if not folder.is_symlink() and (suite := next(filter(None, inner), None)):
        return suite
    is_for_evals |= folder.name.lower() in shapes.EVAL_FOLDERS
    files = [each for each in data_files(folder) if is_for_evals or shapes.SUITE_NAMES.search(each.stem)]
    graded = [each for each in files if _holds_graded_cases(each)]
    if any(case_folders(folder)) or (graded and is_for_evals) or graded[1:]:
        return folder
    return graded[0] if graded else None


def _holds_graded_cases(file: Path) -> bool:
    return any(case.is_graded for case in _cases_in(file))


def _cases_in(file: Path) -> list[Case]:
    with suppress(InputError):
        return read_sources(file, "").cases
    return []


def _rival(skill: Path, base: Path, name: str, found: Path) -> Path | None:
    """A skill of the same name that has as good a claim to these evals."""
    for other in skills_under(base):
        if other.name.lower() != name.lower() or other == skill or _is_a_copy(skill, other):
            continue
        is_nearest = _distance(other, base, found) <= _distance(skill, base, found)
        if is_nearest and _first_choice(other, base, name) == found:
            return other
    return None


def _first_choice(skill: Path, top: Path, name: str) -> Path | None:
    outside = (found for base in skill.parents if base.is_relative_to(top) for found in _named_for(skill, base, name))
    return find_evals([skill]) or _within_skill(skill) or next(outside, None)


def _distance(skill: Path, base: Path, found: Path) -> tuple[bool, int]:
    """A skill in a hidden folder is most often an installed copy. Then, the folders that `found` does not name."""
    parts = {part.lower() for part in skill.parent.relative_to(base).parts}
    named = {"skills", *(part.lower() for part in found.relative_to(base).parts)}
    return any(part.startswith(".") for part in parts), len(parts - named)


def _is_a_copy(skill: Path, other: Path) -> bool:
    if skill.name.endswith(OUTPUT_SUFFIX) and skill.parent == other.parent:
        return True
    with suppress(OSError, IndexError):
        return filecmp.cmp(skill_entries(skill)[0], skill_entries(other)[0], shallow=False)
    return False


def _for_whole_folder(skill: Path, base: Path, name: str) -> Path | None:
    """A plugin's own evals are a skill's if they say so, or if there is no other skill that they could be for."""
    shelves = [each for each in _shelves(base) if each.name.lower() in shapes.EVAL_FOLDERS]
    for shelf in (*shelves, *filter(Path.is_file, [base / "evals.json"])):
        files = main_files(shelf) if shelf.is_dir() else [shelf]
        declared = next(map(_declared_skill, files), "")
        if declared.lower() not in ("", name.lower()) or not (files or any(case_folders(shelf))):
            continue
        if not declared and not (base / ".claude-plugin").is_dir():
            continue
        others = (each for each in skills_under(base) if each != skill and not each.name.endswith(OUTPUT_SUFFIX))
        if not any(not declared or (each.name == name and not _is_a_copy(skill, each)) for each in others):
            return shelf
    return None


def _declared_skill(file: Path) -> str:
    with suppress(InputError):
        if isinstance(data := read_data(file), Table):
            return next((value for key in ("skill_name", "skill") if isinstance(value := data.get(key), str)), "")
    return ""


def _as_typed(path: Path) -> Path:
    here = real(Path())
    return path.relative_to(here) if path.is_relative_to(here) else path
