"""`skillopt gate`. A change that touches no skill is answered without importing what trials need."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skillopt.core.gate_results import GatePlan, GateResult
from skillopt.core.results import Costs, TrialCounts, Usage
from skillopt.workflows.gate.change import ChangeSet
from skillopt.workflows.gate.outcome import gate_result
from skillopt.workflows.gate.plan import Choices, RunPlan, plan_gate
from skillopt.workflows.gate.wording import notes, nothing_to_run
from skillopt.workflows.packing import bundle_folder
from skillopt.workflows.versions.writing import finish_interrupted


def gate(base: str, choices: Choices, report: Path | None, *, fresh: bool, wait: bool) -> GateResult:
    with _planned(base, choices) as plan:
        if plan.screening_trials:
            from skillopt.workflows.gate.running import run_gate

            return run_gate(plan, choices.store, choices.outputs, report, fresh=fresh, wait=wait)
        return gate_result(plan, (), _without_a_run(plan))


def rehearse_gate(base: str, choices: Choices) -> GatePlan:
    with _planned(base, choices) as plan:
        shown = GatePlan(
            base=base,
            base_commit=plan.change.commit,
            summary=nothing_to_run(plan),
            skills=plan.skills,
            screening_trials=plan.screening_trials,
            max_usd=plan.config.budget.max_usd,
            notes=notes(plan, (), None),
            warnings=list(plan.warnings),
        )
        if not plan.screening_trials:
            return shown
        from skillopt.workflows.gate.running import forecast_gate

        return forecast_gate(plan, shown, choices.store, choices.outputs)


@contextmanager
def _planned(base: str, choices: Choices) -> Iterator[RunPlan]:
    finish_interrupted(choices.store)
    with bundle_folder() as scratch:
        yield plan_gate(ChangeSet.since(base, scratch, choices.outputs), choices)


def _without_a_run(plan: RunPlan) -> dict[str, object]:
    unused = Usage(runs=0, tokens=None, seconds=None, cost_usd=None, load_rate=None, skill_lines=0, skill_characters=0)
    return {
        **dict.fromkeys(("run_id", "skill_name"), ""),
        **dict.fromkeys(("cost_usd", "spent_now_usd", "seconds"), 0.0),
        **dict.fromkeys(("before", "after"), unused),
        "models": {},
        "trials": TrialCounts(),
        "costs": Costs(),
        "warnings": plan.warnings,
    }
