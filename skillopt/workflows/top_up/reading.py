"""Reads a finished run's inputs again, and refuses an artifact or tasks that are not the run's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from skillopt.config.file import find_config
from skillopt.config.settings import Config, RunnerConfig
from skillopt.core.artifact import Artifact, Manifest
from skillopt.core.errors import InputError
from skillopt.core.files import File, new_file_mode
from skillopt.core.results import CompareResult, OptimizeResult
from skillopt.core.scripted import is_scripted
from skillopt.core.text import some
from skillopt.store.records import Provenance, RunRecord, TaskRecord
from skillopt.store.store import Store
from skillopt.workflows.arguments import Arguments
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.pairing import read_pair
from skillopt.workflows.request import RunRequest
from skillopt.workflows.retest import finalist_of
from skillopt.workflows.session import scoring_as_stored
from skillopt.workflows.top_up.settings import read_today
from skillopt.workflows.versions.tracked import relocated

_Locate = Callable[[Path], Path]


def read_again(
    store: Store, run: RunRecord, result: CompareResult, overrides: Sequence[str]
) -> tuple[RunRequest, Artifact]:
    """What the run was asked, and the artifact on the second side of its verdict."""
    if run.scripted != is_scripted():
        had, has = ("a scripted", "a real") if run.scripted else ("a real", "a scripted")
        raise InputError(f"Run {run.run_id} had {had} model, so the runs of {has} one cannot be added to it.")
    found, locate = _provenance(store, run, result)
    today = read_today(run, found.config_file, overrides)

    def restored(runner: RunnerConfig) -> Config:
        config = scoring_as_stored(run.config, store, run.run_id)
        return today.restore(config.model_copy(update={"runner": _relocated_runner(run, runner, locate)}))

    tasks = store.entries(run.run_id, TaskRecord)
    arguments = Arguments(
        restored(run.config.runner),
        found.evals,
        found.project_root,
        store=store.root,
        cases=[task.name for task in tasks],
        config_file=found.config_file,
    )
    try:
        inputs, second = _read(arguments, found)
    except InputError as error:
        why = str(error).replace("--case ", "its task ").rstrip(".")
        raise not_the_runs(run, f"its inputs cannot be read again: {why}") from None
    inputs = replace(inputs, other_runner=restored(found.other_runner).runner if found.other_runner else None)

    if found.sides and not found.sides[0].exists():  # as with REF:PATH
        inputs = replace(inputs, artifact=_from_store(store, run, "A", run.original, inputs.artifact))
    _require_same(run, "A" if run.compared else run.skill_name, inputs.artifact, run.original, run.skill_digest)
    _require_same_tasks(run, inputs, tasks, found)
    if isinstance(result, OptimizeResult):
        hidden = [found.out] if found.out else []
        return RunRequest("optimize", inputs, store.root, False, False, hidden), finalist_of(result, inputs.artifact)
    assert run.compared
    second = second or _from_store(store, run, "B", run.compared, inputs.artifact)
    _require_same(run, "B", second, run.compared, run.compared_digest)
    hidden = [*(found.sides or [found.source] * 2), *([found.out] if found.out else [])]
    return RunRequest("compare", inputs, store.root, False, False, hidden, second), second


def not_the_runs(run: RunRecord, difference: str) -> InputError:
    command = "skillopt-run" if run.kind == "optimize" else "skillopt compare"
    way_on = f"Put back what the run had, or test what you have now with `{command}`."
    if not run.provenance:
        way_on = (
            f"The release that stored it did not record where its inputs were. Put back whatever has changed, and "
            f"repeat its `{command}` command, which records that and reuses its trials. Then repeat this one."
        )
    return InputError(f"Run {run.run_id} cannot be topped up, because {difference}. Nothing was spent. {way_on}")


def _provenance(store: Store, run: RunRecord, result: CompareResult) -> tuple[Provenance, _Locate]:
    """With its paths as they are now."""
    then = run.provenance or _guessed(store, run)
    has_moved = relocated(then.source, run, store).is_file()  # else only the store has

    def locate(path: Path) -> Path:
        return relocated(path, run, store).absolute() if has_moved else path

    paths = {name: locate(path) for name, path in then if isinstance(path, Path)}
    now = then.model_copy(update=paths | {"sides": [locate(side) for side in then.sides]})
    if not now.source.is_file():
        raise not_the_runs(run, f"{now.source} is gone")
    if now.config_file and not now.config_file.is_file():
        now.config_file, now.file_settings = None, {}
    if isinstance(result, OptimizeResult) and not (now.out and now.out.exists()):
        now.out = locate(Path(result.out_dir))
    return now, locate


def _guessed(store: Store, run: RunRecord) -> Provenance:
    """For a run that recorded none. Its config file is likely to lie beside its store."""
    config_file, _ = find_config(store.root.parent, skill_given=True)
    return Provenance(
        source=Path(run.skill_dir, run.entry),
        config_file=config_file,
        evals=run.config.evals,
        project_root=run.config.project_root,
    )


def _relocated_runner(run: RunRecord, runner: RunnerConfig, locate: _Locate) -> RunnerConfig:
    return runner.model_copy(
        update={
            "mounts": tuple(map(locate, runner.mounts)),
            "mcp_config": locate(runner.mcp_config) if runner.mcp_config else None,
            "surroundings": runner.surroundings and run.origin is not None,  # format 1 gave trials none
        }
    )


def _read(arguments: Arguments, found: Provenance) -> tuple[Inputs, Artifact | None]:
    """Also a comparison's B, if it is still there."""
    if found.sides and all(side.exists() for side in found.sides):
        return read_pair(found.sides[0], found.sides[1], arguments)
    return arguments.read(found.source), None


def _from_store(store: Store, run: RunRecord, side: str, wanted: Manifest, first: Artifact) -> Artifact:
    """The store keeps the texts in which the two sides differ."""
    files, shared = [], {file.path: file for file in first.files}
    for path, name in wanted.hashes.items():
        like = shared.get(path)
        data = like.data if like and like.sha256 == name else store.blob(name)
        if data is None:
            raise not_the_runs(run, f"{side} cannot be found, and the store does not hold its {path}")
        files.append(File(path, data, like.mode if like else new_file_mode(data)))
    return replace(first, text=wanted.text, files=tuple(files), editable=frozenset())


def _require_same(run: RunRecord, name: str, artifact: Artifact, manifest: Manifest, digest: str) -> None:
    if changed := artifact.manifest.changed_paths(manifest, artifact.entry):
        raise not_the_runs(run, f"{name} has changed since ({some(changed)})")
    if digest and digest != artifact.digest:
        raise not_the_runs(run, f"{name} has another name now, or other files of it are executable")


def _require_same_tasks(run: RunRecord, inputs: Inputs, stored: Sequence[TaskRecord], found: Provenance) -> None:
    changed = [
        task.name
        for task in inputs.tasks
        if TaskRecord.of(task) not in stored or found.tasks.get(task.name, task.digest) != task.digest
    ]
    if changed:
        raise not_the_runs(run, f"these tasks have changed since: {some(changed)}")
