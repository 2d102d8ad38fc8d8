"""Whether the original already passes its tasks, so that a search for a better one has nothing to find."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from skillopt.core.formulas import mean
from skillopt.measure.cells import Score

CEILING = 0.95  # of findings and checks met
WORTH_A_LOOK = 0.9  # in the first few runs
LEAST_QUALITY = 0.85  # a judge seldom gives every dimension full marks; under this, style leaves room
FEWEST_RUNS, FEWEST_OUTCOMES = 8, 16
MOST_RUNS = 4  # of one task
BATCH = 8


class Ceiling:
    """From the original's runs."""

    def __init__(self, scores: Iterable[Score]) -> None:
        asked = list(scores)
        self._asked = Counter(score.cell.task for score in asked)
        self._runs = [score for score in asked if score.quality is not None]
        self._outcomes = [met for score in self._runs for met in score.criteria]
        self._misses = Counter(
            (score.cell.task, name) for score in self._runs for name, met in score.named_criteria.items() if not met
        )

    @property
    def is_reached(self) -> bool:
        return self._is_near and not self._has_too_few_runs and mean(self._outcomes) >= CEILING

    @property
    def figures(self) -> str:
        return f"it met {sum(self._outcomes)} of {len(self._outcomes)} findings and checks in {len(self._runs)} runs"

    def next_runs(self, tasks: Sequence[str]) -> list[str]:
        """The tasks to run once more before that can be said. None, as soon as one falls short."""
        if not self._is_near:
            return []
        missed = {task for task, _ in self._misses}
        due = [task for task in tasks if self._asked[task] < 1 + (task in missed)]
        if not due and self._has_too_few_runs:
            fewest = min(self._asked[task] for task in tasks)
            due = [task for task in tasks if self._asked[task] == fewest < max(MOST_RUNS, FEWEST_RUNS / len(tasks))]
            due = due[: max(FEWEST_RUNS - len(self._runs), self._runs_for_more_outcomes)]
        return sorted(due, key=lambda task: task not in missed)[:BATCH]

    @property
    def _is_near(self) -> bool:
        """A finding that is missed twice is no slip, and something for a search to mend."""
        if (
            not self._runs
            or not all(score.criteria for score in self._runs)
            or max(self._misses.values(), default=0) >= 2
        ):
            return False
        quality = mean([score.quality or 0.0 for score in self._runs])
        return mean(self._outcomes) >= WORTH_A_LOOK and quality >= LEAST_QUALITY

    @property
    def _has_too_few_runs(self) -> bool:
        return len(self._runs) < FEWEST_RUNS or len(self._outcomes) < FEWEST_OUTCOMES

    @property
    def _runs_for_more_outcomes(self) -> int:
        return math.ceil(len(self._runs) * (FEWEST_OUTCOMES / len(self._outcomes) - 1))
