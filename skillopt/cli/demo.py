"""`skillopt demo`."""

from pathlib import Path
from typing import Annotated

import typer

from skillopt.cli.options import GoalOption, Out


def demo(
    goal: GoalOption = None,
    out: Out = None,
    store: Annotated[
        Path | None,
        typer.Option("--store", help="Where results are kept; by default .skillopt in the example's folder."),
    ] = None,
) -> None:
    """Run the whole loop on an example skill with a scripted model. It needs no credentials and costs nothing."""
    from skillopt.demo.run import run_demo

    run_demo(out, store, goal or "better")
