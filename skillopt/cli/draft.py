"""`skillopt draft-tasks`."""

import sys
from typing import Annotated

import typer

from skillopt.cli import options
from skillopt.core.errors import InputError

_SUITE_SIZE = 20

Count = Annotated[
    int | None,
    typer.Option("--count", min=1, max=200, help="How many tasks the suite should have in all; by default 20."),
]
Harder = Annotated[bool, typer.Option("--harder", help="Try each draft, and keep those that the skill fails.")]


def draft_tasks(
    context: typer.Context,
    skill_dir: options.SkillDir = None,
    config: options.ConfigFile = None,
    evals: options.Evals = None,
    project_root: options.ProjectRoot = None,
    overrides: options.Overrides = None,
    count: Count = None,
    harder: Harder = False,
    store: options.StoreDir = None,
    dry_run: options.DryRun = False,
    wait: options.Wait = False,
    skip_broken: options.SkipBroken = False,
) -> None:
    """Have a model add varied tasks to a small suite, in a new file for you to review."""
    from skillopt.workflows.arguments import Arguments

    if harder:
        from skillopt.cli.draft_harder import draft_harder

        arguments = Arguments(config, evals, project_root, overrides or (), store, (), skip_broken)
        draft_harder(skill_dir, arguments, count=count, dry_run=dry_run, wait=wait)
        return
    _refuse(context, "store", "dry_run", "wait", "skip_broken", needs="--harder")
    count = count or _SUITE_SIZE

    from skillopt.core.scripted import is_scripted
    from skillopt.core.text import dollars
    from skillopt.workflows.check import command_line
    from skillopt.workflows.drafting import grow
    from skillopt.workflows.inputs import load_inputs

    options.finish_interrupted_apply()
    inputs = load_inputs(
        skill_dir,
        config=config,
        evals=evals,
        project_root=project_root,
        overrides=overrides or (),
        allow_missing_fixtures=True,
        allow_no_tasks=True,
    )
    wanted = grow.tasks_wanted(inputs, count)
    if not wanted:
        print(f"The suite already has {count} or more graded tasks. To draft more, pass a higher --count.")
        return
    result = grow.draft_tasks(inputs, wanted, lambda line: print(line, file=sys.stderr))
    edge_cases = sum(case["kind"] == "edge_case" for case in result.cases)
    print(f"Wrote {wanted} model-written tasks, {edge_cases} of them edge cases, to {result.path}")
    scripted = " (scripted model)" if is_scripted() else ""
    print(f"Cost: {dollars(result.cost_usd)}{scripted}")
    print("Review them: a wrong expected finding would teach the skill a wrong answer. Then run, with them included:")
    print(f"  {command_line('skillopt-run', skill_dir, config, evals, project_root, overrides or ())}")


def _refuse(context: typer.Context, *parameters: str, needs: str) -> None:
    """Only what was typed counts: SKILLOPT_STORE may be set for other commands."""
    for parameter in parameters:
        source = context.get_parameter_source(parameter)
        if source and source.name == "COMMANDLINE":
            raise InputError(f"--{parameter.replace('_', '-')} has no effect without {needs}; remove it, or add that")
