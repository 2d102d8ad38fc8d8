"""One run as a single page that needs no network and runs no script."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from skillopt.core import text
from skillopt.core.atomic import replacing
from skillopt.core.failures import BY_JUDGE, OVER_BUDGET, REASONS
from skillopt.core.figures import Verdict
from skillopt.core.results import OptimizeResult
from skillopt.report import badges, charts
from skillopt.report.conversations import Conversations
from skillopt.report.findings import runs_met
from skillopt.report.lineage import edits_in_mixtures
from skillopt.report.page import criteria
from skillopt.report.page.change_rows import dimension_rows, task_rows
from skillopt.report.page.edits import page_edits
from skillopt.report.page.loading import Loading
from skillopt.report.page.per_use import per_use
from skillopt.report.page.sides import page_sides
from skillopt.report.page.trials import PageTrials, criteria_of
from skillopt.report.stored import find_run, result_of, verdict_of
from skillopt.report.weak_findings import weak_findings
from skillopt.store.records import RunRecord, SpendEntry
from skillopt.store.store import Store
from skillopt.verdict.advice import PREFER_A, PREFER_B

_FILTERS = "score signed count percent seconds dollars plural moment some shorten one_line"
_OUTDATED_ADVICE = {"Keep the earlier version": PREFER_A, "Keep the change": PREFER_B}  # it took B for the newer


def write_report(store: Store, run_id: str, path: Path) -> None:
    page = _page(store, find_run(store, run_id))
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        _templates().get_template("report.html").stream(page).dump(file, "utf-8")


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("skillopt.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {name: getattr(text, name) for name in _FILTERS.split()}
    templates.filters |= {
        "runs_met": runs_met,
        "criteria_of": criteria_of,
        "readable": criteria.readable,
        "cause": _cause,
    }
    return templates


def _page(store: Store, run: RunRecord) -> dict[str, Any]:
    result, trials, sides = result_of(store, run), PageTrials(store, run), page_sides(run)
    verdict = verdict_of(result)
    lost = verdict.findings if verdict else []
    findings = criteria.criterion_rows(result, trials, lost)
    tasks = task_rows(verdict, result, trials) if verdict else []
    return {
        "run": run,
        "result": result,
        "verdict": verdict,
        "next_step": _next_step(verdict, run) if verdict else "",
        "is_comparison": run.kind not in ("optimize", "eval"),
        "labels": {"before": sides[0].label, "after": sides[1].label, "edited": "with edits"},
        "names": {"before": sides[0].name, "after": sides[1].name, "edited": ""},
        "trials": trials,
        "task_rows": tasks,
        "task_badges": {row.change.name: row.badge for row in tasks},
        "dimension_rows": dimension_rows(verdict) if verdict else [],
        "findings": findings,
        "finding_groups": criteria.finding_groups(findings, lost, trials),
        "most_findings": criteria.MOST_ROWS,
        "lost_findings": {change.name: word for change in lost if (word := badges.FINDING_BADGES.get(change.status))},
        "weak_findings": weak_findings(result),
        "loading": Loading(trials, has_skill_before=run.kind != "eval") if run.target == "skill" else None,
        "use": per_use(result, trials) if result else None,
        "edits": page_edits(store, run, result, trials),
        "mixtures": edits_in_mixtures(result) if isinstance(result, OptimizeResult) else {},
        "conversations": Conversations(store, [trial.entry for trial in trials.shown]),
        "unscored": _unscored(trials),
        "spend": store.entries(run.run_id, SpendEntry),
        "badges": badges,
        "charts": charts,
    }


def _next_step(verdict: Verdict, run: RunRecord) -> str:
    corrected = (new for old, new in _OUTDATED_ADVICE.items() if verdict.next_step.startswith(old))
    return next(corrected, verdict.next_step) if run.kind == "compare" else verdict.next_step


def _cause(reason: str) -> str:
    if reason == OVER_BUDGET:
        return "The budget did not reach it."
    known = REASONS.get(reason.removeprefix(BY_JUDGE))
    return "The judge gave no score. " * reason.startswith(BY_JUDGE) + (known.cause if known else "")


def _unscored(trials: PageTrials) -> list[tuple[str, str, str, Counter[str]]]:
    """Side, status and reason, with the count for each task."""
    groups: dict[tuple[str, str, str], Counter[str]] = {}
    for trial in trials.by_id.values():
        entry, side = trial.entry, "search" if trial.in_search else trial.side
        if entry.status != "scored":
            groups.setdefault((side, entry.status, entry.reason), Counter())[entry.task] += 1
    return [
        (*group, tasks) for group, tasks in sorted(groups.items(), key=lambda each: (each[0][0] != "before", each[0]))
    ]
