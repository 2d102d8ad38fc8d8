import numpy as np
from pytest import approx

from skillopt.search import effects
from skillopt.search.effects import Effects


def test_it_equals_plain_bayesian_regression():
    """With no repeated run, the noise is the assumed one, and the posterior can be written out in full."""
    model = Effects(["a", "b"], "root")
    model.add("x", "root", ["a"])
    model.add("y", "root", ["b"])
    model.add("xy", "root", ["a", "b"], borrows=["x", "y"])
    holds = {"root": [1, 0, 0, 0], "x": [1, 1, 0, 0], "y": [1, 0, 1, 0], "xy": [1, 1, 1, 1]}
    runs = [("root", "a", 0.4), ("root", "b", 0.7), ("x", "a", 0.65), ("y", "b", 0.75), ("xy", "a", 0.6)]
    for run in runs:
        model.observe(*run)

    def row(text, task):
        return np.kron([1, task == "a", task == "b"], holds[text])

    level, unit = effects.LEVEL_SPREAD, effects.ASSUMED_NOISE
    common, aimed, side = (unit * s for s in (effects.COMMON_SPREAD, effects.TARGET_SPREAD, effects.SIDE_SPREAD))
    prior = np.array([level, common, common, common, level, aimed, side, aimed, level, side, aimed, aimed]) ** 2
    design = np.array([row(text, task) for text, task, _ in runs])
    covariance = np.linalg.inv(np.diag(1 / prior) + design.T @ design / unit**2)
    terms = covariance @ design.T @ (np.array([run[2] for run in runs]) - effects.TYPICAL_SCORE) / unit**2
    contrast = sum(row("xy", task) - row("y", task) for task in "ab") / 2

    found = model.gain("xy", "y")
    assert (found.mean, found.error) == approx((contrast @ terms, (contrast @ covariance @ contrast) ** 0.5), abs=1e-6)
    assert model.scores("x")["b"] == approx(effects.TYPICAL_SCORE + row("x", "b") @ terms, abs=1e-6)


def lead(spread):
    model = Effects(["a"], "root")
    model.add("x", "root", ["a"])
    for sign in (-1, 1, -1, 1):
        model.observe("root", "a", 0.5 + sign * spread)
        model.observe("x", "a", 0.6 + sign * spread)
    return model.gain("x", "root").z


def test_the_same_gain_counts_for_less_in_more_noise():
    assert lead(0.0) > 3 > lead(0.1) > 1 > lead(0.3) > 0
