"""Where a race looks next: which parents, which tasks to reflect on, and which to validate on."""

import math
import random
from bisect import bisect
from collections import Counter, deque
from collections.abc import Sequence
from itertools import accumulate, zip_longest

from skillopt.core.artifact import Artifact
from skillopt.search.effects import Effects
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
        self._uses: Counter[str] = Counter()  # of each task, in this round
        self._luck: deque[float] = deque()

    def baseline_order(self) -> tuple[str, ...]:
        """All tasks, so ordered that any first few hold both train and validation tasks."""
        pairs = zip_longest(self._shuffled(self._roles.train), self._shuffled(self._roles.validation))
        return tuple(dict.fromkeys(task for pair in pairs for task in pair if task is not None))

    def begin_round(self, proposals: int) -> None:
        # Drawn ahead, so that a round's parents do not depend on how many draws its minibatches take.
        self._luck = deque(self._random.random() for _ in range(proposals))
        self._uses.clear()

    def parent(self, leader: Artifact, frontier: Sequence[Artifact]) -> Artifact:
        """One that still has a task to mend; the nearer it is to the leader, the likelier."""
        parents = [candidate for candidate in dict.fromkeys([leader, *frontier]) if self.unsolved(candidate)]
        weights = (math.exp(PARENT_SHARPNESS * min(0, self._effects.gain(each, leader).z)) for each in parents)
        ends = list(accumulate(weights))
        return parents[bisect(ends, self._luck.popleft() * ends[-1], hi=len(ends) - 1)]

    def validation_tasks(self, candidate: Artifact, pool: Sequence[Artifact], count: int) -> list[str]:
        """Tasks that it has not met and the pool has: `val` ones first, and those that the pool met least."""

        def priority(task: str) -> tuple[bool, bool, int]:
            seen = sum(len(self._runs.of(other, task)) for other in pool)
            return not seen, task not in self._roles.validation, seen

        unmet = [task for task in self._shuffled(self._roles.searched) if not self._runs.of(candidate, task)]
        return sorted(unmet, key=priority)[:count]

    def record(self, tasks: Sequence[str], *, mended: bool) -> None:
        for task in tasks:
            self._failed_edits[task] = 0 if mended else self._failed_edits[task] + 1

    def unsolved(self, candidate: Artifact) -> list[str]:
        return [task for task in self._roles.train if self.flawless_runs(candidate, task) < SOLVED_RUNS]

    def flawless_runs(self, candidate: Artifact, task: str) -> int:
        """How many runs it has, if all have full marks; else 0."""
        scores = self._runs.of(candidate, task)
        return len(scores) if all(score.quality == 1 for score in scores) else 0

    def minibatch(self, parent: Artifact, size: int) -> tuple[str, ...]:
        scores = self._effects.scores(parent)

        def waiting_time(task: str) -> float:
            """Sorting by this draws tasks by weight, without replacement."""
            return self._random.expovariate(max(1 - scores[task], LEAST_ROOM)) / (
                PER_FAILED_EDIT ** min(self._failed_edits[task], 50)
                * PER_USE_IN_ROUND ** self._uses[task]
                * PER_FLAWLESS_RUN ** self.flawless_runs(parent, task)
            )

        drawn, triggers = sorted(self.unsolved(parent), key=waiting_time), self._roles.trigger_cases
        # Only the description moves a trigger case, so an edit to the body must not be judged on one.
        tasks = [task for task in drawn if (task in triggers) == (drawn[0] in triggers)][:size]
        self._uses.update(tasks)
        return tuple(tasks)

    def _shuffled(self, tasks: Sequence[str]) -> list[str]:
        return self._random.sample(tasks, len(tasks))
