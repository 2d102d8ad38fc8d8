"""The causes of a miss, beside a sum over every set of them."""

from itertools import product

import numpy as np
import pytest
from scipy.special import expit, logit

from skillopt.shorten.causes import LEADING, SLIP, explain


@pytest.mark.parametrize("seed", range(5))
def test_the_chances_are_close_to_the_exact_ones(seed):
    luck, count = np.random.default_rng(seed), LEADING + 2
    prior = luck.uniform(0.005, 0.1, count)
    misses, next_run = np.split(0.95 * (luck.random((4, count)) < 0.5), [3])
    worlds = np.array(list(product((0, 1), repeat=count)))

    def meets(run):
        return (1 - SLIP) * (1 - run * worlds).prod(axis=1)

    exact = np.where(worlds, prior, 1 - prior).prod(axis=1) * np.prod([1 - meets(run) for run in misses], axis=0)
    exact /= exact.sum()
    found = explain(logit(prior), misses)
    assert expit(logit(prior) + found.shifts) == pytest.approx(exact @ worlds, abs=0.03)
    assert found.meeting(next_run)[0] == pytest.approx(exact @ meets(next_run[0]), abs=0.05)


def test_repeating_a_version_that_keeps_failing_tells_less_than_dividing_it():
    found = explain(logit(np.full(4, 0.1)), np.full((3, 4), 0.95))
    again, half = found.telling(np.array([[0.95] * 4, [0.95, 0.95, 0, 0]])).sum(axis=1)
    assert half > 10 * again
