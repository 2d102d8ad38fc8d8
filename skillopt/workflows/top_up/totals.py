"""The result of a run after a top-up: the new verdict, and totals that cover the earlier trials and the new."""

from collections.abc import Iterable, Sequence
from typing import Any

from skillopt.core.costs import add_costs
from skillopt.core.figures import Verdict
from skillopt.core.judgment import Judgment
from skillopt.core.results import CompareResult, Costs, OptimizeResult, TrialCounts
from skillopt.core.tasks import Task
from skillopt.measure.books import Books
from skillopt.measure.cells import Arm, Cell, Score
from skillopt.measure.grid import Grid
from skillopt.store.records import Probe, RoleSpending, TopUp, TrialEntry
from skillopt.store.store import Store
from skillopt.workflows.failures import failures
from skillopt.workflows.findings import finding_rates
from skillopt.workflows.usage import usage

Arms = tuple[Arm, Arm]


def verdict_trials(entries: Iterable[TrialEntry], arms: Arms) -> dict[Cell, TrialEntry]:
    """Each cell's last entry."""
    cells = {}
    for entry in entries:
        if entry.purpose == "original":
            cells[Cell(arms[0], entry.task, entry.run, "original")] = entry
        elif entry.purpose == "finalist":
            cells[Cell(arms[1], entry.task, entry.run, "finalist")] = entry
    return cells


def topped_up_result(
    plan: TopUp, verdict: Verdict, arms: Arms, tasks: Sequence[Task], grid: Grid, books: Books, seconds: float
) -> CompareResult:
    earlier, entries = plan.earlier, books.store.entries(plan.run_id, TrialEntry)
    then, now = verdict_trials(entries[: plan.earlier_entries], arms), verdict_trials(entries, arms)
    costs, spent_now = _costs(plan, then.values(), now.values(), books), books.account.spent_now
    scores = list(grid.scores.values())
    ends = (Score(cell, entry.status, entry.quality, reason=entry.reason) for cell, entry in now.items())
    changes: dict[str, Any] = {
        "verdict": verdict,
        "trials": _counts(earlier.trials, then.values(), now.values(), grid.counts.executed),
        "failures": [*failures(ends, has_search=True), *(each for each in earlier.failures if each.side == "search")],
        "findings": [*(each for each in earlier.findings if each.side == "skill"), *finding_rates(scores, "")],
        "resolved_models": _merged(earlier.resolved_models, books.answerers.by_role),
        "costs": Costs(**{role: _rounded(usd) for role, usd in costs.items()}),
        "cost_usd": _rounded(add_costs(*costs.values())),
        "lost_usd": _rounded(earlier.lost_usd + books.account.spending.lost_usd),
        "spent_now_usd": _rounded(spent_now),
        "seconds": round(seconds, 1),
        "warnings": list(dict.fromkeys([*earlier.warnings, *books.progress.warnings])),
    }
    for side, purpose, arm in zip(("before", "after"), ("original", "finalist"), arms, strict=True):
        assert arm.artifact
        changes[side] = usage((score for score in scores if score.cell.purpose == purpose), arm.artifact, tasks)
    if isinstance(earlier, OptimizeResult):
        changes["adopted"] = earlier.adopted or verdict.outcome == "improved"
    return earlier.model_copy(update=changes)


def _counts(earlier: TrialCounts, then: Iterable[TrialEntry], now: Iterable[TrialEntry], executed: int) -> TrialCounts:
    old, new = ([entry.status for entry in entries] for entries in (then, now))
    total = earlier.total + len(new) - len(old)
    skipped = earlier.skipped + new.count("skipped") - old.count("skipped")
    return TrialCounts(total=total, executed=executed, reused=total - executed - skipped, skipped=skipped)


def _costs(plan: TopUp, then: Iterable[TrialEntry], now: Iterable[TrialEntry], books: Books) -> dict[str, float | None]:
    store, costs = books.store, plan.earlier.costs.model_dump()
    old, new = _paid(store, then), _paid(store, now)
    for role in ("agent", "judge"):
        probe = store.get(Probe, f"{plan.key}/{role}") or Probe(cost_usd=0.0)
        failed = books.account.spending.roles.get(role, RoleSpending()).failed_usd
        added = (usd for key, usd in new.items() if key[0] == role and key not in old)
        costs[role] = add_costs(costs[role], probe.cost_usd, failed, *added)
    return costs


def _paid(store: Store, entries: Iterable[TrialEntry]) -> dict[tuple[str, str], float | None]:
    """By role and trial."""
    paid = {}
    for entry in entries:
        if entry.ran and (record := store.trial_record(entry.trial_id)):
            paid["agent", entry.trial_id] = record.cost_usd
        if entry.judgment_key and (judgment := store.get(Judgment, entry.judgment_key)):
            paid["judge", entry.trial_id] = judgment.cost_usd
    return paid


def _merged(first: dict[str, list[str]], second: dict[str, list[str]]) -> dict[str, list[str]]:
    return {role: sorted({*first.get(role, ()), *second.get(role, ())}) for role in sorted({*first, *second})}


def _rounded(usd: float | None) -> float | None:
    return None if usd is None else round(usd, 6)
