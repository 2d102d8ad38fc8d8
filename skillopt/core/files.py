"""Files held in memory, as a skill's resources or a task's inputs."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from skillopt.core.digest import digest


@dataclass(frozen=True)
class File:
    path: str  # relative, with forward slashes and no ".."
    data: bytes = field(repr=False)
    mode: int = 0o644

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def files_digest(files: Iterable[File]) -> str:
    # Only the executable bit counts: the others vary with the umask of whoever checked the files out.
    return digest(sorted((file.path, file.sha256, bool(file.mode & 0o100)) for file in files))
