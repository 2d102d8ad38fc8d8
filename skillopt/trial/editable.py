"""Where the code of a Python's editable installs lies. Only the packages count, never the repository around them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skillopt.core.folders import real

_MAPPING = re.compile(r"^MAPPING\b.*", re.MULTILINE)  # in setuptools' finder: from a package's name to its path


def editable_packages(site: Path) -> list[Path]:
    """Folders and single modules."""
    found: list[Path] = []
    for origin in sorted(site.glob("*.dist-info/direct_url.json")):
        if re.search(r'"editable":\s*true', _text(origin)):
            found += _packages_of(origin.parent)
    return [real(path) for path in found if os.access(path, os.R_OK)]


def _packages_of(info: Path) -> Iterator[Path]:
    names = {info.name.partition("-")[0].lower(), *_text(info / "top_level.txt").split()}
    for row in _text(info / "RECORD").splitlines():
        file = info.parent / row.partition(",")[0]
        if file.name.endswith("_finder.py"):
            paths = re.findall(r": '(/[^']+)'", "".join(_MAPPING.findall(_text(file))))
            yield from (Path(path + suffix) for path in paths for suffix in ("", ".py"))
        elif file.suffix == ".pth":
            for folder in (Path(line) for line in _text(file).splitlines() if line.startswith("/")):
                code = (path for path in sorted(folder.glob("*")) if path.suffix in ("", ".py"))
                yield from (path for path in code if path.stem in names or _is_in_src(path))


def _is_in_src(path: Path) -> bool:
    return path.parent.name == "src" and path.stem.isidentifier()


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8", "replace")
    return ""
