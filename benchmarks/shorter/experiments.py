"""One simulated run of each kind."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.shorter.simulation import Fault, Simulation
from benchmarks.shorter.world import Runs, World
from skillopt.config.settings import Config, SearchConfig
from skillopt.core.artifact import Artifact
from skillopt.core.figures import Verdict
from skillopt.core.formulas import mean
from skillopt.measure.cells import Arm, Cell, Stage
from skillopt.measure.paired import ASSUMED_NOISE
from skillopt.search.roles import searched_tasks
from skillopt.shorten.shorten import shorten
from skillopt.shorten.sizing import Burden
from skillopt.targets.cuts import Cut, with_cuts
from skillopt.targets.guard import Guard
from skillopt.targets.prompt import PromptTarget
from skillopt.targets.scope import EditScope
from skillopt.targets.sections import sections_of
from skillopt.verdict.top_up import advised_top_up, top_up
from skillopt.verdict.verdict import reach_verdict

CONFIG = Config(search=SearchConfig(goal="shorter"))
MARGIN = CONFIG.verdict.margin


@dataclass(frozen=True)
class Setting:
    seed: int
    tasks: int
    trials: int
    recorded: Sequence[Runs] = ()
    coarse_map: bool = False

    def world(self) -> World:
        return World(self.seed, self.tasks, self.recorded)


@dataclass(frozen=True)
class Result:
    proven: bool
    idle_removed: float
    text_removed: float
    untested_removed: float
    loss: float
    breaks_a_finding: bool
    trials: float


def many_at_once(setting: Setting) -> Result:
    """The product's search."""
    simulation = Simulation(setting.world(), setting.seed, setting.trials, names_findings=not setting.coarse_map)
    return _result(simulation, *_shortened(simulation, setting.seed))


def one_at_a_time(setting: Setting) -> Result:
    """Longest section first, one run of each of its tasks without it; it goes if no finding is newly missed.

    It has the product's map, share of the budget and verdict.
    """
    world = setting.world()
    simulation, original = Simulation(world, setting.seed, setting.trials), world.original
    simulation.hold_back(Burden.of(world.tasks, CONFIG, 1).reserve(setting.trials, ASSUMED_NOISE))
    mapped = simulation.map(sections_of(original, [original.entry]), searched_tasks(world.tasks, CONFIG))

    def holds(version: Artifact, task: str) -> bool:
        (after,) = simulation.run([Cell(Arm(version), task, 0)], Stage(1, "mutant"))
        if after.quality in (None, 1):
            return after.quality == 1
        (before,) = simulation.run([Cell(Arm(original), task, 0)], Stage(1, "parent"))
        return bool(before.findings) and all(after.findings[name] >= met for name, met in before.findings.items())

    cuts: list[Cut] = []
    for each in sorted(mapped, key=lambda each: -len(each.section.text)):
        cut = Cut(each.section, "deleted")
        if each.tasks and all(holds(with_cuts(original, [*cuts, cut]), task) for task in each.tasks):
            cuts.append(cut)
    simulation.hold_back(0)
    finalist = with_cuts(original, cuts)
    return _result(simulation, finalist, _verdict(simulation, finalist) if cuts else None)


def false_claims(setting: Setting, kind: str) -> tuple[bool, bool, bool]:
    """Whether `improved` is claimed for a version that is worse by the margin.

    That is by a whole run in which every cut has the fault, by that and two top-ups, and by a verdict with no search.
    """
    world = setting.world()
    fault = FAULTS[kind](world, random.Random(f"fault {setting.seed}"))
    whole = Simulation(world, setting.seed, setting.trials, fault)
    finalist, verdict = _shortened(whole, setting.seed)
    last = verdict
    for test in (2, 3):
        if last.outcome == "inconclusive" and finalist != world.original:
            whole.budget += (more := advised_top_up(last))
            arms = Arm(world.original), Arm(finalist)
            last = top_up(last, *arms, world.tasks, more=more, test=test, trials=whole, setting="search")
    share = Burden.of(world.tasks, CONFIG, 1).reserve(setting.trials, ASSUMED_NOISE)
    alone = _verdict(
        Simulation(world, setting.seed, share, fault), world.original.edited({"SKILL.md": _retitled(world)})
    )
    return verdict.outcome == "improved", last.outcome == "improved", alone.outcome == "improved"


def _retitled(world: World) -> str:
    return world.original.text.replace("A simulated", "A")


def _shortened(simulation: Simulation, seed: int) -> tuple[Artifact, Verdict]:
    world, config = simulation.world, Config(search=SearchConfig(goal="shorter", seed=seed))
    guard = Guard(PromptTarget(), world.original, searched_tasks(world.tasks, config))
    found = shorten(
        guard, EditScope(), world.tasks, config, attempt=1, trials=simulation, editor=simulation, after_baseline=_ignore
    )
    return found.finalist, found.verdict


def _ignore(_: object) -> None:
    """Nobody watches a simulation."""


def _verdict(simulation: Simulation, finalist: Artifact) -> Verdict:
    world = simulation.world
    design = Burden.of(world.tasks, CONFIG, 1).design(world.original, finalist, world.tasks, simulation, ASSUMED_NOISE)
    return reach_verdict(design, simulation, "search", "these_tasks")


def _result(simulation: Simulation, finalist: Artifact, verdict: Verdict | None) -> Result:
    world = simulation.world
    deleted = world.deleted(finalist)
    return Result(
        proven=verdict is not None and verdict.outcome == "improved",
        idle_removed=len(deleted & world.idle) / len(world.idle),
        text_removed=1 - len(finalist.text) / len(world.original.text),
        untested_removed=len(deleted & world.untested) / len(world.untested),
        loss=world.loss(finalist),
        breaks_a_finding=world.breaks_a_finding(finalist),
        trials=simulation.spent,
    )


def _slips(share_of_tasks: float, size: float | None) -> Callable[[World, random.Random], Fault]:
    """In some runs of some tasks, each finding is lost with the chance `size`; with None, the agent fails."""

    def make(world: World, rng: random.Random) -> Fault:
        names = rng.sample(list(world.cases), max(1, round(share_of_tasks * len(world.cases))))
        at_stake = sum(mean(world.cases[name].usual()) for name in names) / len(world.cases)
        loses = max(size or 1.0, MARGIN / at_stake)
        rate = MARGIN / at_stake / loses

        def fault(task: str, met: list[bool], luck: random.Random) -> list[bool] | None:
            if task not in names or luck.random() >= rate:
                return met
            return None if size is None else [each and luck.random() >= loses for each in met]

        return fault

    return make


FAULTS = {
    "any_finding": _slips(1, 0.01),
    "a_third_of_tasks": _slips(1 / 3, 0.01),
    "one_task": _slips(0, 0.01),
    "bad_runs": _slips(1, 0.3),
    "crashes": _slips(1, None),
}
