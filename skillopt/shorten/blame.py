"""Which cuts break which findings, judged from runs that each had many cuts.

The possible causes of a miss are a cut, two deletions together, and the finding's own flakiness. `causes` weighs them
for one finding. Across tasks, a cut that does harm in one is likelier to do so in another.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import expit, logit

from skillopt.core.tasks import Task
from skillopt.reflect.coverage import Coverage
from skillopt.search.fit import DIGITS
from skillopt.search.priors import Floats
from skillopt.shorten.causes import Explanations, explain
from skillopt.targets.cuts import Cut

Cuts = frozenset[int]  # by their place in the list of all

HARMFUL = {"deleted": 0.6, "condensed": 0.15, "moved": 0.2}  # the chance that a cut does harm somewhere
STRIKES = np.array([0.95, 0.4])  # how often a harmful cut makes a finding fail: nearly always, or now and then
BY_STRENGTH = np.array([0.7, 0.3])  # the share of each
MOST_REACH = 0.7  # the chance that a needed section is needed for a finding that the map names
UNNAMED = 0.2  # and for how many other findings of that task
STRAY_TASKS = 0.15  # how many other tasks it harms, since the map can be wrong
STAND_INS = 0.3  # that of two sections which bear on one finding either will do, but not neither
MOST_PAIRED = 16  # deletions of one task
FLAKY_STRIKES = np.array([0.2, 0.95])
THE_REST = "the run as a whole"  # what counts as one more finding of every task


@dataclass(frozen=True)
class Sighting:
    """One run of a task."""

    cuts: Cuts  # that the agent read
    met: Mapping[str, bool]


class TaskBlame:
    """The causes of one task. Each is a column of `members`, and `chances` is by cause and finding."""

    def __init__(
        self, task: Task, cuts: Sequence[Cut], coverage: Sequence[Coverage], stray: float, missed: float
    ) -> None:
        """`stray` is the chance that a harmful cut harms a task that it is not mapped to; `missed` the usual share."""
        self.names = [*task.criteria, THE_REST]
        self.runs: list[Sighting] = []
        reach = np.array([self._reach(task.name, each, stray) for each in coverage]).reshape(-1, len(self.names))
        deletions = [n for n, cut in enumerate(cuts) if cut.kind == "deleted" and task.name in coverage[n].tasks]
        pairs = list(combinations(deletions[:MOST_PAIRED], 2))
        groups = [*((number,) for _ in STRIKES for number in range(len(cuts))), *pairs, *(() for _ in FLAKY_STRIKES)]
        self.members = indicator_rows(groups, len(cuts)).T
        self._strikes = np.concatenate([STRIKES.repeat(len(cuts)), STRIKES[:1].repeat(len(pairs)), FLAKY_STRIKES])
        self._if_harmful = BY_STRENGTH[:, None, None] * reach
        flaky = np.array([min(0.5, 0.08 + missed), 0.01 + 0.7 * missed])
        of_pairs = [STAND_INS * reach[one] * reach[other] for one, other in pairs]
        self._others = np.vstack([*of_pairs, np.outer(flaky, np.ones(len(self.names)))])
        self.evidence: Floats = np.zeros(len(cuts))  # log odds that this task adds to each cut's being harmful
        self.chances: Floats = np.zeros((len(groups), len(self.names)))
        self._explanations: dict[int, Explanations] = {}  # of the findings that were ever missed

    def update(self, harmful: Floats) -> None:
        """`harmful` is each cut's chance of that, from the other tasks."""
        odds = logit(np.vstack([*(self._if_harmful * harmful[:, None]), self._others]))
        shifts = self._shifts(odds)
        self.chances = expit(odds + shifts)
        own = shifts[: len(STRIKES) * len(harmful)].reshape(self._if_harmful.shape)
        self.evidence = np.log1p(self._if_harmful * np.expm1(own)).sum(axis=(0, 2))

    def present(self, versions: Floats) -> Floats:
        """By version and cause, from the cuts of each version."""
        return np.asarray(versions @ self.members >= self.members.sum(axis=0), dtype=float)

    def risks(self) -> Floats:
        """By cause, the findings that it is expected to lose in a run. Flakiness is no cut's fault."""
        return np.asarray(self.chances @ self._at_stake() * self._strikes * self.members.any(axis=0))

    def promise(self, versions: Floats, stakes: Floats) -> Floats:
        """By version, how much risk a run is expected to clear. `stakes` is what clearing each cut is worth."""
        present, chances = self.present(versions) * self._strikes, self.chances
        worth = np.exp(np.log(stakes.clip(1e-9)) @ self.members) * self.members.any(axis=0) * self._strikes
        meets = np.exp((present > 0) @ np.log1p(-chances * self._strikes[:, None]))
        found = meets * (present @ (chances * worth[:, None]))
        for column, explanations in self._explanations.items():
            found[:, column] = explanations.telling(present) @ worth
            meets[:, column] = explanations.meeting(present)
        found[:, -1] *= (1 - (1 - meets) * self._at_stake())[:, :-1].prod(axis=1)  # a new miss hides the rest
        return np.asarray(found.sum(axis=1))

    def assume_run(self, version: Floats) -> None:
        """Until the next `update`, so that the rest of a batch looks elsewhere."""
        present = self.present(version) * self._strikes
        self.chances = self.chances * (1 - present)[:, None]
        self._explanations = {column: each.after_likelier(present) for column, each in self._explanations.items()}

    def _at_stake(self) -> Floats:
        """By finding. One that the original never meets cannot be lost."""
        return np.asarray(1 - self.chances[-1] * FLAKY_STRIKES[-1])

    def _reach(self, task: str, coverage: Coverage, stray: float) -> Floats:
        """By finding, the chance that it depends on a section that is needed somewhere."""
        anywhere = np.full(len(self.names), 1 / len(self.names))
        named = np.array([(task, name) in coverage.criteria for name in self.names])
        if task not in coverage.tasks:
            return np.asarray(stray * anywhere)
        if not named.any():
            return np.asarray(anywhere.clip(max=MOST_REACH))
        return np.asarray(named * min(MOST_REACH, 1 / named.sum()) + UNNAMED * anywhere)

    def _shifts(self, prior_odds: Floats) -> Floats:
        """By cause and finding, what the runs add to its log odds."""
        shifts = np.zeros_like(prior_odds)
        striking = self.present(indicator_rows([run.cuts for run in self.runs], len(self.evidence))) * self._strikes
        for column, name in enumerate(self.names):
            met, missed = (striking[[run.met.get(name) is each for run in self.runs]] for each in (True, False))
            shifts[:, column] = np.log1p(-met).sum(axis=0)
            if len(missed):
                self._explanations[column] = found = explain(prior_odds[:, column] + shifts[:, column], missed)
                shifts[:, column] += found.shifts
        return shifts


