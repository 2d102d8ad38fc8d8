"""Brings the result of a submitted job to this machine, and files its run in the local store."""

import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from skillopt.core.errors import InfrastructureError, InputError
from skillopt.core.results import OptimizeResult
from skillopt.report.stored import Result, result_of
from skillopt.store.records import RunRecord
from skillopt.store.store import Store
from skillopt.store.transfer import copy_run
from skillopt.targets.kinds import TARGETS
from skillopt.targets.shipping import BENCHMARK
from skillopt.workflows.job_archive import JobArchive, unpacked
from skillopt.workflows.output import choose_out_dir
from skillopt.workflows.result_files import copy_results


@dataclass(frozen=True)
class Fetched:
    result: Result
    out_dir: Path
    notes: list[str]


def receive(log: str, out: Path | None, store_dir: Path) -> Fetched:
    """`log` is that of a `skillopt pack-job`."""
    with unpacked(log) as archive:
        here = {"skill_dir": str(archive.skill_dir.resolve()), "store_root": str(store_dir.resolve())}
        run = archive.run.model_copy(update=here)
        result = result_of(archive.store, run)
        if result is None:
            raise InfrastructureError(f"Run {run.run_id} has no result in the job's store. Submit the job again.")
        out_dir = _destination(archive, out, store_dir)
        notes = []
        with Store(store_dir) as store:
            _refuse_namesake(store, run)
            try:
                if isinstance(result, OptimizeResult):
                    result = result.model_copy(update={"out_dir": str(out_dir)})
                    notes += _replace_folder(archive, result, store)
                else:
                    copy_results(archive.out_dir, out_dir)
            except OSError as error:
                raise InfrastructureError(f"Cannot write {out_dir}: {error}. Pass another --out.") from error
            copy_run(archive.store, store, run.run_id)
            store.put(run.run_id, run)
            store.put(run.run_id, result)
    if run.kind == "optimize" and not archive.skill_dir.is_dir():
        notes.append(
            f"There is no {archive.skill_dir} here. To apply the result, fetch it where you submitted the job."
        )
    return Fetched(result, out_dir, notes)


def _destination(archive: JobArchive, out: Path | None, store_dir: Path) -> Path:
    run = archive.run
    if run.kind != "optimize":
        return (out or store_dir / "out" / f"{run.kind}-{run.run_id}").resolve()
    return choose_out_dir(TARGETS[run.target], archive.skill_dir / run.entry, run.config, (), out, store_dir)[0]


def _refuse_namesake(store: Store, run: RunRecord) -> None:
    """The same inputs give the same id, though not the same trials."""
    local = store.get(RunRecord, run.run_id)
    if local and local.started_at != run.started_at:
        raise InputError(
            f"{store.root} holds its own run {run.run_id}, on the same inputs as this job. To keep the two apart, "
            "pass another --store."
        )


def _replace_folder(archive: JobArchive, result: OptimizeResult, store: Store) -> list[str]:
    out_dir, notes = Path(result.out_dir), []
    (archive.out_dir / BENCHMARK).write_text(result.model_dump_json(indent=2) + "\n", encoding="utf-8")
    out_dir.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".skillopt-", dir=out_dir.parent) as scratch:
        new = shutil.copytree(archive.out_dir, Path(scratch) / "new", symlinks=True)
        if out_dir.exists() and any(out_dir.iterdir()):
            kept = store.root / "replaced" / f"{out_dir.name}-{time.time_ns()}"
            kept.parent.mkdir(exist_ok=True)
            shutil.move(out_dir, kept)
            notes.append(f"The output that this one replaced is kept in {kept}")
        new.replace(out_dir)
    return notes
