"""The one-commit git repository that a trial starts in."""

import os
import shutil
import subprocess
from pathlib import Path

from skillopt.trial.trees import empty_folder, remove_tree

_CONFIG = "[core]\nrepositoryformatversion = 0\n[user]\nname = Agent\nemail = agent@localhost\n[gc]\nauto = 0\n"
_DATE = "2025-01-01T00:00:00Z"  # the same files give the same commit id, which the CLI shows to the model
_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_DIR": ".git",
    "GIT_AUTHOR_DATE": _DATE,
    "GIT_COMMITTER_DATE": _DATE,
}
_OPTIONS = ("core.fsync=none", "core.fsmonitor=false", "core.compression=0", "maintenance.auto=false")


class Repository:
    """The project is hashed once, into `shared` beside the workspace. Each trial's repository borrows from there."""

    def __init__(self, workspace: Path, shared: Path) -> None:
        self._workspace = workspace
        self._shared = shared
        self._folder = workspace / ".git"
        self._git = shutil.which("git")

    def index_project(self) -> None:
        empty_folder(self._shared)
        (self._shared / "objects").mkdir()
        if self._git and any(self._workspace.iterdir()):
            self._create(ignored=())
            self._run(self._git, "-c", "core.bigFileThreshold=1", "add", "--all")  # one pack, not a file each
            for name in ("objects/pack", "index"):
                if (self._folder / name).exists():
                    (self._folder / name).rename(self._shared / name)
            (self._folder / "objects/info/alternates").unlink()
            shutil.copytree(self._folder / "objects", self._shared / "objects", dirs_exist_ok=True)
            remove_tree(self._folder)

    def commit(self, ignored: tuple[str, ...]) -> None:
        """Does nothing if the task brings a repository of its own."""
        if self._git is None or self._folder.exists():
            return
        self._create(ignored)
        if (self._shared / "index").exists():
            shutil.copyfile(self._shared / "index", self._folder / "index")
        self._run(self._git, "add", "--all", "--ignore-errors", allowed=(0, 1))
        self._run(self._git, "commit", "--quiet", "--allow-empty", "--message", "Initial commit")

    def _create(self, ignored: tuple[str, ...]) -> None:
        for name in ("objects/info", "refs", "info"):
            (self._folder / name).mkdir(parents=True)
        (self._folder / "HEAD").write_text("ref: refs/heads/main\n")
        (self._folder / "config").write_text(_CONFIG)
        (self._folder / "info/exclude").write_bytes(os.fsencode("".join(f"/{path}\n" for path in ignored)))
        borrowed = os.path.relpath(self._shared / "objects", self._folder / "objects")
        (self._folder / "objects/info/alternates").write_text(borrowed + "\n")

    def _run(self, git: str, *arguments: str, allowed: tuple[int, ...] = (0,)) -> None:
        options = [part for option in _OPTIONS for part in ("-c", option)]
        done = subprocess.run(
            [git, *options, *arguments], cwd=self._workspace, env=_ENV, capture_output=True, errors="replace"
        )
        if done.returncode not in allowed:
            raise OSError(f"git failed: {done.stderr.strip()[-500:]}")
