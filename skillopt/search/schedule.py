"""How a race shares its trials between the baseline, new edits, their screening, and a last look at the leader."""

import math

from skillopt.config.settings import Config
from skillopt.search.policy import Appetite, Setup
from skillopt.search.roles import Roles
from skillopt.search.sampler import SOLVED_RUNS

BASELINE_SHARE = 0.1  # of the search's trials, at most
FEWEST_BASELINE_TASKS = 4
CLOSING_SHARE = 0.15  # at most, of the trials past UNCLOSED_TRIALS, for the tasks that the leader has not met
UNCLOSED_TRIALS = 60
TRIALS_PER_EDIT = (2, 5)  # in its round, at first and at most; later rounds go on testing it
SLOWING = 10  # edits, after which each new one gets a trial more: the easy gains come first
LAST_TRIALS_PER_EDIT = 4  # in the last round, unless that would leave the search with under FEWEST_EDITS
FEWEST_EDITS = 8
PROPOSAL_TRIALS = 2.8  # what a proposal takes on average, with its parent's runs
LEAST_BATCH = 4  # trials that run at once; else two for each proposal of a round
MOST_PROPOSALS = 400


def appetite(roles: Roles, config: Config, width: int, repeats: int) -> Appetite:
    limit = config.skillopt.max_iterations
    return Appetite(
        baseline=min(len(roles.searched), FEWEST_BASELINE_TASKS) * repeats,
        proposal=PROPOSAL_TRIALS * repeats,
        proposals=MOST_PROPOSALS if limit is None else limit * width,
        baseline_share=BASELINE_SHARE,
        when_perfect=SOLVED_RUNS * len(roles.train),
        hurried=(FEWEST_EDITS, TRIALS_PER_EDIT[0] * repeats),
    )


class Schedule:
    """`tried` is always the number of edits so far."""

    def __init__(self, setup: Setup, repeats: int) -> None:
        self.repeats = repeats
        self.is_spent = False
        self._setup = setup
        self._runs = setup.runs

    def baseline_tasks(self) -> int:
        return max(FEWEST_BASELINE_TASKS, int(self._runs.left() * BASELINE_SHARE / self.repeats))

    def has_had_its_rounds(self, rounds: int, proposals: int) -> bool:
        limit = self._setup.config.skillopt.max_iterations
        return max(rounds, proposals) >= MOST_PROPOSALS if limit is None else rounds >= limit

    def proposals(self, tried: int, after_trials: int = 0) -> int:
        """For the next round."""
        trials = max(0, self._left() - after_trials) // self.repeats
        to_fewest = min(trials // TRIALS_PER_EDIT[0], FEWEST_EDITS - tried)
        return 0 if self.is_spent else min(self._setup.width, max(trials // LAST_TRIALS_PER_EDIT, to_fewest))

    def batches(self, edits: int, tried: int, *, is_last: bool) -> list[int]:
        """The trials that screen a round's edits. They take all that is left if no further round would fit."""
        per_edit = min(TRIALS_PER_EDIT[1], TRIALS_PER_EDIT[0] + tried // SLOWING)
        trials = max(per_edit, LAST_TRIALS_PER_EDIT * is_last) * self.repeats * edits
        self._runs.replan()
        if self.proposals(tried, trials) < min(2, self._setup.width):
            trials, self.is_spent = max(0, self._left()), True
        count = math.ceil(trials / max(LEAST_BATCH, 2 * self._setup.width)) if tried else 0
        return [len(range(batch, trials, count)) for batch in range(count)]

    def _left(self) -> int:
        """Without those for the closing runs, which only a verdict on other tasks needs."""
        runs = self._runs
        share = int(CLOSING_SHARE * max(0, runs.spent + runs.left() - UNCLOSED_TRIALS))
        closing = min(len(runs.qualities(self._setup.original)), share) * (self._setup.roles.scope == "held_out")
        return runs.left() - closing
