"""Runs the experiments over many seeds, and works out the figures."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import Any

from benchmarks.search import experiments
from benchmarks.search.experiments import Row
from benchmarks.search.worlds import WORLDS, World
from skillopt.core.formulas import mean, variance

EQUAL_BUDGETS = (100, 270)
CLASSIC_BUDGET = 800
RACE_BUDGETS = (50, 100, 130, 160, 200, 270)
WIDE_SLOTS = 32

Experiment = Callable[[int], Row]


@dataclass(frozen=True)
class Sampler:
    seeds: int
    search_seeds: int
    mapper: Callable[[Experiment, range], Iterable[Row]] = map

    def means(self, experiment: Experiment, seeds: int) -> Row:
        return {name: mean(values) for name, values in self.columns(experiment, seeds).items()}

    def columns(self, experiment: Experiment, seeds: int) -> dict[str, list[float]]:
        columns: dict[str, list[float]] = {}
        for row in self.mapper(experiment, range(seeds)):
            for name, value in row.items():
                if not math.isnan(value):
                    columns.setdefault(name, []).append(float(value))
        return columns


@cache  # several worlds are the same once no edit helps
def measure_world(world: World, sampler: Sampler) -> dict[str, Any]:
    figures: dict[str, Any] = {
        "whole_run": sampler.means(partial(experiments.whole_run, world), sampler.seeds),
        "identical_skills": sampler.means(partial(experiments.identical_skills, world), sampler.seeds),
        "equal_trials": {},
    }
    for budget in EQUAL_BUDGETS:
        columns = sampler.columns(partial(experiments.equal_trials, world, budget=budget), sampler.search_seeds)
        error = math.sqrt(variance(columns["lead"]) / len(columns["lead"]))
        figures["equal_trials"][budget] = {name: mean(values) for name, values in columns.items()} | {"error": error}
    return figures


def measure_efficiency(sampler: Sampler) -> dict[str, Any]:
    """What race needs for the gain that classic reaches. Each point of its curve is a run with that budget."""

    def point(policy: str, budget: int, slots: int) -> Row:
        experiment = partial(experiments.search_alone, WORLDS["reference"], policy=policy, budget=budget, slots=slots)
        return sampler.means(experiment, sampler.search_seeds)

    classic = point("classic", CLASSIC_BUDGET, WIDE_SLOTS)
    curves = {
        slots: [point("race", budget, slots) for budget in RACE_BUDGETS] for slots in (experiments.SLOTS, WIDE_SLOTS)
    }
    narrow, wide = (reaching(classic["gain"], curve) for curve in curves.values())
    return {
        "trials_ratio": narrow and classic["trials"] / narrow["trials"],
        "trials_ratio_with_reflections": narrow and classic["charged"] / narrow["charged"],
        "wall_ratio": wide and classic["wall"] / wide["wall"],
        "extra_trials_for_width": narrow and wide and wide["trials"] - narrow["trials"],
        "efficiency": {"classic": classic, "race": narrow, "race_32_slots": wide, "curves_by_slots": curves},
    }


def reaching(gain: float, curve: Sequence[Row]) -> Row | None:
    """Where the curve first reaches a gain, by linear interpolation; None if it never does."""
    if curve[0]["gain"] >= gain:
        return curve[0]
    for low, high in pairwise(curve):
        if high["gain"] >= gain:
            share = (gain - low["gain"]) / (high["gain"] - low["gain"])
            return {name: low[name] + share * (high[name] - low[name]) for name in low}
    return None


def worst_cases(worlds: Mapping[str, Mapping[str, Any]]) -> dict[str, float | None]:
    runs = [figures["whole_run"] for figures in worlds.values()]
    leads = [row for figures in worlds.values() for row in figures["equal_trials"].values() if row["error"]]
    return {
        "worst_false_improved_rate": max(row["falsely_improved"] for row in runs),
        "worst_false_regressed_rate": max(figures["identical_skills"]["regressed"] for figures in worlds.values()),
        "worst_coverage": min((row["coverage"] for row in runs if "coverage" in row), default=None),
        "worst_lead_in_standard_errors": min((row["lead"] / row["error"] for row in leads), default=None),
    }
