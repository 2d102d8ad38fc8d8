"""`skillopt eval` and `skillopt compare`."""

import sys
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

SetA = Annotated[list[str] | None, typer.Option("--set-a", metavar="KEY=VALUE", help="A `runner` setting for A alone.")]
SetB = Annotated[
    list[str] | None, typer.Option("--set-b", metavar="KEY=VALUE", help="For B alone, as in runner.model=haiku.")
]


def evaluate(
    skill_dir: SkillDir = None,
    config: ConfigFile = None,
    project_root: ProjectRoot = None,
    evals: Evals = None,
    out: Out = None,
    store: StoreDir = None,
    overrides: Overrides = None,
    vs_no_skill: Annotated[bool, typer.Option("--vs-no-skill", help="Also run the tasks without the skill.")] = False,
    min_score: Annotated[float | None, typer.Option(min=0, max=1, help="Exit 1 if quality is below this.")] = None,
    cases: Cases = None,
    skip_broken: SkipBroken = False,
    dry_run: DryRun = False,
    fresh: Fresh = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Score a skill on its tasks."""
    from skillopt.report.terminal import print_eval
    from skillopt.workflows import evaluate as workflow
    from skillopt.workflows.arguments import Arguments
    from skillopt.workflows.dry_run import eval_command, rehearsed

    if dry_run:
        arguments = Arguments(config, evals, project_root, overrides or (), store, cases or (), skip_broken)
        inputs, first = rehearsed(arguments.read(skill_dir), store, out), eval_command(skill_dir, arguments)
        found = workflow.forecast_evaluate(inputs, vs_no_skill, out, store, fresh=fresh, eval_command=first)
        show_forecast(found, as_json)
        return
    result = workflow.evaluate(
        skill_dir,
        config=config,
        evals=evals,
        project_root=project_root,
        out=out,
        store=store,
        overrides=overrides or (),
        vs_no_skill=vs_no_skill,
        fresh=fresh,
        wait=wait,
        cases=cases or (),
        skip_broken=skip_broken,
    )
    show(result, as_json, print_eval)
    if min_score is None:
        return
    if unscored := [task.name for task in result.tasks if not task.n]:
        print(f"--min-score cannot pass, because these tasks have no score: {', '.join(unscored)}", file=sys.stderr)
        raise typer.Exit(1)
    if result.quality is None or not round(result.quality, 9) >= min_score:
        print(f"Quality {result.quality or 0:.3f} is below --min-score {min_score}.", file=sys.stderr)
        raise typer.Exit(1)
    if result.lowest_quality is not None and not round(result.lowest_quality, 9) >= min_score:
        print(
            f"--min-score cannot pass: with the skipped runs at 0, quality is {result.lowest_quality:.3f}.",
            file=sys.stderr,
        )
        raise typer.Exit(InfrastructureError.exit_code)


def compare(
    before: Annotated[
        Path, typer.Argument(metavar="A", help="The current version: a skill's folder, a file, or REF:PATH in git.")
    ],
    after: Annotated[Path, typer.Argument(metavar="B", help="The changed one; to compare models, A again.")],
    config: ConfigFile = None,
    project_root: ProjectRoot = None,
    evals: Evals = None,
    out: Out = None,
    store: StoreDir = None,
    overrides: Overrides = None,
    set_a: SetA = None,
    set_b: SetB = None,
    cases: Cases = None,
    skip_broken: SkipBroken = False,
    dry_run: DryRun = False,
    fresh: Fresh = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Test B against A on fresh runs. Exits 1 on a confirmed regression, and 3 if missing runs leave that open."""
    from skillopt.report.terminal import print_compare
    from skillopt.workflows import compare as workflow
    from skillopt.workflows.arguments import Arguments
    from skillopt.workflows.dry_run import eval_command, rehearsed
    from skillopt.workflows.pairing import read_pair
    from skillopt.workflows.refs import is_at_ref

    if dry_run:
        arguments = Arguments(config, evals, project_root, overrides or (), store, cases or (), skip_broken)
        inputs, second = read_pair(before, after, arguments, set_a or (), set_b or ())
        inputs = rehearsed(inputs, store, out, after)
        first = eval_command(inputs.source if is_at_ref(before) else before, arguments)
        found = workflow.forecast_compare(inputs, (before, after), second, out, store, fresh=fresh, eval_command=first)
        show_forecast(found, as_json)
        return
    result = workflow.compare(
        before,
        after,
        config=config,
        evals=evals,
        project_root=project_root,
        out=out,
        store=store,
        overrides=overrides or (),
        set_a=set_a or (),
        set_b=set_b or (),
        fresh=fresh,
        wait=wait,
        cases=cases or (),
        skip_broken=skip_broken,
    )
    show(result, as_json, print_compare)
    if result.verdict.outcome == "regressed":
        raise typer.Exit(1)
    if result.verdict.undecided:
        raise typer.Exit(InfrastructureError.exit_code)
