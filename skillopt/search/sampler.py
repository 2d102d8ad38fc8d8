"""Where a race looks next: which parents, and which tasks to reflect on."""

import math
import random
from bisect import bisect
from collections import Counter, deque
from collections.abc import Sequence
from itertools import accumulate, zip_longest

from skillopt.measure.cells import Score
from skillopt.search.effects import Effects
from skillopt.search.observations import Edits
from skillopt.search.roles import Roles
from skillopt.search.screening import Screening

PARENT_SHARPNESS = 4.0  # a parent one standard error behind the leader is drawn e^-4 times as often
SOLVED_RUNS = 4  # with full marks in a row, after which a task is left alone
LEAST_ROOM = 0.02
# A task's weight is its room to improve, times these.
PER_FAILED_EDIT = 0.7
PER_USE_IN_ROUND = 0.1
PER_FLAWLESS_RUN = 0.3
IF_ALL_MET = 0.05  # only style is left to gain
IF_NOT_RUN = 0.15  # reflection on it costs a trial more


class Sampler:
    def __init__(self, roles: Roles, effects: Effects, screening: Screening, seed: int) -> None:
        self._roles = roles
        self._screening = screening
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

    def parent(self, leader: Edits, frontier: Sequence[Edits]) -> Edits:
        """One that still has a task to mend; the nearer it is to the leader, the likelier."""
        parents = [each for each in dict.fromkeys([leader, *frontier]) if self.unsolved(each)]
        behind = (self._effects.fit.gain(each, leader) for each in parents)
        leads = (gain.mean / gain.error if gain.error else 0.0 for gain in behind)
        ends = list(accumulate(math.exp(PARENT_SHARPNESS * min(0, lead)) for lead in leads))
        return parents[bisect(ends, self._luck.popleft() * ends[-1], hi=len(ends) - 1)]

    def failed_on(self, minibatches: Sequence[Sequence[str]]) -> None:
        """Those of all the edits so far that are not thought to help."""
        self._failed_edits = Counter(task for tasks in minibatches for task in tasks)

    def unsolved(self, edits: Edits) -> list[str]:
        return [task for task in self._roles.train if self.flawless_runs(edits, task) < SOLVED_RUNS]

    def flawless_runs(self, edits: Edits, task: str) -> int:
        """How many runs it has, if all have full marks; else 0."""
        if not any(run.score.quality == 1 for run in self._effects.observed[task]):
            return 0
        scores = self._screening.runs_like(edits, task)
        return len(scores) if all(score.quality == 1 for score in scores) else 0

    def minibatch(self, parent: Edits, size: int) -> tuple[str, ...]:
        scores = self._effects.fit.scores(parent)

        def waiting_time(task: str) -> float:
            """Sorting by this draws tasks by weight, without replacement."""
            return self._random.expovariate(max(1 - scores[task], LEAST_ROOM)) / (
                PER_FAILED_EDIT ** min(self._failed_edits[task], 50)
                * PER_USE_IN_ROUND ** self._uses[task]
                * PER_FLAWLESS_RUN ** self.flawless_runs(parent, task)
                * _promise(self._screening.runs_like(parent, task))
            )

        drawn, triggers = sorted(self.unsolved(parent), key=waiting_time), self._roles.trigger_cases
        # Only the description moves a trigger case, so an edit to the body must not be judged on one.
        tasks = [task for task in drawn if (task in triggers) == (drawn[0] in triggers)][:size]
        self._uses.update(tasks)
        return tuple(tasks)

    def _shuffled(self, tasks: Sequence[str]) -> list[str]:
        return self._random.sample(tasks, len(tasks))


def _promise(runs: Sequence[Score]) -> float:
    if not runs:
        return IF_NOT_RUN
    return IF_ALL_MET if all(run.findings and all(run.criteria) for run in runs) else 1.0
