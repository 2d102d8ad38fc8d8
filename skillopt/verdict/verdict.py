"""The verdict: two arms on new runs, in numbers that do not follow the gain."""

import math
from collections.abc import Sequence

from skillopt.core.figures import Change, Verdict
from skillopt.core.formulas import mean
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Trials
from skillopt.measure.paired import Difference, across_tasks_p_value, t_quantile
from skillopt.verdict import gate
from skillopt.verdict.advice import Setting
from skillopt.verdict.doubts import is_style_only
from skillopt.verdict.gate import Subject
from skillopt.verdict.levels import level
from skillopt.verdict.looks import Design, Looks, take_looks
from skillopt.verdict.missing import sure_status
from skillopt.verdict.reading import Reading
from skillopt.verdict.shorter import pairs_for, saving
from skillopt.verdict.sizing import AMPLE_PAIRS, Scope, VerdictSize, first_grid
from skillopt.verdict.wording import explained

COMPARISON_PAIRS = 32


def compare_arms(
    before: Arm, after: Arm, tasks: Sequence[Task], *, runs: int, trials: Trials, attempt: int = 1
) -> Verdict:
    """Compares two arms on every task. Tasks that seem to have dropped get more runs, if the budget allows."""
    design = Design((before, after), tasks, runs * len(tasks), lambda: trials.affordable() // 2, attempt)
    return reach_verdict(design, trials, "comparison", "these_tasks")


def comparison_runs(task_count: int, affordable: int) -> int:
    """Runs per task and side when the user names no number."""
    wanted = max(3, min(8, math.ceil(COMPARISON_PAIRS / task_count)))
    return max(1, min(wanted, first_grid(task_count, affordable // 2) // task_count))


def whole_budget(
    arms: tuple[Arm, Arm], tasks: Sequence[Task], size: VerdictSize, trials: Trials, *, test: int
) -> Design:
    """A look that takes all the trials that are left, if it has a use for them."""
    first = min(size.pairs, first_grid(size.tasks, max(1, trials.affordable() // 2)))
    return Design(arms, tasks, first, lambda: trials.affordable() // 2, test, max(size.pairs, AMPLE_PAIRS))


def reach_verdict(design: Design, trials: Trials, setting: Setting, scope: Scope, left_out: int = 0) -> Verdict:
    """`left_out` counts the tasks that the budget did not cover."""
    looks = take_looks(design, trials)
    seen, undecided, tasks = looks.seen, looks.undecided, design.tasks
    overall, pairs, alpha = seen.overall, seen.pairs, seen.bar.alpha
    low, high = overall.interval(alpha) if overall else (None, None)
    statuses = map(sure_status, seen.statuses(), looks.worst.statuses(), looks.best.statuses())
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
        attempt=looks.sizes[0].test,
        looks=len(looks.sizes),
        look_sizes=looks.sizes,
        before=mean([mean(scores) for scores, _ in pairs]) if pairs else None,
        after=mean([mean(scores) for _, scores in pairs]) if pairs else None,
        runs_per_task=looks.sizes[-1].pairs // len(tasks),
        tasks=changes[: len(tasks)] + _tuned_changes(design.tuned, seen, looks.best),
        dimensions=changes[len(tasks) :],
        findings=_lost_findings(looks),
        model_written_tasks=sum(task.model_written for task in tasks),
        source_tasks=len({task.drafted_from or task.name for task in tasks}),
        across_tasks_p_value=across_tasks_p_value(pairs),
        summary="",
        next_step="",
    )
    if design.margin is not None:
        _as_shorter(verdict, design, looks)
    elif verdict.outcome == "improved":
        is_tuned, across = setting == "search" and scope == "these_tasks", verdict.across_tasks_p_value
        verdict.generalizes = not is_tuned and across is not None and across < alpha
        verdict.style_only = is_style_only(looks.grid)
    elif verdict.outcome == "inconclusive" and overall and not undecided:
        verdict.runs_needed = _runs_needed(overall, looks.sizes[-1].pairs / len(tasks), alpha)
    return explained(verdict, setting, left_out, looks.scores)


def _as_shorter(verdict: Verdict, design: Design, looks: Looks) -> None:
    (before, after), margin, overall = (arm.artifact for arm in design.arms), design.margin, looks.seen.overall
    assert before and after and margin is not None
    verdict.claim, verdict.margin, verdict.saving = "shorter", margin, saving(before, after, looks.grid)
    for change in (*verdict.tasks, *verdict.dimensions):
        change.status = "unchanged" if change.status == "improved" else change.status  # no gain is claimed
    verdict.slip = design.slip
    if verdict.outcome == "inconclusive" and overall and not verdict.undecided and overall.gain > -margin:
        pairs = pairs_for(margin + min(0.0, overall.gain), looks.seen.noise, level(design.test + 1), design.slip)
        verdict.runs_needed = math.ceil(max(pairs, design.pairs + 1) / len(design.tasks))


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


def _lost_findings(looks: Looks) -> list[Change]:
    seen, sure = looks.seen, {subject.name for subject in looks.best.regressed}
    in_grid = {subject.name: subject for subject in seen.findings}
    changes = []
    for subject in {**seen.second, **in_grid}.values():
        status = gate.status_of(subject, seen.regressed, seen.second)
        if isinstance(subject, gate.FindingSubject) and status in ("regressed", "suspect"):
            changes.append(gate.change(subject, status if subject.name in sure else "suspect"))
    return changes


def _runs_needed(overall: Difference, runs: float, alpha: float) -> int | None:
    """To find a difference of the observed size 4 times in 5."""
    if not overall.gain or math.isinf(overall.error):
        return None
    factor = t_quantile(math.inf, 1 - alpha / 2) + t_quantile(math.inf, 0.8)
    return max(int(runs) + 1, math.ceil(runs * (factor * overall.error / overall.gain) ** 2))
