"""A skill's folder as a value: SKILL.md and its resources, without the answer key."""

import re
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from skillopt.core.artifact import Skill
from skillopt.core.errors import InputError
from skillopt.core.folders import FileReader, is_within, real, walk
from skillopt.core.structured import read_text
from skillopt.targets.frontmatter import read_frontmatter

MAX_SKILL_BYTES = 1_000_000
OUTPUT_SUFFIX = "_Optimized"

# Lower-case patterns of what is no part of a skill: anywhere, and beside SKILL.md.
_NEVER = (
    ".git",
    ".skillopt",
    ".env*",
    "*_optimized",
    ".venv",
    "__pycache__",
    ".ds_store",
    "evals.json",
    "*.drafted*.json",
)
_NEVER_AT_TOP = ("skill.md", "skill.candidate.md", "benchmark.json", "evals", "evals.y*ml", "skillopt.y*ml")


def load_skill(path: Path, exclude: Sequence[Path] = ()) -> Skill:
    """From a folder or any Markdown file. The files beside it come too, if a SKILL.md marks the folder as a skill."""
    source = skill_file(path)
    text = read_text(source, MAX_SKILL_BYTES)
    if not text.lstrip("\ufeff").strip():
        raise InputError(f"{source} is empty")
    if "\0" in text:
        raise InputError(f"{source} is not UTF-8 text (it holds NUL bytes); save it as UTF-8")
    if not _skill_files(source.parent):
        name = read_frontmatter(text).get("name")
        return Skill(name if re.fullmatch(r"[\w-]{1,64}", name) else source.stem, text)
    folder = real(source.parent)
    roots = (folder, real(source).parent)  # they differ where each file is a link into a dotfiles repository
    hidden = [real(source), *(real(each) for each in exclude if not is_within(folder, [real(each)]))]
    outside: list[str] = []

    def keep(entry: Path) -> bool:
        target = real(entry)
        if _is_never_shipped(entry, folder) or is_within(target, hidden):
            return False
        root = next((root for root in roots if target.is_relative_to(root)), None)
        if root is None:
            outside.append(entry.relative_to(folder).as_posix())
        return root is not None and not (entry.is_symlink() and _is_never_shipped(target, root))

    reader = FileReader("the skill's files")
    try:
        files = tuple(reader.read(each, each.relative_to(folder).as_posix()) for each in walk(folder, keep))
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    name = (source.parent.name if source.parent.name not in ("", "..") else folder.name).removesuffix(OUTPUT_SUFFIX)
    return Skill(name, text, files, tuple(outside))


def skill_file(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"the skill {path} does not exist")
    if not path.is_dir():
        if path.suffix.lower() != ".md":
            raise InputError(f"{path} is not a skill; name the folder that holds SKILL.md, or a Markdown file")
        return path
    if found := _skill_files(path):
        return found[0]
    below = [
        str(each.parent)
        for pattern in ("*", "skills/*", ".claude/skills/*")
        for each in path.glob(f"{pattern}/SKILL.md")
    ]
    hint = f"; did you mean {' or '.join(sorted(below)[:3])}?" if below else "; name the skill's own folder"
    raise InputError(f"{path} has no SKILL.md{hint}")


def _skill_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"))


def _is_never_shipped(path: Path, folder: Path) -> bool:
    parts = [part.lower() for part in path.relative_to(folder).parts]
    if parts == ["report.html"]:  # otherwise it may be the skill's own template
        return (folder / "benchmark.json").exists()
    at_top = any(fnmatch(top, pattern) for top in parts[:1] for pattern in _NEVER_AT_TOP)
    return at_top or any(fnmatch(part, pattern) for part in parts for pattern in _NEVER)
