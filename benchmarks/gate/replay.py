"""Answers the gate's cells from recorded runs."""

import csv
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skillopt.core.artifact import Artifact
from skillopt.core.formulas import mean
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Cell, Score, Stage
from skillopt.verdict.no_regression.inquiry import Inquiry
from skillopt.verdict.no_regression.rounds import inquire, rule_of

Batch = dict[str, list[bool]]  # one CI run: whether each finding was met, by task
_BEFORE, _AFTER = (Arm(Artifact("recorded", text)) for text in ("before", "after"))


def recorded_versions(path: Path, least_batches: int) -> dict[str, list[Batch]]:
    """Each version of a skill that ran the same tasks so many times."""
    batches: defaultdict[tuple[str, str], defaultdict[str, Batch]] = defaultdict(lambda: defaultdict(dict))
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            task = f"{row['task']}@{row['task_version']}:{len(row['findings'])}"
            batches[row["skill"], row["version"]][row["batch"]][task] = [digit == "1" for digit in row["findings"]]
    versions = {}
    for (skill, version), found in batches.items():
        by_suite = defaultdict(list)
        for batch in found.values():
            by_suite[frozenset(batch)].append(batch)
        if len(repeats := max(by_suite.values(), key=len)) >= least_batches:
            versions[f"{skill}@{version}"] = repeats
    return versions


@dataclass(frozen=True)
class Fault:
    task: str
    finding: int
    miss_rate: float


def never_missed(batches: Sequence[Batch]) -> list[tuple[str, int]]:
    findings = ((task, number) for task, met in batches[0].items() for number in range(len(met)))
    return [(task, number) for task, number in findings if all(batch[task][number] for batch in batches)]


class Dealt:
    """One skill, with its batches dealt whole to the two sides."""

    def __init__(
        self, batches: Sequence[Batch], rng: random.Random, fault: Fault | None = None, *, redraw: bool = False
    ) -> None:
        """`redraw`: each run is instead drawn from all the batches, for a gate that needs more than a side has."""
        self._pool = batches if redraw else ()
        shuffled = rng.sample(batches, len(batches))
        self.tasks = list(batches[0])
        self.fault = fault
        self.reused = 0
        self._sides = {"original": shuffled[1::2], "finalist": shuffled[::2]}
        self._rng = rng

    def findings(self, task: str, cell: Cell) -> list[bool]:
        """A side that has used up its batches starts on them again, which makes false alarms likelier."""
        side, fault = self._sides[cell.purpose], self.fault
        self.reused += cell.run >= len(side) and not self._pool
        met = list((self._rng.choice(self._pool) if self._pool else side[cell.run % len(side)])[task])
        if fault and (task, cell.purpose) == (fault.task, "finalist") and self._rng.random() < fault.miss_rate:
            met[fault.finding] = False
        return met


class Replay:
    """Stands in for the farm, with nothing stored and at most `cap` trials."""

    def __init__(self, skills: Sequence[Dealt], cap: int) -> None:
        self.trials = 0
        self.rounds = 0
        self.is_complete = False
        self._cap = cap
        self._tasks = {f"{n}/{task}": (skill, task) for n, skill in enumerate(skills) for task in skill.tasks}
        self._inquiries = [Inquiry(name.partition("/")[0], Task(name, ""), _BEFORE, _AFTER) for name in self._tasks]

    def gate(self, screening_runs: int) -> dict[str, list[str]]:
        """The findings that it confirms as lost, by task."""
        inquire(self._inquiries, self, screening_runs)
        rule = rule_of(self._inquiries, screening_runs)
        self.is_complete = not any(each.gap for each in self._inquiries)
        return {each.task.name: each.at_fault(rule) for each in self._inquiries if each.is_confirmed(rule)}

    def run(self, cells: Sequence[Cell], stage: Stage) -> list[Score]:
        self.rounds += 1
        return [self._score(cell) for cell in cells]

    def affordable(self) -> int:
        return self._cap - self.trials

    def hold_back(self, trials: int) -> None:
        raise NotImplementedError("the gate holds nothing back")

    def _score(self, cell: Cell) -> Score:
        if not self.affordable():
            return Score(cell, "skipped", None, reason="budget")
        self.trials += 1
        skill, task = self._tasks[cell.task]
        met = skill.findings(task, cell)
        return Score(cell, "scored", mean(met), findings={str(number): each for number, each in enumerate(met)})
