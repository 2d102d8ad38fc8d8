"""`skillopt doctor`."""

from typing import Annotated

import typer

from skillopt.cli import options

Live = Annotated[
    bool, typer.Option("--live", help="Run one small trial, judgment and reflection, and show them. Under $1.")
]


def doctor(
    skill_dir: options.SkillDir = None,
    config: options.ConfigFile = None,
    overrides: options.Overrides = None,
    store: options.StoreDir = None,
    live: Live = False,
) -> None:
    """Try the Claude CLI, credentials, sandbox, models and MLflow. Makes one tiny call to each model."""
    from skillopt.config.file import find_config, load_config
    from skillopt.store.store import DEFAULT_STORE
    from skillopt.workflows.doctor import examine
    from skillopt.workflows.inputs import load_inputs
    from skillopt.workflows.versions.writing import finish_interrupted

    finish_interrupted(store or DEFAULT_STORE)
    if skill_dir is None:
        settings = load_config(config or find_config(skill_given=False)[0], overrides or ())
    else:
        settings = load_inputs(skill_dir, config=config, overrides=overrides or (), allow_no_tasks=True).config
    exit_code = 0
    for finding in examine(settings, store or DEFAULT_STORE, live=live):
        print(finding, flush=True)
        exit_code = max(exit_code, finding.exit_code)
    raise typer.Exit(exit_code)
