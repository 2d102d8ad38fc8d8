"""Where a result and its report go in a folder that may hold the user's own files of the same names."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from skillopt.core.errors import InputError
from skillopt.targets.shipping import REPORT, SPARE_REPORT

RESULT = "result.json"
SPARE_RESULT = "skillopt-result.json"
_HEAD_BYTES = 4096


class ResultFiles(NamedTuple):
    result: Path
    report: Path


def result_files(folder: Path) -> ResultFiles:
    return ResultFiles(_free(folder / RESULT, folder / SPARE_RESULT, _is_our_result), report_file(folder))


def report_file(folder: Path) -> Path:
    return _free(folder / REPORT, folder / SPARE_REPORT, _is_our_report)


def earlier_results(folder: Path) -> list[Path]:
    """The results and reports that SkillOpt wrote there."""
    return results_in(folder) + [path for name in (REPORT, SPARE_REPORT) if _is_our_report(path := folder / name)]


def results_in(folder: Path) -> list[Path]:
    return [path for name in (RESULT, SPARE_RESULT) if _is_our_result(path := folder / name)]


def copy_results(source: Path, folder: Path) -> None:
    """From a folder that holds nothing else, to the names that are free in the other."""
    free = result_files(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for path in source.iterdir():
        shutil.copy(path, free.result if path.name in (RESULT, SPARE_RESULT) else free.report)


def _free(usual: Path, spare: Path, is_ours: Callable[[Path], bool]) -> Path:
    for path in (usual, spare):
        if not os.path.lexists(path) or is_ours(path):
            return path
    raise InputError(f"{usual} and {spare} exist, and SkillOpt wrote neither. Move one, or pass another --out.")


def _is_our_result(path: Path) -> bool:
    head = _head(path)
    return all(f'\n  "{key}": '.encode() in head for key in ("format_version", "run_id", "skill_name"))


def _is_our_report(path: Path) -> bool:
    return b": SkillOpt report</title>" in _head(path)


def _head(path: Path) -> bytes:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
