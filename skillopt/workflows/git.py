"""The user's git repository, which is only ever read."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from skillopt.core.errors import InputError
from skillopt.core.folders import real

_DEEPEN = "This clone is shallow: run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."


@dataclass(frozen=True)
class Git:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> Self:
        return cls(real(Path(cls(folder)._text("rev-parse", "--show-toplevel"))))

    def commit(self, ref: str) -> str:
        if found := self._commit(ref):
            return found
        if self._commit(f"origin/{ref}"):
            raise InputError(f"git knows no {ref} here, but it knows origin/{ref}. Name that.")
        branch = ref.removeprefix("origin/")
        fix = f"Check the name, or fetch it: git fetch origin {branch}:refs/remotes/origin/{branch}"
        raise InputError(f"git knows no commit {ref} in {self.root}. {self._if_shallow()} {fix}".replace(".  ", ". "))

    def merge_base(self, ref: str) -> str:
        """The last commit that the ref and HEAD share."""
        if found := self._text("merge-base", self.commit(ref), "HEAD", may_fail=True):
            return found
        fix = self._if_shallow() or "Name the branch that this one was started from."
        raise InputError(f"{ref} and HEAD have no commit in common, so git cannot tell what has changed. {fix}")

    def changed_since(self, commit: str) -> list[str]:
        """In the work tree, committed or not, with new files unless they are ignored. A rename is two paths."""
        tracked = self._text("diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", commit, "--")
        new = self._text("ls-files", "-z", "--others", "--exclude-standard")
        return sorted({path.rstrip("/") for path in f"{tracked}\0{new}".split("\0") if path})

    def is_ignored(self, path: Path) -> bool:
        return bool(self._text("check-ignore", "--", str(path), may_fail=True))

    def check_out(self, commit: str, scratch: Path, *paths: str) -> Path:
        """A copy of the commit, or of these files and folders in it, under the repository's own name."""
        tree, index = scratch / self.root.name, scratch / f"{self.root.name}.index"
        (tree / ".git").mkdir(parents=True, exist_ok=True)  # marks the root, as in the real one
        own_index = {"GIT_INDEX_FILE": str(index), "GIT_LITERAL_PATHSPECS": "1"}
        self._text("-c", "core.splitIndex=false", "read-tree", "--no-sparse-checkout", commit, env=own_index)
        wanted = self._text("ls-files", "-z", "--", *paths, env=own_index)
        self._text("checkout-index", "--force", "-z", "--stdin", f"--prefix={tree}/", env=own_index, given=wanted)
        return tree

    def _commit(self, ref: str) -> str:
        return self._text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}", may_fail=True)

    def _if_shallow(self) -> str:
        return _DEEPEN if self._text("rev-parse", "--is-shallow-repository") == "true" else ""

    def _text(self, *arguments: str, may_fail: bool = False, env: dict[str, str] | None = None, given: str = "") -> str:
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self.root,
                env=os.environ | {"GIT_OPTIONAL_LOCKS": "0"} | (env or {}),
                input=os.fsencode(given),
                capture_output=True,
            )
        except FileNotFoundError:
            raise InputError("git is not on PATH, and a ref cannot be read without it. Install git.") from None
        if done.returncode and not may_fail:
            raise InputError(f"git fails in {self.root.absolute()}: {os.fsdecode(done.stderr).strip()}")
        return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")
