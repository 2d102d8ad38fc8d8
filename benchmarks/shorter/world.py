"""A simulated skill: real Markdown, whose sections the findings of simulated tasks depend on."""

import csv
import random
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from skillopt.core.artifact import Artifact
from skillopt.core.formulas import mean
from skillopt.core.tasks import Task
from skillopt.suite.splits import assign_splits

IDLE_SHARE = 0.4
UNTESTED_SHARE = 0.1
PAIRED_SHARE = 0.1  # of the sections, those that stand in for one other
BREAKS = (1.0, 1.0, 0.8, 0.5, 0.3)  # how often a finding fails without what it needs
SURVIVES_CONDENSING = 0.8
# A finding's own miss rate, and how many have it. With BAD_RUNS these give the figures in docs/shorter.md.
FLAKY = {0.0: 0.88, 0.03: 0.065, 0.1: 0.03, 0.25: 0.012, 0.5: 0.008, 0.9: 0.005}
BAD_RUNS, MISSED_IN_BAD_RUN = 0.015, 0.3
LEAST_REPEATS = 10  # of a recorded task

Runs = Sequence[Sequence[bool]]  # whether each finding was met, by run


@dataclass(frozen=True)
class Need:
    finding: int
    sections: frozenset[int]  # any one of them will do
    breaks: float


@dataclass
class Case:
    name: str
    flaky: list[float]  # by finding
    recorded: Runs = ()  # in place of `flaky`, runs to draw from
    exercises: dict[int, list[int]] = field(default_factory=dict)  # by section, the findings that it speaks of
    needs: list[Need] = field(default_factory=list)

    def some_findings(self, rng: random.Random) -> list[int]:
        return rng.sample(range(len(self.flaky)), min(len(self.flaky), rng.choice((1, 1, 2))))

    def luck(self, rng: random.Random) -> list[bool]:
        """One run of the whole skill."""
        if self.recorded:
            return list(rng.choice(self.recorded))
        bad = MISSED_IN_BAD_RUN * (rng.random() < BAD_RUNS)
        return [rng.random() >= rate and rng.random() >= bad for rate in self.flaky]

    def usual(self) -> list[float]:
        if self.recorded:
            return [mean(outcomes) for outcomes in zip(*self.recorded, strict=True)]
        return [(1 - rate) * (1 - BAD_RUNS * MISSED_IN_BAD_RUN) for rate in self.flaky]

    def spared(self, lost: frozenset[int]) -> list[float]:
        """By finding, the chance that the loss of those sections does not break it."""
        chances = [1.0] * len(self.flaky)
        for need in self.needs:
            chances[need.finding] *= 1 - need.breaks * (need.sections <= lost)
        return chances


class World:
    def __init__(self, seed: int, task_count: int, recorded: Sequence[Runs] = ()) -> None:
        rng = random.Random(f"world {seed} {task_count}")
        count = self.section_count = rng.randint(10, 30)
        self.cases = {case.name: case for case in (_case(f"task-{seed}-{n}", rng, recorded) for n in range(task_count))}
        order = rng.sample(range(count), count)
        idle, untested, pairs = round(IDLE_SHARE * count), round(UNTESTED_SHARE * count), round(PAIRED_SHARE * count)
        self.idle, self.untested = frozenset(order[:idle]), frozenset(order[idle : idle + untested])
        needed = order[idle + untested :]
        groups = [needed[at : at + 2] for at in range(0, 2 * pairs, 2)] + [[each] for each in needed[2 * pairs :]]
        for section in sorted(self.idle):
            for case in self._exercising(rng):
                case.exercises[section] = case.some_findings(rng)
        for group in groups:
            for number, case in enumerate(self._exercising(rng)):
                case.exercises |= dict.fromkeys(group, findings := case.some_findings(rng))
                if number == 0 or rng.random() < 0.7:
                    case.needs += [Need(finding, frozenset(group), rng.choice(BREAKS)) for finding in findings]
        self.fragile = frozenset(section for section in range(count) if rng.random() > SURVIVES_CONDENSING)
        sections = (f"## Rule {n}\n\nWhole text {n}.{' And so on.' * rng.randint(10, 80)}\n" for n in range(count))
        self.original = Artifact("simulated", "\n".join(["# A simulated skill\n", *sections]))
        tasks = [Task(name, name, tuple(map(str, range(len(case.flaky))))) for name, case in self.cases.items()]
        self.tasks = assign_splits(tasks, {})

    def deleted(self, version: Artifact) -> frozenset[int]:
        return frozenset(range(self.section_count)) - {int(n) for n in re.findall(r"text (\d+)\.", version.text)}

    def lost(self, version: Artifact) -> frozenset[int]:
        """The sections that no longer do their work."""
        condensed = {int(n) for n in re.findall(r"Short text (\d+)\.", version.text)}
        return self.deleted(version) | (condensed & self.fragile)

    def loss(self, version: Artifact) -> float:
        """Of quality, over all tasks."""
        lost = self.lost(version)
        by_finding = (zip(case.usual(), case.spared(lost), strict=True) for case in self.cases.values())
        return mean([mean([usual * (1 - spared) for usual, spared in findings]) for findings in by_finding])

    def breaks_a_finding(self, version: Artifact) -> bool:
        """So that it is met in over half of the runs fewer."""
        lost = self.lost(version)
        by_finding = (zip(case.usual(), case.spared(lost), strict=True) for case in self.cases.values())
        return any(usual * (1 - spared) > 0.5 for findings in by_finding for usual, spared in findings)

    def _exercising(self, rng: random.Random) -> list[Case]:
        """Mostly a few tasks; one section in ten is a general rule."""
        cases = list(self.cases.values())
        return rng.sample(cases, len(cases) if rng.random() < 0.1 else rng.randint(1, max(3, len(cases) // 4)))


def recorded_runs(path: Path) -> list[Runs]:
    """The repeats of each task that has enough of them."""
    repeats = defaultdict(list)
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            key = row["skill"], row["version"], row["task"], row["task_version"], len(row["findings"])
            repeats[key].append([digit == "1" for digit in row["findings"]])
    return [runs for runs in repeats.values() if len(runs) >= LEAST_REPEATS]


def _case(name: str, rng: random.Random, recorded: Sequence[Runs]) -> Case:
    if recorded:
        runs = rng.choice(recorded)
        return Case(name, [0.0] * len(runs[0]), runs)
    return Case(name, rng.choices(list(FLAKY), list(FLAKY.values()), k=rng.randint(5, 10)))
