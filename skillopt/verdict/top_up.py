"""More runs for an inconclusive verdict, which is then tested again on all that it has."""

from collections.abc import Sequence

from skillopt.core.figures import Change, Look, Verdict
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Trials
from skillopt.verdict.advice import Setting
from skillopt.verdict.gate import Subject, task_subject
from skillopt.verdict.looks import Design
from skillopt.verdict.shorter import pair_trials
from skillopt.verdict.sizing import first_grid, top_up_trials
from skillopt.verdict.verdict import reach_verdict


def top_up(
    earlier: Verdict,
    before: Arm,
    after: Arm,
    tasks: Sequence[Task],
    *,
    more: int,
    test: int,
    trials: Trials,
    setting: Setting,
    cycle: int = 0,
) -> Verdict:
    """Asks again for the earlier runs, and for at most `more` new ones. `test` counts all tests on these tasks."""
    by_name = {task.name: task for task in tasks}
    on_trial = [by_name[task.name] for task in earlier.tasks if task.in_scope]
    tuned = [task for task in earlier.tasks if not task.in_scope]
    looks, new_pairs = _looks(earlier), more // pair_trials(earlier.margin)
    first = first_grid(len(on_trial), new_pairs)
    design = Design(
        (before, after),
        on_trial,
        looks[-1].pairs + first,
        spare_pairs=lambda: new_pairs - first,
        test=test,
        most_pairs=looks[-1].pairs + new_pairs,
        earlier=looks,
        tuned=[_as_subject(task) for task in tuned if task.status == "suspect"],
        cycle=cycle,
        margin=earlier.margin,
        slip=earlier.slip or 1.0,
    )
    verdict = reach_verdict(design, trials, setting, earlier.scope)
    verdict.tasks += [task for task in tuned if task.status != "suspect"]
    return verdict


def smallest_top_up(verdict: Verdict) -> int:
    """In trials: a pair of each task."""
    return pair_trials(verdict.margin) * sum(task.in_scope for task in verdict.tasks)


def advised_top_up(verdict: Verdict) -> int:
    return top_up_trials(_looks(verdict)[-1].pairs, verdict.margin)


def _looks(verdict: Verdict) -> list[Look]:
    pairs = verdict.runs_per_task * sum(task.in_scope for task in verdict.tasks)
    return verdict.look_sizes or [Look(pairs=pairs, test=verdict.attempt)]


def _as_subject(task: Change) -> Subject:
    """Its means are all that a suspicion needs."""
    return task_subject(task.name, ([task.before or 0.0] * task.n_before, [task.after or 0.0] * task.n_after))
