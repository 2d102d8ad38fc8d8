"""The published method: new runs for every evaluation, the blended score, and GEPA's own choices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.formulas import mean
from skillopt.measure.cells import Score, Stage
from skillopt.search.policy import Accepted, Appetite, Measurement, Minibatch, Policy, Setup, Stop, minibatch_size
from skillopt.search.roles import Roles

DEFAULT_ITERATIONS = 3


def _iterations(config: Config) -> int:
    return DEFAULT_ITERATIONS if config.skillopt.max_iterations is None else config.skillopt.max_iterations


class Classic(Policy):
    default_runs = 2

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._validated: dict[Artifact, float] = {}
        self._measured: dict[str, tuple[Artifact, Measurement]] = {}  # the latest of each role

    @staticmethod
    def appetite(roles: Roles, config: Config, width: int) -> Appetite:
        """A proposal runs its parent, its child, and the child's validation."""
        validation = len(roles.validation) * Classic.runs_per_task(config)
        proposal = 2 * minibatch_size(roles, config) * Classic.runs_per_task(config) + validation
        return Appetite(validation, proposal, _iterations(config))

    def baseline(self) -> Mapping[str, float]:
        scores = self._measure(self.original, self.roles.validation, "baseline").scores
        self._validated = {self.original: mean(list(scores.values()))} if scores else {}
        return scores

    def reason_to_stop(self) -> Stop | None:
        if self.cycle >= _iterations(self.config):
            return "iterations"
        return "budget" if self.runs.replan() < self.appetite(self.roles, self.config, 1).proposal else None

    def measure_parents(self, minibatches: Sequence[Minibatch]) -> list[Measurement]:
        return [self._measure(parent, tasks, "parent") for parent, tasks in minibatches]

    def measure_children(self, minibatches: Sequence[Minibatch]) -> list[Measurement]:
        return [self._measure(child, tasks, "mutant") for child, tasks in minibatches]

    def select(self) -> list[Accepted]:
        (parent, of_parent), (child, of_child) = self._measured["parent"], self._measured["mutant"]
        before, after = of_parent.scores, of_child.scores
        shared, runs = [task for task in after if task in before], len(of_child.evidence)
        if not shared:
            self.logbook.settle(child, "untested", "No task was scored for both it and its parent.", None, runs)
            return []
        old, new = sum(before[task] for task in shared), sum(after[task] for task in shared)
        gain, detail = (new - old) / len(shared), f"Summed blended score {new:.3f}, against its parent's {old:.3f}."
        if new <= old:
            self.logbook.settle(child, "rejected", detail, gain, runs)
            return []
        scores = self._measure(child, self.roles.validation, "validation").scores
        if not scores or self.runs.out_of_budget:
            self.logbook.settle(child, "untested", f"{detail} Its validation was cut short.", gain, runs)
            return []
        self.logbook.settle(child, "supported", detail, gain, runs)
        score = mean(list(scores.values()))
        self._validated[child] = max(score, self._validated.get(child, score))
        return [Accepted(child, (parent,), scores)]

    def score(self, candidate: Artifact) -> float | None:
        return self._validated.get(candidate)

    def leader(self) -> Artifact:
        return max(self._validated, key=self._validated.__getitem__, default=self.original)

    def _measure(self, candidate: Artifact, tasks: Sequence[str], role: str) -> Measurement:
        wanted = [(candidate, task) for _ in range(self.runs_per_task(self.config)) for task in tasks]
        scores = [_failure_left_out(score) for score in self.runs.add(wanted, Stage(self.cycle, role))]
        stats = self.report(candidate, scores, role)
        measurement = Measurement(
            tuple(score for score in scores if score.quality is not None),
            {task.name: task.blended for task in stats.tasks if task.blended is not None},
        )
        self._measured[role] = (candidate, measurement)
        return measurement


def _failure_left_out(score: Score) -> Score:
    return replace(score, status="skipped", quality=None) if score.status == "agent_failed" else score
