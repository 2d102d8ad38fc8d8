"""The repository that a skill lies in, and the other skills there."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from skillopt.core.folders import real
from skillopt.suite import shapes

_MARKS = (".git", ".claude-plugin/marketplace.json", ".claude-plugin/plugin.json")  # the first that is found decides
_NO_SKILLS = (*shapes.EVAL_FOLDERS, "tests", "test", ".git", ".skillopt", ".venv", "node_modules")
_SKILL_DEPTH = 6
_FOLDERS_SEARCHED = 20_000


@dataclass(frozen=True)
class RepositoryRoot:
    root: Path
    is_marked: bool  # otherwise it is only the current folder


def repository_of(folder: Path) -> RepositoryRoot | None:
    """Never the home folder or one above it: a repository of dotfiles would put all the user's files in reach."""
    folder, home = real(folder), real(Path.home())
    above = [each for each in (folder, *folder.parents) if not home.is_relative_to(each)]
    for mark in _MARKS:
        if root := next((each for each in above if os.path.lexists(each / mark)), None):
            return RepositoryRoot(root, is_marked=True)
    return RepositoryRoot(real(Path()), is_marked=False) if real(Path()) in above else None


def skills_under(root: Path) -> Iterator[Path]:
    """Links are not followed, so a skill that is installed by a link counts once."""
    for folder, children, files in islice(os.walk(root), _FOLDERS_SEARCHED):
        is_skill = "skill.md" in map(str.lower, files)
        if is_skill:
            yield Path(folder)
        goes_on = not is_skill and len(Path(folder).relative_to(root).parts) < _SKILL_DEPTH
        children[:] = sorted(name for name in children if goes_on and name.lower() not in _NO_SKILLS)
