"""The files that a request started from, as far as its session shows them."""

import json
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from skillopt.core.folders import is_within, real
from skillopt.core.happenings import FileSighting
from skillopt.core.secret_patterns import is_secret_file
from skillopt.core.secrets import REDACTED
from skillopt.core.tasks import SETUP_FOLDER
from skillopt.core.text import one_line
from skillopt.workflows.inputs import Inputs

MAX_FILE_BYTES = 100_000
_MOST_FILES = 20
_MOST_NOTED = 200
_MOST_SKILL_PATHS = 20_000
_ALL_FILES_BYTES = 3_000_000  # as JSON. Two tasks may get each file, and all must fit one eval file.
_LONGEST_PATH = 1000
_SETTINGS = {".git", ".claude", ".mcp.json", ".skillopt", SETUP_FOLDER}
_NOT_WHOLE = {"part": "only a part was saved", "not_text": "not text"}


class FileRules:
    """Which files a task may get, and where."""

    def __init__(self, inputs: Inputs, project: Path) -> None:
        self._project = project
        own = [inputs.source, *(inputs.folder / file.path for file in inputs.artifact.files)]
        self._tested = {*map(real, own), *inputs.answer_key}
        self.add_skill_folder(str(inputs.folder) if inputs.target.is_folder else "")
        self.bytes_left = _ALL_FILES_BYTES

    def add_skill_folder(self, folder: str) -> None:
        """A copy of a skill's file would show a trial another version than the one under test."""
        path = _resolved(folder)
        if path is None or len(self._tested) >= _MOST_SKILL_PATHS:
            return
        # Nor is the rest of a plugin that is kept elsewhere missing: trials get it with the skill.
        is_in_plugin = path.parent.name == "skills" and not path.is_relative_to(self._project)
        folders = (path, path.parent.parent) if is_in_plugin else (path,)
        self._tested.update(each for each in folders if not self._project.is_relative_to(each))

    def is_input(self, path: str) -> bool:
        found = _resolved(path)
        return found is not None and self._tested.isdisjoint((found, *found.parents))

    def place(self, path: str) -> str | None:
        """From the project's root. None: it lies outside."""
        found = _resolved(path)
        if found is None or found == self._project or not is_within(found, [self._project]):
            return None
        return found.relative_to(self._project).as_posix()


def _resolved(path: str) -> Path | None:
    is_usable = path.startswith("/") and len(path) < _LONGEST_PATH and path.isprintable() and "\\" not in path
    return real(Path(path)) if is_usable else None


class Recovery:
    """For one request. All that it holds is redacted."""

    def __init__(self, rules: FileRules, scrub: Callable[[str], str]) -> None:
        self._rules = rules
        self._scrub = scrub
        self._settled: set[str] = set()  # recovered, or changed: a later sighting is not how the request found it
        self.files: dict[str, str] = {}
        self.missing: dict[str, str] = {}  # with the reason

    def named(self, path: str) -> None:
        if self._is_open(path):
            self.missing.setdefault(self._label(path), self._refusal(path) or "its text was not saved")

    def seen(self, sighting: FileSighting) -> None:
        path = sighting.path
        if not self._is_open(path):
            return
        label = self._label(path)
        if sighting.shown == "absent":
            self.missing.pop(label, None)
        elif reason := self._refusal(path) or _NOT_WHOLE.get(sighting.shown) or self._take(label, sighting.text):
            self.missing[label] = reason
        if sighting.is_changed or label in self.files:
            self._settled.add(path)

    def _take(self, label: str, text: str) -> str | None:
        """Or says why not."""
        place = PurePosixPath(label)
        if "\0" in text:
            return _NOT_WHOLE["not_text"]
        if len(text.encode()) > MAX_FILE_BYTES:
            return "too large"
        text = self._scrub(text)
        size = len(json.dumps(text, ensure_ascii=False).encode())
        if len(self.files) >= _MOST_FILES or size > self._rules.bytes_left:
            return "too many files"
        if any(place.is_relative_to(other) or PurePosixPath(other).is_relative_to(place) for other in self.files):
            return "its path is taken"
        self._rules.bytes_left -= size
        self.files[label] = text
        self.missing.pop(label, None)
        return None

    def _is_open(self, path: str) -> bool:
        has_room = len(self.missing) + len(self._settled) < _MOST_NOTED
        return has_room and path not in self._settled and self._rules.is_input(path)

    def _label(self, path: str) -> str:
        place = self._rules.place(path)
        return self._scrub(place) if place else one_line(self._scrub(path), 200)

    def _refusal(self, path: str) -> str | None:
        place = self._rules.place(path)
        if place is None:
            return "outside the project"
        if is_secret_file(place) or is_secret_file(PurePosixPath(path).name) or REDACTED in self._label(path):
            return "may hold secrets"
        return "settings" if _SETTINGS & set(PurePosixPath(place.casefold()).parts) else None
