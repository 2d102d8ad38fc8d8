import itertools
import random

import numpy as np
from pytest import approx
from scipy.stats import norm

from skillopt.measure.cells import Arm, Cell, Score
from skillopt.search import priors
from skillopt.search.effects import Effects
from skillopt.search.observations import Observation, Observations


def scored(task, quality, **more):
    return Score(Cell(Arm(None), task, 0), "scored", quality, **more)


def fitted(quality, aims, repeats=1):
    """Every set of edits, on every task."""
    model = Effects(["a", "b"])
    for tasks in aims:
        model.add_edit(dict.fromkeys(tasks, frozenset()))
    for held, task, _ in itertools.product(itertools.product((0, 1), repeat=len(aims)), "ab", range(repeats)):
        edits = frozenset(np.flatnonzero(held).tolist())
        model.observe(Observation(edits, scored(task, quality(edits, task))))
    return model.fit


def test_with_normal_priors_it_is_plain_bayesian_regression():
    rng = np.random.default_rng(0)
    design, values = rng.random((6, 3)), rng.random(6)
    normal = ((1.0, 0.1, 0.5), (0.0, 0.0, 1.0), (0.0, 0.0, 1.0))
    mean, covariance, _ = priors.posterior([normal] * 3, design.T @ design, design.T @ values)
    assert covariance == approx(np.linalg.inv(design.T @ design + np.eye(3) / 0.25))
    assert mean == approx(covariance @ (design.T @ values + 0.1 / 0.25))


def test_one_term_gets_the_mean_of_its_exact_posterior():
    prior, places = priors.aimed(0.5, 1.0, is_finding=False), np.linspace(-1, 1, 4001)
    density = sum(weight * norm.pdf(places, centre, spread) for weight, centre, spread in prior)
    for seen in (0.0, 0.15, 0.4):
        exact = np.average(places, weights=density * norm.pdf(seen, places, 0.1))
        assert priors.posterior([prior], np.array([[100.0]]), np.array([100 * seen]))[0] == approx([exact], abs=0.005)


def test_it_tells_apart_edits_that_ran_together():
    fit = fitted(lambda edits, task: 0.4 + 0.3 * (0 in edits and task == "a") - 0.1 * (1 in edits), ["a", "ab", "b"], 2)
    assert fit.gains == approx([0.15, -0.1, 0], abs=0.02)
    assert fit.scores(frozenset({0})) == approx({"a": 0.7, "b": 0.4}, abs=0.02)


def test_two_edits_that_undo_each_other_are_worse_together():
    fit = fitted(lambda edits, task: (0.5, 0.8, 0.3)[len(edits)], ["ab", "ab"], 3)
    gains = [fit.gain(frozenset(edits), frozenset()).mean for edits in ({0}, {1}, {0, 1})]
    assert gains == approx([0.3, 0.3, -0.2], abs=0.05)


def test_the_noise_is_found_without_a_repeated_run():
    rng = random.Random(0)
    for noise in (0.05, 0.3):
        fit = fitted(lambda edits, task: rng.gauss(0.3 + 0.3 * (0 in edits), noise), ["ab"] * 5)  # noqa: B023
        assert fit.run_noise == approx(noise, rel=0.25)


def test_the_parts_of_a_score_add_up_to_it():
    runs = [
        scored("a", 0.9, findings={"always": True, "sometimes": True}, finding_worth=0.375),
        scored("a", 0.5, findings={"always": True, "sometimes": False}, finding_worth=0.375),
        Score(Cell(Arm(None), "a", 0), "agent_failed", 0.0),
    ]
    seen = Observations({"a": [Observation(frozenset(), score) for score in runs]}, 0)
    assert [part.finding for part in seen.parts] == ["sometimes", None]
    assert seen.values == approx(np.array([[0.375, 0, 0], [0.525, 0.5, 0]]))
