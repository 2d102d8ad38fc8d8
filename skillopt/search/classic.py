"""The published method: new runs for every evaluation, the blended score, and GEPA's own choices."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from skillopt.config.settings import Config
from skillopt.core.formulas import mean
from skillopt.measure.cells import Score, Stage
from skillopt.search.logbook import Mutant
from skillopt.search.policy import Entrant, Measurement, Minibatch, Policy, Setup, Stop, minibatch_size
from skillopt.search.roles import Roles

DEFAULT_ITERATIONS = 3
DEFAULT_RUNS = 2


def iterations(config: Config) -> int:
    return DEFAULT_ITERATIONS if config.skillopt.max_iterations is None else config.skillopt.max_iterations


def baseline_trials(roles: Roles, config: Config) -> int:
    return len(roles.validation) * _runs(config)


def iteration_trials(roles: Roles, config: Config) -> int:
    """For a parent, its mutant, and the mutant's validation."""
    return 2 * minibatch_size(roles, config) * _runs(config) + baseline_trials(roles, config)


class Classic(Policy):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._validated: dict[str, float] = {}
        self._parent = self._mutant = Measurement((), {})

    def baseline(self) -> Mapping[str, float]:
        scores = self._measure(self.original, self.roles.validation, "baseline").scores
        self._validated = {self.original: mean(list(scores.values()))} if scores else {}
        return scores

    def reason_to_stop(self) -> Stop | None:
        if self.cycle >= iterations(self.config):
            return "iterations"
        return "budget" if self.runs.replan() < iteration_trials(self.roles, self.config) else None

    def assign(self, frontier: Sequence[str], gepa_choice: Callable[[], Minibatch]) -> list[Minibatch]:
        return [gepa_choice()]

    def measure_parents(self, assignments: Sequence[Minibatch]) -> list[Measurement]:
        ((text, tasks),) = assignments
        self._parent = self._measure(text, tasks, "parent")
        return [self._parent]

    def measure_mutants(self, mutants: Sequence[Mutant]) -> list[Measurement]:
        (mutant,) = mutants
        self._mutant = self._measure(mutant.text, mutant.tasks, "mutant")
        return [self._mutant]

    def select(self, mutants: Sequence[Mutant]) -> list[Entrant]:
        (mutant,) = mutants
        before, after = self._parent.scores, self._mutant.scores
        shared, runs = [task for task in after if task in before], len(self._mutant.evidence)
        if not shared:
            self.logbook.settle(mutant.text, "untested", "No task was scored for both it and its parent.", None, runs)
            return []
        old, new = sum(before[task] for task in shared), sum(after[task] for task in shared)
        gain, detail = (new - old) / len(shared), f"Summed blended score {new:.3f}, against its parent's {old:.3f}."
        if new <= old:
            self.logbook.settle(mutant.text, "rejected", detail, gain, runs)
            return []
        scores = self._measure(mutant.text, self.roles.validation, "validation").scores
        if not scores or self.runs.out_of_budget:
            self.logbook.settle(mutant.text, "untested", f"{detail} Its validation was cut short.", gain, runs)
            return []
        self.logbook.settle(mutant.text, "supported", detail, gain, runs)
        score = mean(list(scores.values()))
        self._validated[mutant.text] = max(score, self._validated.get(mutant.text, score))
        return [Entrant(mutant.text, (mutant.parent,), scores)]

    def score(self, text: str) -> float | None:
        return self._validated.get(text)

    def leader(self) -> str:
        return max(self._validated, key=self._validated.__getitem__, default=self.original)

    def _measure(self, text: str, tasks: Sequence[str], role: str) -> Measurement:
        wanted = [(text, task) for _ in range(_runs(self.config)) for task in tasks]
        scores = [_failure_left_out(score) for score in self.runs.add(wanted, Stage(self.cycle, role))]
        stats = self.report(text, scores, role)
        return Measurement(
            tuple(score for score in scores if score.quality is not None),
            {task.name: task.blended for task in stats.tasks if task.blended is not None},
        )


def _failure_left_out(score: Score) -> Score:
    return replace(score, status="skipped", quality=None) if score.status == "agent_failed" else score


def _runs(config: Config) -> int:
    return config.optimization.runs_per_task or DEFAULT_RUNS