class Blame:
    def __init__(self, tasks: Sequence[Task], cuts: Sequence[Cut], coverage: Sequence[Coverage], missed: float) -> None:
        """`coverage` is that of each cut's section."""
        self.tasks = {task.name: TaskBlame(task, cuts, coverage, STRAY_TASKS / len(tasks), missed) for task in tasks}
        self._prior_odds = logit(np.array([HARMFUL[cut.kind] for cut in cuts]))
        self.update()

    @property
    def harmful(self) -> Floats:
        """Each cut's chance of doing harm on its own."""
        return np.asarray(expit(self._odds()).round(DIGITS))

    def update(self) -> None:
        for _ in range(2):
            odds = self._odds()
            for task in self.tasks.values():
                odds -= task.evidence
                task.update(expit(odds))
                odds += task.evidence

    def risks(self, versions: Floats) -> Floats:
        """By version, the findings that its cuts are expected to lose in one run of every task."""
        return np.asarray(sum(task.present(versions) @ task.risks() for task in self.tasks.values())).round(DIGITS)

    def worst_of(self, cut: int, beside: Cuts) -> tuple[float, str, str, int | None]:
        """Of the misses in runs with a cut, the one that is likeliest its fault, given the cuts `beside` it.

        That is its chance, task and finding, and any other cut that it takes.
        """
        found: list[tuple[float, str, str, int | None]] = [(0.0, "", "", None)]
        version = indicator_rows([beside | {cut}], len(self._prior_odds))[0]
        for name, task in self.tasks.items():
            chances = task.chances * (task.present(version) * task.members[cut])[:, None]
            for column, finding in enumerate(task.names):
                if any(cut in run.cuts and run.met.get(finding) is False for run in task.runs):
                    others = set(np.flatnonzero(task.members[:, chances[:, column].argmax()]).tolist()) - {cut}
                    chance = round(float(chances[:, column].sum()), DIGITS)
                    found.append((chance, name, finding, min(others, default=None)))
        return max(found, key=lambda harm: harm[0])

    def _odds(self) -> Floats:
        return np.asarray(self._prior_odds + sum(task.evidence for task in self.tasks.values()))


def indicator_rows(sets: Sequence[Collection[int]], width: int) -> Floats:
    rows = np.zeros((len(sets), width))
    for row, members in zip(rows, sets, strict=True):
        row[list(members)] = 1
    return rows
