"""A skill as a value."""

from dataclasses import dataclass, replace
from typing import Self

from skillopt.core.digest import digest
from skillopt.core.files import File, files_digest


@dataclass(frozen=True)
class Skill:
    name: str  # the folder name that the CLI lists it under
    text: str  # SKILL.md exactly: `text.encode()` gives the user's bytes, BOM and CRLF included
    files: tuple[File, ...] = ()  # what a trial gets beside SKILL.md; never the answer key
    outside_links: tuple[str, ...] = ()  # left out of `files`, since they lead out of the skill's folder

    def with_text(self, text: str) -> Self:
        return replace(self, text=text)

    @property
    def digest(self) -> str:
        return digest(self.name, self.text, files_digest(self.files))
