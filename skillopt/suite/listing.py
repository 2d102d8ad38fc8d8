"""Lists the skills and the eval files in a plugin or a repository."""

import os
from dataclasses import dataclass
from pathlib import Path

from skillopt.core.folders import real
from skillopt.suite import shapes
from skillopt.targets.skill import skill_entries
from skillopt.targets.target import OUTPUT_SUFFIX

MAX_FOLDERS = 100_000

_NOT_THE_OWNERS = (".git", ".skillopt", ".venv", "venv", "node_modules", "__pycache__", "worktrees", "skill.candidate")
# A skill below one of these is some task's input, or a copy that was made for a run.
_FOR_TESTS = (*shapes.EVAL_FOLDERS, *shapes.TEST_FOLDERS, "fixtures", "testdata", "skill-snapshot")
_EVAL_FILES = ("evals.json", "evals.yaml", "evals.yml", "eval.yaml", "eval.yml")


@dataclass(frozen=True)
class Listing:
    skills: tuple[Path, ...]
    eval_files: tuple[Path, ...] = ()
    stopped_at: Path | None = None  # the first folder past the limit


def list_skills(root: Path) -> Listing:
    """A skill that is also installed by a link is listed once, where it really lies."""
    skills, linked, eval_files = list[Path](), list[Path](), list[Path]()
    for number, (name, children, files) in enumerate(os.walk(root)):
        folder = Path(name)
        if number == MAX_FOLDERS:
            return Listing(tuple(skills), tuple(eval_files), folder)
        children[:] = sorted(each for each in children if not _is_passed_over(each, children))
        eval_files += [folder / file for file in sorted(files) if file.lower() in _EVAL_FILES]
        if not _is_for_tests(folder.relative_to(root).parts):
            links = (path for each in children if (path := folder / each).is_symlink())
            linked += [link for link in links if skill_entries(link)]
        if "skill.md" in map(str.lower, files) and not _is_for_tests(folder.relative_to(root).parts[:-1]):
            skills.append(folder)
    known = set(map(real, skills))
    return Listing(tuple(sorted([*skills, *(link for link in linked if real(link) not in known)])), tuple(eval_files))


def _is_passed_over(name: str, beside: list[str]) -> bool:
    is_output = any(name.endswith(end) and name.removesuffix(end) in beside for end in (OUTPUT_SUFFIX, "-workspace"))
    return is_output or name.lower() in _NOT_THE_OWNERS


def _is_for_tests(folders: tuple[str, ...]) -> bool:
    """A plugin or a group of skills may well be named `test`."""
    return any(
        name.lower() in _FOR_TESTS and parent.lower() not in ("plugins", "skills")
        for parent, name in zip(("", *folders), folders, strict=False)
    )
