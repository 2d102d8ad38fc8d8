"""The folder that an agent works in: filled before a trial, compared after it, and put back for the next."""

import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from skillopt.trial.repository import Repository
from skillopt.trial.spec import TrialSpec
from skillopt.trial.trees import Entry, empty_folder, files_in, remove_tree, scan

_MOST_COPIES = 1000
_MOST_COPIED_BYTES = 50_000_000


@dataclass(frozen=True)
class FileChange:
    path: str
    kind: Literal["created", "changed", "deleted"]
    original: Path | None = None  # a copy of the file as the trial was given it


@dataclass(frozen=True)
class Placement:
    """Where an agent looks for an artifact, by paths in the workspace. Its other files go beside the entry."""

    entry: PurePosixPath
    folders: tuple[PurePosixPath, ...] = ()  # if it has the entry's folder to itself: that one, then links to it
    links: tuple[tuple[PurePosixPath, PurePosixPath], ...] = ()  # further ones, each with its target


class Workspace:
    def __init__(self, path: Path, git_objects: Path) -> None:
        self.path = path
        self._repository = Repository(path, git_objects)
        self._project: Path | None = None
        self._clean: dict[str, Entry] | None = None  # the workspace with nothing but the project in it
        self._staged: dict[str, Entry] = {}
        self._artifact_prefixes: tuple[str, ...] = ()
        self._sources: dict[str, Path] = {}  # where the task's and the artifact's files came from
        self._lent: set[str] = set()  # surroundings and verifiers
        self._copies = path.with_name(".given")

    def prepare(
        self,
        spec: TrialSpec,
        bundles: Mapping[str, Path],
        placement: Placement,
        provide: Callable[[], None] = lambda: None,
    ) -> None:
        """What `provide` adds to the filled workspace counts as given too."""
        self._reset(bundles[spec.project] if spec.project else None)
        self._sources = {}
        if spec.task_files:
            self._overlay(files_in([bundles[spec.task_files]]), self.path)
        others = files_in(bundles[bundle] for bundle in spec.files)
        paths = placement.folders or (placement.entry, *(placement.entry.parent / path for path in others))
        places = [self._folder(path.parent) / path.name for path in paths]
        for place in places:
            remove_tree(place)
        # The artifact stays out of the commit, so that the commit is the same for every candidate.
        relative = tuple(place.relative_to(self.path).as_posix() for place in places)
        self._lent = self._surround(files_in([bundles[spec.surroundings]] if spec.surroundings else []), placement)
        self._repository.commit(ignored=(*relative, *self._lent))
        self._artifact_prefixes = tuple(f"{path}/" for path in relative) if spec.text is not None else ()
        if spec.text is not None:
            self._install(spec.text, others, placement)
        provide()
        self._staged = self._scan()

    def accept_changes(self) -> None:
        """What the task's setup has made counts as given. Copies are kept, to show what the agent then changes."""
        empty_folder(self._copies)
        made = [change.path for change in self.changes() if change.kind != "deleted"]
        self._staged, room = self._scan(), _MOST_COPIED_BYTES
        for number, path in enumerate(made):
            entry, self._sources[path] = self._staged[path], self._copies / str(number)
            if number < _MOST_COPIES and stat.S_ISREG(entry.mode) and entry.mode & 0o400 and entry.size <= room:
                room -= entry.size
                shutil.copyfile(self.path / path, self._sources[path])

    def add_verifiers(self, bundle: Path) -> None:
        """Once the agent has ended. They replace whatever it left at their paths."""
        placed = self._overlay(files_in([bundle]), self.path)
        self._lent |= placed
        self._staged = {path: entry for path, entry in self._staged.items() if path not in placed}

    def changes(self) -> Iterator[FileChange]:
        """The files that differ from what the trial was given, shallowest first."""
        before = {path: entry for path, entry in self._staged.items() if not entry.is_folder}
        after = {path: entry for path, entry in self._scan().items() if not entry.is_folder}
        for path in sorted(before.keys() | after.keys(), key=lambda path: (path.count("/"), path)):
            if path not in before:
                yield FileChange(path, "created")
            elif path not in after:
                yield FileChange(path, "deleted", self._original(path))
            elif before[path] != after[path] and not self._only_touched(path, before[path], after[path]):
                yield FileChange(path, "changed", self._original(path))

    def paths(self) -> list[str]:
        """Apart from the artifact and what came with it, whose own files would satisfy a check."""
        found = self._scan()
        untouched = {path for path in self._lent if self._staged.get(path, found.get(path)) == found.get(path)}
        return [path for path in found if path not in untouched and not f"{path}/".startswith(self._artifact_prefixes)]

    def holds(self, path: str) -> bool:
        target = os.path.realpath(self.path / path)
        return Path(target).is_relative_to(self.path) and os.path.lexists(target) and not Path(target).is_symlink()

    def _scan(self) -> dict[str, Entry]:
        entries = scan(self.path, enter=lambda path: path != ".git")
        entries.pop(".git", None)
        return entries

    def _reset(self, project: Path | None) -> None:
        clean, self._clean = self._clean, None  # if this is cut short, the next trial starts from nothing
        if clean is not None and project is not None and project == self._project and not self.path.is_symlink():
            self._restore(project, clean)
        else:
            empty_folder(self.path)
            if project is not None:
                shutil.copytree(project, self.path, symlinks=True, copy_function=shutil.copy, dirs_exist_ok=True)
            self._repository.index_project()
        self._project, self._clean = project, scan(self.path)

    def _restore(self, project: Path, clean: dict[str, Entry]) -> None:
        """Costs one look at each file, and a copy of those that the last trial touched."""
        self.path.chmod(0o700)
        found = scan(self.path, enter=clean.__contains__)
        removed: set[str] = set()
        for path, entry in found.items():
            inside_removed = path.rpartition("/")[0] in removed
            if inside_removed or entry != clean.get(path):
                removed.add(path)
                if not inside_removed:
                    remove_tree(self.path / path)
        for path, entry in clean.items():
            if path in found and path not in removed:
                continue
            if entry.is_folder:
                (self.path / path).mkdir()
                (self.path / path).chmod(stat.S_IMODE(entry.mode))
            else:
                shutil.copy(project / path, self.path / path, follow_symlinks=False)

    def _install(self, text: str, others: Mapping[str, Path], placement: Placement) -> None:
        folder = self._folder(placement.entry.parent)
        self._overlay(others, folder)
        remove_tree(folder / placement.entry.name)
        (folder / placement.entry.name).write_bytes(text.encode(errors="replace"))
        for path in placement.folders[1:]:
            self._link(path, folder)

    def _surround(self, files: Mapping[str, Path], placement: Placement) -> set[str]:
        """Returns the paths that it filled. The project's and the task's files stay as they are."""
        free = {path: file for path, file in files.items() if not os.path.lexists(self.path / path)}
        filled = self._overlay(free, self.path)
        links, own = dict(placement.links), placement.entry.parent
        for path, target in placement.links:  # a project root brings the folder that holds the skill, without the skill
            if own.is_relative_to(target) and (self.path / path).is_dir():
                links[path / own.relative_to(target)] = own
        for listed in placement.folders[1:]:  # the agent must find the siblings where it finds the skill
            shelf = placement.folders[0].parent
            siblings = (path.parent for path in map(PurePosixPath, files) if path.name == placement.entry.name)
            links |= {listed.parent / each.name: each for each in siblings if each.parent == shelf}
        return filled.union(*(self._link(path, self.path / target) for path, target in links.items()))

    def _link(self, path: PurePosixPath, target: Path) -> set[str]:
        if os.path.lexists(self.path / path):
            return set()
        link = self._folder(path.parent) / path.name
        link.symlink_to(os.path.relpath(target, link.parent))
        return {link.relative_to(self.path).as_posix()}

    def _overlay(self, files: Mapping[str, Path], onto: Path) -> set[str]:
        """Returns the paths that it wrote."""
        written = {}
        for path, source in files.items():
            relative = PurePosixPath(onto.relative_to(self.path), path)
            target = self._folder(relative.parent) / relative.name
            remove_tree(target)
            shutil.copy(source, target)
            written[target.relative_to(self.path).as_posix()] = source
        self._sources |= written
        return set(written)

    def _folder(self, relative: PurePosixPath) -> Path:
        """Make a folder. The project's own links are followed, since they stay within it."""
        folder = self.path
        for name in relative.parts:
            folder /= name
            if folder.is_symlink() and folder.is_dir() and folder.resolve().is_relative_to(self.path):
                folder = folder.resolve()
            elif folder.is_symlink() or not folder.is_dir():
                folder.unlink(missing_ok=True)
                folder.mkdir()
        return folder

    def _original(self, path: str) -> Path | None:
        source = self._sources.get(path) or (self._project / path if self._project else None)
        return source if source and source.is_file() and not source.is_symlink() else None

    def _only_touched(self, path: str, before: Entry, after: Entry) -> bool:
        source = self._original(path)
        if source is None or (before.mode, before.size) != (after.mode, after.size) or not stat.S_ISREG(after.mode):
            return False
        return _sha256(source) == _sha256(self.path / path)


def _sha256(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
