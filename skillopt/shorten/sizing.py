"""How the trials are shared between the search for a shorter version and its verdict."""

import math
from collections.abc import Sequence

from skillopt.config.settings import Config
from skillopt.core.tasks import Task
from skillopt.search.improve import Outlook, Plan
from skillopt.search.roles import roles
from skillopt.verdict.levels import level
from skillopt.verdict.shorter import pair_trials, pairs_for, provable_margin

BASELINE_TASKS = 4
FEWEST_SEARCH_TRIALS = 10  # with the baseline
SEARCH_TRIALS_PER_SECTION = 4  # at most
VERDICT_SHARE = 0.66
FEWEST_PAIRS = 4
AMPLE_POWER = 0.95  # past which a verdict leaves the rest of the budget alone
QUESTIONS = 3  # the map, the rewrites, and the gaps on held-out tasks


def most_search_trials(section_count: int) -> int:
    return FEWEST_SEARCH_TRIALS + SEARCH_TRIALS_PER_SECTION * section_count


def grid_pairs(task_count: int, affordable: int, margin: float, noise: float, attempt: int) -> int:
    """Some are left for findings that fall into doubt, which chance does most to tasks that have one pair."""
    pairs = affordable // pair_trials(margin)
    spare = max(1, pairs // (10 if pairs < 2 * task_count else 20))
    return max(1, min(pairs - spare, _ample_pairs(task_count, margin, noise, attempt)))


def reserve_for_verdict(task_count: int, margin: float, attempt: int, total: int, noise: float) -> int:
    """More than its share where that lets steady runs prove the claim at all."""
    each = pair_trials(margin)
    fewest = 1 + pairs_for(margin, 0.0, level(attempt))
    wanted = round(total * VERDICT_SHARE / each)
    if each * fewest + FEWEST_SEARCH_TRIALS <= total:
        wanted = max(wanted, fewest)
    useful = math.ceil(1.1 * _ample_pairs(task_count, margin, noise, attempt))
    return 1 + each * max(0, min(wanted, useful, (total - FEWEST_SEARCH_TRIALS) // each))  # and the last question


def plan_shorter(tasks: Sequence[Task], config: Config, sections: int, *, affordable: int, outlook: Outlook) -> Plan:
    """Its `detectable_gain` is the margin that the verdict can prove."""
    use, margin = roles(tasks, config), config.verdict.margin
    count, each = len(use.verdict), pair_trials(margin)
    trials = affordable - math.ceil(QUESTIONS * outlook.reflection_trials)
    reserve = reserve_for_verdict(count, margin, outlook.attempt, trials, outlook.noise)
    search = max(0, min(trials - reserve, most_search_trials(sections)))
    pairs = grid_pairs(count, trials - search, margin, outlook.noise, outlook.attempt)
    provable = provable_margin(pairs, outlook.noise, level(outlook.attempt))
    verdict = max(0, min(trials - search, each * (pairs + 1)))
    return Plan(
        FEWEST_SEARCH_TRIALS + each * FEWEST_PAIRS, search, verdict, use.scope, use.verdict, provable, QUESTIONS
    )


def _ample_pairs(task_count: int, margin: float, noise: float, attempt: int) -> int:
    return max(task_count, pairs_for(margin, noise, level(attempt), AMPLE_POWER))
