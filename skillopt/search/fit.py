"""What each edit did, estimated from all the runs of a search at once.

A part of a score is its level, plus terms for each edit that the run held, plus noise. An edit has one term for all
tasks, one for each part that it was written to mend, some of which carries over to other tasks, and a small one for
every part. Pairs of edits have terms too, since two can repeat or undo each other. Those in `terms.py` are solved for.
The small ones, and the levels, only tie the runs of one part together, so the cost is linear in the parts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from skillopt.measure.paired import ASSUMED_NOISE
from skillopt.search import priors
from skillopt.search.observations import Edits, Observations, Part, indicators
from skillopt.search.priors import Floats
from skillopt.search.terms import CARRY_OVER, Aim, Terms

LEVEL_SPREAD = 0.15  # between tasks, at least
FINDING_LEVEL_SPREAD = 0.5
FINDING_SIDE_SPREAD = 0.2  # an edit can mend or break a finding that it was not shown
SIDE_SPREAD = 0.25  # of an edit's term for any part, in units of the noise
PAIR_SPREAD = 0.06  # of all the pairs of one edit together
FINDING_NOISE = 0.35  # of whether a finding that is sometimes missed is met
LEAST_NOISE = 0.01
POOLING_RUNS = 12  # a part's own noise counts as much as that of its kind once it has this many runs
SETTLED = 1.4  # the factor by which the variance that a fit finds may differ from the one that it assumed
FINDING_POOLING_RUNS = 2
DIGITS = 8  # so that a tie stays a tie on any machine, and a replay decides alike


@dataclass(frozen=True)
class Estimate:
    mean: float
    error: float


@dataclass(frozen=True)
class Spreads:
    """What one fit hands to the next."""

    noise: float = ASSUMED_NOISE  # of a score without its findings' parts
    variances: Mapping[Part, float] = field(default_factory=dict)  # of each part's noise
    mended: Sequence[float] = ()  # by edit, the expected square of its gain on what it was written for


class Fit:
    """The posterior. Gains are means over all tasks, unless they are by task."""

    def __init__(
        self, tasks: Sequence[str], seen: Observations, aims: Sequence[Aim], centre: Edits, earlier: Spreads
    ) -> None:
        self.tasks, self._seen, self.centre = tasks, seen, centre
        self._scores: dict[Edits, dict[str, float]] = {}
        self._distances: dict[Edits, list[list[float]]] = {}
        self._centre = indicators([centre], len(aims))[0]
        self._terms = Terms(seen, aims)
        self._pair_variance = (PAIR_SPREAD * seen.shares) ** 2 / max(1, len(aims) - 1)
        assumed = np.where(seen.is_finding, FINDING_NOISE * seen.shares, earlier.noise) ** 2
        self._noise = np.array([earlier.variances.get(*each) for each in zip(seen.parts, assumed, strict=True)])
        self._level_variance = self._level_variances()
        self._side_variance = self._side_variances(len(aims), earlier)

        covariance = self._covariance(seen.held, seen.held) * seen.is_run[:, :, None] * seen.is_run[:, None, :]
        self._precision = np.linalg.inv(covariance + self._noise[:, None, None] * np.eye(seen.values.shape[1]))
        design = self._terms.design(seen.held) * seen.is_run[:, :, None]
        self._weighted = self._precision @ design
        flat = self._weighted.reshape(-1, len(self._terms.priors))
        self._values, self._term_covariance, self._prior_shifts = priors.posterior(
            self._terms.priors, design.reshape(flat.shape).T @ flat, seen.values.ravel() @ flat
        )
        self._pulls = (self._precision @ (seen.values - design @ self._values)[:, :, None])[:, :, 0]
        self._read_gains()
        self.spreads = self._read_spreads(assumed)
        variances = np.array(list(self.spreads.variances.values()))
        self.run_noise = float((seen.in_task @ variances).mean() ** 0.5)
        self.is_settled = 1 / SETTLED < variances.sum() / self._noise.sum() < SETTLED

    def gain(self, edits: Edits, over: Edits) -> Estimate:
        new, old = indicators([edits, over], len(self.gains)) - self._centre
        mean = self.gains @ (new - old) + (new @ self.pair_gains @ new - old @ self.pair_gains @ old) / 2
        variance = (new - old) @ self._gain_covariance @ (new - old)
        return Estimate(round(float(mean), DIGITS), round(float(max(variance, 0) ** 0.5), DIGITS))

    def scores(self, edits: Edits) -> dict[str, float]:
        """The expected score on every task, run or not."""
        if edits not in self._scores:
            held = self._for_each_part([edits])
            by_part = self._terms.design(held)[:, 0] @ self._values
            by_part += (self._covariance(held, self._seen.held)[:, 0] * self._pulls).sum(axis=1)
            by_task = (self._seen.in_task @ by_part).clip(0, 1).round(DIGITS)
            self._scores[edits] = dict(zip(self.tasks, by_task.tolist(), strict=True))
        return self._scores[edits]

    def distances(self, edits: Edits) -> list[list[float]]:
        """By task and run: how far the edits in which the run differs from these move that task, each on its own."""
        if edits not in self._distances:
            held = self._seen.held[self._seen.in_task.argmax(axis=1)]
            differs = abs(held - indicators([edits], len(self.gains)))
            self._distances[edits] = (differs @ abs(self.task_gains)[:, :, None])[:, :, 0].round(DIGITS).tolist()
        return self._distances[edits]

    def prospects(self, tasks: Sequence[int], mixtures: Sequence[Edits]) -> tuple[Floats, Floats, Floats]:
        """What a run of each task with each mixture, in that order, would tell.

        These are the covariance of the runs' expected scores, their covariance with each edit's gain, and their noise.
        """
        seen, held, count = self._seen, self._for_each_part(mixtures), len(mixtures)
        in_task = seen.in_task[tasks]
        shared = self._covariance(held, seen.held) * seen.is_run[:, None, :]
        news = np.tensordot(in_task, self._terms.design(held) - shared @ self._weighted, 1).reshape(
            -1, len(self._values)
        )
        explained = shared @ self._precision
        own = np.tensordot(in_task, self._covariance(held, held) - explained @ shared.transpose(0, 2, 1), 1)
        covariance = news @ self._term_covariance @ news.T
        for task, block in enumerate(own):
            covariance[task * count : (task + 1) * count, task * count : (task + 1) * count] += block
        sides = (held - explained @ seen.held) * self._side_variance[:, None, :] / len(self.tasks)
        with_gains = news @ self._term_covariance @ self._gain_loads.T
        with_gains += np.tensordot(in_task, sides, 1).reshape(with_gains.shape)
        return covariance, with_gains, np.repeat(in_task @ self._noise, count)

    def _for_each_part(self, sets: Sequence[Edits]) -> Floats:
        return np.broadcast_to(indicators(sets, len(self.gains)), (len(self._seen.parts), len(sets), len(self.gains)))

    def _covariance(self, first: Floats, second: Floats) -> Floats:
        """Of two sets of runs of each part, through the terms that are not solved for."""
        sides = (first * self._side_variance[:, None, :]) @ second.transpose(0, 2, 1)
        one, other = first - self._centre, (second - self._centre).transpose(0, 2, 1)
        pairs = ((one @ other) ** 2 - one**2 @ other**2) / 2
        covariance: Floats = self._level_variance[:, None, None] + sides + self._pair_variance[:, None, None] * pairs
        return covariance

    def _level_variances(self) -> Floats:
        """Tasks that differ by more than their noise explains widen it."""
        seen, counts = self._seen, self._seen.is_run.sum(axis=1)
        rests = ~seen.is_finding & (counts > 0)
        between = 0.0
        if rests.any():
            shares, runs = seen.shares[rests], counts[rests]
            means = seen.values[rests].sum(axis=1) / runs / shares
            between = float(means.var() - (self._noise[rests] / runs / shares**2).mean())
        of_rests = max(LEVEL_SPREAD**2, between) * seen.shares
        return np.where(seen.is_finding, (FINDING_LEVEL_SPREAD * seen.shares) ** 2, of_rests)

    def _side_variances(self, edit_count: int, earlier: Spreads) -> Floats:
        """By part and edit. A gain that carries over does so to some tasks in full, and to the others not at all."""
        mended = np.array([*earlier.mended, *[priors.MENDED_SQUARE] * (edit_count - len(earlier.mended))])
        seen = self._seen
        uneven = CARRY_OVER * (1 - CARRY_OVER) * (seen.shares * seen.room)[:, None] ** 2 * mended
        own = np.where(seen.is_finding, (FINDING_SIDE_SPREAD * seen.shares) ** 2, SIDE_SPREAD**2 * self._noise)
        variances: Floats = own[:, None] + uneven
        return variances

    def _read_gains(self) -> None:
        seen, tasks = self._seen, len(self.tasks)
        owns = self._terms.brought_by(self._centre)
        by_part = (self._terms.loads * self._values) @ owns.T
        by_part += self._side_variance * (self._pulls[:, :, None] * seen.held).sum(axis=1)
        self.task_gains: Floats = (seen.in_task @ by_part).round(DIGITS)  # by task and edit
        self.gains: Floats = self.task_gains.mean(axis=0).round(DIGITS)

        sides = seen.held * self._side_variance[:, None, :] / tasks
        flat = sides.reshape(seen.values.size, -1)
        self._gain_loads = owns * self._terms.loads.sum(axis=0) / tasks - flat.T @ self._weighted.reshape(len(flat), -1)
        # The prior of an edit is hopeful. This takes the hope out again, and leaves what the runs show.
        hope = self._term_covariance[:, 1:] @ self._prior_shifts[1:]
        self.shown_gains: Floats = (self.gains - self._gain_loads @ hope).round(DIGITS)
        self._gain_covariance = self._gain_loads @ self._term_covariance @ self._gain_loads.T
        self._gain_covariance += np.diag(self._side_variance.sum(axis=0) / tasks**2)
        self._gain_covariance -= flat.T @ (self._precision @ sides).reshape(flat.shape)
        self.errors: Floats = np.sqrt(self._gain_covariance.diagonal().clip(1e-12)).round(DIGITS)

        away = (seen.held - self._centre).reshape(flat.shape)
        pairs = away.T @ (away * (self._pulls * self._pair_variance[:, None]).reshape(-1, 1)) / tasks
        self.pair_gains: Floats = (pairs - np.diag(pairs.diagonal()) + self._terms.of_pairs(self._values)).round(DIGITS)

    def _read_spreads(self, assumed: Floats) -> Spreads:
        """From what the terms leave unexplained, over the runs that they have not used up."""
        is_finding = self._seen.is_finding
        used = ((self._weighted @ self._term_covariance) * self._weighted).sum(axis=2)
        free = self._noise * ((np.einsum("pii->pi", self._precision) - used) * self._seen.is_run).sum(axis=1)
        squares = self._noise**2 * (self._pulls**2).sum(axis=1)
        rest = (squares[~is_finding].sum() + ASSUMED_NOISE**2) / (free[~is_finding].sum() + 1)
        noise = max(LEAST_NOISE, float(rest) ** 0.5)
        usual, pooling = (
            np.where(is_finding, assumed, noise**2),
            np.where(is_finding, FINDING_POOLING_RUNS, POOLING_RUNS),
        )
        variances = ((squares + pooling * usual) / (free + pooling)).round(DIGITS)
        sizes = self._terms.is_aimed * (self._values**2 + self._term_covariance.diagonal())
        mended = self._terms.brought_by(self._centre) @ sizes
        return Spreads(noise, dict(zip(self._seen.parts, variances.tolist(), strict=True)), mended.tolist())
