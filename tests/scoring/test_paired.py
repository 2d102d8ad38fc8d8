import itertools
import math
import random

import pytest
from pytest import approx
from scipy import stats

from skillopt.measure.paired import across_tasks_p_value, holm, paired_difference

NOISY = [([0.5, 0.7, 0.6], [0.9, 0.5, 0.7]), ([0.2, 0.4, 0.3], [0.3, 0.5, 0.55]), ([0.9, 0.8], [0.7, 1.0, 0.9])]


def test_one_task_is_welchs_test():
    before, after = [0.55, 0.65, 0.6, 0.62], [0.9, 0.5, 0.7, 0.8, 0.95]
    ours, theirs = paired_difference([(before, after)]), stats.ttest_ind(after, before, equal_var=False)
    assert ours.gain / ours.error == approx(theirs.statistic)
    old, new = stats.tvar(before) / 4, stats.tvar(after) / 5
    assert ours.df == approx((old + new) ** 2 / (old**2 / 5 + new**2 / 6) - 2)  # his formula of 1947
    assert ours.p_value == approx(2 * stats.t.sf(theirs.statistic, ours.df))


def test_differences_between_tasks_are_not_noise():
    found = paired_difference([([0.1, 0.2, 0.3], [0.2, 0.3, 0.4]), ([0.6, 0.7, 0.8], [0.8, 0.9, 1.0])])
    assert (found.gain, found.error, found.df) == approx((0.15, math.sqrt(4 * 0.01 / 3) / 2, 8))


def test_the_interval_ends_where_the_test_rejects():
    for end in paired_difference(NOISY).interval(0.05):
        shifted = [(before, [score - end for score in after]) for before, after in NOISY]
        assert paired_difference(shifted).p_value == approx(0.05)


def test_a_uniform_gain_is_significant_given_enough_runs():
    assert paired_difference([([0.6] * 2, [0.7] * 2)] * 4).p_value < 0.001
    assert paired_difference([([0.6] * 4, [0.7] * 4)]).p_value < 0.05
    assert paired_difference([([0.6] * 3, [0.7] * 3)]).p_value > 0.05  # chance orders 3 against 3 so once in 10


def test_rounding_is_no_gain():
    found = paired_difference([([0.3] * 8, [0.1 + 0.2] * 8)] * 8)
    assert (found.gain, found.p_value) == (0, 1)


def test_all_passes_leave_room_for_a_rare_failure():
    low, high = paired_difference([([1] * 4, [1] * 4)] * 2).interval(0.05)
    assert low < -0.2 and high > 0.2


def test_single_runs_fall_back_on_the_spread_between_tasks():
    rng = random.Random(0)
    before, after = ([rng.random() for _ in range(30)] for _ in range(2))
    pairs = [([old], [new]) for old, new in zip(before, after, strict=True)]
    expected = stats.ttest_rel(after, before).pvalue
    assert (paired_difference(pairs).p_value, across_tasks_p_value(pairs)) == approx((expected, expected))


def test_one_run_a_side_says_nothing():
    found = paired_difference([([0.1], [0.9])])
    assert (found.p_value, found.interval(0.05)) == (1, (-1, 1))


@pytest.mark.parametrize(("tasks", "runs"), [(1, 2), (1, 4), (1, 8), (1, 16), (2, 2), (2, 5), (3, 3), (4, 2), (5, 1)])
def test_exact_false_gain_rate_on_pass_fail_scores(tasks, runs):
    rates = dict.fromkeys((0.1, 0.3, 0.5, 0.9), 0.0)
    for passes in itertools.product(range(runs + 1), repeat=2 * tasks):
        cells = [[1] * count + [0] * (runs - count) for count in passes]
        if paired_difference(list(zip(cells[::2], cells[1::2], strict=True))).interval(0.05)[0] > 0:
            for p in rates:
                rates[p] += math.prod(math.comb(runs, k) * p**k * (1 - p) ** (runs - k) for k in passes)
    assert max(rates.values()) < 0.04


def test_coverage_when_one_task_and_one_side_are_far_noisier():
    rng, covered = random.Random(0), 0
    spreads = [(0.02, 0.3), (0.02, 0.02), (0.01, 0.05), (0.03, 0.03)]
    for _ in range(2000):
        pairs = [
            ([rng.gauss(0.5, old) for _ in range(4)], [rng.gauss(0.55, new) for _ in range(4)]) for old, new in spreads
        ]
        low, high = paired_difference(pairs).interval(0.05)
        covered += low <= 0.05 <= high
    assert covered / 2000 > 0.93


def test_holm_steps_down_and_stops_at_the_first_failure():
    assert holm([0.04, 0.01, 0.02], 0.05) == [True, True, True]
    assert holm([0.04, 0.01, 0.03], 0.05) == [False, True, False]
