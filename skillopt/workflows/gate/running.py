"""Runs a plan's tasks in one session."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skillopt.core.artifact import SKILL_ENTRY, Artifact
from skillopt.core.errors import InfrastructureError
from skillopt.core.files import File
from skillopt.core.gate_results import GatePlan, GateResult
from skillopt.core.results import Usage
from skillopt.core.scripted import is_scripted
from skillopt.measure.cells import Arm
from skillopt.store.read_only import ReadOnlyStore
from skillopt.verdict.no_regression.evidence import Rule
from skillopt.verdict.no_regression.inquiry import Inquiry
from skillopt.verdict.no_regression.rounds import FinishedTrials, inquire
from skillopt.workflows.dry_run import rehearsed
from skillopt.workflows.forecast import require_budget, unspent_ledger
from skillopt.workflows.gate.outcome import gate_result, sensitivity_of
from skillopt.workflows.gate.plan import GatedSkill, RunPlan
from skillopt.workflows.gate.staging import staged_gate
from skillopt.workflows.gate.wording import notes, screening
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.output import require_writable_file
from skillopt.workflows.precedent import Precedent
from skillopt.workflows.request import RunRequest
from skillopt.workflows.session import Session, open_session, price_warnings
from skillopt.workflows.staging import without_failing_setups
from skillopt.workflows.usage import usage

_NAME = "changed skills"


def forecast_gate(plan: RunPlan, shown: GatePlan, store: Path, hidden: Sequence[Path]) -> GatePlan:
    inputs = _as_one(plan, store, hidden)
    ledger = unspent_ledger("gate", inputs)
    sensitivity = sensitivity_of(Rule(1, plan.screening_runs)) if plan.is_compared else None
    typical, measured = None if ledger.expected.unpriced else ledger.expected.trial, _last_price(plan, store)
    price = measured or typical
    found = {
        "summary": screening(plan, price, is_measured=bool(measured)),
        "usd_per_trial": price and round(price, 4),
        "sensitivity": sensitivity,
        "notes": notes(plan, (), sensitivity),
        "warnings": [*inputs.warnings, *price_warnings(ledger)],
    }
    return shown.model_copy(update=found)


def _last_price(plan: RunPlan, store: Path) -> float | None:
    """Of a trial in the latest gate with this model."""
    if not (store / "store.db").is_file():
        return None
    with ReadOnlyStore(store, _NAME) as stored:
        results = stored.all(GateResult)
    for result in reversed(results):
        is_alike = (result.scripted, result.models["agent"]) == (is_scripted(), plan.config.runner.model)
        if is_alike and result.cost_usd:
            return result.cost_usd / max(1, result.trials.with_result)
    return None


def run_gate(
    plan: RunPlan, store: Path, hidden: Sequence[Path], report: Path | None, *, fresh: bool, wait: bool
) -> GateResult:
    require_writable_file(report)
    subjects = [
        replace(each, after=without_failing_setups(each.after, store, hidden, progress=True)) for each in plan.subjects
    ]
    plan, change = replace(plan, subjects=subjects), plan.change
    inputs, after = _as_one(plan, store, hidden), _changed_files(plan, change.root)
    sides = (change.ref, "this change")
    request = RunRequest("gate", inputs, store, fresh, True, after=after, wait=wait, side_names=sides)
    running = [subject for subject in subjects if subject.after.tasks]
    with staged_gate(running, store, hidden, change.base_folder) as staging, open_session(request, staging) as session:
        inquiries = _inquiries(running, session)
        session.progress.expected_trials = plan.screening_trials
        stop = ""
        try:
            inquire(inquiries, session.grid, plan.screening_runs)
        except InfrastructureError as error:  # the reviewer is still owed what was found
            stop, inquiries = str(error), _inquiries(running, session)
            inquire(inquiries, FinishedTrials(session.grid.scores), plan.screening_runs)
        found = session.summary() | {"before": _usage(session, "original"), "after": _usage(session, "finalist")}
        result = gate_result(plan, inquiries, found, stop)
        if not stop:
            session.store.put(result.run_id, result)
        if report:
            from skillopt.report.html import write_report  # matplotlib takes a second

            write_report(session.store, result.run_id, report)
        session.progress.say(f"Report: {report}" if report else f"To read the runs: skillopt report {result.run_id}")
    return result


def _usage(session: Session, purpose: str) -> Usage:
    scores = (score for cell, score in session.grid.scores.items() if cell.purpose == purpose)
    return usage(scores, Artifact(_NAME, ""), list(session.grid.tasks.values()))


def _inquiries(subjects: Sequence[GatedSkill], session: Session) -> list[Inquiry]:
    return [
        Inquiry(
            subject.name,
            session.grid.tasks[subject.task_name(task.name)],
            Arm(subject.before.artifact, agent) if subject.before else None,
            Arm(subject.after.artifact, agent),
        )
        for agent, subject in enumerate(subjects)
        for task in subject.after.tasks
    ]


def _as_one(plan: RunPlan, store: Path, hidden: Sequence[Path]) -> Inputs:
    """To the store and the report, a gate compares the changed files on all the skills' tasks.

    It refuses a cap that would not cover the screening.
    """
    warned: dict[str, list[str]] = {}
    for subject in plan.subjects:
        for warning in rehearsed(subject.after, store, *hidden).warnings:
            warned.setdefault(warning, []).append(subject.name)
    inputs = replace(
        plan.subjects[0].after,
        config=plan.config,
        source=plan.change.root / SKILL_ENTRY,
        artifact=_changed_files(plan, plan.change.base_root),
        left_out=(),
        tasks=tuple(
            replace(task, name=each.task_name(task.name)) for each in plan.subjects for task in each.after.tasks
        ),
        warnings=(*plan.warnings, *(f"{', '.join(names)}: {warning}" for warning, names in warned.items())),
    )
    require_budget("gate", inputs, Precedent(), plan.screening_trials, "the runs that screen this change")
    return inputs


def _changed_files(plan: RunPlan, root: Path) -> Artifact:
    files = ((name, root / name) for name in map(plan.change.shown, plan.files))
    return Artifact(_NAME, "", tuple(File(name, path.read_bytes()) for name, path in files if path.is_file()))
