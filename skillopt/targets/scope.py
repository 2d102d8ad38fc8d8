"""Which files a search may change or create."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from skillopt.config.settings import Config
from skillopt.core.artifact import SKILL_ENTRY, Artifact
from skillopt.core.errors import InputError
from skillopt.core.folders import real
from skillopt.core.globs import git_patterns
from skillopt.targets.shipping import is_never_shipped
from skillopt.targets.target import MAX_ENTRY_BYTES, Companions, Target

MAX_EDITABLE_BYTES = 20_000_000
_LONGEST_PATH = 200
_NOT_INSTRUCTIONS = (
    *("licen[cs]e.*", "licen[cs]es.*", "copying.*", "notice.*", "notices.*", "changelog.*", "node_modules/"),
    # Deeper down, these may be references: license-keys.md, or a history of the subject.
    *(
        "/licen[cs]e*",
        "/third[-_]party[-_]notice*",
        "/third[-_]party[-_]licen[cs]e*",
        "/changelog*",
        "/changes.*",
        "/history.*",
    ),
)
_DEFAULT_GLOBS = ("*.md", "*.markdown", *(f"!{name}" for name in _NOT_INSTRUCTIONS))
_LOADED_BY_NAME = ("skill.md", "claude.md", "agents.md")  # an agent would take these for more than a reference


@dataclass(frozen=True)
class EditScope:
    globs: tuple[str, ...] = _DEFAULT_GLOBS  # as in .gitignore, but in any letter case
    edits_entry: bool = True
    creates: bool = True
    left_out: tuple[str, ...] = ()  # paths in the artifact's folder that are no part of it

    def matches(self, path: str) -> bool:
        """The last glob that fits decides. Unlike in git, `!folder/` therefore takes back an earlier `*.md`."""
        return next((wanted for wanted, pattern in reversed(self._patterns) if pattern.match_file(path.lower())), False)

    def opened(self, artifact: Artifact, folder: Path) -> Artifact:
        """With its editable files marked. Two paths to one file are left alone, since they cannot come to differ."""
        paths_to = Counter(real(folder / path) for path in (artifact.entry, *artifact.manifest.hashes))
        files = [
            file
            for file in artifact.files
            if self.matches(file.path)
            and len(file.data) <= MAX_ENTRY_BYTES
            and file.text is not None
            and paths_to[real(folder / file.path)] == 1
        ]
        if sum(len(file.data) for file in files) > MAX_EDITABLE_BYTES:
            raise InputError(
                f"the files that may be edited pass the limit of {MAX_EDITABLE_BYTES // 10**6} MB; name fewer in "
                "skillopt.edit"
            )
        return replace(artifact, editable=frozenset(file.path for file in files))

    def editable_in(self, artifact: Artifact) -> list[str]:
        return [*([artifact.entry] if self.edits_entry else []), *sorted(artifact.editable)]

    def why_not_create(self, path: str, artifact: Artifact) -> str | None:
        parts = path.lower().split("/")
        if not self.creates:
            return "no file may be created here"
        if len(path) > _LONGEST_PATH or not all(re.fullmatch(r"\w[\w.-]*", part) for part in parts):
            return "a new file needs a short relative path of letters, digits, hyphens and dots"
        if not self.matches(path) or is_never_shipped(path) or parts[-1] in _LOADED_BY_NAME:
            return f"{path} is not among the files that may be created"
        for taken in (artifact.entry, *artifact.manifest.hashes, *self.left_out):
            if all(ours == theirs for ours, theirs in zip(parts, taken.lower().split("/"), strict=False)):
                return f"the path {path} is taken; edit the file, or choose another"
        return None

    @cached_property
    def _patterns(self) -> list[tuple[bool, GitIgnoreSpec]]:
        plain = (glob.lower().replace("\\", "/").removeprefix("!").removeprefix("./") for glob in self.globs)
        return [(not glob.startswith("!"), git_patterns([line])) for glob, line in zip(self.globs, plain, strict=True)]


def edit_scope(config: Config, target: Target, entry: str, beside: Companions) -> EditScope:
    if not config.search.rules.edits_other_files:
        return EditScope((), creates=False)
    scope = EditScope(creates=beside.owns_folder, left_out=beside.left_out)
    if config.skillopt.edit is None:
        return scope
    names = {entry.lower(), SKILL_ENTRY.lower()} if target.is_folder else {entry.lower()}
    others = tuple(glob for glob in config.skillopt.edit if glob.lower() not in names)  # not its namesakes below
    edits_entry = len(others) < len(config.skillopt.edit) or EditScope(others).matches(entry)
    return replace(scope, globs=others, edits_entry=edits_entry, creates=scope.creates and bool(others))


def scope_warnings(config: Config, scope: EditScope, artifact: Artifact) -> Iterator[str]:
    if not config.skillopt.edit:
        return
    if not config.search.rules.edits_other_files:
        yield f"skillopt.edit is not used: the {config.search.policy} policy edits {artifact.entry} alone"
        return
    for glob in scope.globs:
        paths = artifact.manifest.hashes if glob.startswith("!") else artifact.editable
        if not any(map(EditScope((glob.removeprefix("!"),)).matches, (artifact.entry, *paths))):
            yield f"skillopt.edit: `{glob}` matches no file that can be edited; paths start beside {artifact.entry}"
