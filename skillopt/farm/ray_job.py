"""Where a run keeps its files under `ray job submit`, whose working directory Ray may delete at any time."""

import json
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel

from skillopt.config.settings import RunnerConfig
from skillopt.core.errors import InfrastructureError, InputError

VOLUME_VARIABLE = "SKILLOPT_STORE"
_JOB_CONFIG_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # Ray sets it for the command of a submitted job
_INSTALLERS = ("pip", "uv", "conda", "py_executable", "worker_process_setup_hook")  # these may read from the upload


class Receipt(BaseModel):
    """Leads from a job's id to its files. It is on the volume, so it outlasts Ray's own record of the job."""

    working_dir: Path
    store: Path
    out_dir: Path | None = None  # once the result is written


def durable_paths(store: Path | None, out: Path | None) -> tuple[Path | None, Path | None]:
    """The values to use for --store and --out. Outside a job they are the ones given."""
    job_id = _job_id()
    if job_id is None:
        return store, out
    named_volume = Path(os.environ.get(VOLUME_VARIABLE, ""))  # also what --store defaults to
    store = _volume() if store is None or store == named_volume else _moved(store, _volume())
    out = _moved(out or Path("result"), _job_folder(job_id) / "out")
    _write_receipt(job_id, Receipt(working_dir=Path.cwd(), store=store))
    print(f"Ray job {job_id}: the store is {store} on this node. Submit the same command to resume.", file=sys.stderr)
    if not named_volume.is_absolute():
        print(f"To keep it on a volume, set {VOLUME_VARIABLE} to an absolute path on the head.", file=sys.stderr)
    return store, out


def in_job() -> bool:
    return _job_id() is not None


def announce_result(out_dir: Path) -> None:
    job_id = _job_id()
    if job_id is None:
        return
    _write_receipt(job_id, read_receipt(job_id).model_copy(update={"out_dir": out_dir.resolve()}))
    print(
        f"The result is in {out_dir} on this node. To get it, run this where you submitted the job, "
        "with the same --address if you gave one:\n"
        f"  skillopt fetch {shlex.quote(job_id)}",
        file=sys.stderr,
    )


def keep_upload_on_head(runners: Sequence[RunnerConfig]) -> None:
    """Call before Ray is joined. Trials get their files as bundles, so other nodes rarely need the upload.

    Ray would copy it to each of them: the project a second time, and with it the answer key and any `.env`.
    """
    config = json.loads(os.environ.get(_JOB_CONFIG_VARIABLE, "{}"))
    runtime_env = config.get("runtime_env", {})
    may_be_uploaded = [
        Path(__file__),
        *(path for runner in runners for path in (*runner.mounts, runner.mcp_config) if path),
    ]
    needed = (
        any(path.resolve().is_relative_to(Path.cwd()) for path in may_be_uploaded)
        or any("/" in runner.command for runner in runners)
        or not runtime_env.keys().isdisjoint(_INSTALLERS)
    )
    if "working_dir" in runtime_env and not needed:
        del runtime_env["working_dir"]
        os.environ[_JOB_CONFIG_VARIABLE] = json.dumps(config)


def upload_hint() -> str:
    """To follow an error in the user's files, since they cannot see that the job has other files than they do."""
    if not _in_upload():
        return ""
    return (
        "\nThis job has Ray's copy of your folder, without the files that .gitignore matches. If it lacks one that "
        "you have, submit it with RAY_RUNTIME_ENV_IGNORE_GITIGNORE=1."
    )


def read_receipt(job_id: str) -> Receipt:
    path = _job_folder(job_id) / "receipt.json"
    if not path.is_file():
        raise InputError(f"No SkillOpt run of job {job_id} is recorded in {_volume()}. `ray job list` shows the ids.")
    return Receipt.model_validate_json(path.read_bytes())


def _job_id() -> str | None:
    config = json.loads(os.environ.get(_JOB_CONFIG_VARIABLE, "{}"))
    job_id: str | None = config.get("metadata", {}).get("job_submission_id")
    return job_id


def _in_upload() -> bool:
    return Path.cwd().name.startswith("_ray_pkg_")


def _volume() -> Path:
    return _moved(Path(os.environ.get(VOLUME_VARIABLE, "")), Path.home() / ".skillopt")


def _job_folder(job_id: str) -> Path:
    # The submitter may choose any text as the id.
    return _volume() / "jobs" / quote(job_id, safe="").replace(".", "%2E")


def _moved(path: Path, base: Path) -> Path:
    """A path that depends on the working directory, moved under `base`; any other as it is."""
    path = path.expanduser()
    if path.is_relative_to(Path.cwd()) and _in_upload():
        path = path.relative_to(Path.cwd())
    if path.is_absolute():
        return path
    return base.joinpath(*(part for part in path.parts if part != ".."))


def _write_receipt(job_id: str, receipt: Receipt) -> None:
    folder = _job_folder(job_id)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "receipt.new").write_text(receipt.model_dump_json(), encoding="utf-8")
        (folder / "receipt.new").replace(folder / "receipt.json")
    except OSError as error:
        raise InfrastructureError(
            f"Cannot write to {_volume()}: {error.strerror}. Free some space there, or set {VOLUME_VARIABLE} on the "
            "head to a folder that can be written."
        ) from error
