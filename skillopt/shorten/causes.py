"""Why one finding was missed. It is missed if any cause that is real, and present in the run, strikes: a noisy OR.

Misses tie the causes together. After a run with two cuts has failed, either may be innocent but hardly both, so a
chance for each would not do. An explanation is therefore a set of real causes, and the small ones are all weighed.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from skillopt.search.fit import DIGITS
from skillopt.search.priors import Floats

SLIP = 0.01  # the chance of a miss with no cause
LEADING = 10  # causes that may be real in threes, or beside any other
NEGLIGIBLE = 1e-5  # the chance of an explanation
_NONE = -1  # fills a set of under three causes


@dataclass(frozen=True)
class Explanations:
    members: NDArray[np.bool_]  # by explanation and cause
    chances: Floats  # by explanation
    shifts: Floats  # by cause, what the misses add to its log odds

    def meeting(self, striking: Floats) -> Floats:
        """By version, the chance that a run meets the finding. `striking` is by version and cause."""
        return self._meets(striking) @ self.chances

    def telling(self, striking: Floats) -> Floats:
        """By version and cause, how far a run would move the cause's chance."""
        meets = self._meets(striking) * self.chances
        return np.asarray(abs(meets @ self.members - np.outer(meets.sum(axis=1), self.chances @ self.members)))

    def after_likelier(self, striking: Floats) -> Self:
        """Had one more run come out as expected."""
        meets = self._meets(striking)
        chances = self.chances * (meets if round(float(meets @ self.chances), DIGITS) >= 0.5 else 1 - meets)
        return replace(self, chances=chances / chances.sum())

    def _meets(self, striking: Floats) -> Floats:
        return np.asarray((1 - SLIP) * np.exp(np.log1p(-striking) @ self.members.T))


def explain(odds: Floats, striking: Floats) -> Explanations:
    """From each cause's log odds before the misses. `striking` is by miss and cause, and 0 where it was absent."""
    sets = _sets(odds, striking)
    spared = np.pad(np.log1p(-striking), ((0, 0), (0, 1)))[:, sets].sum(axis=2)
    chances = softmax(np.append(odds, 0.0)[sets].sum(axis=1) + np.log1p(-(1 - SLIP) * np.exp(spared)).sum(axis=0))
    real = np.bincount(sets.ravel() % (len(odds) + 1), chances.repeat(3), len(odds) + 1)[:-1].clip(1e-12, 1 - 1e-6)
    shifts = np.where(striking.any(axis=0), np.log(real / (1 - real)) - odds, 0.0)
    likely = chances.round(DIGITS) > NEGLIGIBLE
    members = np.zeros((likely.sum(), len(odds) + 1), dtype=bool)
    np.put_along_axis(members, sets[likely], True, axis=1)
    return Explanations(members[:, :-1], chances[likely] / chances[likely].sum(), shifts)


def _sets(odds: Floats, striking: Floats) -> NDArray[np.intp]:
    suspicion = (odds + np.log(striking.sum(axis=0) + 0.1)).round(DIGITS)
    return np.append(np.argsort(-suspicion, kind="stable"), _NONE)[_sets_by_rank(len(odds))]


@lru_cache(maxsize=256)
def _sets_by_rank(count: int) -> NDArray[np.intp]:
    leading, others = [*range(min(count, LEADING)), _NONE], range(LEADING, count)
    sets = [*combinations(leading, 3), *((one, other, _NONE) for one in leading for other in others)]
    return np.array([*sets, *((one, _NONE, _NONE) for one in leading)])
