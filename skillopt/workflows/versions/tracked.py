"""Which of a store's skills a command means, and where its SKILL.md is now."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.results import OptimizeResult
from skillopt.store.records import RunRecord
from skillopt.store.store import Store
from skillopt.targets.skill import load_skill, skill_file

_RAY_UPLOAD = "_ray_pkg_"  # how Ray names its copy of a submitted job's folder


@dataclass(frozen=True)
class TrackedSkill:
    store: Store
    name: str
    file: Path | None
    runs: list[RunRecord]  # oldest first

    @property
    def key(self) -> str:
        """Its path from the store's parent folder if it lies there, so that a moved project keeps its history."""
        project = self.store.root.parent
        return str(self.file.relative_to(project) if self.file and self.file.is_relative_to(project) else self.file)

    def required_file(self) -> Path:
        if self.file is None:
            raise InputError(
                f"The skill {self.name} was run in {self.runs[-1].skill_dir}, and it is not clear where it is now. "
                "Add its folder to the command."
            )
        return self.file

    def current_text(self) -> str:
        try:
            return self.required_file().read_bytes().decode()
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"{self.file}: cannot be read: {error}. It must be a UTF-8 text file.") from error

    def optimizations(self) -> list[tuple[RunRecord, OptimizeResult]]:
        results = ((run, self.store.get(OptimizeResult, run.run_id)) for run in self.runs)
        return [(run, result) for run, result in results if result]

    def latest_optimization(self) -> tuple[RunRecord, OptimizeResult]:
        if not (finished := self.optimizations()):
            raise InputError(f"No `skillopt run` of {self.name} has finished in {self.store.root}. Run one first.")
        return finished[-1]


def find_skill(store: Store, folder: Path | None) -> TrackedSkill:
    """By default the skill that was optimized last."""
    runs = [(run, _whereabouts(run, store)) for run in store.all(RunRecord) if run.kind != "compare"]
    if not runs:
        raise InputError(f"{store.root}: this store holds no `skillopt run` or `skillopt eval` yet.")
    if folder is None:
        latest, file = sorted(runs, key=lambda pair: pair[0].kind == "optimize")[-1]
        name = latest.skill_name
    else:
        file = _located(folder)
        name = next((run.skill_name for run, place in runs if place == file), None) or load_skill(folder).name
    namesakes = [(run, place) for run, place in runs if run.skill_name == name]
    if not namesakes:
        held = ", ".join(sorted({run.skill_name for run, _ in runs}))
        raise InputError(f"{store.root} holds no run of {name}, only of {held}. Check the folder and --store.")
    # Another skill of the same name has runs of its own. A folder with none may be a copy, and takes them all.
    has_own = any(place == file for _, place in namesakes)
    return TrackedSkill(store, name, file, [run for run, place in namesakes if place in (file, None) or not has_own])


def _located(folder: Path) -> Path:
    """The folder is resolved and the file is not, so that the skill's other files are found beside it."""
    file = skill_file(folder)
    return file.parent.resolve() / file.name


def _whereabouts(run: RunRecord, store: Store) -> Path | None:
    folder = Path(run.skill_dir)
    project = Path(run.store_root or store.root).parent
    if uploads := [each for each in (folder, *folder.parents) if each.name.startswith(_RAY_UPLOAD)]:
        folder = folder.relative_to(uploads[0])  # the job was submitted from the current folder
    elif folder.is_relative_to(project):
        # A project that was moved or copied took its store along: never write to where it used to be.
        folder = store.root.parent / folder.relative_to(project)
    with suppress(InputError):
        return _located(folder)
    return None
