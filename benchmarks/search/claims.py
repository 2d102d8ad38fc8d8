"""What the verdict claims for one seed: with no true gain, with top-ups, and for the gain that a dry run names."""

from collections.abc import Callable

from benchmarks.search.experiments import TOTAL_TRIALS, Row, improved_in
from benchmarks.search.misleading import FAVOURS_LENGTH, MOVES_AT_RANDOM
from benchmarks.search.simulation import ORIGINAL, Simulation
from benchmarks.search.worlds import Skill, World
from skillopt.core.artifact import Artifact
from skillopt.core.figures import Verdict
from skillopt.measure.cells import Arm
from skillopt.verdict.sizing import verdict_size
from skillopt.verdict.top_up import advised_top_up, smallest_top_up, top_up
from skillopt.verdict.verdict import reach_verdict, whole_budget

VERDICT_TRIALS = 32
RUN_TRIALS = 80
TOP_UPS = 2
_ONE_EDIT = Skill(edits=frozenset({0}))
_ONE_RULE = Skill(rules=frozenset({0}))


def without_gain(world: World, seed: int) -> Row:
    """Whether `improved` comes at any look. The last user sizes each top-up by how near the verdict came."""

    def chasing(verdict: Verdict) -> int:
        return smallest_top_up(verdict) if (verdict.p_value or 1) < 0.2 else advised_top_up(verdict)

    simulation, finalist, first = _verdict(world, seed, _ONE_EDIT, VERDICT_TRIALS)
    advised = _topped_up(simulation, finalist, first, advised_top_up)
    chased = _topped_up(simulation, finalist, first, chasing)
    simulation, found = improved_in(world, seed, RUN_TRIALS)
    whole = _topped_up(simulation, found.finalist, found.verdict, advised_top_up)
    larger = _verdict(world, seed, _ONE_EDIT, 2 * VERDICT_TRIALS)[2]
    verdicts = {"verdict": first, "larger": larger, "topped_up": advised, "chased": chased, "run_topped_up": whole}
    return {name: verdict.outcome == "improved" for name, verdict in verdicts.items()} | {
        "regressed_topped_up": advised.outcome == "regressed"
    }


def misleading(seed: int) -> Row:
    longer, drifted = (improved_in(world, seed, TOTAL_TRIALS)[1].verdict for world in (FAVOURS_LENGTH, MOVES_AT_RANDOM))
    return {
        "length_improved": longer.outcome == "improved",
        "length_improved_without_warning": longer.outcome == "improved" and not longer.style_only,
        "random_moves_improved": drifted.outcome == "improved",
        "random_moves_generalize": drifted.generalizes,
    }


def top_up_power(seed: int) -> Row:
    """A gain of 0.1 on each of 8 tasks, whose runs vary by 0.2."""
    simulation, finalist, first = _verdict(_gaining(8, 0.1, 0.2), seed, _ONE_RULE, VERDICT_TRIALS)
    second = _topped_up(simulation, finalist, first, lambda _: 2 * VERDICT_TRIALS, times=1)
    return {"first_look": first.outcome == "improved", "one_top_up": second.outcome == "improved"}


def detectable_gain_found(seed: int) -> Row:
    row = {}
    for tasks, trials, noise in (
        (4, 16, 0.06),
        (4, 32, 0.1),
        (8, 16, 0.1),
        (8, 32, 0.2),
        (8, 52, 0.06),
        (20, 112, 0.2),
    ):
        gain = verdict_size(tasks, trials).detectable_gain(noise, quality=0.45)
        verdict = _verdict(_gaining(tasks, gain, noise), seed, _ONE_RULE, trials)[2]
        row[f"{tasks} tasks, {trials} trials, sd {noise}"] = float(verdict.outcome == "improved")
    return row


def _gaining(tasks: int, gain: float, noise: float) -> World:
    return World(splits=(tasks, 0, 0), base=(0.45, 0.45), effect=0, broad_effect=gain, noise=(noise, noise), floor=-9)


def _verdict(world: World, seed: int, skill: Skill, trials: int) -> tuple[Simulation, Artifact, Verdict]:
    """As after a search, but with no runs of the search to lean on."""
    simulation = Simulation(world, seed, trials)
    tasks = [task for task in simulation.tasks if task.split == "test"] or simulation.tasks
    finalist = simulation.name(skill)
    design = whole_budget((Arm(ORIGINAL), Arm(finalist)), tasks, verdict_size(len(tasks), trials), simulation, test=1)
    return simulation, finalist, reach_verdict(design, simulation, "search", "these_tasks")


def _topped_up(
    simulation: Simulation, finalist: Artifact, verdict: Verdict, size: Callable[[Verdict], int], times: int = TOP_UPS
) -> Verdict:
    arms = Arm(ORIGINAL), Arm(finalist)
    while verdict.outcome == "inconclusive" and finalist != ORIGINAL and verdict.looks <= times:
        more, test = size(verdict), verdict.looks + 1
        simulation.budget += more
        verdict = top_up(verdict, *arms, simulation.tasks, more=more, test=test, trials=simulation, setting="search")
    return verdict
