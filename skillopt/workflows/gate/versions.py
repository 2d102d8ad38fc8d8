"""A skill as one side of a change has it, and the changed files that bear on it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skillopt.config.settings import Config
from skillopt.core.artifact import SKILL_ENTRY
from skillopt.core.digest import digest, sha256
from skillopt.core.errors import InputError
from skillopt.core.folders import absolute, is_within, real
from skillopt.core.structured import read_text
from skillopt.surroundings.gathering import FOR_PEOPLE
from skillopt.surroundings.home import Home
from skillopt.surroundings.plugin import MANIFEST
from skillopt.surroundings.reach import Reach
from skillopt.targets.frontmatter import read_frontmatter
from skillopt.targets.skill import skill_entries
from skillopt.workflows.gate.change import ChangeSet
from skillopt.workflows.inputs import Inputs, load_inputs
from skillopt.workflows.surroundings import home_of, reach_of

_EVAL_SUFFIXES = (".json", ".yaml", ".yml", ".md")


@dataclass(frozen=True)
class SkillVersion:
    change: ChangeSet
    path: Path
    inputs: Inputs  # with its broken tasks

    @cached_property
    def home(self) -> Home | None:
        return home_of(self.inputs)

    @cached_property
    def files(self) -> set[Path]:
        """Its own, and those that it refers to. Not the plugin's manifest: trials get one that is made for them."""
        inputs = self.inputs
        own = {inputs.source, *(inputs.folder / file.path for file in inputs.artifact.files)}
        found = own | self._reach.used if self._reach else own
        return {each for path in found for each in (absolute(path), real(path)) if not each.match(MANIFEST)}

    @cached_property
    def edits(self) -> set[Path]:
        """The changed paths that can alter what it does. One may be a folder: a link, or a submodule."""
        change = self.change
        bearing = {*map(change.in_work_tree, self._with_folders), *filter(self._is_named, change.paths)}
        return {path for path in bearing.intersection(change.paths) if os.path.lexists(change.beside(self.path, path))}

    @property
    def may_be_touched(self) -> bool:
        """For the work tree's version. It needs no task to have been read."""
        return bool(self.edits or self.may_have_other_tasks or self.may_have_lost_a_file or self.new_rivals)

    @cached_property
    def may_have_other_tasks(self) -> bool:
        """Whether the change holds its config, a file among its evals, or a task's file from elsewhere."""
        change, inputs, evals = self.change, self.inputs, self.inputs.evals
        is_among_its_own = evals and not inputs.folder.is_relative_to(absolute(evals).parent) and evals.is_file()
        places = (inputs.config_file, self.path, evals.parent if evals and is_among_its_own else evals)
        if not change.paths_and_folders.isdisjoint(map(change.in_work_tree, filter(None, places))):
            return True
        if inputs.tasks:
            return self._has_a_changed_fixture()
        return evals is not None and any(name in text for text in _texts_in(evals) for name in change.names)

    @property
    def may_have_lost_a_file(self) -> bool:
        """For the work tree's version. Only the base's can tell for sure, and that takes longer."""
        inputs = self.inputs
        near = self._with_folders.difference(real(inputs.folder).parents, absolute(inputs.folder).parents)
        words = ("eval", inputs.artifact.name.lower())
        return any(
            not near.isdisjoint((path, *path.parents))
            or self._is_named(path)
            or (path.suffix == ".md" and (path.parent.name if path.name == SKILL_ENTRY else path.stem) in self._names)
            or any(word in self.change.shown(path).lower() for word in words)
            for path in self.change.deleted
        )

    @cached_property
    def new_rivals(self) -> set[Path]:
        """For the work tree's version: the siblings that are new, or described anew."""
        change = self.change
        if "skill.md" not in map(str.lower, change.names):
            return set()
        entries = set(map(real, self._sibling_entries)).intersection(change.paths)
        return {entry for entry in entries if _pitch(entry) != _pitch(change.in_base(entry))}

    @property
    def withheld_edits(self) -> list[Path]:
        """For the work tree's version: the changed files that it names, and that its trials do not get."""
        return sorted(self._reach.withheld.intersection(self.change.paths)) if self._reach else []

    @property
    def fingerprint(self) -> str:
        """Of what it uses, and of the siblings that compete with it."""
        change = self.change
        files = self.files.union(change.beside(self.path, path) for path in self.edits)
        contents = sorted((change.shown(file), sha256(file.read_bytes())) for file in files if file.is_file())
        return digest(contents, sorted((entry.parent.name, _pitch(entry)) for entry in self._sibling_entries))

    @cached_property
    def _reach(self) -> Reach | None:
        return reach_of(self.inputs, self.home) if self.home else None

    @property
    def _sibling_entries(self) -> list[Path]:
        return [entry for folder in (self.home.neighbours() if self.home else ()) for entry in skill_entries(folder)]

    @cached_property
    def _with_folders(self) -> set[Path]:
        return self.files.union(*(path.parents for path in self.files))

    def _has_a_changed_fixture(self) -> bool:
        """By content, since a task does not keep where its files came from. A deleted one is known by its folder."""
        change, inputs = self.change, self.inputs
        given = {file.data for task in inputs.tasks for file in (*task.files, *task.verifiers)}
        sizes = set(map(len, given))
        near = (file for folder in {path.parent for path in change.deleted} for file in folder.glob("*"))
        files = (change.beside(self.path, path) for path in (*change.paths, *near))
        has_one = any(file.is_file() and file.stat().st_size in sizes and file.read_bytes() in given for file in files)
        return has_one or bool(change.deleted and inputs.problems)

    def _is_named(self, path: Path) -> bool:
        """Trials get the whole plugin, so a skill can use a file or a program of it by its name alone."""
        home = self.home
        if not (home and home.plugin and path.name in self._names) or path.match(MANIFEST):
            return False
        root = self.change.in_work_tree(home.plugin.root)
        skills = map(self.change.in_work_tree, (home.folder, *home.neighbours()))
        return path.is_relative_to(root if home.has_own_folder else root / "bin") and not is_within(path, skills)

    @cached_property
    def _names(self) -> set[str]:
        """The words of its text that could name a file other than its own."""
        artifact = self.inputs.artifact
        words = {word.rstrip(".") for word in re.findall(r"[\w.-]+", artifact.whole_text)}
        own = {Path(file).name for file in (artifact.entry, *artifact.manifest.hashes)}
        return {word for word in words - own if not word.lower().startswith(FOR_PEOPLE)}


def _texts_in(evals: Path) -> Iterator[str]:
    for file in [evals] if evals.is_file() else evals.rglob("*"):
        if file.suffix.lower() in _EVAL_SUFFIXES and file.is_file():
            yield file.read_text("utf-8", "replace")


def _pitch(entry: Path) -> list[str]:
    """What the agent picks a skill by."""
    header = read_frontmatter(read_text(entry) if entry.is_file() else "")
    return [header.get(key) for key in ("name", "description", "when_to_use", "disable-model-invocation")]


def read_version(
    change: ChangeSet, path: Path, config: Config, config_file: Path | None, *, read_tasks: bool = True
) -> SkillVersion | InputError:
    """One that cannot be read stops the gate only if the change touches it."""
    try:
        found = load_inputs(
            path,
            config=config,
            config_file=config_file,
            allow_missing_fixtures=True,
            allow_no_tasks=True,
            read_tasks=read_tasks,
        )
    except InputError as error:
        return error
    return SkillVersion(change, path, found)
