"""Simulated worlds. To add one, add a line to WORLDS, with a subclass of World if the fields do not describe it.

A skill is a set of latent rules. Each task needs two of them and scores higher for each that the skill has. An edit
adds a rule that a task of its minibatch lacks, or costs a little everywhere, or does nothing.
"""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist

from skillopt.core.tasks import Split

_NORMAL = NormalDist()


@dataclass(frozen=True)
class Skill:
    rules: frozenset[int] = frozenset()
    harms: int = 0
    edits: frozenset[int] = frozenset()  # the serial numbers of all that it holds

    @property
    def idle_edits(self) -> int:
        """One that repeats another's rule is idle too."""
        return len(self.edits) - len(self.rules) - self.harms


@dataclass(frozen=True)
class Case:
    name: str
    split: Split
    base: float
    needs: frozenset[int]
    noise: float
    hurt_by: int  # a rule that it does not need


@dataclass(frozen=True)
class Run:
    quality: float
    dimensions: Mapping[str, float] = field(default_factory=dict)
    findings: Mapping[str, bool] = field(default_factory=dict)
    finding_worth: float = 0.0
    answer_chars: int | None = None


@dataclass(frozen=True)
class World:
    splits: tuple[int, int, int] = (8, 8, 8)  # train, val and test tasks
    rules: int = 8
    needs: int = 2  # the rules of each task
    base: tuple[float, float] = (0.45, 0.65)
    effect: float = 0.15
    broad_effect: float = 0.0  # what every task gains from every rule
    harm: float = 0.04
    p_good: float = 0.35
    p_harm: float = 0.25
    noise: tuple[float, float] = (0.1, 0.1)  # each task's is drawn between these, evenly on a log scale
    floor: float = 0.2  # a judge gives no less
    pass_fail: bool = False
    side_effect: float = 0.0  # what each task loses to one rule that it does not need
    conflict: float = 0.0  # what every task loses to each pair of rules 0 and 1, 2 and 3, and so on
    p_crash: float = 0.0  # the agent fails, and scores 0
    p_skip: float = 0.0
    p_low_lost: float = 0.0  # an edited skill's run that scores below its mean is skipped
    p_refusal: float = 0.0
    p_clash: float = 0.0  # any two edits cannot be merged as text

    def cases(self, rng: random.Random) -> list[Case]:
        names: tuple[Split, ...] = ("train", "val", "test")
        splits = [split for split, count in zip(names, self.splits, strict=True) for _ in range(count)]
        low, high = self.noise
        cases = []
        for index, split in enumerate(splits):
            *needs, hurt_by = rng.sample(range(self.rules), self.needs + 1)
            noise = low * (high / low) ** rng.random() if low else 0.0
            cases.append(Case(f"task{index}", split, rng.uniform(*self.base), frozenset(needs), noise, hurt_by))
        return cases

    def level(self, skill: Skill, case: Case) -> float:
        """A run's score before noise and limits."""
        clashes = sum(rule % 2 == 0 and rule + 1 in skill.rules for rule in skill.rules) if self.conflict else 0
        return (
            case.base
            + self.effect * len(case.needs & skill.rules)
            + self.broad_effect * len(skill.rules)
            - self.harm * skill.harms
            - self.side_effect * (case.hurt_by in skill.rules)
            - self.conflict * clashes
        )

    def run(self, skill: Skill, case: Case, rng: random.Random) -> Run:
        level = self.level(skill, case)
        if self.pass_fail:
            return Run(float(rng.random() < level))
        return Run(min(1.0, max(self.floor, rng.gauss(level, case.noise))))

    def mean_score(self, skill: Skill, case: Case) -> float:
        """Of the runs that do not crash, limits included."""
        level = self.level(skill, case)
        if self.pass_fail:
            return min(1.0, max(0.0, level))
        return level + _overshoot(self.floor - level, case.noise) - _overshoot(level - 1.0, case.noise)

    def crash_rate(self, skill: Skill, case: Case) -> float:
        return self.p_crash

    def truth(self, skill: Skill, case: Case) -> float:
        """The exact mean of a task's runs."""
        return (1 - self.crash_rate(skill, case)) * self.mean_score(skill, case)

    def edit(self, skill: Skill, seen: list[Case], rng: random.Random) -> Skill:
        """The reflector knows the parent and the tasks in its evidence, and nothing else."""
        missing = sorted({rule for case in seen for rule in case.needs} - skill.rules)
        luck = rng.random()
        if luck < self.p_good and missing:
            return replace(skill, rules=skill.rules | {rng.choice(missing)})
        return replace(skill, harms=skill.harms + 1) if luck > 1 - self.p_harm else skill


@dataclass(frozen=True)
class Trap(World):
    """Whatever helps the other tasks costs one task 0.3."""

    victim: str = ""

    def level(self, skill: Skill, case: Case) -> float:
        return 0.7 - (0.3 if skill.rules else 0) if case.name == self.victim else super().level(skill, case)


def _overshoot(centre: float, spread: float) -> float:
    """The mean of max(0, x) for a normal x."""
    if not spread:
        return max(0.0, centre)
    return centre * _NORMAL.cdf(centre / spread) + spread * _NORMAL.pdf(centre / spread)


WORLDS = {
    "reference": World(),
    "half_effect": World(effect=0.075),
    "pass_fail": World(pass_fail=True),
    "uneven_noise": World(noise=(0.03, 0.3)),
    "trade_offs": World(side_effect=0.15),
    "conflicts": World(conflict=0.06),
    "four_tasks": World(splits=(4, 0, 0)),
}

# Run only when named with --world.
EXTRA_WORLDS = {
    "no_noise": World(noise=(0, 0)),
    "low_noise": World(noise=(0.02, 0.02), effect=0.03, harm=0.01),
    "high_noise": World(noise=(0.3, 0.3)),
    "ceiling": World(base=(0.8, 1.0)),
    "crashes": World(p_crash=0.05),
    "skips": World(p_skip=0.2),
    "refusals": World(p_refusal=0.7),
    "clashes": World(p_clash=0.7),
    "broad_gains": World(effect=0.0, broad_effect=0.04),
    "rare_gains": World(p_good=0.08),
    "one_task": World(splits=(1, 0, 0)),
    "three_pass_fail": World(splits=(3, 0, 0), pass_fail=True, base=(0.1, 0.4), effect=0.3),
    "many_tasks": World(splits=(60, 30, 30)),
}


def without_helpful_edits(world: World) -> World:
    """Without what only rules can bring about, too."""
    return replace(world, p_good=0.0, effect=0.0, side_effect=0.0, conflict=0.0)
