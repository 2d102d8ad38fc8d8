"""Results in plain words, on stdout."""

import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from skillopt.core.console import plain_console
from skillopt.core.figures import Verdict
from skillopt.core.results import CompareResult, EvalResult, OptimizeResult, Usage
from skillopt.core.text import count, dollars, one_line, percent, score, seconds, signed, some
from skillopt.farm.ray_job import in_job
from skillopt.report.badges import change_badge, lower_bound
from skillopt.report.findings import FindingRow, finding_rows, runs_met
from skillopt.report.printing import print_table, print_totals
from skillopt.report.sections import section_lines
from skillopt.report.tables import TextTable, routing_table
from skillopt.report.weak_findings import weak_finding_lines
from skillopt.store.store import DEFAULT_STORE
from skillopt.targets.shipping import report_in

_COLOURS = {"improved": "green", "regressed": "red", "inconclusive": "yellow"}
_FINDINGS_SHOWN = 5
_FINDING_CHARACTERS = 100


def print_optimize(result: OptimizeResult, store: Path | None = None) -> None:
    console = plain_console()
    for line in section_lines(result.sections, result.entry):
        console.print(line)
    _print_comparison(console, result)
    out = Path(result.out_dir)
    if result.finalist != result.original:
        original, finalist = result.candidate(result.original), result.candidate(result.finalist)
        changed = [*([result.entry] if finalist.text != original.text else []), *finalist.files]
        console.print(f"The finalist changes {some(changed)}.")
    if result.adopted:
        console.print(f"The new version: {out / result.entry}")
    elif result.unproven_finalist:
        console.print(f"{out / result.entry} is your original. The unproven finalist: {out / result.unproven_finalist}")
    else:
        console.print(f"{out / result.entry} is your original.")
    console.print(f"Report: {report_in(out)}")
    if result.finalist != result.original and not in_job():  # `fetch` gives the commands for the user's machine
        where = "" if store in (None, DEFAULT_STORE) else f" --store {shlex.quote(str(store))}"
        console.print(f"See the change: skillopt diff{where}")
        if result.verdict.outcome == "improved":
            console.print(f"Take it: skillopt apply{where}")


def print_compare(result: CompareResult) -> None:
    console = plain_console()
    if result.side_names:
        console.print("A (before) is {}, and B (after) is {}.".format(*result.side_names))
    if result.proof and result.proof.models["before"] != result.proof.models["after"]:
        console.print(
            f"Before is A, on {result.proof.models['before']}; after is B, on {result.proof.models['after']}."
        )
    _print_comparison(console, result)


def print_eval(result: EvalResult) -> None:
    console = plain_console()
    rows = [
        [task.name, str(task.n), score(task.mean), score(lower_bound(task)), percent(result.triggers.get(task.name))]
        for task in result.tasks
    ]
    columns = 5 if result.triggers else 4
    print_table(
        console,
        TextTable(["task", "runs", "mean", "lower bound", "loaded"][:columns], [row[:columns] for row in rows]),
        figures=True,
    )
    print_table(console, routing_table(result.routing))
    if result.dimensions:
        console.print("Dimensions (1-5): " + ", ".join(f"{each.name} {each.mean:.1f}" for each in result.dimensions))
    _print_missed(console, [row for row in finding_rows(result) if row.after])
    console.print(f"Quality: {score(result.quality)}", style="bold")
    used = result.usage
    loading = (
        f" The skill loaded in {percent(used.load_rate)} of the runs where it should."
        if result.target == "skill"
        else ""
    )
    console.print(f"Per run: {count(used.tokens)} tokens, {seconds(used.seconds)}, {dollars(used.cost_usd)}.{loading}")
    if result.vs_no_skill:
        console.print("\nBefore is no skill; after is this one.")
        _print_changed(console, finding_rows(result))
        for line in weak_finding_lines(result):
            console.print(line)
        _print_verdict(console, result.vs_no_skill, with_next_step=False)
    print_totals(console, result)


def _print_comparison(console: Console, result: CompareResult) -> None:
    if result.verdict.runs_per_task:
        _print_changed(console, finding_rows(result))
    else:  # the search found nothing to test
        _print_missed(console, finding_rows(result))
    print_table(console, routing_table(result.routing))
    _print_verdict(console, result.verdict, with_next_step=True)
    if result.after.runs and result.before != result.after:
        console.print(_usage_changes(result.before, result.after))
    print_totals(console, result)


def _print_verdict(console: Console, verdict: Verdict, *, with_next_step: bool) -> None:
    rows = [
        [
            task.name + ("" if task.in_scope else " (tuned on)"),
            score(task.before),
            score(task.after),
            signed(task.gain),
            change_badge(task),
        ]
        for task in verdict.tasks
        if task.in_scope or task.status in ("regressed", "suspect")
    ]
    print_table(console, TextTable(["task", "before", "after", "change", "status"], rows), figures=True)
    console.print(f"Verdict: {verdict.outcome}", style=f"bold {_COLOURS[verdict.outcome]}")
    console.print(verdict.summary)
    for note in verdict.notes:
        console.print(textwrap.indent(note, "- "))
    if with_next_step:
        console.print(f"Next: {verdict.next_step}")
    console.print()


def _print_missed(console: Console, rows: Sequence[FindingRow]) -> None:
    missed = sorted((row for row in rows if row.share_met < 1), key=lambda row: row.share_met)
    _print_findings(console, "missed most", [(f"met in {runs_met(row.after or row.before)}", row) for row in missed])


def _print_changed(console: Console, rows: Sequence[FindingRow]) -> None:
    """Losses first, so that gains cannot crowd them out."""
    changed = sorted((row for row in rows if row.change), key=lambda row: (row.change > 0, -abs(row.change)))
    lines = [(f"met in {runs_met(row.before)} -> {runs_met(row.after)}", row) for row in changed]
    _print_findings(console, "that changed", lines)


def _print_findings(console: Console, which: str, lines: Sequence[tuple[str, FindingRow]]) -> None:
    if lines:
        part = f" ({_FINDINGS_SHOWN} of {len(lines)}; the report has more)" if len(lines) > _FINDINGS_SHOWN else ""
        console.print(f"Findings {which}{part}:")
    for figures, row in lines[:_FINDINGS_SHOWN]:
        console.print(f"  {figures}  {row.task}: {one_line(row.text, _FINDING_CHARACTERS)}")


def _usage_changes(before: Usage, after: Usage) -> str:
    return (
        f"Entry file: {before.skill_lines} -> {after.skill_lines} lines. Per run: "
        f"{count(before.tokens)} -> {count(after.tokens)} tokens, "
        f"{seconds(before.seconds)} -> {seconds(after.seconds)}, "
        f"{dollars(before.cost_usd)} -> {dollars(after.cost_usd)}."
    )
