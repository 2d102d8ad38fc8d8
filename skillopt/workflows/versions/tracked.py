"""Which of a store's artifacts a command means, and where it is now."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from skillopt.core.artifact import SKILL_ENTRY, Manifest
from skillopt.core.errors import InputError
from skillopt.core.files import is_markdown
from skillopt.core.results import OptimizeResult
from skillopt.store.records import RunRecord
from skillopt.store.store import Store
from skillopt.targets.kinds import TARGETS, entry_file, find_target
from skillopt.targets.scope import edit_scope
from skillopt.targets.target import MAX_ENTRY_BYTES
from skillopt.workflows.versions.records import Replacement

_RAY_UPLOAD = "_ray_pkg_"  # how Ray names its copy of a submitted job's folder


@dataclass(frozen=True)
class Tracked:
    store: Store
    name: str
    file: Path | None  # its entry
    runs: list[RunRecord]  # oldest first

    @property
    def key(self) -> str:
        """Its path from the store's parent folder if it lies there, so that a moved project keeps its history."""
        project = self.store.root.parent
        return str(self.file.relative_to(project) if self.file and self.file.is_relative_to(project) else self.file)

    @property
    def entry(self) -> str:
        return self.file.name if self.file else self.runs[-1].entry

    def required_file(self) -> Path:
        if self.file is None:
            raise InputError(
                f"The skill {self.name} was run in {self.runs[-1].skill_dir}, and it is not clear where it is now. "
                "Add its folder to the command."
            )
        return self.file

    def current(self) -> Manifest:
        """Of the files that no run has seen, only Markdown counts: a log or a patch beside it changes no skill."""
        file, latest = self.required_file(), self.runs[-1]
        try:
            text = file.read_bytes().decode()
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"{file}: cannot be read: {error}. It must be a UTF-8 text file.") from error
        known = {path for run in self.runs for path in run.skill_files}
        known.update(path for _, result in self.optimizations() for each in result.candidates for path in each.files)
        left_out = [file.parent / path for path in latest.left_out or ()]
        # Format 1 did not record what was left out, so there a new file cannot be told from the answer key.
        sees_new = latest.left_out is not None
        beside = TARGETS[latest.target].companions(
            file, text, left_out, lambda path: path in known or (sees_new and is_markdown(path))
        )
        scope = edit_scope(latest.config, TARGETS[latest.target], file.name, beside)
        small = (each for each in beside.files if scope.matches(each.path) and len(each.data) <= MAX_ENTRY_BYTES)
        texts = {each.path: own for each in small if (own := each.text) is not None}
        return Manifest(text, {each.path: each.sha256 for each in beside.files}, texts)

    def replacements(self) -> list[Replacement]:
        return [each for each in self.store.all(Replacement) if each.path == self.key]

    def optimizations(self) -> list[tuple[RunRecord, OptimizeResult]]:
        results = ((run, self.store.get(OptimizeResult, run.run_id)) for run in self.runs)
        return [(run, result) for run, result in results if result]

    def latest_optimization(self) -> tuple[RunRecord, OptimizeResult]:
        if not (finished := self.optimizations()):
            raise InputError(f"No `skillopt run` of {self.name} has finished in {self.store.root}. Run one first.")
        return finished[-1]


def find_tracked(store: Store, folder: Path | None) -> Tracked:
    """By default the skill that was optimized last."""
    runs = [(run, _whereabouts(run, store)) for run in store.all(RunRecord) if run.kind in ("optimize", "eval")]
    if not runs:
        raise InputError(f"{store.root}: this store holds no `skillopt run` or `skillopt eval` yet.")
    if folder is None:
        latest, file = sorted(runs, key=lambda pair: pair[0].kind == "optimize")[-1]
        name = latest.skill_name
    else:
        file = _located(folder)
        name = next((run.skill_name for run, place in runs if place == file), None) or _name_of(file)
    namesakes = [(run, place) for run, place in runs if run.skill_name == name]
    if not namesakes:
        held = ", ".join(sorted({run.skill_name for run, _ in runs}))
        raise InputError(f"{store.root} holds no run of {name}, only of {held}. Check the folder and --store.")
    own = _runs_on(file, [(run, place) for run, place in namesakes if not file or _may_be_on(run, file)])
    if not own:
        raise InputError(f"{store.root} holds runs of {name}, but none on {file}. Name the file that was run.")
    return Tracked(store, name, file, own)


def _runs_on(file: Path | None, namesakes: Sequence[tuple[RunRecord, Path | None]]) -> list[RunRecord]:
    """A skill's name says much, so a folder with no runs of its own may be a copy. That of a CLAUDE.md says nothing."""
    here = [run for run, place in namesakes if place == file]
    if all(TARGETS[run.target].is_folder for run, _ in namesakes):
        return [run for run, place in namesakes if place in (file, None) or not here]
    if file and here:
        return here
    lost = [run for run, place in namesakes if place is None]
    return [run for run in lost if run.skill_dir == lost[-1].skill_dir]


def _may_be_on(run: RunRecord, file: Path) -> bool:
    """Format 1 did not record which file was run."""
    return run.entry.lower() == file.name.lower() or not run.original_id


def _name_of(file: Path) -> str:
    return find_target(file)[0].read(file)[0].name


def _located(folder: Path) -> Path:
    """The folder is resolved and the file is not, so that the skill's other files are found beside it."""
    file = entry_file(folder)
    return file.parent.resolve() / file.name


def relocated(path: Path, run: RunRecord, store: Store) -> Path:
    """Where a path that the run recorded is now."""
    project = Path(run.store_root or store.root).parent
    if uploads := [each for each in (path, *path.parents) if each.name.startswith(_RAY_UPLOAD)]:
        return path.relative_to(uploads[0])  # the job was submitted from the current folder
    # A project that was moved or copied took its store along: never write to where it used to be.
    return store.root.parent / path.relative_to(project) if path.is_relative_to(project) else path


def _whereabouts(run: RunRecord, store: Store) -> Path | None:
    folder = relocated(Path(run.skill_dir), run, store)
    with suppress(InputError):
        return _located(folder if run.entry == SKILL_ENTRY else folder / run.entry)
    return None
