"""One candidate's runs, summed up by task and dimension."""

import math
from collections.abc import Sequence
from typing import Any

from skillopt.config.settings import Config
from skillopt.core import formulas
from skillopt.core.artifact import Artifact
from skillopt.core.figures import DimensionStats, EvaluationStats, StaticScore, TaskStats
from skillopt.measure.cells import Score, Stage
from skillopt.measure.paired import pooled_variance, t_quantile


def evaluation_stats(
    scores: Sequence[Score], *, stage: Stage, candidate: Artifact, static: StaticScore, config: Config
) -> EvaluationStats:
    """Under `race` the LCBs use the variance pooled over these tasks, and Student's t."""
    by_task = qualities(scores)
    if not config.search.rules.pools_noise:
        margins = {name: formulas.ci95(values) for name, values in by_task.items() if values}
    else:
        variance, df = pooled_variance(by_task.values())
        one_run = t_quantile(df, 0.975) * math.sqrt(variance) if df else 0.0
        margins = {name: one_run / math.sqrt(len(values)) for name, values in by_task.items() if values}
    tasks = [_task_stats(name, values, margins.get(name, 0.0), static, config) for name, values in by_task.items()]
    return EvaluationStats(
        cycle=stage.cycle,
        role=stage.role,
        candidate=candidate.id,
        **over_tasks(tasks),
        dimensions=_dimension_stats(scores),
        static_score=static.static,
        overfit_penalty=static.overfit,
        trials_skipped=sum(score.quality is None for score in scores),
    )


def over_tasks(tasks: list[TaskStats]) -> dict[str, Any]:
    """The fields of an evaluation that follow from its tasks' figures."""
    return {
        "tasks": tasks,
        "quality_lcb_mean": _mean_of_known([task.lcb for task in tasks]),
        "blended_mean": _mean_of_known([task.blended for task in tasks]),
    }


def qualities(scores: Sequence[Score]) -> dict[str, list[float]]:
    """By task, in order of appearance. A task whose runs were all skipped has an empty list."""
    by_task: dict[str, list[float]] = {}
    for score in scores:
        values = by_task.setdefault(score.cell.task, [])
        if score.quality is not None:
            values.append(score.quality)
    return by_task


def _task_stats(name: str, values: Sequence[float], ci95: float, static: StaticScore, config: Config) -> TaskStats:
    if not values:
        return TaskStats(name=name, n=0, mean=None, std=None, ci95=None, lcb=None, blended=None)
    mean, weights = formulas.mean(values), config.scoring
    blended = formulas.blended(
        mean - ci95, static.static, static.overfit, weights.quality_weight, weights.static_weight
    )
    std = math.sqrt(formulas.variance(values))
    return TaskStats(name=name, n=len(values), mean=mean, std=std, ci95=ci95, lcb=mean - ci95, blended=blended)


def _dimension_stats(scores: Sequence[Score]) -> list[DimensionStats]:
    by_name: dict[str, list[float]] = {}
    for score in scores:
        for name, value in score.dimensions.items():
            by_name.setdefault(name, []).append(value)
    return [
        DimensionStats(name=name, mean=formulas.mean(values), std=math.sqrt(formulas.variance(values)))
        for name, values in by_name.items()
    ]


def _mean_of_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return formulas.mean(known) if known else None
