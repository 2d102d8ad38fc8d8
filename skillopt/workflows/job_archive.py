"""A finished job's output folder and its part of the store, as one archive that can cross a job's log."""

import base64
import io
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from skillopt.core.errors import InfrastructureError, InputError
from skillopt.core.results import RunResult
from skillopt.farm.ray_job import read_receipt
from skillopt.store.records import RunRecord
from skillopt.store.store import Store
from skillopt.store.transfer import copy_run
from skillopt.targets.shipping import BENCHMARK
from skillopt.workflows.result_files import report_file, results_in

MAX_BYTES = 500_000_000  # unpacked
_PREFIX = "skillopt-parcel:"
_BYTES_PER_LINE = 48_000


class _Label(BaseModel):
    run_id: str
    skill_dir: Path  # relative to the folder that the job was submitted from


@dataclass(frozen=True)
class JobArchive:
    run: RunRecord
    skill_dir: Path
    out_dir: Path
    store: Store


def pack(job_id: str) -> Iterator[str]:
    """On the head: the lines to print."""
    receipt = read_receipt(job_id)
    out_dir = receipt.out_dir
    if out_dir is None:
        raise InputError(f"Job {job_id} has written no result. If it was stopped or failed, submit it again to resume.")
    results = [path for path in (out_dir / BENCHMARK, *results_in(out_dir)) if path.is_file()]
    if not results:
        raise InputError(f"The result of job {job_id} is gone from {out_dir}. Submit the job again to rewrite it.")
    result = max(results, key=lambda path: path.stat().st_mtime_ns)
    run_id = RunResult.model_validate_json(result.read_bytes()).run_id
    # An eval may have written into a folder that holds other things.
    outputs = sorted(out_dir.iterdir()) if result.name == BENCHMARK else [result, report_file(out_dir)]

    archive = io.BytesIO()
    with tempfile.TemporaryDirectory(prefix="skillopt-archive-") as name, Store.existing(receipt.store) as store:
        scratch = Path(name)
        with Store(scratch / "store") as part:
            copy_run(store, part, run_id)
        skill_dir = Path(_run(store, run_id).skill_dir)
        base = receipt.working_dir if skill_dir.is_relative_to(receipt.working_dir) else skill_dir.parent
        label = _Label(run_id=run_id, skill_dir=skill_dir.relative_to(base))
        (scratch / "label.json").write_text(label.model_dump_json(), encoding="utf-8")
        with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=3) as tar:
            for path in (scratch / "label.json", scratch / "store"):
                tar.add(path, path.name)
            for path in outputs:
                tar.add(path, f"out/{path.name}")
            _require_small(tar, f"Copy {out_dir} from the head yourself.")
    archive.seek(0)
    while chunk := archive.read(_BYTES_PER_LINE):
        yield _PREFIX + base64.b64encode(chunk).decode()


@contextmanager
def unpacked(log: str) -> Iterator[JobArchive]:
    """On the user's machine: the archive in a job's log, in a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="skillopt-archive-") as name:
        scratch = Path(name)
        try:
            lines = (line.removeprefix(_PREFIX) for line in log.splitlines() if line.startswith(_PREFIX))
            with tarfile.open(fileobj=io.BytesIO(b"".join(map(base64.b64decode, lines))), mode="r:gz") as tar:
                _require_small(tar, "Copy it from the head yourself.")
                tar.extractall(scratch, filter="data")  # refuses paths and links that lead outside
            label = _Label.model_validate_json((scratch / "label.json").read_bytes())
            if label.skill_dir.is_absolute() or ".." in label.skill_dir.parts:
                raise ValueError(f"it places the skill at {label.skill_dir}")
        except (tarfile.TarError, EOFError, OSError, ValueError) as error:
            raise InfrastructureError(f"What the cluster sent cannot be unpacked: {error}") from error
        with Store.existing(scratch / "store") as store:
            yield JobArchive(_run(store, label.run_id), label.skill_dir, scratch / "out", store)


def _run(store: Store, run_id: str) -> RunRecord:
    run = store.get(RunRecord, run_id)
    if run is None:
        raise InfrastructureError(f"Run {run_id} is missing from the job's store. Submit the job again.")
    return run


def _require_small(tar: tarfile.TarFile, fix: str) -> None:
    if sum(member.size for member in tar.getmembers()) > MAX_BYTES:
        raise InputError(f"The result is over the {MAX_BYTES // 10**6} MB that can be fetched. {fix}")
