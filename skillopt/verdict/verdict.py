"""The verdict: two arms on new runs, in numbers fixed beforehand."""

import math
from collections.abc import Sequence

from skillopt.core.figures import Change, Verdict
from skillopt.core.formulas import mean
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Stage, Trials
from skillopt.measure.paired import Difference, across_tasks_p_value, t_quantile
from skillopt.verdict import gate
from skillopt.verdict.advice import Setting
from skillopt.verdict.gate import ALPHA, Subject
from skillopt.verdict.looks import take_looks
from skillopt.verdict.missing import sure_status
from skillopt.verdict.reading import Reading
from skillopt.verdict.sizing import Scope, verdict_size
from skillopt.verdict.wording import explained

COMPARISON_PAIRS = 32


def compare_arms(
    before: Arm, after: Arm, tasks: Sequence[Task], *, runs: int, trials: Trials, attempt: int = 1
) -> Verdict:
    """Compares two arms on every task. Tasks that seem to have dropped get more runs, if the budget allows."""
    return reach_verdict(before, after, tasks, runs=runs, trials=trials, attempt=attempt, setting="comparison")


def comparison_runs(task_count: int, affordable: int) -> int:
    """Runs per task and side when the user names no number."""
    wanted = max(3, min(8, math.ceil(COMPARISON_PAIRS / task_count)))
    return min(wanted, verdict_size(task_count, affordable).runs)


def level(attempt: int) -> float:
    """Shrinks so fast that all attempts together claim a false gain under 5% of the time."""
    return ALPHA / attempt**2


def reach_verdict(
    before: Arm,
    after: Arm,
    tasks: Sequence[Task],
    *,
    runs: int,
    trials: Trials,
    attempt: int,
    setting: Setting = "search",
    scope: Scope = "these_tasks",
    cycle: int = 0,
    tuned: Sequence[Subject] = (),
    left_out: int = 0,
) -> Verdict:
    """`tuned` holds what the search saw of tasks outside the scope. It can raise a suspicion, never confirm one."""
    alpha = level(attempt)
    looks = take_looks((before, after), tasks, runs, tuned, trials, Stage(cycle, "verdict"), alpha)
    seen, worst, best, undecided = looks.seen, looks.worst, looks.best, looks.undecided
    overall, pairs = seen.overall, seen.pairs
    low, high = overall.interval(alpha) if overall else (None, None)
    statuses = map(sure_status, seen.statuses(), worst.statuses(), best.statuses())
    changes = list(map(gate.change, [*seen.tasks, *seen.dimensions], statuses))
    verdict = Verdict(
        outcome="inconclusive" if undecided else seen.outcome,
        undecided=undecided,
        scope=scope,
        gain=overall.gain if overall else None,
        ci_low=low,
        ci_high=high,
        p_value=overall.p_value if overall else None,
        alpha=alpha,
        attempt=attempt,
        before=mean([mean(scores) for scores, _ in pairs]) if pairs else None,
        after=mean([mean(scores) for _, scores in pairs]) if pairs else None,
        runs_per_task=runs,
        tasks=changes[: len(tasks)] + _tuned_changes(tuned, seen, best),
        dimensions=changes[len(tasks) :],
        model_written_tasks=sum(task.model_written for task in tasks),
        source_tasks=len({task.drafted_from or task.name for task in tasks}),
        across_tasks_p_value=across_tasks_p_value(pairs),
        summary="",
        next_step="",
    )
    if verdict.outcome == "inconclusive" and overall and not undecided:
        verdict.runs_needed = _runs_needed(overall, runs, alpha)
    return explained(verdict, setting, left_out, looks.scores)


def unchanged(scope: Scope, attempt: int, summary: str, next_step: str) -> Verdict:
    """The finalist is the original, so its gain is zero without a trial."""
    return Verdict(
        outcome="inconclusive",
        scope=scope,
        gain=0.0,
        ci_low=0.0,
        ci_high=0.0,
        p_value=1.0,
        alpha=level(attempt),
        attempt=attempt,
        before=None,
        after=None,
        runs_per_task=0,
        tasks=[],
        dimensions=[],
        summary=summary,
        next_step=next_step,
    )


def _tuned_changes(tuned: Sequence[Subject], seen: Reading, best: Reading) -> list[Change]:
    """Shown from new runs where there are any. The search's own runs picked the finalist, so they prove no gain."""
    changes = []
    for subject in tuned:
        status, at_best = (gate.status_of(subject, reading.regressed, reading.second) for reading in (seen, best))
        looked = seen.second.get(subject.name)
        shown = looked if looked and looked.difference else subject
        changes.append(gate.change(shown, sure_status(status, "unchanged", at_best), in_scope=False))
    return changes


def _runs_needed(overall: Difference, runs: int, alpha: float) -> int | None:
    """To find a difference of the observed size 4 times in 5."""
    if not overall.gain or math.isinf(overall.error):
        return None
    factor = t_quantile(math.inf, 1 - alpha / 2) + t_quantile(math.inf, 0.8)
    return max(runs + 1, math.ceil(runs * (factor * overall.error / overall.gain) ** 2))
