"""`skillopt calibrate`."""

from typing import Annotated

import typer

from skillopt.cli.options import AsJson, StoreDir
from skillopt.cli.show import show


def calibrate(
    judge: Annotated[
        str, typer.Option("--judge", metavar="MODEL", help="The second judge, as in claude-cli/opus or openai/gpt-4o.")
    ],
    run: Annotated[
        str | None, typer.Argument(metavar="RUN", help="A run's id or its start; by default the last run.")
    ] = None,
    api_base: Annotated[str | None, typer.Option(metavar="URL", help="Where the second judge is served.")] = None,
    sample: Annotated[int, typer.Option(min=1, help="How many trials to judge again.")] = 30,
    max_usd: Annotated[float | None, typer.Option(min=0, help="The cap; by default the run's budget.max_usd.")] = None,
    store: StoreDir = None,
    as_json: AsJson = False,
) -> None:
    """Judge stored trials again with a second judge, and show how far the two agree."""
    from skillopt.config.settings import JudgeConfig
    from skillopt.report.calibration import print_calibration
    from skillopt.store.store import DEFAULT_STORE
    from skillopt.workflows import calibrate as workflow

    second = JudgeConfig(model=judge, api_base=api_base)
    result = workflow.calibrate(store or DEFAULT_STORE, run, second, sample=sample, max_usd=max_usd)
    show(result, as_json, print_calibration)
