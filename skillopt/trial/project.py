"""Which of a project's files a trial may see."""

import filecmp
import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from skillopt.core.errors import InputError
from skillopt.core.globs import git_patterns

MAX_PROJECT_BYTES = 1 << 30
MAX_PROJECT_FILES = 100_000

_ALWAYS_LEFT_OUT = GitIgnoreSpec.from_lines(
    [
        *(".git", ".hg", ".svn", ".jj"),
        *(".env*", ".skillopt", "skillopt.yaml", "*_Optimized"),
        "**/.claude/settings*.json",  # these can redirect the model, widen the sandbox and hold secrets
        "**/.claude/worktrees",
    ]
)

IgnoreRules = tuple[tuple[str, GitIgnoreSpec], ...]  # each with the folder that it applies to, outermost first


@dataclass(frozen=True)
class ProjectFile:
    path: str
    source: Path
    mode: int
    size: int
    link: str | None = None  # a relative target within the project


def project_files(root: Path, exclude: Sequence[Path], skill_name: str | None) -> list[ProjectFile]:
    files = []
    size = 0
    try:
        for file in _Walk(root.resolve(), exclude, skill_name).files():
            files.append(file)
            size += file.size
            if size > MAX_PROJECT_BYTES or len(files) > MAX_PROJECT_FILES:
                raise _too_large(root, files, by_size=size > MAX_PROJECT_BYTES)
    except OSError as error:
        raise unreadable(error) from error
    return sorted(files, key=lambda file: file.path)


def _too_large(root: Path, found: Sequence[ProjectFile], *, by_size: bool) -> InputError:
    shares: Counter[str] = Counter()
    for file in found:
        shares[file.path.partition("/")[0]] += file.size if by_size else 1
    limit = f"{MAX_PROJECT_BYTES >> 20:,} MB" if by_size else f"{MAX_PROJECT_FILES:,} files"
    return InputError(
        f"The project root {root} holds more than {limit}; of what was counted, {shares.most_common(1)[0][0]} has the "
        "most. Each slot gets a copy, so list what trials do not need in .gitignore, or use a subfolder."
    )


def unreadable(error: OSError) -> InputError:
    return InputError(f"Cannot copy {error.filename}: {error.strerror}. Make it readable, or list it in .gitignore.")


class _Walk:
    def __init__(self, root: Path, exclude: Sequence[Path], skill_name: str | None) -> None:
        self._root = root
        self._skill_name = skill_name
        self._excluded = {path.resolve() for path in exclude} - {root, *root.parents}
        self._secret_files = [(path, path.stat().st_size) for path in self._excluded if path.is_file()]
        # Packaged copies, the old command of that name, and skill-creator's graded results.
        names = ("{}.skill", "{}.zip", "{}-workspace/", "**/.claude/commands/{}.md", "**/skills/{}")
        literal = re.sub(r"([][*?!#\\ ])", r"\\\1", skill_name or "")
        self._copies = GitIgnoreSpec.from_lines(name.format(literal) for name in names if skill_name)

    def files(self) -> Iterator[ProjectFile]:
        pending = [("", _inherited_rules(self._root))]
        while pending:
            folder, rules = pending.pop()
            rules += _read_rules(self._root / folder, ".gitignore")
            for source in (self._root / folder).iterdir():
                path, status = folder + source.name, source.lstat()
                is_folder = stat.S_ISDIR(status.st_mode)
                if source in self._excluded or self._left_out(path + "/" * is_folder, rules):
                    continue
                if is_folder and not self._is_the_skill(source / "SKILL.md"):
                    pending.append((path + "/", rules))
                elif stat.S_ISLNK(status.st_mode):
                    yield from self._link(path, source)
                elif stat.S_ISREG(status.st_mode) and not self._is_a_copy(source, status.st_size):
                    yield ProjectFile(path, source, status.st_mode & 0o777, status.st_size)

    def _left_out(self, path: str, rules: IgnoreRules) -> bool:
        return (
            _ALWAYS_LEFT_OUT.match_file(path)
            or self._copies.match_file(path)
            or _ignored(f"{self._root}/{path}", rules)
        )

    def _link(self, path: str, source: Path) -> Iterator[ProjectFile]:
        target = Path(os.path.realpath(source))
        if target.is_relative_to(self._root):
            yield ProjectFile(path, source, 0o777, 0, os.path.relpath(target, source.parent))

    def _is_a_copy(self, source: Path, size: int) -> bool:
        if source.name == "SKILL.md":
            return self._is_the_skill(source)
        same_size = [secret for secret, secret_size in self._secret_files if secret_size == size and size]
        return any(filecmp.cmp(source, secret, shallow=False) for secret in same_size)

    def _is_the_skill(self, document: Path) -> bool:
        if self._skill_name is None or not document.is_file():
            return False
        declared = re.compile(rf"""^name:\s*["']?{re.escape(self._skill_name)}["']?\s*$""", re.MULTILINE)
        text = document.read_text(encoding="utf-8-sig", errors="replace")
        return document.parent.name == self._skill_name or bool(declared.search(text.partition("\n---")[0]))


def _ignored(path: str, rules: IgnoreRules) -> bool:
    for folder, spec in reversed(rules):
        if (ignored := spec.check_file(path.removeprefix(folder)).include) is not None:
            return ignored
    return False


def _inherited_rules(root: Path) -> IgnoreRules:
    """Those of the repository that the root lies in, unless they ignore the root itself."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    rules = _read_rules(top, ".git/info/exclude")
    for folder in reversed(root.parents):
        if folder.is_relative_to(top):
            rules += _read_rules(folder, ".gitignore")
    return () if root != top and _ignored(f"{root}/", rules) else rules


def _read_rules(folder: Path, name: str) -> IgnoreRules:
    path = folder / name
    if not path.is_file():
        return ()
    lines = path.read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines()
    return ((f"{folder}/", git_patterns(lines)),)
