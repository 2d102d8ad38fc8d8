"""Where a race looks next: which parents, which tasks to reflect on, and which to validate on."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from skillopt.search.effects import Effects
from skillopt.search.policy import Minibatch
from skillopt.search.roles import Roles
from skillopt.search.runs import Runs

PARENT_SHARPNESS = 4.0  # a parent one standard error behind the leader is drawn e^-4 times as often
SOLVED_RUNS = 4  # with full marks in a row, after which a task is left alone
LEAST_ROOM = 0.02
# A task's weight is its room to improve, times these.
PER_FAILED_EDIT = 0.7
PER_USE_IN_ROUND = 0.1
PER_FLAWLESS_RUN = 0.3


class Sampler:
    def __init__(self, roles: Roles, runs: Runs, effects: Effects, seed: int) -> None:
        self._roles = roles
        self._runs = runs
        self._effects = effects
        self._random = random.Random(seed)
        self._failed_edits: Counter[str] = Counter()

    def baseline_order(self) -> tuple[str, ...]:
        """All tasks, so ordered that any first few hold both train and validation tasks."""
        pairs = zip_longest(self._shuffled(self._roles.train), self._shuffled(self._roles.validation))
        return tuple(dict.fromkeys(task for pair in pairs for task in pair if task is not None))

    def assignments(self, leader: str, frontier: Sequence[str], count: int, size: int) -> list[Minibatch]:
        parents = [text for text in dict.fromkeys([leader, *frontier]) if self.unsolved(text)]
        weights = [math.exp(PARENT_SHARPNESS * min(0, self._effects.gain(text, leader).z)) for text in parents]
        uses: Counter[str] = Counter()
        return [(text, self._minibatch(text, size, uses)) for text in self._random.choices(parents, weights, k=count)]

    def validation_tasks(self, text: str, pool: Sequence[str], count: int) -> list[str]:
        """Tasks that it has not met and the pool has: `val` ones first, and those that the pool met least."""

        def priority(task: str) -> tuple[bool, bool, int]:
            seen = sum(len(self._runs.of(other, task)) for other in pool)
            return not seen, task not in self._roles.validation, seen

        unmet = [task for task in self._shuffled(self._roles.searched) if not self._runs.of(text, task)]
        return sorted(unmet, key=priority)[:count]

    def record(self, tasks: Sequence[str], *, mended: bool) -> None:
        for task in tasks:
            self._failed_edits[task] = 0 if mended else self._failed_edits[task] + 1

    def unsolved(self, text: str) -> list[str]:
        return [task for task in self._roles.train if self.flawless_runs(text, task) < SOLVED_RUNS]

    def flawless_runs(self, text: str, task: str) -> int:
        """How many runs it has, if all have full marks; else 0."""
        scores = self._runs.of(text, task)
        return len(scores) if all(score.quality == 1 for score in scores) else 0

    def _minibatch(self, parent: str, size: int, uses: Counter[str]) -> tuple[str, ...]:
        scores = self._effects.scores(parent)

        def waiting_time(task: str) -> float:
            """Sorting by this draws tasks by weight, without replacement."""
            return self._random.expovariate(max(1 - scores[task], LEAST_ROOM)) / (
                PER_FAILED_EDIT ** min(self._failed_edits[task], 50)
                * PER_USE_IN_ROUND ** uses[task]
                * PER_FLAWLESS_RUN ** self.flawless_runs(parent, task)
            )

        drawn, triggers = sorted(self.unsolved(parent), key=waiting_time), self._roles.trigger_cases
        # Only the description moves a trigger case, so an edit to the body must not be judged on one.
        tasks = [task for task in drawn if (task in triggers) == (drawn[0] in triggers)][:size]
        uses.update(tasks)
        return tuple(tasks)

    def _shuffled(self, tasks: Sequence[str]) -> list[str]:
        return self._random.sample(tasks, len(tasks))
