"""How the trials are shared between the search for a shorter version and its verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.formulas import mean
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Trials
from skillopt.measure.paired import ASSUMED_NOISE
from skillopt.search.improve import Outlook, Plan
from skillopt.search.roles import roles, verdict_tasks
from skillopt.verdict.levels import level
from skillopt.verdict.looks import Design
from skillopt.verdict.shorter import LEAST_SLIP, pair_trials, pairs_for, provable_margin

BASELINE_TASKS = 4
FEWEST_SEARCH_TRIALS, USUAL_SEARCH_TRIALS = 10, 20  # with the baseline
SEARCH_TRIALS_EACH = 4  # of a section, or of a task if those are more; at most, beyond the usual
VERDICT_SHARE = 0.66
FEWEST_PAIRS = 4
AMPLE_POWER = 0.95  # past which a verdict leaves the rest of the budget alone
QUESTIONS = 3  # the map, the rewrites, and the gaps on held-out tasks


@dataclass(frozen=True)
class Burden:
    """What the verdict will have to show."""

    task_count: int
    margin: float
    attempt: int
    slip: float  # the share of its score that a run is taken to lose in a rare fault

    @classmethod
    def of(cls, tasks: Sequence[Task], config: Config, attempt: int) -> Self:
        """Without a judge, a run cannot lose less than one of its checks."""
        on_trial = verdict_tasks(tasks, config)
        steps = [0.0 if config.judge.enabled else 1 / max(1, len(task.checks)) for task in on_trial]
        return cls(len(on_trial), config.verdict.margin, attempt, mean([max(LEAST_SLIP, step) for step in steps]))

    def provable(self, pairs: int, noise: float) -> float:
        return provable_margin(pairs, noise, level(self.attempt), self.slip)

    def reserve(self, total: int, noise: float) -> int:
        """More than the verdict's share where that lets steady runs prove the claim, and less where nothing would."""
        each, fewest = pair_trials(self.margin), 1 + self._pairs_for(0.0)
        wanted = round(total * VERDICT_SHARE / each)
        if each * fewest + FEWEST_SEARCH_TRIALS <= total:
            wanted = max(wanted, fewest)
        else:
            wanted = min(wanted, max(FEWEST_PAIRS, (total - USUAL_SEARCH_TRIALS) // each))
        useful = math.ceil(1.1 * self._ample_pairs(noise))
        return 1 + each * max(0, min(wanted, useful, (total - FEWEST_SEARCH_TRIALS) // each))  # and the last question

    def grid_pairs(self, affordable: int, noise: float) -> int:
        """Some are left for findings that fall into doubt, which chance does most to tasks that have one pair."""
        pairs = affordable // pair_trials(self.margin)
        spare = max(1, pairs // (10 if pairs < 2 * self.task_count else 20))
        return max(1, min(pairs - spare, self._ample_pairs(noise)))

    def design(self, before: Artifact, after: Artifact, tasks: Sequence[Task], trials: Trials, noise: float) -> Design:
        """If the budget cannot cover all of the `tasks`, the first ones run."""
        pairs, each = self.grid_pairs(trials.affordable(), noise), pair_trials(self.margin)
        return Design(
            (Arm(before), Arm(after)),
            tasks[:pairs],
            pairs,
            lambda: trials.affordable() // each,
            self.attempt,
            margin=self.margin,
            slip=self.slip,
        )

    def _ample_pairs(self, noise: float) -> int:
        return max(self.task_count, self._pairs_for(noise))

    def _pairs_for(self, noise: float) -> int:
        return pairs_for(self.margin, noise, level(self.attempt), self.slip, AMPLE_POWER)


def most_search_trials(section_count: int, task_count: int) -> int:
    return USUAL_SEARCH_TRIALS + SEARCH_TRIALS_EACH * max(section_count, task_count)


def plan_shorter(tasks: Sequence[Task], config: Config, sections: int, *, affordable: int, outlook: Outlook) -> Plan:
    """Its `detectable_gain` is the margin that the verdict can prove."""
    use, burden = roles(tasks, config), Burden.of(tasks, config, outlook.attempt)
    trials, each = affordable - math.ceil(QUESTIONS * outlook.reflection_trials), pair_trials(burden.margin)
    sized_for = max(outlook.noise, ASSUMED_NOISE)  # a search repeats few runs, and then assumes that much
    search = max(0, min(trials - burden.reserve(trials, sized_for), most_search_trials(sections, len(use.searched))))
    pairs = burden.grid_pairs(trials - search, sized_for)
    verdict, provable = max(0, min(trials - search, each * (pairs + 1))), burden.provable(pairs, outlook.noise)
    return Plan(
        FEWEST_SEARCH_TRIALS + each * FEWEST_PAIRS, search, verdict, use.scope, use.verdict, provable, QUESTIONS
    )
