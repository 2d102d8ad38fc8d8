"""The terms of the model that are solved for."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import combinations

import numpy as np

from skillopt.search import priors
from skillopt.search.observations import Observations
from skillopt.search.priors import Floats

Aim = Mapping[str, frozenset[str]]  # the tasks that an edit was written for, with the findings that they missed

CARRY_OVER = 0.3  # of what an edit gains on a task that it was written for, expected on any other with room for it
LOCAL_SHARE = 0.2  # of the edits that mend a task, those that help no other
PAIRED_EDITS = 6  # the latest; an older one that undoes another shows as a loss beside the leader
_ALWAYS = -1


class Terms:
    """Each counts in the runs that hold its one or two edits. The first is the suite's level, which every run has."""

    def __init__(self, seen: Observations, aims: Sequence[Aim]) -> None:
        terms = [((_ALWAYS, _ALWAYS), seen.shares, priors.TYPICAL_QUALITY)]
        terms += [((edit, _ALWAYS), seen.shares, priors.EVERYWHERE) for edit in range(len(aims))]
        terms += [(pair, seen.shares, priors.TOGETHER) for pair in combinations(range(len(aims))[-PAIRED_EDITS:], 2)]
        first_aimed, mendings = len(terms), cache(partial(_mendings, seen))
        for edit, aim in enumerate(aims):
            for task, missed in aim.items():
                terms += [((edit, _ALWAYS), load, prior) for load, prior in mendings(task, missed, max(2, len(aim)))]
        self.priors = [prior for _, _, prior in terms]
        self.loads: Floats = np.array([load for _, load, _ in terms]).T  # what each adds to a part, by part and term
        self.is_aimed = np.arange(len(terms)) >= first_aimed
        self._edits = np.array([edits for edits, _, _ in terms]).T
        self._has = (np.arange(len(aims))[:, None] == self._edits[:, None, :]).astype(float)  # by place, edit and term

    def design(self, held: Floats) -> Floats:
        """By part, run and term, from whether each run holds each edit."""
        held = np.concatenate([held, np.ones((*held.shape[:2], 1))], axis=2)
        return held[:, :, self._edits[0]] * held[:, :, self._edits[1]] * self.loads[:, None, :]

    def brought_by(self, centre: Floats) -> Floats:
        """By edit and term: whether adding that edit to the others of `centre` makes the term count."""
        first, second = np.append(centre, 1)[self._edits]
        brought: Floats = self._has[0] * second + self._has[1] * first
        return brought

    def of_pairs(self, values: Floats) -> Floats:
        """By edit and edit, from a value for each term."""
        upper: Floats = (self._has[0] * values) @ self._has[1].T
        return upper + upper.T


def _mendings(seen: Observations, task: str, missed: frozenset[str], tasks: int) -> list[tuple[Floats, priors.Prior]]:
    """What an edit may do for one of its `tasks`: mend it alone or others too, or mend just one of its findings."""
    rows = [row for row, part in enumerate(seen.parts) if part.task == task]
    findings, rest = [row for row in rows if seen.parts[row].finding in missed], rows[-1:]
    carried = CARRY_OVER * seen.shares * seen.room
    carried[rows] = 0

    def mending(parts: list[int], share_of_chance: float, *, carries: bool = True) -> tuple[Floats, priors.Prior]:
        load, share = carried * carries, float(seen.shares[parts].sum())
        load[parts] = seen.shares[parts] / share
        return load, priors.aimed(share_of_chance / tasks, share, is_finding=parts != rest)

    local = mending(findings or rest, LOCAL_SHARE, carries=False)
    if not findings:
        return [local, mending(rest, 1 - LOCAL_SHARE)]
    ways = [findings, rest, *([row] for row in findings if len(findings) > 1)]
    return [local, *(mending(parts, (1 - LOCAL_SHARE) / len(ways)) for parts in ways)]
