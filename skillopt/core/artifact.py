"""What is tested and edited: an entry file, such as SKILL.md, and the files that come with it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from skillopt.core.digest import digest, sha256
from skillopt.core.files import File, files_digest, new_file_mode

SKILL_ENTRY = "SKILL.md"


@dataclass(frozen=True)
class Manifest:
    """An artifact as the store names it: the entry's text, and the SHA-256 of each other file."""

    text: str
    hashes: Mapping[str, str]
    texts: Mapping[str, str] = field(default_factory=dict, compare=False)  # of files that the store may not hold

    @property
    def id(self) -> str:
        """The short name that users see and type."""
        return (digest(self.text, dict(self.hashes)) if self.hashes else digest(self.text))[:8]

    def edited(self, text: str, texts: Mapping[str, str]) -> "Manifest":
        return Manifest(text, {**self.hashes, **{path: sha256(new.encode()) for path, new in texts.items()}}, texts)

    def differing(self, other: "Manifest") -> list[str]:
        """The paths, apart from the entry, at which the two differ."""
        return sorted({path for path, _ in self.hashes.items() ^ other.hashes.items()})

    def changed_paths(self, other: "Manifest", entry: str) -> list[str]:
        """All at which the two differ, the entry first."""
        return [*([entry] if self.text != other.text else []), *self.differing(other)]


@dataclass(frozen=True, eq=False)
class Artifact:
    name: str
    text: str  # the entry exactly: `text.encode()` gives the user's bytes, BOM and CRLF included
    files: tuple[File, ...] = ()  # by their paths from the entry's folder; never the answer key
    entry: str = SKILL_ENTRY
    editable: frozenset[str] = frozenset()  # those of `files` that a search may change; all are UTF-8

    @cached_property
    def digest(self) -> str:
        return digest(self.name, self.text, files_digest(self.files))

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest(self.text, {file.path: file.sha256 for file in self.files})

    @cached_property
    def id(self) -> str:
        return self.manifest.id

    @property
    def components(self) -> dict[str, str]:
        """The entry and the editable files, from path to text. This is GEPA's candidate."""
        return {self.entry: self.text} | {
            file.path: file.data.decode() for file in self.files if file.path in self.editable
        }

    @property
    def whole_text(self) -> str:
        return "\n".join(self.components.values())

    def edited(self, texts: Mapping[str, str]) -> Self:
        """With these texts, by path. A path that it lacks becomes a new file."""
        files = {file.path: file for file in self.files}
        others = {path: text.encode() for path, text in texts.items() if path != self.entry}
        for path, data in others.items():
            if path not in files:
                files[path] = File(path, data, new_file_mode(data))
            elif files[path].data != data:
                files[path] = replace(files[path], data=data)
        text = texts.get(self.entry, self.text)
        return replace(self, text=text, files=tuple(files.values()), editable=self.editable.union(others))

    def changes_from(self, other: "Artifact") -> dict[str, str]:
        """The components that the other lacks, or has with another text."""
        theirs = other.components
        return {path: text for path, text in self.components.items() if theirs.get(path) != text}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Artifact) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)
