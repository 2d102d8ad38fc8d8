"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

SkillDir = Annotated[
    Path | None,
    typer.Argument(
        metavar="PATH",
        help="A skill's folder, CLAUDE.md, AGENTS.md, a subagent or a prompt file; by default the config's `skill`.",
        show_default=False,
    ),
]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", "-c", help="YAML settings; by default skillopt.yaml, else config.yaml.")
]
ProjectRoot = Annotated[Path | None, typer.Option("--project-root", help="Each trial works in a clean copy of this.")]
Evals = Annotated[Path | None, typer.Option("--evals", help="The tasks; by default those in the skill's evals folder.")]
GoalOption = Annotated[
    Literal["better", "shorter"] | None,
    typer.Option("--goal", case_sensitive=False, help="A higher score (the default), or less text at the same score."),
]
Out = Annotated[Path | None, typer.Option("--out", help="Where to write the result.")]
StoreDir = Annotated[
    Path | None, typer.Option("--store", envvar="SKILLOPT_STORE", help="Where results are kept; by default .skillopt.")
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a setting, as in farm.slots=16.")
]
Cases = Annotated[
    list[str] | None, typer.Option("--case", metavar="GLOB", help="Only the tasks whose names match; may be repeated.")
]
SkipBroken = Annotated[bool, typer.Option("--skip-broken", help="Leave out the tasks that cannot run, and name them.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the plan and its cost; spend nothing.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Start a new run that reuses no stored result.")]
Wait = Annotated[bool, typer.Option("--wait", help="At a subscription's usage limit, wait for the reset.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]


def finish_interrupted_apply() -> None:
    """For a command that reads the user's files and has no --store."""
    from skillopt.store.store import DEFAULT_STORE
    from skillopt.workflows.versions.writing import finish_interrupted

    finish_interrupted(Path(os.environ.get("SKILLOPT_STORE") or DEFAULT_STORE))
