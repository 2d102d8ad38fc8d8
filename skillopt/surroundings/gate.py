"""Which files around a skill a trial may see."""

import filecmp
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pathspec import GitIgnoreSpec

from skillopt.core.errors import InputError
from skillopt.core.folders import real
from skillopt.core.globs import git_patterns
from skillopt.core.structured import read_text
from skillopt.surroundings.home import Home
from skillopt.targets.frontmatter import read_frontmatter
from skillopt.targets.shipping import is_never_shipped
from skillopt.targets.skill import skill_entries
from skillopt.targets.target import MAX_ENTRY_BYTES, OUTPUT_SUFFIX

Refusal = Literal["answers", "private", "ignored", "copy"]

# Both in lower case. The first may hold secrets, or make the CLI start a program outside the shell's sandbox.
_PRIVATE = GitIgnoreSpec.from_lines(
    [
        *(".git", ".hg", ".svn", ".jj", ".env*", "*.env", ".venv", "__pycache__", ".ds_store"),
        *(".ssh", ".aws", ".gnupg", ".netrc", ".npmrc", ".pypirc", ".credentials.json", ".claude.json"),
        *(".mcp.json", ".lsp.json", "**/monitors/monitors.json", "settings.local.json"),
        *("**/.claude/settings*.json", "**/.claude/worktrees", "**/.claude/plugins/*/settings*.json"),
    ]
)
_ANSWERS = GitIgnoreSpec.from_lines(
    [
        *("evals", "evals.json", "evals.y*ml", "eval.y*ml", "*[-_.]evals.json", "*[-_.]eval.json", "eval_set.json"),
        *("*.drafted*.json", ".skillopt", "skillopt.y*ml", f"*{OUTPUT_SUFFIX.lower()}"),
    ]
)


class Gate:
    def __init__(
        self, home: Home, declared_name: str, hidden: Sequence[Path], is_saved_result: Callable[[Path], bool]
    ) -> None:
        self._home = home
        self._names = {home.name, declared_name} - {""}
        self._hidden = {real(path) for path in hidden} - set(home.folder.parents)  # as with `--out .`
        self._hidden_files = [(path, path.stat().st_size) for path in self._hidden if path.is_file()]
        self._is_saved_result = is_saved_result
        self._known: dict[Path, Refusal | None] = {}
        self._rules: dict[Path, GitIgnoreSpec | None] = {}
        self._entries: dict[Path, list[Path]] = {}
        self._unruled: Path | None = None
        if any(self._is_ignored(each) for each in (home.folder, *home.folder.parents)):
            # Such as a .claude that is kept out of git: rules that ignore the skill say nothing about its neighbours.
            self._unruled = home.plugin.root if home.plugin else home.folder.parent

    def refusal(self, path: Path) -> Refusal | None:
        """Why no trial gets it, be it for itself, for a folder above it, or for what it is a link to."""
        if path == path.parent or path in self._home.folder.parents:
            return None
        if path not in self._known:
            self._known[path] = self.refusal(path.parent) or self._own_refusal(path)
            if self._known[path] is None and path.is_symlink():
                self._known[path] = self.refusal(real(path))
        return self._known[path]

    def _own_refusal(self, path: Path) -> Refusal | None:
        is_folder = path.is_dir()
        tail = "/".join(path.parts[-2:]).lower()
        is_plugins = self._home.plugin is not None and path.parent == self._home.plugin.root
        if is_private(path.name) or is_private(tail) or (is_plugins and path.name.lower() == "settings.json"):
            return "private"
        if path == self._home.folder or self._is_copy(path, is_folder):
            return "copy"
        if path in self._hidden or _ANSWERS.match_file(path.name.lower()):
            return "answers"
        if self._entries_of(path.parent) and path.name.lower() != "skill.md" and is_never_shipped(path.name):
            return "answers"
        if self._is_ignored(path):
            return "ignored"
        return "answers" if (self._holds_evals(path) if is_folder else self._quotes_answers(path)) else None

    def _is_copy(self, path: Path, is_folder: bool) -> bool:
        if not is_folder:
            return any(path.name in (f"{name}.skill", f"{name}.zip") for name in self._names)
        if path.name.endswith(OUTPUT_SUFFIX) or any(path.name == f"{name}-workspace" for name in self._names):
            return True
        entries = self._entries_of(path)
        return bool(entries) and bool({path.name, declared_name(entries[0])} & self._names)

    def _holds_evals(self, folder: Path) -> bool:
        if self._entries_of(folder):
            return False
        is_workspace = folder.name.endswith("-workspace") and self._entries_of(Path(str(folder)[: -len("-workspace")]))
        return bool(is_workspace) or any((folder / name).is_file() for name in ("eval.yaml", "eval.yml", "evals.json"))

    def _quotes_answers(self, file: Path) -> bool:
        if not file.is_file():
            return False
        size = file.stat().st_size
        alike = (hidden for hidden, hidden_size in self._hidden_files if size and hidden_size == size)
        return any(filecmp.cmp(file, hidden, shallow=False) for hidden in alike) or self._is_saved_result(file)

    def _entries_of(self, folder: Path) -> list[Path]:
        if folder not in self._entries:
            self._entries[folder] = skill_entries(folder)
        return self._entries[folder]

    def _is_ignored(self, path: Path) -> bool:
        slash = "/" * path.is_dir()
        for folder in path.parents:
            if self._unruled and path.is_relative_to(self._unruled) and folder in self._unruled.parents:
                break
            if folder in self._home.boundary.parents:
                break
            rules = self._rules_of(folder)
            if rules and (ignored := rules.check_file(f"{path.relative_to(folder)}{slash}").include) is not None:
                return ignored
        return False

    def _rules_of(self, folder: Path) -> GitIgnoreSpec | None:
        if folder not in self._rules:
            files = [file for name in (".git/info/exclude", ".gitignore") if (file := folder / name).is_file()]
            lines = [line for file in files for line in file.read_text("utf-8-sig", "surrogateescape").splitlines()]
            self._rules[folder] = git_patterns(lines) if lines else None
        return self._rules[folder]


def is_private(path: str) -> bool:
    return _PRIVATE.match_file(path.lower())


def declared_name(document: Path) -> str:
    try:
        return _name_in(read_text(document, MAX_ENTRY_BYTES))
    except InputError:
        return ""


@lru_cache(maxsize=1024)  # in a repository's check, each skill asks this of every other
def _name_in(text: str) -> str:
    return read_frontmatter(text).get("name")
