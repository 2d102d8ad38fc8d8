"""What each edit did, estimated from all the runs of a search at once.

A score is the task's level, plus two terms for each edit in the candidate (one common to all tasks, one particular to
this task), plus noise. All terms have normal priors around zero, so the estimate is Bayesian linear regression.
Relatives share most of their edits, so every run sharpens the picture of the whole family, and a lucky run is shrunk
by as much as the observed noise calls for.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skillopt.core.artifact import Artifact
from skillopt.measure.paired import ASSUMED_NOISE

Floats = NDArray[np.float64]

TYPICAL_SCORE = 0.6
LEVEL_SPREAD = 0.25
# Prior standard deviations of an edit's terms, in units of the noise, or of ASSUMED_NOISE if that is larger.
COMMON_SPREAD = 0.3
TARGET_SPREAD = 1.0  # on the tasks that it was written for
SIDE_SPREAD = 0.4  # on any other task
POOLING_REPEATS = 8  # a task's own noise counts as much as the suite's once it has this many repeats
DIGITS = 8  # so that a tie stays a tie on any machine, and a replay decides alike


@dataclass(frozen=True)
class Estimate:
    mean: float
    error: float

    @property
    def z(self) -> float:
        return self.mean / self.error if self.error else 0.0


class Effects:
    """Candidates are numbered as they are added, and each has one edit of its own, with the same number."""

    def __init__(self, tasks: Sequence[str], original: Artifact) -> None:
        self._tasks = {name: index for index, name in enumerate(tasks)}
        self._candidates = {original: 0}
        self._edits = np.ones((1, 1))  # candidate x edit: whether it holds that edit
        self._targets = np.zeros((len(tasks), 1))  # task x edit
        self._columns: list[dict[int, int]] = [{} for _ in tasks]  # where each task keeps each candidate's runs
        self._runs = np.zeros((4, len(tasks), 1))  # candidate, count, sum and sum of squares, by task and column
        self._fitted: _Fit | None = None

    def add(
        self, candidate: Artifact, parent: Artifact, targets: Sequence[str], borrows: Sequence[Artifact] = ()
    ) -> None:
        """A combination borrows other candidates' own edits; its own edit then stands for their interaction."""
        index = self._candidates[candidate] = len(self._candidates)
        edits = np.zeros((index + 1, index + 1))
        edits[:index, :index] = self._edits
        edits[index] = edits[self._candidates[parent]]
        edits[index, [index, *(self._candidates[other] for other in borrows)]] = 1
        self._edits = edits
        self._targets = np.column_stack([self._targets, self._mask(targets)])
        self._fitted = None

    def observe(self, candidate: Artifact, task: str, score: float) -> None:
        row, number = self._tasks[task], self._candidates[candidate]
        column = self._columns[row].setdefault(number, len(self._columns[row]))
        if column == self._runs.shape[2]:
            self._runs = np.concatenate([self._runs, np.zeros((4, len(self._tasks), 1))], axis=2)
        _, count, total, squares = self._runs[:, row, column].tolist()
        self._runs[:, row, column] = number, count + 1, total + score, squares + score**2
        self._fitted = None

    def scores(self, candidate: Artifact) -> dict[str, float]:
        """The expected score on every task, run or not."""
        expected = TYPICAL_SCORE + self._fit.effects @ self._edits[self._candidates[candidate]]
        return dict(zip(self._tasks, expected.clip(0, 1).round(DIGITS).tolist(), strict=True))

    def task_gains(self, candidate: Artifact, over: Artifact, tasks: Sequence[str]) -> list[float]:
        gains = (self._fit.effects @ self._contrast(candidate, over)).round(DIGITS).tolist()
        return [gains[self._tasks[name]] for name in tasks]

    def gain(self, candidate: Artifact, over: Artifact, tasks: Sequence[str] | None = None) -> Estimate:
        """The mean gain on some tasks, or on all."""
        mask = np.ones(len(self._tasks)) if tasks is None else self._mask(tasks)
        return self._fit.estimate(self._contrast(candidate, over), mask / mask.sum())

    def _contrast(self, candidate: Artifact, over: Artifact) -> Floats:
        contrast: Floats = self._edits[self._candidates[candidate]] - self._edits[self._candidates[over]]
        return contrast

    def _mask(self, tasks: Sequence[str]) -> Floats:
        mask = np.zeros(len(self._tasks))
        mask[[self._tasks[name] for name in tasks]] = 1
        return mask

    @property
    def _fit(self) -> "_Fit":
        if self._fitted is None:
            self._fitted = _Fit(self._edits, self._targets, self._runs)
        return self._fitted


class _Fit:
    """The posterior. Tasks are independent given the common terms, so the cost is linear in their number."""

    def __init__(self, edits: Floats, targets: Floats, runs: Floats) -> None:
        candidates, counts, sums, squares = runs
        counts = np.maximum(counts, 1e-9)  # an empty column is then a mean of boundless variance
        means = sums / counts
        scatter = np.maximum(squares - sums * means, 0).sum(axis=1)
        repeats = np.maximum(counts - 1, 0).sum(axis=1)
        noise = math.sqrt((scatter.sum() + ASSUMED_NOISE**2) / (repeats.sum() + 1))
        task_noise = (scatter + POOLING_REPEATS * noise**2) / (repeats + POOLING_REPEATS)

        unit = max(noise, ASSUMED_NOISE)
        common_prior = np.full(len(edits), (unit * COMMON_SPREAD) ** 2)
        self._task_prior = (unit * (SIDE_SPREAD + (TARGET_SPREAD - SIDE_SPREAD) * targets)) ** 2
        common_prior[0] = self._task_prior[:, 0] = LEVEL_SPREAD**2

        self._design = design = edits[candidates.astype(int)]  # task x column x edit
        covariance = (design * self._task_prior[:, None, :]) @ design.transpose(0, 2, 1)
        diagonal = np.arange(counts.shape[1])
        covariance[:, diagonal, diagonal] += task_noise[:, None] / counts
        self._precision = np.linalg.inv(covariance)
        weighted = self._precision @ design
        self._weighted = weighted.reshape(-1, len(edits))
        self._common_covariance = np.linalg.inv(
            design.reshape(-1, len(edits)).T @ self._weighted + np.diag(1 / common_prior)
        )
        centred = means - TYPICAL_SCORE
        common = self._common_covariance @ (centred.ravel() @ self._weighted)
        unexplained = centred - design @ common
        self.effects: Floats = common + self._task_prior * (unexplained[:, None, :] @ weighted)[:, 0]  # task x edit

    def estimate(self, contrast: Floats, shares: Floats) -> Estimate:
        prior = self._task_prior * contrast * shares[:, None]
        shared = self._design @ prior[:, :, None]  # its covariance with each observed mean
        common = contrast - shared.ravel() @ self._weighted
        variance = (
            shares @ prior @ contrast
            - shared.ravel() @ (self._precision @ shared).ravel()
            + common @ self._common_covariance @ common
        )
        mean = float(shares @ self.effects @ contrast)
        return Estimate(round(mean, DIGITS), round(math.sqrt(max(variance, 0)), DIGITS))
