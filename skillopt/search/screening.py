"""The trials of a race. Each runs a mixture of edits, chosen to tell most about those that are still in doubt."""

import random
from collections.abc import Sequence

import numpy as np

from skillopt.measure.cells import Score, Stage
from skillopt.search.effects import Effects
from skillopt.search.fit import DIGITS, Fit
from skillopt.search.mixing import Mixer
from skillopt.search.observations import Edits, Observation, indicators
from skillopt.search.priors import Floats
from skillopt.search.runs import Runs

# Each edit makes the skill longer, so its gain must clear a bar. Where runs are steady, a smaller gain is worth having.
BAR, MOST_BAR = 0.11, 0.025  # in units of the noise, and of the score
SHOWN = 0.25  # the standard errors of gain that the runs alone must show
CLEAR = 1.0  # standard errors above that bar, from which an edit is worth building on even if it clashes
SURE = 2.5  # from which it is in every mixture
HOPELESS = -0.8  # and below which it is in none
MIXTURES = 16  # drawn for each batch, to choose from
MOST_TASKS = 24  # that a batch chooses from
NEAR = 0.75  # how far a run's edits may move its task, in units of the noise, for it to stand in for another's


class Screening:
    def __init__(self, runs: Runs, effects: Effects, mixer: Mixer, seed: int) -> None:
        self.tried: dict[Edits, None] = {}  # in order
        self._runs = runs
        self._effects = effects
        self._mixer = mixer
        self._random = random.Random(f"mixtures {seed}")

    def run(self, wanted: Sequence[tuple[Edits, str]], stage: Stage) -> list[Score]:
        """One new run of each, as far as the budget goes."""
        wanted = wanted[: self._runs.left()]
        self.tried.update((edits, None) for edits, _ in wanted)
        scores = self._runs.add([(self._mixer.version(edits), task) for edits, task in wanted], stage)
        for (edits, _), score in zip(wanted, scores, strict=True):
            if score.quality is not None:
                self._effects.observe(Observation(edits, score))
        return scores

    def in_doubt(self) -> list[int]:
        leads = _leads(self._effects.fit)
        return np.flatnonzero((leads > HOPELESS) & (leads < SURE)).tolist()

    def clearly_good(self) -> list[int]:
        return np.flatnonzero(_leads(self._effects.fit) > CLEAR).tolist()

    def batch(self, size: int) -> list[tuple[Edits, str]]:
        """One by one, the run that most lowers the expected loss from keeping or dropping the wrong edits."""
        fit = self._effects.fit
        leads = _leads(fit)
        mixtures = list(dict.fromkeys(self._draw(leads) for _ in range(max(MIXTURES, size))))
        tasks = self._tasks_to_try()
        covariance, with_gains, noise = fit.prospects(tasks, mixtures)
        stakes, chosen = np.exp(-(leads**2) / 2) / fit.errors, []
        for _ in range(size):
            variance = covariance.diagonal() + noise
            worth = with_gains**2 @ stakes / variance
            best = int((worth / max(worth.max(), 1e-300)).round(DIGITS - 2).argmax())
            chosen.append((mixtures[best % len(mixtures)], fit.tasks[tasks[best // len(mixtures)]]))
            told = covariance[:, best] / variance[best]
            with_gains -= np.outer(told, with_gains[best])
            covariance -= np.outer(told, covariance[best])
        return chosen

    def best(self) -> list[Edits]:
        """The edits that are worth keeping. Where some clash, there is one choice for each that may have its way."""
        fit = self._effects.fit
        kept = indicators([fit.centre], len(fit.gains))[0]
        centre, margins = kept.copy(), np.minimum(fit.gains - _bar(fit), fit.shown_gains - SHOWN * fit.errors)
        for _ in range(2 * len(kept)):  # the change that gains most, until none does
            changes = (1 - 2 * kept) * (margins + fit.pair_gains @ (kept - centre))
            if changes.max() <= 0:
                break
            kept[changes.argmax()] = 1 - kept[changes.argmax()]
        wanted = sorted(np.flatnonzero(kept).tolist(), key=lambda edit: -margins[edit])
        first = self._mixer.mix(wanted)
        return [first, *(self._mixer.mix([edit, *wanted]) for edit in wanted if edit not in first)]

    def merit(self, edits: Edits) -> float:
        fit = self._effects.fit
        return fit.gain(edits, frozenset()).mean - _bar(fit) * len(edits)

    def runs_like(self, edits: Edits, task: str) -> list[Score]:
        """Those whose edits differ from these by none that seems to matter to the task, the nearest first."""
        fit, runs = self._effects.fit, self._effects.observed[task]
        distances = fit.distances(edits)[fit.tasks.index(task)][: len(runs)]
        near = (number for number, far in enumerate(distances) if far <= NEAR * fit.run_noise)
        return [runs[number].score for number in sorted(near, key=distances.__getitem__)]

    def _tasks_to_try(self) -> list[int]:
        """By number. Of a large suite, those that the latest edits in doubt were written for, and others at random."""
        tasks = self._effects.fit.tasks
        aimed = (tasks.index(task) for edit in self.in_doubt()[::-1] for task in self._mixer.children[edit].tasks)
        others = self._random.sample(range(len(tasks)), len(tasks))
        return sorted(list(dict.fromkeys([*aimed, *others]))[:MOST_TASKS])

    def _draw(self, leads: Floats) -> Edits:
        density = self._random.choice((0.3, 0.5, 0.7))
        chances = np.where(leads >= SURE, 1, np.where(leads <= HOPELESS, 0, density))
        wanted = [edit for edit, chance in enumerate(chances.tolist()) if self._random.random() < chance]
        return self._mixer.mix(self._random.sample(wanted, len(wanted)))


def _bar(fit: Fit) -> float:
    return min(MOST_BAR, BAR * fit.run_noise)


def _leads(fit: Fit) -> Floats:
    """By how many standard errors each edit clears the bar."""
    return (fit.gains - _bar(fit)) / fit.errors
