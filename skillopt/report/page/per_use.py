"""What one use of each side takes: the agent's work, without the judge's."""

from collections.abc import Sequence
from dataclasses import dataclass

from skillopt.core.formulas import mean
from skillopt.core.results import EvalResult, OptimizeResult, Usage
from skillopt.core.trials import TrialRecord
from skillopt.report.page.trials import PageColumn, PageTrials
from skillopt.report.stored import Result


@dataclass(frozen=True)
class PerUse:
    usages: dict[PageColumn, Usage]  # of one side, or of both if they ran the same tasks
    is_lopsided: bool = False  # there are two sides, and they ran different tasks

    @property
    def is_paired(self) -> bool:
        return len(self.usages) == 2

    @property
    def side(self) -> PageColumn:
        """The later one."""
        return list(self.usages)[-1]

    def growth(self, field: str) -> float | None:
        if not self.is_paired:
            return None
        before, after = (getattr(usage, field) for usage in self.usages.values())
        return after / before - 1 if before and after is not None else None


def per_use(result: Result, trials: PageTrials) -> PerUse:
    before, after = (_records(trials, side) for side in ("before", "after"))
    if isinstance(result, EvalResult):
        if not (shared := [task for task in before if task in after]):
            return PerUse({"after": result.usage})
        without, with_skill = ([each for task in shared for each in side[task]] for side in (before, after))
        nothing = result.usage.model_copy(update={"load_rate": None, "skill_lines": 0, "skill_characters": 0})
        return PerUse({"before": _of(without, nothing), "after": _of(with_skill, result.usage)})
    if isinstance(result, OptimizeResult) and result.finalist == result.original:
        return PerUse({"before": result.before})
    one_sided = (bool(task.n_before) != bool(task.n_after) for task in result.verdict.tasks if task.in_scope)
    if before.keys() != after.keys() or any(one_sided):
        return PerUse({"after": result.after}, is_lopsided=True)
    return PerUse({"before": result.before, "after": result.after})


def _records(trials: PageTrials, side: PageColumn) -> dict[str, list[TrialRecord]]:
    """By task, outside the search."""
    found: dict[str, list[TrialRecord]] = {}
    for trial in trials.by_id.values():
        if trial.side == side and trial.record and not trial.in_search:
            found.setdefault(trial.entry.task, []).append(trial.record)
    return found


def _of(records: Sequence[TrialRecord], sized: Usage) -> Usage:
    costs = [record.cost_usd for record in records if record.cost_usd is not None]
    return sized.model_copy(
        update={
            "runs": len(records),
            "tokens": mean([record.total_tokens for record in records]),
            "seconds": mean([record.duration_s for record in records]),
            "cost_usd": mean(costs) if len(costs) == len(records) else None,
        }
    )
