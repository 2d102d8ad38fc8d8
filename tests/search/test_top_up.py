"""The statistics of a verdict that is looked at again."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import ndtri

from skillopt.core.figures import Look
from skillopt.measure.cells import Arm
from skillopt.verdict.levels import TOP_UP_FACTOR, bar_for, level
from skillopt.verdict.top_up import advised_top_up, top_up
from tests.support.search import Script, artifact, compare_texts, suite

ARMS = Arm(artifact("old")), Arm(artifact("new"))


def small_gain(cell):
    return 0.5 + 0.2 * (cell.run % 2) + 0.1 * (cell.candidate == "new")


def test_a_top_up_keeps_the_runs_and_proves_what_they_could_not():
    script, tasks = Script(small_gain, budget=16), suite("abcd")
    first = compare_texts("old", "new", tasks, runs=2, trials=script)
    script.budget += (more := advised_top_up(first))
    second = top_up(first, *ARMS, tasks, more=more, test=2, trials=script, setting="comparison")
    assert (first.outcome, second.outcome) == ("inconclusive", "improved")
    assert (len(script.scores), second.runs_per_task, second.looks, second.attempt) == (48, 6, 2, 1)
    assert second.alpha < first.alpha
    assert "together make a false claim under 5% of the time" in second.notes[0]


def test_a_released_verdict_is_topped_up_like_a_new_one():
    script, tasks = Script(small_gain), suite("abcd")
    first = compare_texts("old", "new", tasks, runs=2, trials=script)
    old = first.model_copy(update={"look_sizes": []})
    again = [top_up(each, *ARMS, tasks, more=20, test=2, trials=script, setting="comparison") for each in (first, old)]
    assert again[0] == again[1]


@pytest.mark.parametrize("sizes", [(16, 48, 144), (10, 12, 200)])
def test_each_look_has_just_its_share_of_false_claims(sizes):
    looks = [Look(pairs=pairs, test=number) for number, pairs in enumerate(sizes, 1)]
    bounds = [-ndtri(bar_for(looks[:count]).alpha / 2) for count in (1, 2, 3)]
    steps = np.random.default_rng(0).normal(size=(400_000, 3)) * np.sqrt(np.diff([0, *sizes]))
    passed = np.logical_or.accumulate(steps.cumsum(axis=1) / np.sqrt(sizes) > bounds, axis=1).mean(axis=0)
    assert passed == approx(np.cumsum([0.025, TOP_UP_FACTOR * 0.025 / 4, TOP_UP_FACTOR * 0.025 / 9]), abs=0.001)


def test_any_number_of_looks_stays_under_the_stated_rate():
    assert (level(1) + TOP_UP_FACTOR * sum(map(level, range(2, 10_000)))) / 2 < 0.05
