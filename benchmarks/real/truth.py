"""What a prompt really scores, estimated from many runs that no search or verdict saw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean


@dataclass(frozen=True)
class TaskSample:
    mean: float
    std: float
    runs: int


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float  # the standard error


Sample = Mapping[str, TaskSample]


def quality(sample: Sample, tasks: Sequence[str]) -> Estimate:
    """The tasks are fixed, as in the verdict, so only the spread between runs counts as error."""
    variance = sum(sample[task].std ** 2 / sample[task].runs for task in tasks)
    return Estimate(fmean(sample[task].mean for task in tasks), math.sqrt(variance) / len(tasks))


def gain(before: Sample, after: Sample, tasks: Sequence[str]) -> Estimate:
    old, new = quality(before, tasks), quality(after, tasks)
    return Estimate(new.value - old.value, math.hypot(old.error, new.error))
