"""Tokens, time and cost of one side of a comparison."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from skillopt.core.results import Usage
from skillopt.core.tasks import Task
from skillopt.core.trials import TrialRecord
from skillopt.measure.cells import Score
from skillopt.store.store import Store


def records_of(scores: Iterable[Score], store: Store) -> list[tuple[str, TrialRecord]]:
    """Each trial that has a result, with the name of its task."""
    found = ((score.cell.task, store.trial_record(score.trial_id)) for score in scores if score.status != "skipped")
    return [(task, record) for task, record in found if record]


def usage(scores: Iterable[Score], skill_text: str, tasks: Sequence[Task], store: Store) -> Usage:
    runs = records_of(scores, store)
    stays_out = {task.name for task in tasks if task.should_trigger is False}
    costs = [record.cost_usd for _, record in runs if record.cost_usd is not None]
    return Usage(
        runs=len(runs),
        tokens=_mean([record.total_tokens for _, record in runs]),
        seconds=_mean([record.duration_s for _, record in runs]),
        cost_usd=_mean(costs) if len(costs) == len(runs) else None,
        load_rate=_mean([record.skill_loaded for task, record in runs if task not in stays_out]),
        skill_lines=len(skill_text.splitlines()),
        skill_characters=len(skill_text),
    )


def _mean(values: Sequence[float]) -> float | None:
    return round(fmean(values), 6) if values else None
