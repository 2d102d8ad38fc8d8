"""`skillopt check`."""

import json
import sys

from skillopt.cli import options


def check(
    skill_dir: options.SkillDir = None,
    config: options.ConfigFile = None,
    evals: options.Evals = None,
    project_root: options.ProjectRoot = None,
    overrides: options.Overrides = None,
    as_json: options.AsJson = False,
) -> None:
    """Read and validate a skill, its evals and the config. Spends nothing."""
    from skillopt.workflows.check import check_inputs, command_line, describe, summarise

    options.finish_interrupted_apply()
    inputs = check_inputs(skill_dir, config=config, evals=evals, project_root=project_root, overrides=overrides or ())
    if as_json:
        print(json.dumps(describe(inputs), indent=2))
        return
    next_command = command_line("skillopt draft-tasks", skill_dir, config, evals, project_root, overrides or ())
    print(summarise(inputs, next_command), flush=True)
    for warning in inputs.warnings:
        print(f"warning: {warning}", file=sys.stderr)
