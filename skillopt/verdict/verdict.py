"""The verdict: two arms on new runs, in numbers fixed beforehand."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

from skillopt.core.figures import Change, Verdict
from skillopt.core.formulas import mean
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Cell, Score, Stage, Trials
from skillopt.measure.paired import Difference, Pair, across_tasks_p_value, paired_difference, t_quantile
from skillopt.verdict import gate
from skillopt.verdict.gate import ALPHA, Subject
from skillopt.verdict.sizing import Scope, verdict_size
from skillopt.verdict.wording import Setting, explained

PURPOSES: tuple[Literal["original", "finalist"], ...] = ("original", "finalist")
COMPARISON_PAIRS = 32
SECOND_LOOK_RUNS = (5, 8)  # fewest that are worth sharing between suspects, and most
MOST_SUSPECTS = 4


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
    names, stage = [task.name for task in tasks], Stage(cycle, "verdict")
    scores = trials.run(_cells((before, after), names, range(runs)), stage)
    first, dimensions = _task_subjects(scores, names), _dimension_subjects(scores, names)
    regressed = gate.confirmed_drops([*first, *dimensions], gate.FIRST_LOOK_ALPHA)
    pairs = [subject.pairs[0] for subject in first if subject.difference]
    overall = paired_difference(pairs) if pairs else None
    worse = overall is not None and overall.p_drop < ALPHA / 2

    suspects = [] if regressed else gate.by_suspicion([*first, *tuned])
    second = _second_look((before, after), suspects, runs, trials, stage)
    regressed += gate.confirmed_drops(list(second.values()), gate.SECOND_LOOK_ALPHA)

    low, high = overall.interval(level(attempt)) if overall else (None, None)
    better = low is not None and low > 0 and len(pairs) == len(names)
    status = partial(gate.status_of, regressed=regressed, better_overall=better)
    verdict = Verdict(
        outcome="regressed" if regressed or worse else "improved" if better else "inconclusive",
        scope=scope,
        gain=overall.gain if overall else None,
        ci_low=low,
        ci_high=high,
        p_value=overall.p_value if overall else None,
        alpha=level(attempt),
        attempt=attempt,
        before=mean([mean(scores) for scores, _ in pairs]) if pairs else None,
        after=mean([mean(scores) for _, scores in pairs]) if pairs else None,
        runs_per_task=runs,
        tasks=[gate.change(subject, status(subject, second_looks=second)) for subject in first]
        + _tuned_changes(tuned, regressed, second),
        dimensions=[gate.change(subject, status(subject, second_looks={})) for subject in dimensions],
        model_written_tasks=sum(task.model_written for task in tasks),
        source_tasks=len({task.drafted_from or task.name for task in tasks}),
        across_tasks_p_value=across_tasks_p_value(pairs),
        summary="",
        next_step="",
    )
    if verdict.outcome == "inconclusive" and overall:
        verdict.runs_needed = _runs_needed(overall, runs, level(attempt))
    return explained(verdict, setting, left_out)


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


def _cells(arms: tuple[Arm, Arm], tasks: Sequence[str], runs: range) -> list[Cell]:
    """Interleaved, and taking turns to go first, so that drift or the end of the budget hits both alike."""
    both = list(zip(arms, PURPOSES, strict=True))
    return [
        Cell(arm, task, run, purpose)
        for run in runs
        for position, task in enumerate(tasks)
        for arm, purpose in (both[::-1] if (run + position) % 2 else both)
    ]


def _second_look(
    arms: tuple[Arm, Arm], suspects: Sequence[Subject], first_run: int, trials: Trials, stage: Stage
) -> dict[str, Subject]:
    fewest, most = SECOND_LOOK_RUNS
    pairs = trials.affordable() // 2
    names = [subject.name for subject in suspects[: max(1, min(MOST_SUSPECTS, pairs // fewest))]]
    if not names or pairs < 3:
        return {}
    runs = range(first_run, first_run + min(most, pairs // len(names)))
    scores = trials.run(_cells(arms, names, runs), stage)
    return {subject.name: subject for subject in _task_subjects(scores, names)}


def _tuned_changes(tuned: Sequence[Subject], regressed: Sequence[Subject], second: dict[str, Subject]) -> list[Change]:
    """Shown from new runs where there are any. The search's own runs picked the finalist, so they prove no gain."""
    changes = []
    for subject in tuned:
        status = gate.status_of(subject, regressed, second)
        looked = second.get(subject.name)
        shown = looked if looked and looked.difference else subject
        changes.append(gate.change(shown, "unchanged" if status == "improved" else status, in_scope=False))
    return changes


def _task_subjects(scores: Sequence[Score], tasks: Sequence[str]) -> list[Subject]:
    pairs = _pairs(tasks, [(score.cell, score.quality) for score in scores])
    return [gate.task_subject(name, pair) for name, pair in zip(tasks, pairs, strict=True)]


def _dimension_subjects(scores: Sequence[Score], tasks: Sequence[str]) -> list[Subject]:
    return [
        gate.dimension_subject(name, _pairs(tasks, [(score.cell, score.dimensions.get(name)) for score in scores]))
        for name in dict.fromkeys(name for score in scores for name in score.dimensions)
    ]


def _pairs(tasks: Sequence[str], values: Sequence[tuple[Cell, float | None]]) -> list[Pair]:
    pairs: dict[str, tuple[list[float], list[float]]] = {name: ([], []) for name in tasks}
    for cell, value in values:
        if value is not None:
            pairs[cell.task][PURPOSES.index(cell.purpose)].append(value)
    return list(pairs.values())


def _runs_needed(overall: Difference, runs: int, alpha: float) -> int | None:
    """To find a difference of the observed size 4 times in 5."""
    if not overall.gain or math.isinf(overall.error):
        return None
    factor = t_quantile(math.inf, 1 - alpha / 2) + t_quantile(math.inf, 0.8)
    return max(runs + 1, math.ceil(runs * (factor * overall.error / overall.gain) ** 2))
