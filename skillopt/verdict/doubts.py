"""What a higher score can hide: rare failures, and a judge that rewards length."""

import math
from collections.abc import Sequence

from skillopt.core.formulas import TOP_SCORE, mean
from skillopt.measure.cells import Score
from skillopt.measure.paired import paired_difference
from skillopt.verdict.levels import ALPHA
from skillopt.verdict.sides import pairs_by_task

UNSEEN_FAILURES = 1.3  # so many runs' worth of failures may be missing from a sample by luck
MOST_UNSEEN_RATE = 0.065  # a few runs must still be able to prove a large gain
PER_EXTRA_FAILURE = 2  # times the variance that it brings itself
LONGER = 1.05  # times the earlier length
_SUBSTANCE = ("task_completion", "correctness")


def doubted_error(error: float, quality: float, runs: int, extra_failures: int = 0, steady_runs: int = 0) -> float:
    """The standard error of a gain, widened because a failure costs a whole score and is seldom seen.

    Noise that is well above one failure's worth covers unseen failures already, so the larger of the two all but
    decides. A side that has failed more often probably fails more often still, so each extra failure adds to that.
    """
    unseen = quality * min(MOST_UNSEEN_RATE, UNSEEN_FAILURES / (runs + (0 if extra_failures else steady_runs)))
    seen = quality * math.sqrt(PER_EXTRA_FAILURE * extra_failures) / runs
    return math.hypot((error**4 + unseen**4) ** 0.25, seen)


def failures(scores: Sequence[Score], purpose: str) -> int:
    return sum(score.status == "agent_failed" and score.cell.purpose == purpose for score in scores)


def extra_failures(scores: Sequence[Score]) -> int:
    return max(0, failures(scores, "finalist") - failures(scores, "original"))


def growth(scores: Sequence[Score]) -> float:
    """The length of the answers after, as a multiple of that before; 1 if it is not known."""
    pairs = [pair for pair in pairs_by_task(scores, lambda score: score.answer_chars).values() if all(pair)]
    before, after = (math.fsum(mean(pair[side]) for pair in pairs) for side in (0, 1))
    return after / before if before else 1.0


def is_style_only(scores: Sequence[Score]) -> bool:
    """Whether the answers grew longer, and nothing but their style shows a gain."""
    if growth(scores) < LONGER or not any(score.dimensions for score in scores):
        return False
    pairs = [pair for pair in pairs_by_task(scores, _substance).values() if all(pair)]
    return not pairs or 1 - paired_difference(pairs).p_drop > ALPHA


def _substance(score: Score) -> float | None:
    """The share of its findings and checks that a run met; if it has none, its grades for getting the task right."""
    if score.status == "agent_failed":
        return 0.0
    grades = [score.dimensions[name] / TOP_SCORE for name in _SUBSTANCE if name in score.dimensions]
    return mean(values) if (values := score.criteria or grades) else None
