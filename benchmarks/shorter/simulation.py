"""A simulated world behind the protocols that the farm and the reflection model implement."""

import random
from collections.abc import Callable, Sequence

from benchmarks.shorter.world import World
from skillopt.core.formulas import mean
from skillopt.core.tasks import Task
from skillopt.measure.cells import Cell, Score, Stage
from skillopt.reflect.coverage import Coverage
from skillopt.reflect.rewrites import Rewrite
from skillopt.targets.sections import FileSection

QUESTION_PRICE = 0.5  # in trials
MAP_MISSES, MAP_INVENTS = 0.1, 0.1  # links that the simulated map lacks, and false ones for each section
FINDING_MISSES, FINDING_INVENTS = 0.2, 0.3  # the same for the findings of each link

# An extra fault of every version but the original: from the task and its findings, to the findings or None for a crash.
Fault = Callable[[str, list[bool], random.Random], list[bool] | None]


class Simulation:
    """Is the Trials and the Editor. A run's quality is the share of its findings that it meets."""

    reads_on_demand = False

    def __init__(
        self, world: World, seed: int, budget: int, fault: Fault | None = None, *, names_findings: bool = True
    ) -> None:
        self.world, self.budget = world, budget
        self.spent = 0.0
        self._held, self._fault, self._seed = 0, fault, seed
        self._names_findings = names_findings
        self._luck = random.Random(f"noise {seed}")
        self._scores: dict[Cell, Score] = {}

    def run(self, cells: Sequence[Cell], stage: Stage) -> list[Score]:
        return [self._scores.get(cell) or self._trial(cell) for cell in cells]

    def affordable(self) -> int:
        return max(0, int(self.budget - self._held - self.spent))

    def hold_back(self, trials: int) -> None:
        self._held = trials

    def map(self, sections: Sequence[FileSection], tasks: Sequence[Task]) -> list[Coverage]:
        self.spent += QUESTION_PRICE * bool(sections)
        found, invents = [], MAP_INVENTS / len(self.world.cases)
        for section in sections:
            number, rng = _number(section), random.Random(f"map {self._seed} {section.title} {len(tasks)}")
            chances = (1 - MAP_MISSES if number in self.world.cases[task.name].exercises else invents for task in tasks)
            names = tuple(task.name for task, chance in zip(tasks, chances, strict=True) if rng.random() < chance)
            criteria = frozenset((name, each) for name in names for each in self._findings_named(name, number, rng))
            found.append(Coverage(section, names, False, criteria))
        return found

    def rewrite(self, sections: Sequence[FileSection], movable_from: str | None) -> list[Rewrite]:
        """Each to half its length."""
        self.spent += QUESTION_PRICE * bool(sections)
        texts = (section.body.strip().replace("Whole", "Short")[: len(section.body) // 2] for section in sections)
        return [
            Rewrite(section=number, action="condense", text=text, guidance_forbids_deleting=False)
            for number, text in enumerate(texts, 1)
        ]

    def files_read(self, score: Score, paths: Sequence[str]) -> Sequence[str]:
        return paths

    def _findings_named(self, task: str, section: int, rng: random.Random) -> list[str]:
        case = self.world.cases[task]
        right = [finding for finding in case.exercises.get(section, ()) if rng.random() >= FINDING_MISSES]
        wrong = [rng.randrange(len(case.flaky))] * (not right or rng.random() < FINDING_INVENTS)
        return [str(finding) for finding in (*right, *wrong) if self._names_findings]

    def _trial(self, cell: Cell) -> Score:
        if not self.affordable():
            return Score(cell, "skipped", None, reason="budget")
        self.spent += 1
        version, case, luck = cell.arm.artifact, self.world.cases[cell.task], self._luck
        assert version
        chances = zip(case.luck(luck), case.spared(self.world.lost(version)), strict=True)
        met: list[bool] | None = [is_met and luck.random() < spared for is_met, spared in chances]
        if met and self._fault and version != self.world.original:
            met = self._fault(cell.task, met, luck)
        if met is None:
            score = Score(cell, "agent_failed", 0.0, reason="simulated crash")
        else:
            score = Score(cell, "scored", mean(met), findings={str(n): each for n, each in enumerate(met)})
        self._scores[cell] = score
        return score


def _number(section: FileSection) -> int:
    return int(section.title.removeprefix("Rule "))
