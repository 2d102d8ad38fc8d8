"""Tokens, time and cost of one arm."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from skillopt.core.artifact import Artifact
from skillopt.core.results import Usage
from skillopt.core.tasks import Task
from skillopt.measure.cells import Score


def usage(scores: Iterable[Score], artifact: Artifact, tasks: Sequence[Task]) -> Usage:
    runs = [(score.cell.task, score.record) for score in scores if score.record]
    stays_out = {task.name for task in tasks if task.should_trigger is False}
    costs = [record.cost_usd for _, record in runs if record.cost_usd is not None]
    return Usage(
        runs=len(runs),
        tokens=_mean([record.total_tokens for _, record in runs]),
        seconds=_mean([record.duration_s for _, record in runs]),
        cost_usd=_mean(costs) if len(costs) == len(runs) else None,
        load_rate=_mean([record.skill_loaded for task, record in runs if task not in stays_out]),
        skill_lines=len(artifact.text.splitlines()),
        skill_characters=len(artifact.text),
    )


def _mean(values: Sequence[float]) -> float | None:
    return round(fmean(values), 6) if values else None
