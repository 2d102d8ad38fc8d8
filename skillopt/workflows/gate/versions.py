"""A skill as one side of a change has it, and the changed files that bear on it."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skillopt.config.settings import Config
from skillopt.core.errors import InputError
from skillopt.core.folders import real
from skillopt.surroundings.gathering import FOR_PEOPLE
from skillopt.surroundings.home import Home
from skillopt.targets.frontmatter import read_frontmatter
from skillopt.workflows.gate.change import Change, absolute
from skillopt.workflows.inputs import Inputs, load_inputs
from skillopt.workflows.surroundings import home_of, referred_to


@dataclass(frozen=True)
class Version:
    change: Change
    path: Path
    inputs: Inputs  # with its broken tasks

    @cached_property
    def home(self) -> Home | None:
        return home_of(self.inputs)

    @property
    def pitch(self) -> tuple[str, str]:
        """What the agent picks a skill by."""
        artifact = self.inputs.artifact
        return artifact.name, read_frontmatter(artifact.text).get("description")

    @cached_property
    def files(self) -> set[Path]:
        """Its own, and those that it refers to."""
        inputs = self.inputs
        own = {inputs.source, *(inputs.folder / file.path for file in inputs.artifact.files)}
        found = own | referred_to(inputs, self.home) if self.home else own
        return {*map(absolute, found), *map(real, found)}

    @cached_property
    def edits(self) -> set[Path]:
        """The changed paths that can alter what it does. One may be a folder: a link, or a submodule."""
        files = {self.change.in_work_tree(path) for path in self.files}
        within = files.union(*(path.parents for path in files))
        return {path for path in self.change.paths if path in within or self._is_named(path)}

    @property
    def may_have_other_tasks(self) -> bool:
        """Whether the change holds one of its eval files, or a file with the content of a task's."""
        change, inputs = self.change, self.inputs
        key = {change.in_work_tree(path) for path in inputs.answer_key}
        if any(path in key or not key.isdisjoint(path.parents) for path in change.paths):
            return True
        given = {file.data for task in inputs.tasks for file in (*task.files, *task.verifiers)}
        sizes = set(map(len, given))
        root = change.base_root if inputs.source.is_relative_to(change.base_folder) else change.root
        files = (root / path.relative_to(change.root) for path in change.paths) if given else ()
        return any(file.is_file() and file.stat().st_size in sizes and file.read_bytes() in given for file in files)

    def _is_named(self, path: Path) -> bool:
        """Trials get the whole plugin, so a skill can use a file or a program of it by its name alone."""
        home, artifact = self.home, self.inputs.artifact
        if not (home and home.plugin and path.is_relative_to(self.change.in_work_tree(home.plugin.root))):
            return False
        is_shared = home.has_own_folder or path.parent.name == "bin"
        if not is_shared or path.name.lower().startswith(FOR_PEOPLE) or path.name not in artifact.whole_text:
            return False
        skills = {self.change.in_work_tree(folder) for folder in (home.folder, *home.neighbours())}
        has_own = any(Path(file).name == path.name for file in (artifact.entry, *artifact.manifest.hashes))
        is_word = re.search(rf"(?<![\w.-]){re.escape(path.name)}(?![\w-])", artifact.whole_text)
        return bool(is_word) and not has_own and skills.isdisjoint(path.parents)


def read_version(change: Change, path: Path, config: Config, config_file: Path | None) -> Version | InputError:
    """One that cannot be read stops the gate only if the change touches it."""
    try:
        found = load_inputs(
            path, config=config, config_file=config_file, allow_missing_fixtures=True, allow_no_tasks=True
        )
    except InputError as error:
        return error
    return Version(change, path, found)
