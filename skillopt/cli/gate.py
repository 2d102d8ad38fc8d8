"""`skillopt gate`."""

from pathlib import Path
from typing import Annotated

import typer

from skillopt.cli.options import (
    AsJson,
    Cases,
    ConfigFile,
    DryRun,
    Evals,
    Fresh,
    Overrides,
    ProjectRoot,
    SkipBroken,
    StoreDir,
    Wait,
)
from skillopt.cli.show import show
from skillopt.core.errors import InfrastructureError, SkillOptError

_EXIT_CODES = {"passed": 0, "regressed": 1, "incomplete": InfrastructureError.exit_code}


def gate(
    base: Annotated[str, typer.Option(metavar="REF", help="The branch that the change is for, such as origin/main.")],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Only the skills here; by default all.", show_default=False),
    ] = None,
    markdown: Annotated[Path | None, typer.Option(help="Write a summary for the pull request to this file.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML to this file.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write the HTML report to this file, if trials ran.")] = None,
    config: ConfigFile = None,
    project_root: ProjectRoot = None,
    evals: Evals = None,
    store: StoreDir = None,
    overrides: Overrides = None,
    cases: Cases = None,
    skip_broken: SkipBroken = False,
    dry_run: DryRun = False,
    fresh: Fresh = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Test the skills that a change touches. Exits 1 on a confirmed regression, and 3 if not every task ran."""
    from skillopt.report.gate.files import GateFiles
    from skillopt.report.gate.terminal import print_gate, print_plan
    from skillopt.store.store import DEFAULT_STORE
    from skillopt.workflows.gate import command
    from skillopt.workflows.gate.plan import Choices

    settings = [*(overrides or ()), *([f"project_root={project_root.absolute()}"] if project_root else ())]
    settings += ["skill=", f"evals={evals.absolute()}"] if evals else []
    outputs = [path.absolute() for path in (markdown, junit, report) if path]
    choices = Choices(paths or (), config, settings, store or DEFAULT_STORE, cases or (), skip_broken, outputs)
    files = GateFiles(markdown, junit)
    files.begin()
    try:
        if dry_run:
            plan = command.rehearse_gate(base, choices)
            files.write_plan(plan)
            show(plan, as_json, print_plan)
            return
        result = command.gate(base, choices, report, fresh=fresh, wait=wait)
    except SkillOptError as error:
        files.write_error(str(error))
        raise
    files.write_result(result)
    show(result, as_json, print_gate)
    raise typer.Exit(_EXIT_CODES[result.status])
