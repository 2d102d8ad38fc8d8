"""A side of a comparison that is written REF:PATH, and so comes from git."""

import os
from dataclasses import dataclass
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.folders import real
from skillopt.core.text import some
from skillopt.surroundings.plugin import MANIFEST
from skillopt.workflows.git import Git
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.surroundings import home_of, reach_of


@dataclass(frozen=True)
class AtRef:
    ref: str
    copy: Path  # of PATH
    path: Path  # PATH in the work tree, where it may be gone
    roots: tuple[Path, Path]  # of the copy, and of the work tree

    def shared_file_warnings(self, inputs: Inputs) -> list[str]:
        """Both sides get the work tree's surroundings."""
        home, (copy, root) = home_of(inputs), self.roots
        used = reach_of(inputs, home).used if home else set()
        shared = sorted(
            path.relative_to(root) for path in used if path.is_relative_to(root) and not path.match(MANIFEST)
        )
        differing = [str(path) for path in shared if _content(copy / path) != _content(root / path)]
        warning = (
            f"Both sides run with today's {some(differing)}, which {self.ref} has otherwise. To test a change to "
            f"shared files: skillopt gate --base {self.ref}"
        )
        return [warning] if differing else []


def is_at_ref(side: Path) -> bool:
    """A file whose name has a colon is still a file."""
    return ":" in str(side)[1:] and not side.is_absolute() and not os.path.lexists(side)


def check_out_side(side: Path, scratch: Path) -> AtRef:
    """PATH starts at the current folder or, as git has it, at the repository's root."""
    ref, _, written = str(side).partition(":")
    path = real(Path(written).expanduser())
    git = Git.around(next(folder for folder in (path, *path.parents) if folder.is_dir()))
    tree = git.check_out(git.commit(ref), real(scratch))
    for each in (path, real(git.root / written)):
        if each.is_relative_to(git.root) and (copy := tree / each.relative_to(git.root)).exists():
            return AtRef(ref, copy, each, (tree, git.root))
    raise InputError(f"{side}: {ref} has no {written}. If it was renamed since, give the path that it had then.")


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
