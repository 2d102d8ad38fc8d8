"""A change: what differs between the work tree and the commit that it started from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from skillopt.core.folders import absolute, real
from skillopt.workflows.git import Git


@dataclass(frozen=True)
class ChangeSet:
    git: Git
    ref: str
    commit: str  # the merge base
    paths: tuple[Path, ...]  # absolute
    scratch: Path

    @classmethod
    def since(cls, ref: str, scratch: Path, outputs: Sequence[Path]) -> Self:
        git = Git.around(Path())
        commit = git.merge_base(ref)
        paths, ours = (git.root / path for path in git.changed_since(commit)), set(map(absolute, outputs))
        return cls(git, ref, commit, tuple(path for path in paths if path not in ours), real(scratch))

    @property
    def root(self) -> Path:
        return self.git.root

    @cached_property
    def paths_and_folders(self) -> set[Path]:
        return set(self.paths).union(*(path.parents for path in self.paths))

    @cached_property
    def names(self) -> set[str]:
        """Of the changed files, and of the folders that they are in."""
        return {name for path in self.paths for name in path.relative_to(self.root).parts}

    @cached_property
    def deleted(self) -> list[Path]:
        return [path for path in self.paths if not os.path.lexists(path)]

    @property
    def base_folder(self) -> Path:
        """Holds `base_root`, once that is needed."""
        return self.scratch / "base"

    @cached_property
    def base_root(self) -> Path:
        return self.git.check_out(self.commit, self.base_folder)

    def may_alter(self, path: Path) -> bool:
        """Whether git would carry it."""
        return absolute(path).is_relative_to(self.root) and not self.git.is_ignored(absolute(path))

    def in_base(self, path: Path) -> Path:
        """One outside the repository is the same on both sides."""
        return moved(path, self.root, self.base_root)

    def beside(self, skill: Path, path: Path) -> Path:
        """A path of the work tree, on the side that this skill is on."""
        return self.in_base(path) if skill.is_relative_to(self.base_folder) else path

    def in_work_tree(self, path: Path) -> Path:
        return moved(path, self.base_folder / self.root.name, self.root)

    def shown(self, path: Path) -> str:
        """From the root, on either side."""
        return str(moved(self.in_work_tree(path), self.root, Path()))


def moved(path: Path, old_root: Path, new_root: Path) -> Path:
    path = absolute(path)
    return new_root / path.relative_to(old_root) if path.is_relative_to(old_root) else path
