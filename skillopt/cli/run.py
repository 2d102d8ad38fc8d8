"""`skillopt run`, which is also `skillopt-run`."""

from typing import Annotated

import typer

from skillopt.cli.options import (
    AsJson,
    Cases,
    ConfigFile,
    DryRun,
    Evals,
    Fresh,
    GoalOption,
    Out,
    Overrides,
    ProjectRoot,
    SkillDir,
    SkipBroken,
    StoreDir,
    Wait,
)
from skillopt.cli.show import show, show_forecast
from skillopt.core.errors import InfrastructureError

Guidance = Annotated[
    str | None, typer.Option("--guidance", metavar="TEXT", help="What every edit must respect, or where to look.")
]


def run(
    skill_dir: SkillDir = None,
    config: ConfigFile = None,
    project_root: ProjectRoot = None,
    evals: Evals = None,
    out: Out = None,
    store: StoreDir = None,
    overrides: Overrides = None,
    goal: GoalOption = None,
    guidance: Guidance = None,
    cases: Cases = None,
    skip_broken: SkipBroken = False,
    dry_run: DryRun = False,
    fresh: Fresh = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Improve or shorten a skill, test the result, and write it to PATH_Optimized. Repeat the command to resume."""
    from skillopt.report.terminal import print_optimize
    from skillopt.workflows.arguments import Arguments
    from skillopt.workflows.dry_run import eval_command, rehearsed
    from skillopt.workflows.next_command import next_command
    from skillopt.workflows.offers import OFFERED
    from skillopt.workflows.optimize import as_overrides, optimize
    from skillopt.workflows.planning import forecast_optimize

    arguments = Arguments(config, evals, project_root, overrides or (), store, cases or (), skip_broken)
    if dry_run:
        inputs = rehearsed(arguments.read(skill_dir, as_overrides(goal, guidance)), store, out)
        first = eval_command(skill_dir, arguments)
        show_forecast(forecast_optimize(inputs, out, store, fresh=fresh, eval_command=first), as_json)
        return
    result = optimize(
        skill_dir,
        config=config,
        evals=evals,
        project_root=project_root,
        out=out,
        store=store,
        overrides=overrides or (),
        goal=goal,
        guidance=guidance,
        fresh=fresh,
        wait=wait,
        cases=cases or (),
        skip_broken=skip_broken,
    )
    show(result, as_json, lambda found: print_optimize(found, store))
    if result.at_ceiling and not as_json:
        print("To go on, with the same files and settings, run one of:")
        for program, option in OFFERED:
            print(f"  {next_command(program, skill_dir, arguments)} {option}")
    if result.verdict.undecided:
        raise typer.Exit(InfrastructureError.exit_code)
