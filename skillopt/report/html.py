"""One run as a single page that needs no network and runs no script."""

from collections import Counter
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from skillopt.core import text
from skillopt.core.artifact import Manifest
from skillopt.core.atomic import replacing
from skillopt.core.results import CompareResult, EvalResult, OptimizeResult
from skillopt.report import charts
from skillopt.report.changes import FileDiff, file_diffs
from skillopt.report.conversations import Conversations
from skillopt.report.findings import finding_rows, runs_met
from skillopt.report.lineage import edits_behind, edits_in_mixtures
from skillopt.report.stored import Result, find_run, result_of, trial_entries, verdict_of
from skillopt.report.weak_findings import weak_findings
from skillopt.store.records import RunRecord, SpendEntry, TrialEntry
from skillopt.store.store import Store

_SIDES = {"optimize": ("original", "finalist"), "compare": ("A", "B"), "eval": ("no skill", "with skill")}
_FILTERS = ("score", "signed", "count", "percent", "seconds", "dollars", "plural", "moment", "some", "shorten")
_DIFF_LINES = {"+": "added", "-": "removed", "@": "hunk", "\\": "hunk"}


def write_report(store: Store, run_id: str, path: Path) -> None:
    run = find_run(store, run_id)
    result = result_of(store, run)
    entries = trial_entries(store, run_id)
    page = {
        "run": run,
        "result": result,
        "verdict": verdict_of(result),
        "findings": finding_rows(result) if result else [],
        "weak_findings": weak_findings(result),
        "sides": _SIDES[run.kind],
        "charts": charts,
        "conversations": Conversations(store, run_id, entries),
        "settled": len(entries),
        "unscored": _unscored(entries, run),
        "spend": store.entries(run_id, SpendEntry),
        **_result_parts(store, result, run),
    }
    templates = Environment(
        loader=PackageLoader("skillopt.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {name: getattr(text, name) for name in _FILTERS} | {"runs_met": runs_met}
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        templates.get_template("report.html").stream(page).dump(file, "utf-8")


def _result_parts(store: Store, result: Result | None, run: RunRecord) -> dict[str, Any]:
    parts: dict[str, Any] = {"usages": [], "diff": [], "edits": [], "mixtures": {}}
    if isinstance(result, EvalResult):
        parts["usages"] = [result.usage]
    if isinstance(result, CompareResult):
        parts["usages"] = [result.before, result.after]
    if isinstance(result, OptimizeResult):
        finalist = run.manifest_of(result.candidate(result.finalist))
        parts |= {"diff": _diff(store, run, finalist), "edits": edits_behind(result, result.finalist)}
        parts["mixtures"] = edits_in_mixtures(result)
    elif run.compared:
        parts["diff"] = _diff(store, run, run.compared)
    return parts


def _diff(store: Store, run: RunRecord, after: Manifest) -> list[tuple[FileDiff, list[tuple[str, str]]]]:
    """Each file that differs, with the kind and text of its lines."""
    return [
        (file, [(_DIFF_LINES.get(line[0], "same"), line.rstrip("\r\n")) for line in (file.lines or [])[2:]])
        for file in file_diffs(store, run.entry, run.original, after)
    ]


def _unscored(entries: list[TrialEntry], run: RunRecord) -> list[tuple[str, str, str, Counter[str]]]:
    """Side, status and reason, with the count for each task."""
    before, after = _SIDES[run.kind]
    sides = {"original": before, "finalist": after, "search": "search" if run.kind == "optimize" else after}
    groups: dict[tuple[str, str, str], Counter[str]] = {}
    for entry in entries:
        if entry.status != "scored":
            groups.setdefault((sides[entry.purpose], entry.status, entry.reason), Counter())[entry.task] += 1
    return [(*group, tasks) for group, tasks in sorted(groups.items())]
