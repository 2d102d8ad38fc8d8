"""`skillopt draft-tasks`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from skillopt.cli import options
from skillopt.core.errors import InputError
from skillopt.workflows.harder_size import MOST_COUNT

if TYPE_CHECKING:
    from skillopt.workflows.arguments import Arguments

_SUITE_SIZE = 20
_FROM_SESSIONS = "--from-sessions"
_NO_VALUE = "\0"  # which no real argument can hold
# The options that plain drafting has no use for, and the modes that do.
_MODES = {
    "--store": ("--harder", _FROM_SESSIONS),
    "--dry-run": ("--harder", _FROM_SESSIONS),
    "--wait": ("--harder",),
    "--skip-broken": ("--harder",),
    "--yes": (_FROM_SESSIONS,),
    "--list": (_FROM_SESSIONS,),
    "--json": (_FROM_SESSIONS,),
}

Count = Annotated[
    int | None,
    typer.Option(
        "--count",
        min=1,
        max=MOST_COUNT,
        help="How many tasks the suite should have in all, by default 20. With --harder, how many new ones to try.",
    ),
]
Harder = Annotated[bool, typer.Option("--harder", help="Try each draft, and keep those that the skill fails.")]
FromSessions = Annotated[
    str | None,
    typer.Option(
        _FROM_SESSIONS,
        metavar="[DIR]",
        help="Make tasks of this project's saved Claude Code sessions, in DIR or where Claude Code keeps them.",
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="With --from-sessions: send the excerpts without asking.")]
ListPrompts = Annotated[bool, typer.Option("--list", help="With --from-sessions: only list every prompt found.")]


class DraftCommand(TyperCommand):
    """Typer has no option whose value may be left out, so a bare `--from-sessions` is given one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = [
            f"{word}={_NO_VALUE}" if word == _FROM_SESSIONS and following.startswith("-") else word
            for word, following in zip(args, [*args[1:], "-"], strict=False)
        ]
        return super().parse_args(ctx, filled)


def draft_tasks(
    context: typer.Context,
    skill_dir: options.SkillDir = None,
    config: options.ConfigFile = None,
    evals: options.Evals = None,
    project_root: options.ProjectRoot = None,
    overrides: options.Overrides = None,
    count: Count = None,
    harder: Harder = False,
    from_sessions: FromSessions = None,
    yes: Yes = False,
    list_prompts: ListPrompts = False,
    as_json: options.AsJson = False,
    store: options.StoreDir = None,
    dry_run: options.DryRun = False,
    wait: options.Wait = False,
    skip_broken: options.SkipBroken = False,
) -> None:
    """Have a model add varied tasks to a small suite, in a new file for you to review."""
    _require_one_mode(_typed_flags(context))
    from skillopt.workflows.arguments import Arguments

    arguments = Arguments(config, evals, project_root, overrides or (), store, (), skip_broken)
    if harder:
        from skillopt.cli.draft_harder import draft_harder

        draft_harder(skill_dir, arguments, count=count, dry_run=dry_run, wait=wait)
    elif from_sessions is None:
        _grow(skill_dir, arguments, count or _SUITE_SIZE)
    else:
        from skillopt.cli import draft_sessions

        place = _sessions_place(from_sessions)
        if list_prompts:
            draft_sessions.list_prompts(skill_dir, arguments, place, as_json=as_json)
        else:
            draft_sessions.draft_from_sessions(
                skill_dir, arguments, place, count=count, dry_run=dry_run, yes=yes, as_json=as_json
            )


def _grow(skill_dir: Path | None, arguments: "Arguments", count: int) -> None:
    from skillopt.core.scripted import is_scripted
    from skillopt.core.text import dollars
    from skillopt.workflows.drafting import grow
    from skillopt.workflows.next_command import next_command

    inputs = arguments.read(skill_dir, allow_no_tasks=True, allow_broken_tasks=True)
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
    print(f"  {next_command('skillopt-run', skill_dir, arguments)}")


def _typed_flags(context: typer.Context) -> list[str]:
    """Not those from the environment: SKILLOPT_STORE may be set for other commands."""
    sources = ((each.opts[0], context.get_parameter_source(each.name or "")) for each in context.command.params)
    return [flag for flag, source in sources if source and source.name == "COMMANDLINE"]


def _require_one_mode(flags: list[str]) -> None:
    if "--harder" in flags and _FROM_SESSIONS in flags:
        raise InputError("--harder and --from-sessions are two ways to draft; run one, and then the other")
    for flag in flags:
        if (modes := _MODES.get(flag)) and not set(modes) & set(flags):
            raise InputError(f"{flag} has no effect without {' or '.join(modes)}; remove it")
        if "--list" in flags and flag in ("--yes", "--count"):
            raise InputError(f"{flag} has no effect with --list, which drafts nothing; remove one of them")


def _sessions_place(value: str) -> Path | None:
    if not value:  # as from a variable that is not set, which must not stand for all of the user's sessions
        raise InputError("the DIR of --from-sessions is empty; name a folder, or leave the value out")
    return None if value == _NO_VALUE else Path(os.path.expanduser(value))  # noqa: PTH111 (`~nobody` is no error)
