"""The page's one table of findings and checks."""

from collections.abc import Iterator
from dataclasses import dataclass

from skillopt.core.figures import Change
from skillopt.core.results import FindingRate, RunResult
from skillopt.core.tasks import check_name
from skillopt.report.findings import FindingRow, finding_rows
from skillopt.report.page.trials import PageTrials, TrialColumn, criteria_of

MOST_ROWS = 1_000  # of each group
_LOADING_CHECKS = {
    check_name("should_trigger", "true"): "The skill loads.",
    check_name("should_trigger", "false"): "The skill stays out.",
}


@dataclass(frozen=True)
class FindingGroup:
    kind: str  # unrepeated: not scored on the later side
    rows: list[FindingRow]


def criterion_rows(result: RunResult | None, trials: PageTrials, lost: list[Change]) -> list[FindingRow]:
    """The result's own counts stand. The trials add checks, and the findings of a run that has no such counts."""
    rows = {(row.task, row.text): row for row in _from_trials(trials)}
    rows |= {(row.task, row.text): row for row in (finding_rows(result) if result else ())}
    named = {row.name for row in rows.values()}
    return [*rows.values(), *(_from_verdict(change, trials) for change in lost if change.name not in named)]


def finding_groups(rows: list[FindingRow], lost: list[Change], trials: PageTrials) -> list[FindingGroup]:
    """Each row is in one group, with the worst first."""
    confirmed = {change.name for change in lost if change.status == "regressed"}
    has_later_side = "after" in trials.sides or any(row.after for row in rows)
    failing = {task.name for task in trials.with_runs if task.column("after").failed}
    groups: dict[str, list[FindingRow]] = {kind: [] for kind in ("lost", "missed", "gained", "unrepeated", "met")}
    for row in sorted(rows, key=lambda row: (row.name not in confirmed, min(row.change, 0), row.share_met, -row.runs)):
        if row.after or not has_later_side:
            groups[_kind(row)].append(row)
        else:  # an agent that failed met nothing, though no judge says so
            groups["lost" if row.task in failing and row.share_met else "unrepeated"].append(row)
    groups["gained"].sort(key=lambda row: -row.change)
    return [FindingGroup(kind, found) for kind, found in groups.items() if found]


def readable(criterion: str) -> str:
    return _LOADING_CHECKS.get(criterion, criterion)


def _kind(row: FindingRow) -> str:
    if row.change < 0:
        return "lost"
    if row.share_met < 1:
        return "missed"
    return "gained" if row.change else "met"


def _from_trials(trials: PageTrials) -> Iterator[FindingRow]:
    def rate(task: str, text: str, column: TrialColumn) -> FindingRate | None:
        met, runs = column.tally(text)
        side = "after" if column.side == "after" else "before"
        return FindingRate(task=task, text=text, met=met, runs=runs, side=side) if runs else None

    for task in trials.with_runs:
        for text in criteria_of(task.columns):
            before, after = (rate(task.name, text, task.column(side)) for side in ("before", "after"))
            if before or after:
                yield FindingRow(task.name, text, before, after)


def _from_verdict(change: Change, trials: PageTrials) -> FindingRow:
    """Of something that a verdict tested as a finding, though no judgment names it."""
    task = max((name for name in trials.tasks if change.name.startswith(f"{name}: ")), key=len, default="")
    text = change.name.removeprefix(f"{task}: ")
    before, after = (
        FindingRate(task=task, text=text, met=round(share * runs), runs=runs, side="skill")
        if share is not None
        else None
        for share, runs in ((change.before, change.n_before), (change.after, change.n_after))
    )
    return FindingRow(task, text, before, after)
