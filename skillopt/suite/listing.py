"""Lists the skills and the eval files in a plugin or a repository."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from skillopt.core.folders import real
from skillopt.suite import shapes
from skillopt.targets.skill import skill_entries
from skillopt.targets.target import OUTPUT_SUFFIX

MAX_FOLDERS = 100_000

_NOT_THE_OWNERS = (".git", ".skillopt", ".venv", "venv", "node_modules", "__pycache__", "worktrees", "skill.candidate")
_TEST_FOLDERS = ("tests", "test")  # `testing` is as often a group of skills
_INPUTS = ("fixtures", "testdata", "skill-snapshot")
# A skill below one of these is some task's input, or a copy that was made for a run.
_FOR_TESTS = (*shapes.EVAL_FOLDERS, *_TEST_FOLDERS, *_INPUTS)
# Inside a skill, these hold its own documents and templates, whatever they are called.
_PARTS_OF_A_SKILL = ("references", "assets", "templates", "examples")
_EVAL_FOLDERS = ("evals", "evaluations")  # one named `eval` is as often a program's source
_EVAL_FILE = re.compile(r"evals\.json|evals?\.ya?ml|trigger[_-]evals?\.json", re.IGNORECASE)


@dataclass(frozen=True)
class SkillListing:
    skills: tuple[Path, ...]
    eval_files: tuple[Path, ...] = ()
    eval_folders: tuple[Path, ...] = ()  # the outermost
    stopped_at: Path | None = None  # the first folder past the limit


def list_skills(root: Path) -> SkillListing:
    """A skill that is also installed by a link is listed once, where it really lies."""
    skills, linked, eval_files, eval_folders = list[Path](), list[Path](), list[Path](), list[Path]()
    for number, (name, children, files) in enumerate(os.walk(root)):
        folder = Path(name)
        if number == MAX_FOLDERS:
            return SkillListing(tuple(skills), tuple(eval_files), tuple(eval_folders), folder)
        children[:] = sorted(each for each in children if not _is_passed_over(each, children))
        parts = folder.relative_to(root).parts
        if not set(parts) & set(_INPUTS):
            eval_files += [folder / file for file in sorted(files) if _EVAL_FILE.fullmatch(file)]
        if not _is_for_tests(parts):
            named = (folder / each for each in children if each.lower() in _EVAL_FOLDERS)
            eval_folders += [each for each in named if not skill_entries(each)]
            links = (path for each in children if (path := folder / each).is_symlink())
            linked += [link for link in links if skill_entries(link)]
        entries = [folder / file for file in files if file.lower() == "skill.md"]
        if entries and not _is_for_tests(parts[:-1]) and not _is_installed(entries[0], root):
            skills.append(folder)
            children[:] = [each for each in children if each.lower() not in _PARTS_OF_A_SKILL]
    known = set(map(real, skills))
    skills += [link for link in linked if real(link) not in known]
    return SkillListing(tuple(sorted(skills)), tuple(eval_files), tuple(eval_folders))


def _is_installed(entry: Path, root: Path) -> bool:
    """Some agents' folders of skills hold, for each, a link to its SKILL.md."""
    target = real(entry)
    return entry.is_symlink() and target.name.lower() == "skill.md" and target.is_relative_to(real(root))


def _is_passed_over(name: str, beside: list[str]) -> bool:
    is_output = any(name.endswith(end) and name.removesuffix(end) in beside for end in (OUTPUT_SUFFIX, "-workspace"))
    return is_output or name.lower() in _NOT_THE_OWNERS


def _is_for_tests(folders: tuple[str, ...]) -> bool:
    """A plugin or a group of skills may well be named `test`."""
    return any(
        name.lower() in _FOR_TESTS and parent.lower() not in ("plugins", "skills")
        for parent, name in zip(("", *folders), folders, strict=False)
    )
