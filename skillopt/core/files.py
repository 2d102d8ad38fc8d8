"""Files held in memory, as an artifact's resources or a task's inputs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from skillopt.core.digest import digest, sha256


@dataclass(frozen=True)
class File:
    path: str  # relative, with forward slashes and no ".."
    data: bytes = field(repr=False)
    mode: int = 0o644

    @property
    def text(self) -> str | None:
        """None unless it is UTF-8 text."""
        return decoded(self.data)

    @cached_property
    def sha256(self) -> str:
        return sha256(self.data)


def files_digest(files: Iterable[File]) -> str:
    # Only the executable bit counts: the others vary with the umask of whoever checked the files out.
    return digest(sorted((file.path, file.sha256, bool(file.mode & 0o100)) for file in files))


def decoded(data: bytes) -> str | None:
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def is_markdown(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown"))


def new_file_mode(data: bytes) -> int:
    return 0o755 if data.startswith(b"#!") else 0o644
