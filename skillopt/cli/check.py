"""`skillopt check`."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from skillopt.cli import options
from skillopt.core.errors import InputError

Paths = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="PATH...",
        help="A skill or another file to tune, a plugin or a repository; by default the config's `skill`, else `.`.",
        show_default=False,
    ),
]


def check(
    paths: Paths = None,
    config: options.ConfigFile = None,
    evals: options.Evals = None,
    project_root: options.ProjectRoot = None,
    overrides: options.Overrides = None,
    cases: options.Cases = None,
    skip_broken: options.SkipBroken = False,
    as_json: options.AsJson = False,
) -> None:
    """Tell whether skills are ready to run, and what their trials would lack. Spends nothing."""
    from skillopt.workflows.arguments import Arguments
    from skillopt.workflows.check import command_line, describe, describe_survey, summarise
    from skillopt.workflows.readiness import readiness_of
    from skillopt.workflows.survey import survey
    from skillopt.workflows.survey_text import summarise_survey

    store = os.environ.get("SKILLOPT_STORE") or None
    arguments = Arguments(config, evals, project_root, overrides or (), store, cases or (), skip_broken)
    if many := survey(paths or (), arguments):
        print(json.dumps(describe_survey(many), indent=2) if as_json else summarise_survey(many), flush=True)
        _warn(() if as_json else many.warnings)
        raise typer.Exit(InputError.exit_code if many.totals["unreadable"] else 0)
    path = paths[0] if paths else None
    found = readiness_of(path, arguments)
    if as_json:
        print(json.dumps(describe(found), indent=2))
        return
    next_command = command_line("skillopt draft-tasks", path, config, evals, project_root, overrides or ())
    print(summarise(found, next_command), flush=True)
    _warn(found.notes)


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
