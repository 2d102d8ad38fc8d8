"""The trials of a race: runs are reused, and a mutant gets more only while it may still win."""

from collections.abc import Mapping, Sequence

from skillopt.scoring.effects import Effects
from skillopt.search.history import Mutant
from skillopt.search.protocols import Stage
from skillopt.search.runs import Runs

# After the first stage come these: the gain that it takes to enter, in standard errors, and the runs, as a multiple.
STAGES = ((0.2, 2), (0.6, 4), (0.9, 7))
CLEAR_WIN = 2.0
NARROW_WIN = 1.2  # when the stages or the budget run out
PARENT_RUNS = 0.6  # per run of a mutant: the parent's relatives tell of it too


class Heats:
    def __init__(self, runs: Runs, effects: Effects, first_stage_runs: int) -> None:
        self._runs = runs
        self._effects = effects
        self.first_stage_runs = first_stage_runs

    def top_up(self, wanted: Mapping[tuple[str, str], int], stage: Stage) -> bool:
        """Brings each (text, task) up to a number of scored runs, as one grid. False if none was missing."""
        missing = [key for key, count in wanted.items() for _ in range(count - len(self._runs.of(*key)))]
        for score in self._runs.add(missing, stage):
            if score.quality is not None:
                self._effects.observe(score.cell.candidate, score.cell.task, score.quality)
        return bool(missing)

    def winners(self, mutants: Sequence[Mutant], cycle: int) -> list[Mutant]:
        """The mutants that beat their parents on a task that they were written for. The first stage has been run."""
        racing = [mutant for mutant in mutants if any(self._runs.of(mutant.text, task) for task in mutant.tasks)]
        won: list[Mutant] = []
        for entry, multiple in STAGES:
            if self._runs.out_of_budget:
                break
            leads = {mutant: self._lead(mutant) for mutant in racing}
            if multiple > STAGES[0][1]:  # one lucky run wins nothing
                won += [mutant for mutant in racing if leads[mutant] >= CLEAR_WIN]
            racing = [mutant for mutant in racing if leads[mutant] >= entry and mutant not in won]
            racing.sort(key=leads.__getitem__, reverse=True)  # should the budget end, it ends on the weakest
            self.top_up(self._stage(racing, self.first_stage_runs * multiple), Stage(cycle, "mutant"))
        won += [mutant for mutant in racing if self._lead(mutant) >= NARROW_WIN]
        return [mutant for mutant in won if self._effects.gain(mutant.text, mutant.parent).mean > 0]

    def moved(self, mutant: Mutant) -> list[str]:
        """The tasks of its minibatch on which a mutant seems to gain most. An edit often mends only one of them."""
        before, after = self._effects.scores(mutant.parent), self._effects.scores(mutant.text)
        gains = {task: after[task] - before[task] for task in mutant.tasks}
        best = max(gains.values())
        return [task for task, gain in gains.items() if gain >= min(best, best / 2)]

    def _lead(self, mutant: Mutant) -> float:
        return self._effects.gain(mutant.text, mutant.parent, self.moved(mutant)).z

    def _stage(self, mutants: Sequence[Mutant], runs: int) -> dict[tuple[str, str], int]:
        wanted = {}
        for mutant in mutants:
            for task in self.moved(mutant):
                wanted[mutant.text, task] = runs
                wanted[mutant.parent, task] = round(runs * PARENT_RUNS)
        return wanted
