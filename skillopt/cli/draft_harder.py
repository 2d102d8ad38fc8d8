"""`skillopt draft-tasks --harder`."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skillopt.workflows.arguments import Arguments


def draft_harder(path: Path | None, arguments: "Arguments", *, count: int | None, dry_run: bool, wait: bool) -> None:
    """`count` is how many new graded tasks to try."""
    from skillopt.core.console import plain_console
    from skillopt.store.store import DEFAULT_STORE
    from skillopt.workflows.arguments import as_path
    from skillopt.workflows.drafting.harder.files import write_selection
    from skillopt.workflows.drafting.harder.plan import plan_selection
    from skillopt.workflows.drafting.harder.selection import select_tasks
    from skillopt.workflows.drafting.harder.wording import plan_lines, result_lines, split_lines
    from skillopt.workflows.dry_run import rehearsed
    from skillopt.workflows.harder_size import DEFAULT_COUNT
    from skillopt.workflows.next_command import next_command
    from skillopt.workflows.request import RunRequest

    console, store = plain_console(), as_path(arguments.store) or DEFAULT_STORE
    inputs = rehearsed(arguments.read(path), store)
    request = RunRequest("eval", inputs, store, fresh=False, progress=True, wait=wait)
    plan = plan_selection(request, count or DEFAULT_COUNT)
    if dry_run:
        console.print("\n".join(plan_lines(plan)))
        return
    selection = select_tasks(plan)
    console.print("\n".join(result_lines(selection, plan, write_selection(selection, plan))))
    if kept := selection.with_fate("fails"):
        console.print("\n".join(split_lines(kept, arguments.read(path))))
        console.print(
            "Review each finding beside its quotation: a wrong one would teach the skill a wrong answer. Then:"
        )
        console.print(f"  {next_command('skillopt-run', path, arguments)}{' --skip-broken' * arguments.skip_broken}")
