"""A verdict in plain words."""

from collections.abc import Sequence
from typing import Literal

from skillopt.core.figures import Change, Verdict

Setting = Literal["search", "comparison"]

NAMES_SHOWN = 5
HOPELESS_RUNS = 100


def explained(verdict: Verdict, setting: Setting, left_out: int) -> Verdict:
    """Fills in the summary, the notes and the next step. `left_out` counts tasks that the budget did not cover."""
    words = {
        "summary": _summary(verdict, setting),
        "notes": _notes(verdict, setting, left_out),
        "next_step": _next_step(verdict, setting),
    }
    return verdict.model_copy(update=words)


def _summary(verdict: Verdict, setting: Setting) -> str:
    where = _where(verdict, setting)
    if verdict.gain is None:
        return f"Inconclusive: nothing was scored on both sides of {where}."
    figures = (
        f"quality went from {verdict.before:.2f} to {verdict.after:.2f} ({verdict.gain:+.3f}, "
        f"{100 * (1 - verdict.alpha):.4g}% interval {verdict.ci_low:+.3f} to {verdict.ci_high:+.3f})"
    )
    if verdict.outcome == "improved":
        return f"Better on {where}: {figures}."
    if verdict.outcome == "regressed":
        if dropped := _having("regressed", [*verdict.tasks, *verdict.dimensions]):
            return f"Worse on {_names(dropped)}; on {where}, {figures}."
        return f"Worse on {where}: {figures}."
    if unscored := _having("unscored", verdict.tasks):
        return f"Inconclusive on {where}: {_names(unscored)} could not be scored on both sides; elsewhere {figures}."
    return f"No proven difference on {where}: {figures}."


def _where(verdict: Verdict, setting: Setting) -> str:
    count = sum(task.in_scope for task in verdict.tasks)
    if setting == "comparison":
        return "this task" if count == 1 else f"these {count} tasks"
    if verdict.scope == "held_out":
        return f"{_counted(count, 'task')} that the search never saw"
    return f"the {_counted(count, 'task')} that it was tuned on"


def _notes(verdict: Verdict, setting: Setting, left_out: int) -> list[str]:
    notes = [
        f"{kind} {item.name} regressed: from {item.before:.2f} to {item.after:.2f}, by more than chance explains."
        for kind, items in (("Task", verdict.tasks), ("Dimension", verdict.dimensions))
        for item in _having("regressed", items)
    ]
    if suspects := _having("suspect", [*verdict.tasks, *verdict.dimensions]):
        notes.append(f"Scored lower, on too few runs to tell from chance: {_names(suspects)}.")
    if unscored := _having("unscored", verdict.tasks):
        notes.append(f"Not scored on both sides, which rules out a claim of improvement: {_names(unscored)}.")
    if left_out:
        notes.append(f"The budget did not cover {_counted(left_out, 'other task')}, left out at random beforehand.")
    if verdict.attempt > 1:
        notes.append(
            f"This is verdict {verdict.attempt} on these tasks, so a gain must reach p < {verdict.alpha:.2g}: "
            "trying again must not turn luck into proof."
        )
    if verdict.model_written_tasks:
        total = sum(task.in_scope for task in verdict.tasks)
        notes.append(f"Written by a model: {verdict.model_written_tasks} of the {_counted(total, 'task')}.")
        if 0 < verdict.source_tasks < total:
            notes.append(f"All {total} stem from {_counted(verdict.source_tasks, 'task')}, so they cover less ground.")
    if setting == "search" and verdict.scope == "these_tasks" and verdict.outcome == "improved":
        notes.append("The runs were new but the tasks were not, so the gain may not carry over to other tasks.")
    return notes


def _next_step(verdict: Verdict, setting: Setting) -> str:
    if verdict.outcome == "regressed":
        return "Keep the earlier version, and read the runs that scored lower to see what the change broke."
    if verdict.outcome == "improved":
        if setting == "comparison":
            return "Keep the change."
        return "Review the edits with `skillopt diff`, then adopt them with `skillopt apply`."
    if verdict.gain is None or _having("unscored", verdict.tasks):
        return "See why trials were skipped, fix that or raise the budget, and run again."
    if verdict.runs_needed is None and verdict.gain:
        return "One run a side cannot show the noise. Raise the budget and run again."
    if verdict.runs_needed is None or verdict.runs_needed > HOPELESS_RUNS:
        return "Any difference is too small to prove at a sensible cost. Harder tasks would leave more room for one."
    versions = "the two versions" if setting == "comparison" else "your version and the finalist in the output folder"
    return (
        f"If the {'gain' if verdict.gain > 0 else 'loss'} is as large as it looks, about {verdict.runs_needed} runs "
        f"per task and side would show it: run `skillopt compare` on {versions} with "
        f"`--set optimization.runs_per_task={verdict.runs_needed}`."
    ) + " If that proves a gain, `skillopt apply` takes it." * (setting == "search" and verdict.gain > 0)


def _having(status: str, changes: Sequence[Change]) -> list[Change]:
    return [item for item in changes if item.status == status]


def _names(changes: Sequence[Change]) -> str:
    worst_first = sorted(changes, key=lambda item: item.gain or 0.0)
    shown = ", ".join(item.name for item in worst_first[:NAMES_SHOWN])
    return shown if len(changes) <= NAMES_SHOWN else f"{shown} and {len(changes) - NAMES_SHOWN} more"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
