"""A kind of artifact: how it is read, where a trial gets it, and what an edit to it may not do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from skillopt.config.settings import RunnerConfig, TargetKind
from skillopt.core.artifact import Artifact
from skillopt.core.errors import InputError
from skillopt.core.files import File
from skillopt.core.structured import read_text

MAX_ENTRY_BYTES = 1_000_000
OUTPUT_SUFFIX = "_Optimized"

PathFilter = Callable[[str], bool]


@dataclass(frozen=True)
class Companions:
    """What lies beside an entry file, by paths from its folder."""

    files: tuple[File, ...] = ()  # part of the artifact
    left_out: tuple[str, ...] = ()  # in its folder but no part of it, such as the answer key
    warning: str = ""  # about what was meant to be part of it, but lies outside its folder
    owns_folder: bool = False  # all that the folder holds is listed here, so files may be created in it


class Target(ABC):
    kind: ClassVar[TargetKind]
    paragraph: ClassVar[str]  # tells the reflection model what it is editing, and how the agent gets it
    is_folder: ClassVar[bool] = False  # it goes by its folder, and its entry is SKILL.md in a trial
    on_demand: ClassVar[bool] = False  # the agent decides from a description whether to load it

    def read(self, source: Path, exclude: Sequence[Path] = ()) -> tuple[Artifact, Companions]:
        """`source` is the entry file. Nothing at or under `exclude` becomes part of the artifact."""
        text = read_text(source, MAX_ENTRY_BYTES)
        if not text.lstrip("\ufeff").strip():
            raise InputError(f"{source} is empty")
        if "\0" in text:
            raise InputError(f"{source} is not UTF-8 text (it holds NUL bytes); save it as UTF-8")
        beside = self.companions(source, text, exclude)
        return Artifact(self.name(source, text), text, beside.files, source.name), beside

    def name(self, source: Path, text: str) -> str:
        return source.stem

    def companions(self, source: Path, text: str, exclude: Sequence[Path], only: PathFilter = bool) -> Companions:
        """Files whose paths `only` turns down are not read."""
        try:
            return self._companions(source, text, exclude, only)
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from None

    def place(self, source: Path, project_root: Path | None) -> str:
        """The entry's path in a trial's workspace. Empty: wherever the agent keeps this kind of file."""
        return ""

    def warnings(self, artifact: Artifact, runner: RunnerConfig) -> Iterable[str]:
        return ()

    def refusal(self, original: Artifact, candidate: Artifact) -> str | None:
        """Why this kind of artifact may not be changed so, beyond the guards that all kinds have."""
        return None

    @abstractmethod
    def loads_from_beside(self, source: Path, runner: RunnerConfig) -> bool:
        """Whether the owner's agent would pick up a copy that lay in a folder beside this one."""

    def _companions(self, source: Path, text: str, exclude: Sequence[Path], only: PathFilter) -> Companions:
        return Companions()
