"""The trials of a race: runs are reused, and a mutant gets more only while it may still win."""

from collections.abc import Mapping, Sequence

from skillopt.measure.cells import Stage
from skillopt.search.effects import Effects
from skillopt.search.logbook import Mutant
from skillopt.search.runs import Runs

# The stages after the first: the lead that it takes to enter, in standard errors, and the runs, in first stages.
STAGES = ((0.3, 2), (0.7, 4))
CLEAR_WIN = 1.6
NARROW_WIN = 1.0  # when the stages or the budget run out
PARENT_RUNS = 0.6  # per run of a mutant: the parent's relatives tell of it too


class Screening:
    def __init__(self, runs: Runs, effects: Effects, first_stage_runs: int) -> None:
        self._runs = runs
        self._effects = effects
        self._first_stage_runs = first_stage_runs

    def top_up(self, wanted: Mapping[tuple[str, str], int], stage: Stage) -> bool:
        """Brings each (text, task) up to a number of scored runs, as far as the budget goes. False if none ran."""
        return self._run(self._missing(wanted)[: self._runs.left()], stage)

    def race(self, mutants: Sequence[Mutant], cycle: int, spare: int) -> tuple[list[Mutant], list[Mutant]]:
        """Runs the stages after the first, leaving `spare` trials.

        Returns the mutants that beat their parents, the strongest first, and those that the budget left undecided.
        """
        racing = [mutant for mutant in mutants if any(self._runs.of(mutant.text, task) for task in mutant.tasks)]
        won: list[Mutant] = []
        cut_short = False
        for number, (entry, multiple) in enumerate(STAGES):
            leads = {mutant: self._lead(mutant) for mutant in racing}
            if number:  # the first stage's few runs show too little of the noise to win on
                won += [mutant for mutant in racing if leads[mutant] >= CLEAR_WIN]
            racing = [mutant for mutant in racing if leads[mutant] >= entry and mutant not in won]
            racing.sort(key=leads.__getitem__, reverse=True)  # should the budget end, it ends on the weakest
            missing = self._missing(self._stage(racing, self._first_stage_runs * multiple))
            affordable = missing[: max(0, self._runs.left() - spare)]
            self._run(affordable, Stage(cycle, "mutant"))
            if cut_short := len(affordable) < len(missing):
                break
        undecided = [mutant for mutant in racing if self._lead(mutant) < NARROW_WIN]
        won += [mutant for mutant in racing if mutant not in undecided]
        won.sort(key=lambda mutant: self._effects.gain(mutant.text, mutant.parent).mean, reverse=True)
        return won, undecided if cut_short else []

    def moved(self, mutant: Mutant) -> list[str]:
        """The tasks of its minibatch on which a mutant seems to gain most. An edit often mends only one of them."""
        gains = self._effects.task_gains(mutant.text, mutant.parent, mutant.tasks)
        best = max(gains)
        return [task for task, gain in zip(mutant.tasks, gains, strict=True) if gain >= min(best, best / 2)]

    def _lead(self, mutant: Mutant) -> float:
        return self._effects.gain(mutant.text, mutant.parent, self.moved(mutant)).z

    def _stage(self, mutants: Sequence[Mutant], runs: int) -> dict[tuple[str, str], int]:
        wanted = {}
        for mutant in mutants:
            for task in self.moved(mutant):
                wanted[mutant.text, task] = runs
                wanted[mutant.parent, task] = round(runs * PARENT_RUNS)
        return wanted

    def _missing(self, wanted: Mapping[tuple[str, str], int]) -> list[tuple[str, str]]:
        return [key for key, count in wanted.items() for _ in range(count - len(self._runs.of(*key)))]

    def _run(self, missing: Sequence[tuple[str, str]], stage: Stage) -> bool:
        for score in self._runs.add(missing, stage):
            if score.quality is not None:
                self._effects.observe(score.cell.candidate, score.cell.task, score.quality)
        return bool(missing)
