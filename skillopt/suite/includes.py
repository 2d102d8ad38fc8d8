"""The files of cases that an eval file lists in place of cases, as in `tasks: [tasks/*.yaml]`."""

import glob
import re
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.folders import real
from skillopt.core.structured import Data, Table, canonical
from skillopt.suite import shapes

_INCLUDE = re.compile(r"\S+\.(?:json|ya?ml)", re.IGNORECASE)


def take_includes(data: Data, source: Path) -> list[Path]:
    """Takes them out of `data`, where they would pass for prompts."""
    files: list[Path] = []
    if isinstance(data, Table):
        for key in [key for key in data if canonical(key) in shapes.CASE_LISTS]:
            listed = value if isinstance(value := data[key], list) else [value]
            patterns = [each for each in listed if isinstance(each, str) and _INCLUDE.fullmatch(each)]
            if patterns:
                data[key] = [each for each in listed if each not in patterns]
                files += [file for pattern in patterns for file in _matches(pattern, source, key)]
    return list(dict.fromkeys(files))


def _matches(pattern: str, source: Path, key: str) -> list[Path]:
    folder = source.parent
    found = (folder / each for each in glob.glob(pattern.removeprefix("file://"), root_dir=folder))  # noqa: PTH207
    files = sorted(each for each in found if each.is_file() and real(each).is_relative_to(real(folder)))
    if not files:
        raise InputError(f"{source}: `{key}` lists {pattern}, which matches no file under {folder}; correct the path")
    return [file for file in files if real(file) != real(source)]
