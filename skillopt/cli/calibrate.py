"""`skillopt calibrate`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from skillopt.cli.options import AsJson, StoreDir
from skillopt.cli.show import show
from skillopt.core.errors import InputError

_TRIALS, _ROWS = 30, 40

Run = Annotated[
    str | None, typer.Argument(metavar="RUN", help="A run's id or its start; by default the last, or the sheet's own.")
]
Sheet = Annotated[
    Path | None, typer.Option("--sheet", metavar="FILE", help="Write findings for you to mark, as .xlsx or .csv.")
]
Labels = Annotated[
    Path | None, typer.Option("--labels", metavar="FILE", help="Compare the judge with the sheet that you marked.")
]
SecondJudge = Annotated[
    str | None, typer.Option("--judge", metavar="MODEL", help="A second judge, as in claude-cli/opus or openai/gpt-4o.")
]
Sample = Annotated[
    int | None, typer.Option(min=1, help=f"How many rows to write ({_ROWS}), or trials to judge again ({_TRIALS}).")
]


def calibrate(
    run: Run = None,
    sheet: Sheet = None,
    labels: Labels = None,
    judge: SecondJudge = None,
    api_base: Annotated[str | None, typer.Option(metavar="URL", help="Where the second judge is served.")] = None,
    sample: Sample = None,
    max_usd: Annotated[
        float | None, typer.Option(min=0, help="The second judge's cap; by default the run's budget.max_usd.")
    ] = None,
    store: StoreDir = None,
    as_json: AsJson = False,
) -> None:
    """Show how far a run's judge agrees with you (--sheet, then --labels; both free) or with a second judge."""
    from skillopt.store.store import DEFAULT_STORE

    if sum(option is not None for option in (sheet, labels, judge)) != 1:
        raise InputError(
            "Pass one of these: --sheet FILE to write findings for you to mark, --labels FILE to read your marks, "
            "or --judge MODEL to ask a second judge."
        )
    if judge is None and (api_base is not None or max_usd is not None):
        raise InputError("--api-base and --max-usd go with --judge. A sheet needs no model: leave them out.")
    if labels is not None and sample is not None:
        raise InputError("--labels reads every row of the sheet. Leave out --sample.")

    store_dir = store or DEFAULT_STORE
    if sheet is not None:
        from skillopt.report.marks import print_sheet
        from skillopt.workflows.marking.command import write_sheet

        read_back = ["skillopt", "calibrate", "--labels", str(sheet), *(["--store", str(store)] if store else [])]
        written = write_sheet(store_dir, run, sheet, sample=sample or _ROWS)
        show(written, as_json, partial(print_sheet, labels_command=shlex.join(read_back)))
    elif labels is not None:
        from skillopt.report.marks import print_marked
        from skillopt.workflows.marking.command import compare_marks

        show(compare_marks(store_dir, run, labels), as_json, print_marked)
    elif judge is not None:
        from skillopt.config.settings import JudgeConfig
        from skillopt.report.calibration import print_calibration
        from skillopt.workflows import calibrate as workflow

        second = JudgeConfig(model=judge, api_base=api_base)
        result = workflow.calibrate(store_dir, run, second, sample=sample or _TRIALS, max_usd=max_usd)
        show(result, as_json, print_calibration)
