"""The trials of a race: runs are reused, and a child gets more only while it may still win."""

from collections.abc import Mapping, Sequence

from skillopt.core.artifact import Artifact
from skillopt.measure.cells import Stage
from skillopt.search.effects import Effects
from skillopt.search.logbook import Child
from skillopt.search.runs import Runs

# The stages after the first: the lead that it takes to enter, in standard errors, and the runs, in first stages.
STAGES = ((0.3, 2), (0.7, 4))
CLEAR_WIN = 1.6
NARROW_WIN = 1.0  # when the stages or the budget run out
PARENT_RUNS = 0.6  # per run of a child: the parent's relatives tell of it too


class Screening:
    def __init__(self, runs: Runs, effects: Effects, first_stage_runs: int) -> None:
        self._runs = runs
        self._effects = effects
        self._first_stage_runs = first_stage_runs

    def top_up(self, wanted: Mapping[tuple[Artifact, str], int], stage: Stage) -> bool:
        """Brings each (candidate, task) up to a number of scored runs, as far as the budget goes. False if none ran."""
        return self._run(self._missing(wanted)[: self._runs.left()], stage)

    def first_stage(self, children: Sequence[Child], cycle: int) -> None:
        for child in children:
            self._effects.add(child.candidate, child.parent, child.tasks)
        wanted = {(child.candidate, task): self._first_stage_runs for child in children for task in child.tasks}
        self.top_up(wanted, Stage(cycle, "mutant"))

    def race(self, children: Sequence[Child], cycle: int, spare: int) -> tuple[list[Child], list[Child]]:
        """Runs the stages after the first, leaving `spare` trials.

        Returns the children that beat their parents, the strongest first, and those that the budget left undecided.
        """
        racing = [child for child in children if any(self._runs.of(child.candidate, task) for task in child.tasks)]
        won: list[Child] = []
        cut_short = False
        for number, (entry, multiple) in enumerate(STAGES):
            leads = {child: self._lead(child) for child in racing}
            if number:  # the first stage's few runs show too little of the noise to win on
                won += [child for child in racing if leads[child] >= CLEAR_WIN]
            racing = [child for child in racing if leads[child] >= entry and child not in won]
            racing.sort(key=leads.__getitem__, reverse=True)  # should the budget end, it ends on the weakest
            missing = self._missing(self._stage(racing, self._first_stage_runs * multiple))
            affordable = missing[: max(0, self._runs.left() - spare)]
            self._run(affordable, Stage(cycle, "mutant"))
            if cut_short := len(affordable) < len(missing):
                break
        undecided = [child for child in racing if self._lead(child) < NARROW_WIN]
        won += [child for child in racing if child not in undecided]
        won.sort(key=lambda child: self._effects.gain(child.candidate, child.parent).mean, reverse=True)
        return won, undecided if cut_short else []

    def moved(self, child: Child) -> list[str]:
        """The tasks of its minibatch on which a child seems to gain most. An edit often mends only one of them."""
        gains = self._effects.task_gains(child.candidate, child.parent, child.tasks)
        best = max(gains)
        return [task for task, gain in zip(child.tasks, gains, strict=True) if gain >= min(best, best / 2)]

    def _lead(self, child: Child) -> float:
        return self._effects.gain(child.candidate, child.parent, self.moved(child)).z

    def _stage(self, children: Sequence[Child], runs: int) -> dict[tuple[Artifact, str], int]:
        wanted = {}
        for child in children:
            for task in self.moved(child):
                wanted[child.candidate, task] = runs
                wanted[child.parent, task] = round(runs * PARENT_RUNS)
        return wanted

    def _missing(self, wanted: Mapping[tuple[Artifact, str], int]) -> list[tuple[Artifact, str]]:
        return [key for key, count in wanted.items() for _ in range(count - len(self._runs.of(*key)))]

    def _run(self, missing: Sequence[tuple[Artifact, str]], stage: Stage) -> bool:
        for (candidate, task), score in zip(missing, self._runs.add(missing, stage), strict=True):
            if score.quality is not None:
                self._effects.observe(candidate, task, score.quality)
        return bool(missing)
