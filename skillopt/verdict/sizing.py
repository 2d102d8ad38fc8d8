"""How the trials are shared between the search and the verdict, and what a verdict of a given size can find."""

import math
from dataclasses import dataclass
from typing import Literal

from skillopt.measure.paired import ASSUMED_NOISE, t_quantile
from skillopt.verdict.doubts import doubted_error
from skillopt.verdict.levels import level
from skillopt.verdict.shorter import pair_trials

Scope = Literal["held_out", "these_tasks"]

VERDICT_SHARE = 0.4
SECOND_LOOK_SHARE = 0.2  # of the verdict's trials, run last, on tasks that seem to have dropped or else on all
FEWEST_PAIRS = 5  # with this many runs a side, a uniform gain is significant however they are spread over tasks
AMPLE_PAIRS = 56  # a verdict takes what the search leaves, up to this many runs a side or as many as are useful
MOST_RUNS = 16  # of a task, unless that is under AMPLE_PAIRS in all
GAIN_WORTH_FINDING = 0.04
POWER = 0.85  # aimed for, so that 4 in 5 remain once the gate and the least error have taken their part
TYPICAL_QUALITY = 0.6
TOP_UP_GROWTH = 2  # fixed, since a size that followed the observed gain would favour lucky verdicts


@dataclass(frozen=True)
class VerdictSize:
    tasks: int  # fewer than those in scope when the budget cannot cover one run of each
    runs: float  # a side, on average

    @property
    def pairs(self) -> int:
        return round(self.tasks * self.runs)

    def detectable_gain(self, noise: float, quality: float = TYPICAL_QUALITY, attempt: int = 1) -> float:
        """One that is found 4 times in 5, if every task has it."""
        whole, extra = divmod(self.pairs, self.tasks)
        error = noise * math.sqrt(2 * ((self.tasks - extra) / whole + extra / (whole + 1))) / self.tasks
        df = max(1, self.tasks - 1 if self.runs < 1.5 else 1.5 * (self.pairs - self.tasks))
        gain = 0.0
        for _ in range(3):  # the allowance for failures and the least error both grow with the gain
            least = math.sqrt(2) * min(gain, 1) / self.pairs
            doubted = doubted_error(max(error, least), min(1, quality + gain), self.pairs)
            gain = t_quantile(df, 1 - level(attempt) / 2) * doubted + t_quantile(df, POWER) * error
        return gain


def verdict_size(task_count: int, affordable: int, noise: float = ASSUMED_NOISE) -> VerdictSize:
    """The grid if no task needs a second look."""
    pairs = max(1, min(affordable // 2, max(AMPLE_PAIRS, _useful_pairs(task_count, noise))))
    tasks = min(task_count, pairs)
    return VerdictSize(tasks, pairs / tasks)


def first_grid(task_count: int, affordable_pairs: int) -> int:
    """The pairs that may run before it is known whether a task needs a second look."""
    fewest = min(affordable_pairs, max(task_count, FEWEST_PAIRS))
    return max(fewest, int(affordable_pairs * (1 - SECOND_LOOK_SHARE)))


def verdict_reserve(task_count: int, total: int, noise: float = ASSUMED_NOISE) -> int:
    """How many of a run's `total` trials the search must leave alone."""
    useful = math.ceil(2 * _useful_pairs(task_count, noise) / (1 - SECOND_LOOK_SHARE))
    wanted = max(min(2 * round(total * VERDICT_SHARE / 2), useful), 2 * task_count, smallest_verdict(task_count))
    return min(wanted, total // 2)  # past that, the verdict samples its tasks


def smallest_verdict(task_count: int) -> int:
    return 2 * min(task_count, FEWEST_PAIRS) * math.ceil(FEWEST_PAIRS / task_count)


def top_up_trials(pairs: int, margin: float | None = None) -> int:
    return pair_trials(margin) * TOP_UP_GROWTH * pairs


def _useful_pairs(task_count: int, noise: float) -> int:
    pairs = 2 * ((t_quantile(math.inf, 0.975) + t_quantile(math.inf, 0.8)) * noise / GAIN_WORTH_FINDING) ** 2
    fewest = 4 if task_count <= 16 else 2  # even without noise, a gain on a single task takes four runs to prove
    return task_count * max(fewest, min(MOST_RUNS, math.ceil(pairs / task_count)))
