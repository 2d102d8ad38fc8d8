"""The simulation itself, and a few seeds of its targets. The figures come from `python -m benchmarks.search`."""

import random
from functools import partial

import pytest
from pytest import approx

from benchmarks.search import experiments
from benchmarks.search.__main__ import PARTS, as_text, measure
from benchmarks.search.misleading import Judged
from benchmarks.search.summary import Sampler, reaching
from benchmarks.search.worlds import EXTRA_WORLDS, WORLDS, Skill, without_helpful_edits

sample = Sampler(seeds=2, search_seeds=2)


@pytest.mark.parametrize("world", [WORLDS["pass_fail"], WORLDS["uneven_noise"], EXTRA_WORLDS["ceiling"], Judged()])
def test_the_truth_is_the_mean_of_the_runs(world):
    rng, skill = random.Random(0), Skill(frozenset(range(6)), harms=1)
    for case in world.cases(rng)[:3]:
        drawn = sum(world.run(skill, case, rng).quality for _ in range(10_000)) / 10_000
        assert drawn == approx(world.truth(skill, case), abs=0.015)


@pytest.mark.slow
def test_race_reaches_in_270_trials_more_than_classic_does_in_800():
    search = partial(experiments.search_alone, WORLDS["reference"])
    race = sample.means(partial(search, policy="race", budget=270), 12)
    classic = sample.means(partial(search, policy="classic", budget=800), 12)
    assert race["gain"] > classic["gain"] > 0.1


@pytest.mark.slow
def test_gains_are_claimed_where_edits_help_and_not_where_they_cannot():
    helpful, useless = WORLDS["reference"], without_helpful_edits(WORLDS["reference"])
    assert sample.means(partial(experiments.whole_run, helpful), 10)["improved"] >= 0.9
    assert sample.means(partial(experiments.whole_run, useless), 20)["improved"] <= 0.1


def test_a_curve_is_read_by_interpolation():
    curve = [{"gain": 0.1, "trials": 100}, {"gain": 0.2, "trials": 200}]
    assert reaching(0.16, curve) == approx({"gain": 0.16, "trials": 160})
    assert reaching(0.3, curve) is None


@pytest.mark.slow
def test_the_report_has_its_headline_figures_and_says_that_it_is_simulated():
    result = measure(["reference"], sample, PARTS)
    assert {
        "worst_false_improved_rate",
        "trials_ratio",
        "power",
        "wall_ratio",
        "proven_gain",
        "improved_rate",
    } <= result.keys()
    assert list(result["worlds"]) == ["reference", "reference_no_helpful_edit"]
    assert as_text(result).startswith("Simulated")
