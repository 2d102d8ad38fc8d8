"""A gate's result, from what its tasks showed."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from skillopt.core.failures import OVER_BUDGET
from skillopt.core.figures import Change, Verdict
from skillopt.core.formulas import mean
from skillopt.core.gate_results import GatedTask, GateResult, Miss, Sensitivity, Standing
from skillopt.core.results import SkippedTask
from skillopt.core.text import plural, some
from skillopt.measure.cells import Score
from skillopt.verdict.no_regression.evidence import FALSE_ALARMS, Rule
from skillopt.verdict.no_regression.inquiry import Inquiry, is_met
from skillopt.verdict.no_regression.rounds import STOPPED, rule_of
from skillopt.workflows.failures import detail_of
from skillopt.workflows.gate import wording
from skillopt.workflows.gate.plan import RunPlan

_GAPS = {STOPPED: "The gate was stopped first.", OVER_BUDGET: "The cap did not cover all the runs that it needs."}
_STATUS: dict[Standing, Any] = {
    "regressed": "regressed",
    "suspect": "suspect",
    "unexamined": "suspect",
    "not_run": "unscored",
}


def sensitivity_of(rule: Rule) -> Sensitivity:
    return Sensitivity(
        screening_runs=rule.screening_runs,
        caught_4_in_5=rule.miss_rate_caught(0.8),
        caught_half=rule.miss_rate_caught(0.5),
    )


def gate_result(plan: RunPlan, inquiries: Sequence[Inquiry], of_run: dict[str, Any], stop: str = "") -> GateResult:
    """`of_run` has the fields of every comparison, and `stop` is the error that ended it early."""
    rule = rule_of(inquiries, plan.screening_runs)
    broken = [(subject, each) for subject in plan.subjects for each in subject.after.skipped_tasks]
    tasks = [_gated(each, rule) for each in inquiries]
    tasks += [
        GatedTask(skill=subject.name, name=each.task, standing="not_run", detail=f"{each.cause}; {each.fix}")
        for subject, each in broken
    ]
    standings = {task.standing for task in tasks}
    status = "regressed" if "regressed" in standings else "incomplete" if "not_run" in standings else "passed"
    # One more suspect than there were: the task that would have had the regression.
    is_compared = any(each.before and each.screening for each in inquiries)
    sensitivity = sensitivity_of(Rule(rule.suspects + 1, rule.screening_runs)) if is_compared else None
    verdict = Verdict(
        claim="no_regression",
        outcome="regressed" if status == "regressed" else "inconclusive",
        undecided=status == "incomplete",
        scope="these_tasks",
        **dict.fromkeys(("gain", "ci_low", "ci_high", "p_value", "before", "after")),
        alpha=FALSE_ALARMS,
        attempt=1,
        runs_per_task=plan.screening_runs if inquiries else 0,
        tasks=[_task_change(each, rule) for each in inquiries],
        dimensions=[],
        findings=list(_finding_changes(tasks)),
        summary=wording.summary(plan, tasks),
        notes=wording.notes(plan, tasks, sensitivity),
        next_step=stop or wording.next_step(status, _cap_to_finish(plan, inquiries, rule, of_run)),
    )
    skipped = [SkippedTask(**each.model_dump() | {"task": subject.task_name(each.task)}) for subject, each in broken]
    return GateResult(
        **of_run,
        skipped_tasks=skipped,
        verdict=verdict,
        status=status,
        base=plan.change.ref,
        base_commit=plan.change.commit,
        skills=plan.skills,
        tasks=tasks,
        sensitivity=sensitivity,
    )


def _cap_to_finish(plan: RunPlan, inquiries: Sequence[Inquiry], rule: Rule, of_run: dict[str, Any]) -> str:
    """A setting that would screen what the cap cut and confirm each open suspect, at the prices so far."""
    left = sum(
        plan.screening_runs - len(each.screening) + 2 * rule.pairs_to_confirm(each.evidence) * each.is_suspect
        for each in inquiries
        if each.gap == OVER_BUDGET
    )
    if not left:
        return ""
    budget, spent, paid_for = plan.config.budget, of_run["cost_usd"], of_run["trials"].with_result
    if budget.max_trials and paid_for >= budget.max_trials:
        return f"budget.max_trials={paid_for + left}"
    price = spent / paid_for if spent else budget.trial_allowance
    return f"budget.max_usd={math.ceil(budget.max_usd + left * price + budget.trial_allowance)}"


def _gated(inquiry: Inquiry, rule: Rule) -> GatedTask:
    (before, after), standing = inquiry.scores, inquiry.standing(rule)
    return GatedTask(
        skill=inquiry.skill,
        name=inquiry.task.name.removeprefix(f"{inquiry.skill}/"),
        standing=standing,
        runs_before=len(before),
        runs_after=len(after),
        seconds=round(sum(score.record.duration_s for score in (*before, *after) if score.record), 1),
        misses=[_miss(criterion, before, after) for criterion in inquiry.at_fault(rule)],
        detail=_why_not_run(inquiry) if standing == "not_run" else _not_loaded(inquiry) * (standing != "passed"),
    )


def _why_not_run(inquiry: Inquiry) -> str:
    if inquiry.gap:
        return _GAPS.get(inquiry.gap) or detail_of(inquiry.gap)
    if limit := inquiry.limit_of_base:
        return f"Runs of the base did not finish, so there is nothing to compare with. {detail_of(limit)}"
    return f"The agent failed in every run. {detail_of(inquiry.screening[0].reason)}"


def _not_loaded(inquiry: Inquiry) -> str:
    records = [score.record for score in inquiry.scores[1] if score.record and score.status == "scored"]
    without = [record for record in records if not record.skill_loaded]
    if not without or inquiry.task.should_trigger is False:
        return ""
    others = some(name for record in without for name in record.other_skills)
    instead = f"; the agent loaded {others}" if others else ""
    return f"The skill did not load in {len(without)} of the change's {plural(len(records), 'run')}{instead}."


def _miss(criterion: str, before: Sequence[Score], after: Sequence[Score]) -> Miss:
    old, new = ([met for each in side if (met := is_met(each, criterion)) is not None] for side in (before, after))
    missed = next(score for score in after if is_met(score, criterion) is False)
    return Miss(
        text=criterion,
        met_before=sum(old),
        runs_before=len(old),
        met_after=sum(new),
        runs_after=len(new),
        reason=_reason(missed, criterion),
    )


def _reason(score: Score, criterion: str) -> str:
    if score.judgment is None:
        return (score.record and score.record.detail) or detail_of(score.reason)
    reasons = {each.finding: each.evidence for each in score.judgment.findings if each.missed}
    reasons |= {each.name: each.detail for each in score.judgment.checks}
    lowest = min(score.judgment.dimensions.values(), key=lambda each: each.score, default=None)
    return reasons.get(criterion, lowest.reason if lowest else "")


def _task_change(inquiry: Inquiry, rule: Rule) -> Change:
    before, after = ([score.quality or 0.0 for score in side] for side in inquiry.scores)
    return _change(inquiry.task.name, before, after, inquiry.standing(rule))


def _finding_changes(tasks: Sequence[GatedTask]) -> Iterator[Change]:
    for task in tasks:
        for miss in task.misses if task.standing in ("regressed", "suspect") else ():
            before = [float(run < miss.met_before) for run in range(miss.runs_before)]
            after = [float(run < miss.met_after) for run in range(miss.runs_after)]
            yield _change(f"{task.full_name}: {miss.text}", before, after, task.standing)


def _change(name: str, before: Sequence[float], after: Sequence[float], standing: Standing) -> Change:
    """With no interval: the runs were chosen by their results."""
    return Change(
        name=name,
        before=mean(before) if before else None,
        after=mean(after) if after else None,
        n_before=len(before),
        n_after=len(after),
        gain=mean(after) - mean(before) if before and after else None,
        ci_low=None,
        ci_high=None,
        status=_STATUS.get(standing, "unchanged"),
    )
