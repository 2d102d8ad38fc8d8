"""The small-budget grid: what $20 buys at $0.15 to $0.50 a trial."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks.search.experiments import Row, improved_in, true_gain
from benchmarks.search.misleading import Judged, MostlyPassing
from benchmarks.search.summary import Sampler
from benchmarks.search.worlds import World
from skillopt.core.formulas import mean, variance

SUITES = {4: (4, 0, 0), 8: (8, 0, 0), 20: (12, 0, 8)}  # as the product splits them
BUDGETS = (40, 80, 130)
REFLECTION_PRICE = 0.5  # trials
_MODEST, _LARGE = World(), World(rules=3, needs=1, effect=0.35, base=(0.35, 0.55))
GRID = {
    "modest": replace(_MODEST, noise=(0.2, 0.2)),
    "modest_pass_fail": replace(_MODEST, pass_fail=True),
    "large": replace(_LARGE, noise=(0.2, 0.2)),
    "large_pass_fail": replace(_LARGE, pass_fail=True),
}
# Not in the headline.
OTHERS = {
    "findings": Judged(),
    "mostly_passing": MostlyPassing(needs=1),
    "quiet": World(noise=(0.06, 0.06)),
    "large_clashing": replace(GRID["large"], p_clash=0.3),
    "large_mostly_harmful": replace(GRID["large"], p_good=0.2, p_harm=0.5, harm=0.08),
}


def small_run(world: World, budget: int, cell: int, seed: int) -> Row:
    simulation, found = improved_in(world, 100 * seed + cell, budget, REFLECTION_PRICE)
    is_improved, gain = found.verdict.outcome == "improved", true_gain(simulation, found)
    return {
        "proven_gain": gain * is_improved,
        "improved_rate": is_improved,
        "true_gain": gain,
        "idle_edits": simulation.skills[found.finalist].idle_edits,
        "harmful_edits": simulation.skills[found.finalist].harms,
        "edits_tried": simulation.reflections,
        "share_spent": simulation.spent / budget,
    }


def measure_grid(worlds: dict[str, World], sampler: Sampler, seeds: int) -> dict[str, Any]:
    """Every run has a seed of its own."""
    places = [(name, tasks, budget) for name in worlds for tasks in SUITES for budget in BUDGETS]
    columns = [
        sampler.columns(partial(small_run, replace(worlds[name], splits=SUITES[tasks]), budget, cell), seeds)
        for cell, (name, tasks, budget) in enumerate(places)
    ]

    def means(*kept: object) -> Row:
        chosen = [each for place, each in zip(places, columns, strict=True) if set(kept) <= set(place)]
        return {figure: mean([mean(each[figure]) for each in chosen]) for figure in chosen[0]}

    error = math.sqrt(sum(variance(each["proven_gain"]) / seeds for each in columns)) / len(columns)
    return means() | {
        "proven_gain_error": error,
        "runs": seeds * len(places),
        "by_world": {name: means(name) for name in worlds},
        "by_tasks": {tasks: means(tasks) for tasks in SUITES},
        "by_budget": {budget: means(budget) for budget in BUDGETS},
    }
