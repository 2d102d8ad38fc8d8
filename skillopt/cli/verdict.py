"""`skillopt verdict`."""

from typing import Annotated

import typer

from skillopt.cli.options import AsJson, StoreDir, Wait
from skillopt.cli.show import show
from skillopt.core.errors import InfrastructureError, InputError

Run = Annotated[
    str | None, typer.Argument(metavar="RUN", help="The start of a run's id; by default the latest that has a verdict.")
]
More = Annotated[str | None, typer.Option("--more", metavar="USD", help="Spend up to this much on further runs.")]
Unstored = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="With --more: a secret that the run got this way, or farm.slots."),
]


def verdict(
    run: Run = None,
    more: More = None,
    store: StoreDir = None,
    overrides: Unstored = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Show a run's verdict. With --more, add runs to an inconclusive one, and keep those that it has."""
    from skillopt.core.gate_results import GateResult
    from skillopt.core.results import OptimizeResult
    from skillopt.report.gate.terminal import print_gate
    from skillopt.report.terminal import print_compare, print_optimize
    from skillopt.workflows.top_up.command import add_runs, stored_verdict
    from skillopt.workflows.top_up.sizing import parse_usd

    if more is not None:
        result = add_runs(run, parse_usd(more), store_dir=store, overrides=overrides or (), wait=wait)
    elif overrides:
        raise InputError("--set applies to the runs that --more adds. A stored verdict is shown as it is.")
    else:
        result = stored_verdict(run, store)
    if isinstance(result, OptimizeResult):
        show(result, as_json, lambda found: print_optimize(found, store))
    elif isinstance(result, GateResult):
        show(result, as_json, print_gate)
    else:
        show(result, as_json, print_compare)
    if result.verdict.outcome == "regressed" and not isinstance(result, OptimizeResult):
        raise typer.Exit(1)
    if result.verdict.undecided:
        raise typer.Exit(InfrastructureError.exit_code)
