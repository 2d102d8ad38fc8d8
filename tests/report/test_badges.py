"""A badge says no more than the figures beside it."""

import pytest

from skillopt.core.figures import Change
from skillopt.report.badges import MEANINGS, change_badge, interval_end, verdict_badge
from tests.support.stored_run import verdict


@pytest.mark.parametrize(
    ("status", "gain", "low", "high", "badge"),
    [
        ("improved", 0.3, 0.1, 0.5, "improved"),
        ("improved", 0.3, -0.1, 0.7, "maybe higher"),
        ("improved", 0.3, None, None, "maybe higher"),
        ("unchanged", 0.3, 0.1, 0.5, "higher"),
        ("unchanged", 0.05, -0.1, 0.2, "no clear change"),
        ("unchanged", -0.05, -0.08, -0.02, "lower"),
        ("unchanged", -0.3, -0.5, -0.1, "cleared"),
        ("suspect", -0.3, -0.5, -0.1, "lower"),
        ("suspect", -0.3, -0.7, 0.1, "maybe lower"),
        ("unchanged", None, None, None, "not compared"),
    ],
)
def test_of_a_task(status, gain, low, high, badge):
    figures = {"before": 0.5, "after": 0.5, "n_before": 2, "n_after": 2, "gain": gain, "ci_low": low, "ci_high": high}
    assert change_badge(Change(name="t", status=status, **figures)) == badge
    assert badge in MEANINGS


@pytest.mark.parametrize(
    ("fields", "badge"),
    [
        ({"claim": "shorter"}, "shorter and no worse"),
        ({"claim": "shorter", "outcome": "inconclusive"}, "inconclusive"),
        ({"claim": "no_regression", "outcome": "inconclusive"}, "no regression found"),
        ({"claim": "no_regression", "outcome": "inconclusive", "undecided": True}, "inconclusive"),
    ],
)
def test_only_a_gain_is_called_improved(fields, badge):
    assert verdict_badge(verdict(**fields)) == badge


def test_the_end_of_an_interval_keeps_its_side_of_zero():
    assert list(map(interval_end, (0.003, -0.003, 0.0, -0.25))) == ["+0.003", "-0.003", "+0.00", "-0.25"]
