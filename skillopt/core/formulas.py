"""The published formulas. Standard library only, since the judge imports them."""

import math
from collections.abc import Mapping, Sequence

TOP_SCORE = 5
Z_95 = 1.96


def composite(scores: Mapping[str, float], weights: Mapping[str, float]) -> float:
    """The weighted mean of dimension scores (1 to 5) as a share of the top score. Unweighted names are ignored."""
    counted = {name: weight for name, weight in weights.items() if weight > 0}
    if not counted:
        raise ValueError("no dimension has a weight")
    return math.fsum(scores[name] * weight for name, weight in counted.items()) / (
        math.fsum(counted.values()) * TOP_SCORE
    )


def share(outcomes: Sequence[bool]) -> float | None:
    return sum(outcomes) / len(outcomes) if outcomes else None


def judged(composite: float, met_rate: float | None, findings_weight: float) -> float:
    """The composite blended with the share of findings met, where any was scored."""
    return composite if met_rate is None else (1 - findings_weight) * composite + findings_weight * met_rate


def quality(judged: float | None, pass_rate: float | None, checks_weight: float) -> float:
    """The judged score blended with the checks' pass rate; either stands alone when the other is missing."""
    if judged is not None and pass_rate is not None:
        return (1 - checks_weight) * judged + checks_weight * pass_rate
    if judged is not None:
        return judged
    if pass_rate is not None:
        return pass_rate
    raise ValueError("a trial needs a judgment or a check to have a quality")


def mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def variance(values: Sequence[float]) -> float:
    """The sample variance; exactly 0 for a single value or equal ones."""
    if min(values) == max(values):
        return 0.0
    centre = mean(values)
    return math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1)


def ci95(values: Sequence[float]) -> float:
    return Z_95 * math.sqrt(variance(values) / len(values))


def blended(lcb: float, static: float, overfit: float, quality_weight: float, static_weight: float) -> float:
    return clamp(quality_weight * lcb + static_weight * static - overfit)


def clamp(value: float, low: float = 0.0, high: float = 1.0) -> float:
    return max(low, min(high, value))
