"""What is believed of an edit before any run: most do nothing, some do harm, and some mend what they were written for.

Each belief is a mixture of normal distributions, in units of the score. One normal would spread a real gain over all
the edits that ran with it; a mixture lets the runs single one out.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Prior = tuple[tuple[float, float, float], ...]  # the weight, mean and standard deviation of each of three components

TYPICAL_QUALITY: Prior = ((1.0, 0.6, 0.25), (0.0, 0.0, 1.0), (0.0, 0.0, 1.0))
EVERYWHERE: Prior = ((0.6, 0.0, 0.008), (0.35, -0.025, 0.035), (0.05, 0.0, 0.15))
TOGETHER: Prior = ((0.97, 0.0, 0.002), (0.03, -0.15, 0.25), (0.0, 0.0, 1.0))  # two edits can undo each other
MENDING_CHANCE = 0.4  # that an edit mends one of the things that it was shown
MENDED_SQUARE = MENDING_CHANCE * 0.07  # the mean square of its gain there
_SLIGHT_CHANCE = 0.3  # that it moves one of them a little
_SWEEPS = 4
_DAMPING = 0.7
_WIDEST = 4.0  # times the prior's variance


def aimed(part: float, share: float, *, is_finding: bool) -> Prior:
    """For one way to mend a task, which has `part` of an edit's chance and is about `share` of the task's score."""
    chance, slight = MENDING_CHANCE * part, _SLIGHT_CHANCE * part
    mended = (chance, 0.65 * share, 0.3 * share) if is_finding else (chance, 0.24 * share, 0.18 * share)
    return (1 - chance - slight, 0.0, 0.01 * share * part**0.5), (slight, 0.02 * share, 0.07 * share), mended


def posterior(priors: Sequence[Prior], precision: Floats, shift: Floats) -> tuple[Floats, Floats, Floats]:
    """The terms' mean and covariance, and the priors' shift, given the runs' precision and shift (precision x mean).

    This is expectation propagation (Minka, 2001): each prior is replaced by the normal that gives the term the same
    mean and variance as the mixture would, given all the others.
    """
    weights, centres, spreads = np.array(priors).transpose(2, 0, 1)
    mean, variance = _moments(weights, centres, spreads**2)
    own_precision, own_shift, least = 1 / variance, mean / variance, 1 / variance / _WIDEST
    for _ in range(_SWEEPS):
        covariance = np.linalg.inv(precision + np.diag(own_precision))
        variance = covariance.diagonal().astype(float)
        seen_precision = np.maximum(1 / variance - own_precision, 0)
        seen_shift = covariance @ (shift + own_shift) / variance - own_shift
        precisions = spreads**-2 + seen_precision[:, None]
        means = (centres / spreads**2 + seen_shift[:, None]) / precisions
        fit = (precisions * means**2 - (centres / spreads) ** 2 - np.log(spreads**2 * precisions)) / 2
        fit = np.where(weights > 0, fit, -np.inf)
        mean, variance = _moments(weights * np.exp(fit - fit.max(axis=1, keepdims=True)), means, 1 / precisions)
        matched = np.maximum(1 / variance - seen_precision, least)
        own_precision += _DAMPING * (matched - own_precision)
        own_shift += _DAMPING * (mean * (seen_precision + matched) - seen_shift - own_shift)
    covariance = np.linalg.inv(precision + np.diag(own_precision))
    return covariance @ (shift + own_shift), covariance.astype(float), own_shift


def _moments(weights: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    shares = weights / weights.sum(axis=1, keepdims=True)
    mean = (shares * means).sum(axis=1)
    return mean, (shares * (variances + (means - mean[:, None]) ** 2)).sum(axis=1)
