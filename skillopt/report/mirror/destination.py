"""Opening the MLflow database or server, and the experiment in it."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient

from skillopt.report.mirror.messages import MirrorRequest, sqlite_uri


def connect(request: MirrorRequest) -> MlflowClient:
    if not request.settings.tracking_uri:
        with FileLock(request.store / "locks" / "mlflow"):
            if not request.embedded_database.exists():
                _create_database(request.embedded_database)
    return MlflowClient(request.uri)


def experiment_id(client: MlflowClient, request: MirrorRequest, name: str) -> str:
    if found := client.get_experiment_by_name(name):
        return str(found.experiment_id)
    # A server has its own place for artifacts. Without one, MLflow would make mlruns/ in the current folder.
    on_server = request.uri.startswith(("http:", "https:", "databricks"))
    return client.create_experiment(name, None if on_server else (request.store / "mlflow-artifacts").as_uri())


def _create_database(path: Path) -> None:
    """Built aside and moved in: MLflow cannot open a database whose migrations were cut short."""
    with tempfile.TemporaryDirectory(prefix="skillopt-mlflow-") as scratch:
        draft, copy = Path(scratch) / path.name, path.with_suffix(".new")
        MlflowClient(sqlite_uri(draft)).search_experiments(max_results=1)
        copy.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
            target.execute("PRAGMA journal_mode = WAL")  # an open UI then never blocks a write
        copy.replace(path)
