"""A verdict in plain words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from skillopt.core.figures import Change, Verdict
from skillopt.measure.cells import Score
from skillopt.verdict import shorter_wording
from skillopt.verdict.advice import Setting, next_step
from skillopt.verdict.doubts import extra_failures, failures, growth
from skillopt.verdict.levels import ALPHA
from skillopt.verdict.missing import missing

NAMES_SHOWN = 5
_SIDES = {"original": "Before", "finalist": "After"}


def explained(verdict: Verdict, setting: Setting, left_out: int, scores: Sequence[Score]) -> Verdict:
    """Fills in the summary, the notes and the next step. `left_out` counts tasks that the budget did not cover."""
    words = {
        "summary": _summary(verdict, setting, scores),
        "notes": [
            *(shorter_wording.notes(verdict, scores) if verdict.claim == "shorter" else ()),
            *_doubts(verdict, scores),
            *_missing_notes(verdict, scores),
            *_model_notes(scores),
            *_notes(verdict, setting, left_out),
        ],
        "next_step": next_step(verdict, setting, scores),
    }
    if verdict.claim == "shorter" and verdict.outcome != "improved" and not verdict.undecided:
        words["next_step"] = shorter_wording.next_step(verdict, scores)
    return verdict.model_copy(update=words)


def _summary(verdict: Verdict, setting: Setting, scores: Sequence[Score]) -> str:
    where = _where(verdict, setting)
    if verdict.gain is None:
        return f"Inconclusive: nothing was scored on both sides of {where}."
    figures = (
        f"quality went from {verdict.before:.2f} to {verdict.after:.2f} ({verdict.gain:+.3f}, "
        f"{100 * (1 - verdict.alpha):.4g}% interval {verdict.ci_low:+.3f} to {verdict.ci_high:+.3f})"
    )
    if verdict.claim == "shorter" and verdict.outcome != "regressed" and not verdict.undecided:
        return shorter_wording.summary(verdict, where, figures)
    if verdict.outcome == "improved":
        reach = "and likely on others like them" if verdict.generalizes else "but not shown to hold on other tasks"
        return f"Better on {where}, {reach}: {figures}."
    if verdict.outcome == "regressed":
        if dropped := _having("regressed", [*verdict.tasks, *verdict.dimensions]):
            return f"Worse on {_names(dropped)}; on {where}, {figures}."
        if lost := _having("regressed", verdict.findings):
            return f"Worse: it loses {_counted(len(lost), 'expected finding')}; on {where}, {figures}."
        return f"Worse on {where}: {figures}."
    if unscored := _having("unscored", verdict.tasks):
        return f"Inconclusive on {where}: {_names(unscored)} could not be scored on both sides; elsewhere {figures}."
    if verdict.undecided:
        return (
            f"Inconclusive on {where}: {len(missing(scores))} of the {len(scores)} runs got no score, and could "
            f"change the outcome. In the others, {figures}."
        )
    return f"No proven difference on {where}: {figures}."


def _where(verdict: Verdict, setting: Setting) -> str:
    count = sum(task.in_scope for task in verdict.tasks)
    if setting == "comparison" or verdict.claim == "shorter":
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
    notes += [
        f"A finding regressed: met in {item.before:.0%} of runs before and {item.after:.0%} after. {item.name}"
        for item in _having("regressed", verdict.findings)
    ]
    if suspects := _having("suspect", [*verdict.tasks, *verdict.dimensions]):
        notes.append(f"Scored lower, on too few runs to tell from chance: {_names(suspects)}.")
    if suspects := _having("suspect", verdict.findings):
        notes.append(f"Met less often, on too few runs to tell from chance: {_names(suspects, '; ')}")
    if unscored := _having("unscored", verdict.tasks):
        notes.append(f"Not scored on both sides, which rules out a claim of improvement: {_names(unscored)}.")
    if left_out:
        notes.append(f"The budget did not cover {_counted(left_out, 'other task')}, left out at random beforehand.")
    what = "a gain" if verdict.claim == "better" else "the claim"
    if verdict.looks > 1:
        notes.append(
            f"This is look {verdict.looks} at these runs, so {what} must reach p < {verdict.alpha:.2g}. All looks and "
            f"verdicts on these tasks together make a false claim under {ALPHA:.0%} of the time."
        )
    elif verdict.attempt > 1:
        notes.append(
            f"This is verdict {verdict.attempt} on these tasks, so {what} must reach p < {verdict.alpha:.2g}: "
            "trying again must not turn luck into proof."
        )
    if verdict.model_written_tasks:
        total = sum(task.in_scope for task in verdict.tasks)
        notes.append(f"Written by a model: {verdict.model_written_tasks} of the {_counted(total, 'task')}.")
        if 0 < verdict.source_tasks < total:
            notes.append(f"All {total} stem from {_counted(verdict.source_tasks, 'task')}, so they cover less ground.")
    if (setting, verdict.claim, verdict.scope, verdict.outcome) == ("search", "better", "these_tasks", "improved"):
        notes.append("The runs were new but the tasks were not, so the gain may not carry over to other tasks.")
    return notes


def _doubts(verdict: Verdict, scores: Sequence[Score]) -> Iterator[str]:
    if verdict.style_only:
        yield (
            f"Warning: the gain is in the judge's style dimensions alone, and the answers grew "
            f"{growth(scores) - 1:.0%} longer. Findings and checks show no gain, and judges often favour length."
        )
    if verdict.claim == "better" and extra_failures(scores) and (verdict.gain or 0) > 0:
        yield (
            f"The agent failed in {_counted(failures(scores, 'finalist'), 'run')} after and "
            f"{failures(scores, 'original')} before, so a gain needs more evidence, and the interval is wider."
        )


def _missing_notes(verdict: Verdict, scores: Sequence[Score]) -> Iterator[str]:
    for purpose, side in _SIDES.items():
        runs = [score for score in scores if score.cell.purpose == purpose]
        if reasons := Counter(score.reason for score in missing(runs)):
            why = ", ".join(f"{n} {reason}" if len(reasons) > 1 else reason for reason, n in sorted(reasons.items()))
            yield f"{side}: {reasons.total()} of {_counted(len(runs), 'run')} skipped ({why})."
    if missing(scores) and not verdict.undecided:
        yield "The outcome holds whatever the skipped runs would have scored."


def _model_notes(scores: Sequence[Score]) -> Iterator[str]:
    for agent in sorted({score.cell.arm.agent for score in scores}):
        records = [(score.cell.purpose, score.record) for score in scores if score.cell.arm.agent == agent]
        counts = Counter((model, side) for side, record in records if record for model in record.models)
        if len(models := sorted({model for model, _ in counts})) > 1:
            runs = (
                f"{model} in {counts[model, 'original']} before and {counts[model, 'finalist']} after"
                for model in models
            )
            yield f"The runs were not all answered by one model: {'; '.join(runs)}."


def _having(status: str, changes: Sequence[Change]) -> list[Change]:
    return [item for item in changes if item.status == status]


def _names(changes: Sequence[Change], between: str = ", ") -> str:
    worst_first = sorted(changes, key=lambda item: item.gain or 0.0)
    shown = between.join(item.name for item in worst_first[:NAMES_SHOWN])
    return shown if len(changes) <= NAMES_SHOWN else f"{shown} and {len(changes) - NAMES_SHOWN} more"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
