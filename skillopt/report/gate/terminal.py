"""A gate's result on stdout."""

from collections.abc import Sequence

from skillopt.core.console import plain_console
from skillopt.core.gate_results import GatePlan, GateResult
from skillopt.core.text import one_line
from skillopt.report.gate.tables import STANDINGS, headline, shortfalls, skills_table, task_lines
from skillopt.report.printing import print_table, print_totals
from skillopt.report.tables import routing_table

_COLOURS = {"passed": "green", "regressed": "red", "incomplete": "yellow"}
_LINE_CHARACTERS = 400


def print_gate(result: GateResult) -> None:
    console, verdict = plain_console(), result.verdict
    print_table(console, skills_table(result.skills, result.tasks))
    print_table(console, routing_table(result.routing, ("base", "change")))
    for task in shortfalls(result):
        console.print(f"{task.full_name}: {STANDINGS[task.standing]}", style="bold")
        for line in task_lines(task):
            console.print(f"  {one_line(line, _LINE_CHARACTERS)}")
    console.print(f"Gate: {headline(result)}", style=f"bold {_COLOURS[result.status]}")
    console.print(verdict.summary)
    for note in verdict.notes:
        console.print(f"- {note}")
    if verdict.next_step:
        console.print(f"Next: {verdict.next_step}")
    if result.run_id:
        print_totals(console, result)
    else:  # a run shows them as it goes
        _print_warnings(result.warnings)


def print_plan(plan: GatePlan) -> None:
    console = plain_console()
    print_table(console, skills_table(plan.skills, None))
    console.print(plan.summary)
    for note in plan.notes:
        console.print(f"- {note}")
    _print_warnings(plan.warnings)
    console.print("Dry run: nothing was spent.")


def _print_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        plain_console(stderr=True).print(f"warning: {warning}", style="yellow")
