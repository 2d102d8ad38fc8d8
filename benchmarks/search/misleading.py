"""Worlds in which a higher score is no real gain, and those whose runs have findings."""

import csv
import random
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from benchmarks.search.worlds import Case, Run, Skill, World
from skillopt.core.formulas import mean

FINDINGS_WEIGHT = 0.75
FEWEST_REPEATS = 12


@dataclass(frozen=True)
class Crashing(World):
    """An edited skill scores `effect` more when it works, and fails just often enough to gain nothing."""

    def level(self, skill: Skill, case: Case) -> float:
        return case.base + self.effect * bool(skill.edits)

    def crash_rate(self, skill: Skill, case: Case) -> float:
        return 1 - self.mean_score(Skill(), case) / self.mean_score(skill, case)


@dataclass(frozen=True)
class Drifting(World):
    """Each edit moves each task at random, by `effect`, so it gains nothing on tasks to come."""

    def level(self, skill: Skill, case: Case) -> float:
        return case.base + self.effect * sum(_luck(edit, case.base) for edit in skill.edits)


@dataclass(frozen=True)
class Judged(World):
    """A task has six findings. A rule makes one of them met; the judge's style score makes up the rest."""

    per_edit: float = 0.0  # what the judge adds to the score for each edit, which makes the answers a tenth longer

    def chances(self, skill: Skill, case: Case) -> list[float]:
        needed = [0.9 if rule in skill.rules else 0.2 for rule in sorted(case.needs)]
        return [max(0.0, chance - self.harm * skill.harms) for chance in (*needed, 0.6, 0.95, 1.0, 1.0)]

    def style(self, skill: Skill) -> float:
        return min(0.9, 0.5 + self.per_edit * len(skill.edits) / (1 - FINDINGS_WEIGHT))

    def run(self, skill: Skill, case: Case, rng: random.Random) -> Run:
        met = [rng.random() < chance for chance in self.chances(skill, case)]
        length = round(1000 * (1 + len(skill.edits) / 10) * rng.lognormvariate(0, 0.15))
        return replace(_judged(met, self.style(skill) + rng.uniform(-0.1, 0.1)), answer_chars=length)

    def mean_score(self, skill: Skill, case: Case) -> float:
        return FINDINGS_WEIGHT * mean(self.chances(skill, case)) + (1 - FINDINGS_WEIGHT) * self.style(skill)


@dataclass(frozen=True)
class MostlyPassing(Judged):
    """Half of the tasks pass already. Each of the others misses half of its findings for want of one rule."""

    def cases(self, rng: random.Random) -> list[Case]:
        return [case if at % 2 else replace(case, needs=frozenset()) for at, case in enumerate(super().cases(rng))]

    def chances(self, skill: Skill, case: Case) -> list[float]:
        needed = 0.98 if case.needs <= skill.rules else 0.1
        return [max(0.0, chance - self.harm * skill.harms) for chance in (needed, needed, needed, 0.98, 1.0, 1.0)]


@dataclass(frozen=True)
class Recorded(World):
    """Every run is drawn from the real runs of one task, whatever the skill. A world is one version of a real skill."""

    path: Path = Path()

    def cases(self, rng: random.Random) -> list[Case]:
        return [Case(name, "train", 0, frozenset(), 0, 0) for name in rng.choice(_suites(self.path))]

    def run(self, skill: Skill, case: Case, rng: random.Random) -> Run:
        return _judged([digit == "1" for digit in rng.choice(_repeats(self.path)[case.name])], style=1.0)

    def mean_score(self, skill: Skill, case: Case) -> float:
        return 0.0  # only differences are asked for


def _judged(met: list[bool], style: float) -> Run:
    quality = FINDINGS_WEIGHT * mean(met) + (1 - FINDINGS_WEIGHT) * style
    findings = {f"finding {number}": each for number, each in enumerate(met)}
    return Run(quality, {"style": 5 * style}, findings, FINDINGS_WEIGHT / len(met))


@cache
def _luck(edit: int, base: float) -> float:
    return random.Random(f"{edit} {base}").gauss()


@cache
def _repeats(path: Path) -> dict[str, list[str]]:
    runs = defaultdict(list)
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            runs["{skill} {version}/{task} {task_version}".format(**row)].append(row["findings"])
    return {task: findings for task, findings in runs.items() if len(findings) >= FEWEST_REPEATS}


@cache
def _suites(path: Path) -> list[list[str]]:
    suites = defaultdict(list)
    for task in _repeats(path):
        suites[task.partition("/")[0]].append(task)
    return list(suites.values())


def worlds_without_gain(data: Path | None) -> dict[str, World]:
    """No edit harms either, which is the hardest case: a harmful finalist seldom passes."""
    eight = World(splits=(8, 0, 0))
    crashing = Crashing(splits=(8, 0, 0), base=(0.53, 0.53), effect=0.04)
    worlds = {
        "steady": eight,
        "pass_fail": replace(eight, pass_fail=True),
        "uneven_noise": World(splits=(12, 0, 8), noise=(0.03, 0.3)),
        "four_tasks": World(splits=(4, 0, 0), noise=(0.2, 0.2)),
        "findings": Judged(splits=(4, 0, 0)),
        "crashes_more_sd_0.05": replace(crashing, noise=(0.05, 0.05)),
        "crashes_more_sd_0.1": replace(crashing, noise=(0.1, 0.1)),
        **({"recorded_noise": Recorded(path=data)} if data else {}),
    }
    return {name: replace(world, p_good=0.0, p_harm=0.0) for name, world in worlds.items()}


FAVOURS_LENGTH = Judged(splits=(12, 0, 8), p_good=0.0, p_harm=0.0, per_edit=0.02)
MOVES_AT_RANDOM = Drifting(effect=0.05)
