"""`skillopt fetch`, and the command that it runs on the cluster's head."""

import sys
from typing import Annotated

import typer

from skillopt.cli.options import Out, StoreDir

JobId = Annotated[str, typer.Argument(metavar="JOB_ID", help="The id that `ray job submit` printed.")]
Address = Annotated[
    str | None,
    typer.Option("--address", help="Ray's job API; by default RAY_API_SERVER_ADDRESS, else http://127.0.0.1:8265."),
]


def fetch(job_id: JobId, address: Address = None, out: Out = None, store: StoreDir = None) -> None:
    """Bring the result of a `ray job submit` to this machine, ready for diff, apply and report."""
    from skillopt.core.results import OptimizeResult
    from skillopt.farm.ray_job_api import run_beside
    from skillopt.report.terminal import print_optimize
    from skillopt.store.store import DEFAULT_STORE
    from skillopt.workflows.fetch import receive

    log = run_beside(job_id, ["skillopt", "pack-job", "--", job_id], address)
    fetched = receive(log, out, store or DEFAULT_STORE)
    for note in fetched.notes:
        print(note, file=sys.stderr)
    if isinstance(fetched.result, OptimizeResult):
        print_optimize(fetched.result, store)
    else:
        print(f"The result and its report are in {fetched.out_dir}")


def pack_job(job_id: JobId) -> None:
    """Print a job's result for `skillopt fetch` to read."""
    from skillopt.workflows.job_archive import pack

    for line in pack(job_id):
        print(line)
