"""The rows of a verdict's tables, each badge on the line of the figures that it rests on."""

from collections.abc import Iterator
from dataclasses import dataclass

from skillopt.core.figures import Change, Verdict
from skillopt.core.gate_results import GateResult
from skillopt.report.badges import MEANINGS, change_badge
from skillopt.report.gate.tables import STANDINGS
from skillopt.report.page.trials import PageTrials, TaskTrials, TrialColumn
from skillopt.verdict import gate

_ORDER = list(MEANINGS)


@dataclass(frozen=True)
class ChangeRow:
    change: Change
    badge: str  # empty: it is on the next row
    is_further: bool = False  # the runs of a second look, under the task's own


def task_rows(verdict: Verdict, result: object, trials: PageTrials) -> list[ChangeRow]:
    """Worst first, and under each badge the largest move first."""

    def rank(rows: list[ChangeRow]) -> tuple[int, float, float]:
        return _ORDER.index(rows[-1].badge), -abs(rows[0].change.gain or 0), rows[0].change.after or 0

    gated = result.tasks if isinstance(result, GateResult) else []
    standings = {task.full_name: STANDINGS[task.standing] for task in gated}
    by_task = [
        [ChangeRow(change, standings[change.name])]
        if change.name in standings
        else list(_with_further_runs(change, trials.tasks.get(change.name)))
        for change in verdict.tasks
    ]
    return [row for rows in sorted(by_task, key=rank) for row in rows]


def dimension_rows(verdict: Verdict) -> list[ChangeRow]:
    return [ChangeRow(change, change_badge(change, gate.DIMENSION_THRESHOLD)) for change in verdict.dimensions]


def _with_further_runs(change: Change, task: TaskTrials | None) -> Iterator[ChangeRow]:
    """A second look's runs are not in a task's own figures, yet they decide what became of its drop."""
    badge = change_badge(change)
    is_sure_at_first = change.status == "regressed" and change.ci_high is not None and change.ci_high < 0
    is_drop = change.status in ("regressed", "suspect") or badge == "cleared"
    if task and task.measured and is_drop and not is_sure_at_first:
        pair = _past(change.n_before, task.column("before")), _past(change.n_after, task.column("after"))
        if all(pair):
            further = gate.change(gate.task_subject(change.name, pair), change.status, in_scope=change.in_scope)
            yield ChangeRow(change, "")
            yield ChangeRow(further, change_badge(further) if change.status == "suspect" else badge, is_further=True)
            return
    yield ChangeRow(change, badge)


def _past(count: int, column: TrialColumn) -> list[float]:
    entries = sorted((trial.entry for trial in column.trials), key=lambda entry: entry.run)
    return [entry.quality for entry in entries if entry.quality is not None][count:]
