"""What the driver and the mirror process tell each other."""

from pathlib import Path
from typing import Literal
from urllib.parse import quote

from pydantic import BaseModel

from skillopt.config.settings import MlflowConfig

Ending = Literal["FINISHED", "FAILED", "KILLED"]  # MLflow's run statuses


class MirrorRequest(BaseModel):
    store: Path
    run_id: str | None  # None: only check that MLflow answers
    settings: MlflowConfig

    @property
    def embedded_database(self) -> Path:
        return self.store / "mlflow.db"

    @property
    def uri(self) -> str:
        return self.settings.tracking_uri or sqlite_uri(self.embedded_database)


class Status(BaseModel):
    done: bool = False
    error: str = ""
    experiment_id: str = ""
    parent_run_id: str = ""


def sqlite_uri(path: Path) -> str:
    # SQLAlchemy reads "?" as the start of options and decodes "%".
    return "sqlite:///" + "".join(quote(letter) if letter in "?%" else letter for letter in str(path))
