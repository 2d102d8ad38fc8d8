"""`skillopt run`, which is also `skillopt-run`."""

from skillopt.cli.options import (
    AsJson,
    ConfigFile,
    DryRun,
    Evals,
    Fresh,
    Out,
    Overrides,
    ProjectRoot,
    SkillDir,
    StoreDir,
)
from skillopt.cli.show import show, show_forecast


def run(
    skill_dir: SkillDir = None,
    config: ConfigFile = None,
    project_root: ProjectRoot = None,
    evals: Evals = None,
    out: Out = None,
    store: StoreDir = None,
    overrides: Overrides = None,
    dry_run: DryRun = False,
    fresh: Fresh = False,
    as_json: AsJson = False,
) -> None:
    """Improve a skill, test the result, and write it to SKILL_DIR_Optimized. Repeat the command to resume."""
    from skillopt.report.terminal import print_optimize
    from skillopt.workflows.arguments import read_inputs
    from skillopt.workflows.optimize import forecast_optimize, optimize

    if dry_run:
        inputs = read_inputs(skill_dir, config, evals, project_root, overrides or ())
        show_forecast(forecast_optimize(inputs, out, store), as_json)
        return
    result = optimize(
        skill_dir,
        config=config,
        evals=evals,
        project_root=project_root,
        out=out,
        store=store,
        overrides=overrides or (),
        fresh=fresh,
    )
    show(result, as_json, lambda found: print_optimize(found, store))
