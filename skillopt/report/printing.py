"""What every kind of result prints alike: its tables and its totals."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table

from skillopt.core.results import EvalResult, RunResult, SkippedTask
from skillopt.core.text import dollars, plural, seconds
from skillopt.report.tables import TextTable


def print_totals(console: Console, result: RunResult) -> None:
    _print_skipped(console, result.skipped_tasks)
    for each in result.failures:
        what = "skipped" if each.status == "skipped" else "scored 0"
        side = "" if each.side == "skill" else f"{each.side.capitalize()}: "
        console.print(f"{side}{plural(each.trials, 'trial')} {what} ({each.reason}). {each.detail}", style="yellow")
    if isinstance(result, EvalResult) and result.has_gaps:
        console.print("Repeating the command, without --fresh, keeps what is done and tries the skipped trials again.")
    answered = [f"{role} {' and '.join(models)}" for role, models in result.resolved_models.items()]
    if answered:
        cli = f" Claude CLI {result.cli_version}." if result.cli_version else ""
        console.print(f"Answered by: {', '.join(answered)}.{cli}")
    trials = result.trials
    now = "" if result.spent_now_usd == result.cost_usd else f" ({dollars(result.spent_now_usd)} of it spent now)"
    console.print(
        f"Trials: {trials.total} ({trials.executed} run, {trials.reused} reused, {trials.skipped} skipped). "
        f"Cost: {dollars(result.cost_usd)}{now}. Time: {seconds(result.seconds)}."
    )
    if result.lost_usd:
        console.print(f"Attempts that failed or were cut off cost about {dollars(result.lost_usd)}.")
    if result.scripted:
        console.print("These figures come from a scripted model, not a real one.", style="yellow")


def _print_skipped(console: Console, skipped: Sequence[SkippedTask]) -> None:
    if skipped:
        console.print(f"This result leaves out {plural(len(skipped), 'task')} that could not run:", style="yellow")
    for each in skipped:
        console.print(f"- {each.task}: {each.cause}", style="yellow")


def print_table(console: Console, table: TextTable, *, figures: bool = False) -> None:
    """Nothing if it has no rows. `figures`: all columns but the first are set to the right."""
    grid = Table(box=None, pad_edge=False, padding=(0, 1))
    for position, header in enumerate(table.headers):
        grid.add_column(header, justify="right" if position and figures else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*row)
    if table.rows:
        console.print(grid)
