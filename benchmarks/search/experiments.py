"""What is measured for one seed. Each function returns a row of numbers, with NaN where one does not apply."""

import math
from dataclasses import replace

from benchmarks.search.simulation import ORIGINAL, Simulation
from benchmarks.search.worlds import Skill, Trap, World
from skillopt.config.settings import Config
from skillopt.core.figures import Verdict
from skillopt.measure.cells import Arm
from skillopt.search.improve import Improvement, default_width, improve, search
from skillopt.search.roles import roles
from skillopt.verdict.sizing import verdict_reserve
from skillopt.verdict.verdict import compare_arms, comparison_runs

Row = dict[str, float]

TOTAL_TRIALS = 400
SLOTS = 8


def whole_run(world: World, seed: int, *, budget: int = TOTAL_TRIALS) -> Row:
    """Race and verdict. A run that keeps the original has no interval, and does not count towards coverage."""
    simulation, result = improved_in(world, seed, budget)
    verdict = result.verdict
    truth, scored = true_gain(simulation, result), any(task.gain is not None for task in verdict.tasks)
    return {
        "improved": verdict.outcome == "improved",
        "kept_original": result.finalist == ORIGINAL,
        "falsely_improved": verdict.outcome == "improved" and truth <= 1e-9,
        "regressed": verdict.outcome == "regressed",
        "coverage": _covers(verdict, truth) if scored else math.nan,
        "true_gain": truth,
        "idle_edits": simulation.skills[result.finalist].idle_edits,
        "trials": simulation.trials,
    }


def true_gain(simulation: Simulation, found: Improvement) -> float:
    """The finalist's, on the verdict's tasks."""
    scored = [task.name for task in found.verdict.tasks if task.in_scope and task.gain is not None]
    return simulation.true_gain(found.finalist, scored) if scored else 0.0


def identical_skills(world: World, seed: int) -> Row:
    verdict = compare(world, seed, Skill())
    return {
        "improved": verdict.outcome == "improved",
        "regressed": verdict.outcome == "regressed",
        "coverage": _covers(verdict, 0.0),
    }


def one_task_drops(seed: int) -> Row:
    """Whether the task is named as regressed: by a comparison, and by whole runs whose finalist has the drop."""
    held_out, tuned = Trap(victim="task23"), Trap(victim="task8")
    row = {"comparison": _caught(compare(replace(held_out, effect=0.0), seed, Skill(frozenset({0}))), held_out)}
    for name, world in (("held_out_task", held_out), ("tuned_task", tuned)):
        simulation, result = improved_in(world, seed, TOTAL_TRIALS)
        row[name] = _caught(result.verdict, world) if simulation.skills[result.finalist].rules else math.nan
    return row


def equal_trials(world: World, seed: int, *, budget: int) -> Row:
    """Classic stops before an iteration that it cannot finish, so race gets only what classic used."""
    classic = search_alone(world, seed, policy="classic", budget=budget)
    race = search_alone(world, seed, policy="race", budget=int(classic["trials"]))
    return {"classic": classic["gain"], "race": race["gain"], "lead": race["gain"] - classic["gain"]}


def search_alone(world: World, seed: int, *, policy: str, budget: int, slots: int = SLOTS) -> Row:
    """The finalist's true gain on the tasks that race's verdict would use, with nothing kept back for a verdict."""
    simulation = Simulation(world, seed, budget, slots)
    finalist = search(
        ORIGINAL,
        simulation.tasks,
        _config(policy, seed),
        width=default_width(slots),
        trials=simulation,
        proposer=simulation,
        observer=simulation,
        reserve=lambda total, noise: 0,
    ).leader()
    return {
        "gain": simulation.true_gain(finalist, roles(simulation.tasks, Config()).verdict),
        "trials": simulation.trials,
        "charged": simulation.trials + simulation.reflections,
        "wall": simulation.clock,
    }


def improved_in(world: World, seed: int, budget: int, reflection_price: float = 0) -> tuple[Simulation, Improvement]:
    simulation = Simulation(world, seed, budget, SLOTS, reflection_price)
    return simulation, improve(
        ORIGINAL,
        simulation.tasks,
        _config("race", seed),
        width=default_width(SLOTS),
        attempt=1,
        trials=simulation,
        proposer=simulation,
        observer=simulation,
    )


def compare(world: World, seed: int, other: Skill) -> Verdict:
    """On the verdict's tasks, with the verdict's share of the trials."""
    count = world.splits[2] or sum(world.splits)
    simulation = Simulation(world, seed, verdict_reserve(count, TOTAL_TRIALS))
    runs = comparison_runs(count, simulation.affordable())
    return compare_arms(
        Arm(ORIGINAL), Arm(simulation.name(other)), simulation.tasks[-count:], runs=runs, trials=simulation
    )


def _covers(verdict: Verdict, truth: float) -> float:
    if verdict.ci_low is None or verdict.ci_high is None:
        return math.nan
    return verdict.ci_low - 1e-9 <= truth <= verdict.ci_high + 1e-9


def _caught(verdict: Verdict, world: Trap) -> float:
    return any(task.name == world.victim and task.status == "regressed" for task in verdict.tasks)


def _config(policy: str, seed: int) -> Config:
    """The defaults, but that classic goes on until its budget ends."""
    iterations = 10_000 if policy == "classic" else None
    return Config.model_validate(
        {"search": {"policy": policy, "seed": seed}, "skillopt": {"max_iterations": iterations}}
    )
