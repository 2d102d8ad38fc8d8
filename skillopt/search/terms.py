"""The terms of the model that are solved for."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from skillopt.search import priors
from skillopt.search.observations import Observations
from skillopt.search.priors import Floats

Aim = Mapping[str, frozenset[str]]  # the tasks that an edit was written for, with the findings that they missed

CARRY_OVER = 0.3  # of what an edit gains on a task that it was written for, expected on any other
PAIRED_EDITS = 6  # the latest; an older one that undoes another shows as a loss beside the leader
_ALWAYS = -1


class Terms:
    """Each counts in the runs that hold its one or two edits. The first is the suite's level, which every run has."""

    def __init__(self, seen: Observations, aims: Sequence[Aim]) -> None:
        tasks = np.array([part.task for part in seen.parts])
        carried = {part.task: CARRY_OVER * seen.shares * (tasks != part.task) for part in seen.parts}
        rows = {(part.task, part.finding): row for row, part in enumerate(seen.parts)}
        terms = [((_ALWAYS, _ALWAYS), seen.shares, priors.TYPICAL_QUALITY)]
        terms += [((edit, _ALWAYS), seen.shares, priors.EVERYWHERE) for edit in range(len(aims))]
        terms += [(pair, seen.shares, priors.TOGETHER) for pair in combinations(range(len(aims))[-PAIRED_EDITS:], 2)]
        first_aimed = len(terms)
        for edit, aim in enumerate(aims):
            shown = [rows[key] for task in aim for text in (None, *sorted(aim[task])) if (key := (task, text)) in rows]
            for row in shown:
                part = seen.parts[row]
                load = carried[part.task].copy()
                load[row] = 1
                prior = priors.aimed(max(2, len(shown)), part.share, is_finding=part.finding is not None)
                terms.append(((edit, _ALWAYS), load, prior))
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
