"""`skillopt report`."""

from pathlib import Path
from typing import Annotated

import typer

from skillopt.cli.options import StoreDir
from skillopt.core.errors import InputError

Run = Annotated[str | None, typer.Argument(metavar="RUN", help="The start of a run's id; by default the latest run.")]
Page = Annotated[Path | None, typer.Option("--out", help="An .html file, or a folder to put report.html in.")]
FillIn = Annotated[bool, typer.Option("--mlflow", help="Also copy to MLflow whatever it lacks of this run.")]
TrackingUri = Annotated[
    str | None, typer.Option("--tracking-uri", help="Copy the run to this MLflow instead of the one that it used.")
]


def report(
    run: Run = None, store: StoreDir = None, out: Page = None, mlflow: FillIn = False, tracking_uri: TrackingUri = None
) -> None:
    """Write a run's HTML report from the store, by default into the store's reports folder."""
    from skillopt.report.html import write_report
    from skillopt.report.stored import find_run
    from skillopt.report.tracking import fill_in
    from skillopt.store.store import DEFAULT_STORE, Store
    from skillopt.workflows.result_files import report_file
    from skillopt.workflows.versions.writing import finish_interrupted

    finish_interrupted(store or DEFAULT_STORE)
    with Store.existing(store or DEFAULT_STORE) as opened:
        record = find_run(opened, run)
        path = out or opened.root / "reports" / record.run_id
        if path.suffix.lower() not in (".html", ".htm"):
            path = report_file(path)
        try:
            write_report(opened, record.run_id, path)
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}. Pass another --out.") from error
        print(f"Report: {path}", flush=True)
        if mlflow or tracking_uri:
            print(f"MLflow: {fill_in(opened, record, tracking_uri)}")
