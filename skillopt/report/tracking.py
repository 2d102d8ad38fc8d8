"""Mirrors a run to MLflow from a child process, so that nothing MLflow does can stall or fail the run."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from skillopt.config.settings import MlflowConfig
from skillopt.core.errors import InfrastructureError, InputError
from skillopt.report.mirror.messages import Ending, MirrorRequest, Status
from skillopt.report.stored import result_of
from skillopt.store.records import RunRecord
from skillopt.store.store import Store

CATCH_UP_S = 60.0  # the most that a finished run waits for a working MLflow
LAST_TRY_S = 5.0  # and for one that was failing

QUIET_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # else prices are fetched from GitHub
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # a blind retry of "create run" would make a duplicate
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENBLAS_NUM_THREADS": "1",
}
_USER_INFO = re.compile(r"(?<=://)(?!/).*@")


@dataclass
class Mirror:
    """Filled in when the `mirror` block ends."""

    warning: str | None = None
    location: str | None = None  # a command or an address that opens the UI


@contextmanager
def mirror(store: Store, run_id: str, settings: MlflowConfig) -> Iterator[Mirror]:
    """Follows the run's journal. Store the RunRecord before the block, and the result before the block ends."""
    outcome = Mirror()
    if _is_off(settings):
        yield outcome
        return
    try:
        child = _Child(store.root, run_id, settings)
    except OSError as error:
        outcome.warning = _behind(store.root, run_id, settings, str(error))
        yield outcome
        return
    with child:
        try:
            yield outcome
        except Exception:  # not Ctrl-C, which must end the process at once
            child.finish("FAILED", LAST_TRY_S)
            raise
        status = child.finish("FINISHED", LAST_TRY_S if child.status.error else CATCH_UP_S)
    if status.done:
        outcome.location = _location(store.root, settings, status)
    else:
        outcome.warning = _behind(store.root, run_id, settings, status.error or "it had not caught up")


def fill_in(store: Store, run: RunRecord, tracking_uri: str | None) -> str:
    """Copies whatever MLflow lacks of a stored run, however long that takes. Returns how to open the UI."""
    settings = run.config.mlflow
    if tracking_uri or _is_off(settings):
        settings = settings.model_copy(update={"tracking_uri": tracking_uri})
    if _is_off(settings):
        raise InputError("--tracking-uri none leaves nowhere to copy to. Name a server, or pass only --mlflow.")
    with store.exclusive(run.run_id):
        pass  # refuses a run that is still going, which has a mirror of its own
    with _Child(store.root, run.run_id, settings) as child:
        status = child.finish("FINISHED" if result_of(store, run) else "KILLED", None)
    return _location(store.root, settings, _required(status, store.root, settings))


def check_tracking(store_root: Path, settings: MlflowConfig) -> None:
    if not _is_off(settings):
        with _Child(store_root.resolve(), None, settings) as child:
            _required(child.finish("FINISHED", CATCH_UP_S), store_root, settings)


def public_uri(uri: str) -> str:
    """Without the user, password and query, any of which may hold a secret."""
    return uri if uri.startswith("sqlite:") else _USER_INFO.sub("", uri).partition("?")[0]


class _Child:
    """The process exits when its standard input closes, which the system sees to even after `kill -9`."""

    def __init__(self, root: Path, run_id: str | None, settings: MlflowConfig) -> None:
        self.status = Status()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "skillopt.report.mirror.process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env={"MLFLOW_HTTP_REQUEST_TIMEOUT": "10", **os.environ, **QUIET_ENVIRONMENT},
            start_new_session=True,
        )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        # Not as arguments: other users can read those, and the URI may hold a password.
        self._send(MirrorRequest(store=root, run_id=run_id, settings=settings).model_dump_json())

    def __enter__(self) -> "_Child":
        return self

    def __exit__(self, *details: object) -> None:
        self._process.kill()
        self._listener.join()
        with self._process:  # closes the pipes and reaps it
            pass

    def finish(self, ending: Ending, timeout: float | None) -> Status:
        self._send(ending)
        self._listener.join(timeout)
        if not self._listener.is_alive() and not self.status.done and not self.status.error:
            return Status(error="the process that writes to it ended early")
        return self.status

    def _send(self, line: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{line}\n".encode())

    def _listen(self) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            with suppress(ValueError):  # a library printed something
                self.status = Status.model_validate_json(line)


def _is_off(settings: MlflowConfig) -> bool:
    return (settings.tracking_uri or "").lower() == "none"


def _uri(root: Path, settings: MlflowConfig) -> str:
    return MirrorRequest(store=root, run_id=None, settings=settings).uri


def _location(root: Path, settings: MlflowConfig, status: Status) -> str:
    uri = public_uri(_uri(root, settings))
    if uri.startswith(("http://", "https://")):
        return f"{uri.rstrip('/')}/#/experiments/{status.experiment_id}/runs/{status.parent_run_id}"
    program = "mlflow" if shutil.which("mlflow") else shlex.quote(str(Path(sys.executable).with_name("mlflow")))
    return f"{program} ui --backend-store-uri {shlex.quote(uri)}" if "://" in uri else uri


def _required(status: Status, root: Path, settings: MlflowConfig) -> Status:
    if not status.done:
        raise InfrastructureError(
            f"{_problem(root, settings, status.error or 'it did not answer in time')} "
            "Start the server, or correct mlflow.tracking_uri (`none` turns tracking off)."
        )
    return status


def _behind(root: Path, run_id: str, settings: MlflowConfig, cause: str) -> str:
    command = shlex.join(["skillopt", "report", run_id, "--store", str(root), "--mlflow"])
    has_login = _USER_INFO.search(settings.tracking_uri or "")
    login = " Add --tracking-uri with your login: the store does not keep it." if has_login else ""
    return f"{_problem(root, settings, cause)} Nothing is lost: `{command}` fills it in from the store.{login}"


def _problem(root: Path, settings: MlflowConfig, cause: str) -> str:
    uri = _uri(root, settings)
    shown = public_uri(uri)
    cause = cause.replace(uri, shown)
    if shown != uri:
        user_info = "".join(_USER_INFO.findall(uri)).removesuffix("@")
        secrets = [user_info, user_info.partition(":")[2], *re.findall(r"[?&][^=&]*=([^&]+)", uri)]
        for secret in filter(None, secrets):
            cause = cause.replace(secret, "***").replace(unquote(secret), "***")
    return f"MLflow at {shown} could not be written to: {' '.join(cause.split())[:300].rstrip('.')}."
