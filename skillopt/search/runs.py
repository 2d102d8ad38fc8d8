"""The runs of one search, and the budget that it has left."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from skillopt.core.artifact import Artifact
from skillopt.measure.cells import Arm, Cell, Score, Stage, Trials
from skillopt.measure.paired import ASSUMED_NOISE, pooled_variance

Reserve = Callable[[int, float], int]  # the trials to keep back, from the run's total and the noise
TRUSTED_REPEATS = 6


class Runs:
    def __init__(self, trials: Trials, reserve: Reserve) -> None:
        self._trials = trials
        self._reserve = reserve
        self._asked: defaultdict[tuple[Artifact, str], list[Score]] = defaultdict(list)
        self._scored: dict[Artifact, dict[str, list[Score]]] = {}
        self.spent = 0
        self.has_failures = False  # of the agent
        self.out_of_budget = False  # since the last `replan`

    def replan(self) -> int:
        """Keeps the verdict's share back at today's prices, and returns what the search may still use."""
        self._trials.hold_back(0)
        self._trials.hold_back(self._reserve(self.spent + self._trials.affordable(), self.noise()))
        self.out_of_budget = False
        return self.left()

    def left(self) -> int:
        return self._trials.affordable()

    def add(self, wanted: Sequence[tuple[Artifact, str]], stage: Stage) -> list[Score]:
        """One new run for each (candidate, task)."""
        cells = []
        repeats: Counter[tuple[Artifact, str]] = Counter()
        for candidate, task in wanted:
            cells.append(Cell(Arm(candidate), task, len(self._asked[candidate, task]) + repeats[candidate, task]))
            repeats[candidate, task] += 1
        scores = self._trials.run(cells, stage) if cells else []
        for (candidate, task), score in zip(wanted, scores, strict=True):
            self._asked[candidate, task].append(score)
            if score.quality is not None:
                self._scored.setdefault(candidate, {}).setdefault(task, []).append(score)
            self.has_failures |= score.status == "agent_failed"
            if score.status == "skipped" and score.reason == "budget":
                self.out_of_budget = True
            else:
                self.spent += 1
        return scores

    def asked(self, candidate: Artifact, tasks: Sequence[str]) -> list[Score]:
        """Skipped runs included."""
        return [score for task in tasks for score in self._asked[candidate, task]]

    def of(self, candidate: Artifact, task: str) -> list[Score]:
        """The runs that have a quality."""
        return self._scored.get(candidate, {}).get(task, [])

    def qualities(self, candidate: Artifact) -> dict[str, list[float]]:
        return {
            task: [score.quality for score in scores if score.quality is not None]
            for task, scores in self._scored.get(candidate, {}).items()
        }

    def noise(self) -> float:
        variance, df = pooled_variance(
            values for candidate in self._scored for values in self.qualities(candidate).values()
        )
        return float(variance**0.5) if df >= TRUSTED_REPEATS else ASSUMED_NOISE
