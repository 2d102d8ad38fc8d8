"""A run's trials that ended without a judgment, by side and reason."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from skillopt.core.failures import BY_JUDGE, OVER_BUDGET, REASONS, Failure
from skillopt.core.results import Failures
from skillopt.measure.cells import Score

Side = Literal["before", "after", "search", "skill"]


def failures(scores: Iterable[Score], *, has_search: bool) -> list[Failures]:
    sides: dict[str, Side] = {"original": "before", "finalist": "after", "search": "search" if has_search else "skill"}
    counts = Counter(
        (sides[score.cell.purpose], score.status, score.reason) for score in scores if score.status != "scored"
    )
    return [
        Failures(side=side, status=status, reason=reason, trials=trials, detail=detail_of(reason))
        for (side, status, reason), trials in sorted(counts.items())
    ]


def detail_of(reason: str) -> str:
    if reason == OVER_BUDGET:
        return "The cap, budget.max_usd, did not reach them."
    if reason.startswith(BY_JUDGE):
        return f"The judge gave no score. {REASONS[reason.removeprefix(BY_JUDGE)].cause}"
    return Failure(reason).detail
