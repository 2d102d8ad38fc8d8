"""`skillopt demo`."""

from pathlib import Path
from typing import Annotated

import typer

from skillopt.cli.options import Out


def demo(
    out: Out = None,
    store: Annotated[
        Path | None, typer.Option("--store", help="Where results are kept; by default skillopt-demo/.skillopt.")
    ] = None,
) -> None:
    """Run the whole loop on an example skill with a scripted model. It needs no credentials and costs nothing."""
    from skillopt.demo.run import run_demo

    run_demo(out, store)
