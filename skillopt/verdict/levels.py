"""How strict each test is, so that all the tests on one set of tasks together seldom claim a false gain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from skillopt.core.figures import Look

ALPHA = 0.05
TOP_UP_FACTOR = 1.4  # the most, to one decimal, that leaves a margin under ALPHA for scores that are far from normal
_STEPS = 300


@dataclass(frozen=True)
class Bar:
    """What one look must clear."""

    alpha: float = ALPHA  # two-sided, for a gain
    gate_share: float = 1.0  # of the gate's usual rate of false alarms
    steady_runs: int = 0  # with the changes under test, in a search in which no run failed
    margin: float | None = None  # the loss to rule out, where no gain is claimed
    slip: float = 1.0  # of a run's score; that loss may come in rare slips of this size


def level(test: int) -> float:
    """Two-sided. It shrinks so fast that its sum over all tests is under twice the first."""
    return ALPHA / test**2


def bar_for(looks: Sequence[Look], steady_runs: int = 0) -> Bar:
    """For the last of a verdict's looks."""
    if len(looks) == 1:
        return Bar(level(looks[0].test), steady_runs=steady_runs)
    chances = [level(look.test) / 2 * (TOP_UP_FACTOR if number else 1) for number, look in enumerate(looks)]
    bound = _last_bound([look.pairs for look in looks], chances)
    return Bar(round(2 * float(ndtr(-bound)), 6), 1 / len(looks) ** 2)


def _last_bound(sizes: Sequence[int], chances: Sequence[float]) -> float:
    """The z that two equal sides pass at the last look, and at none before it, with the last of the chances.

    The sum of the differences is a random walk. This follows where it may be while it has passed no bound.
    """
    places, weights, reached, bound = np.zeros(1), np.ones(1), 0, 0.0
    for size, chance in zip(sizes, chances, strict=True):
        spread, low, high = math.sqrt(size - reached), 0.0, 10.0
        while high - low > 1e-6:
            bound = (low + high) / 2
            passing = weights @ ndtr((places - bound * math.sqrt(size)) / spread)
            low, high = (bound, high) if passing > chance else (low, bound)
        borders = np.linspace(-5, bound, _STEPS + 1) * math.sqrt(size)
        below = weights @ ndtr((borders - places[:, None]) / spread)
        places, weights, reached = (borders[:-1] + borders[1:]) / 2, np.diff(below), size
    return bound
