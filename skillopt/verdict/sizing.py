"""How the trials are shared between the search and the verdict."""

import math
from dataclasses import dataclass
from typing import Literal

from skillopt.measure.paired import ASSUMED_NOISE

Scope = Literal["held_out", "these_tasks"]

VERDICT_SHARE = 1 / 3
SECOND_LOOK_SHARE = 0.2  # of the verdict's trials, for tasks that seem to have dropped
FEWEST_PAIRS = 5  # with this many runs a side, a uniform gain is significant however they are spread over tasks
MOST_RUNS = 16
GAIN_WORTH_FINDING = 0.04
POWER_FACTOR = 2.8  # a gain of this many standard errors is found 4 times in 5 at the 5% level


@dataclass(frozen=True)
class VerdictSize:
    tasks: int  # fewer than those in scope when the budget cannot cover one run of each
    runs: int

    @property
    def trials(self) -> int:
        return 2 * self.tasks * self.runs

    def detectable_gain(self, noise: float) -> float:
        return POWER_FACTOR * noise * math.sqrt(2 / (self.tasks * self.runs))


def verdict_size(task_count: int, affordable: int, noise: float = ASSUMED_NOISE) -> VerdictSize:
    """The largest useful grid that leaves room for a second look at suspect tasks."""
    pairs = max(int(affordable * (1 - SECOND_LOOK_SHARE) / 2), min(affordable // 2, FEWEST_PAIRS), 1)
    if affordable < 2 * task_count:
        return VerdictSize(pairs, 1)
    fewest = min(math.ceil(FEWEST_PAIRS / task_count), affordable // (2 * task_count))
    return VerdictSize(task_count, min(max(pairs // task_count, fewest), _most_useful_runs(task_count, noise)))


def verdict_reserve(task_count: int, total: int, noise: float = ASSUMED_NOISE) -> int:
    """How many of a run's `total` trials the search must leave alone."""
    pairs = total * VERDICT_SHARE * (1 - SECOND_LOOK_SHARE) / 2
    runs = min(
        max(round(pairs / task_count), math.ceil(FEWEST_PAIRS / task_count)), _most_useful_runs(task_count, noise)
    )
    wanted = math.ceil(2 * task_count * runs / (1 - SECOND_LOOK_SHARE))
    return min(wanted, total // 2)  # past that, the verdict samples its tasks


def smallest_verdict(task_count: int) -> int:
    return 2 * min(task_count, FEWEST_PAIRS) * math.ceil(FEWEST_PAIRS / task_count)


def _most_useful_runs(task_count: int, noise: float) -> int:
    pairs = 2 * (POWER_FACTOR * noise / GAIN_WORTH_FINDING) ** 2
    fewest = 4 if task_count <= 16 else 2  # even without noise, a gain on a single task takes four runs to prove
    return max(fewest, min(MOST_RUNS, math.ceil(pairs / task_count)))
