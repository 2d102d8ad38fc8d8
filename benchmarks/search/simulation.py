"""One run in a simulated world, behind the same protocols that the farm and the reflection model implement."""

import heapq
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from benchmarks.search.worlds import Skill, World
from skillopt.core.artifact import Artifact
from skillopt.core.figures import EditNote, EvaluationStats, IterationStats, StaticScore
from skillopt.core.formulas import mean
from skillopt.core.tasks import Task
from skillopt.measure.cells import Cell, Score, Stage
from skillopt.search.protocols import Proposal, ProposalRequest


class _Label(Artifact):
    @property
    def digest(self) -> str:
        """Hashing would be a third of a simulation's time."""
        return self.text


ORIGINAL: Artifact = _Label("simulated", "original")
LATENCY_SIGMA = 0.5  # lognormal; the unit of time is the median trial
REFLECTION_TIME = 0.5

_NOTE = EditNote(summary="A simulated edit.", hypothesis="It helps the tasks of its minibatch.")
_STATIC = StaticScore(static=0.8, overfit=0.0)


class Simulation:
    """Is the Trials, the Proposer and the Observer. Texts are mere labels, so they give nothing away."""

    def __init__(self, world: World, seed: int, budget: int, slots: int = 8, reflection_price: float = 0) -> None:
        """`budget` and `reflection_price` are in trials."""
        self.world = world
        self.cases = {case.name: case for case in world.cases(random.Random(f"cases {seed}"))}
        self.tasks = [Task(case.name, "", split=case.split) for case in self.cases.values()]
        self.skills = {ORIGINAL: Skill()}
        self.trials = self.reflections = 0
        self.clock = 0.0
        self._seed, self._reflection_price = seed, reflection_price
        self.budget, self._held, self._slots = budget, 0, slots
        self._noise, self._ideas, self._delays = (random.Random(f"{use} {seed}") for use in ("noise", "ideas", "delay"))
        self._serials = count()
        self._scores: dict[Cell, Score] = {}

    @property
    def spent(self) -> float:
        return self.trials + self._reflection_price * self.reflections

    def true_gain(self, candidate: Artifact, tasks: Sequence[str]) -> float:
        cases = [self.cases[name] for name in tasks]
        before, after = self.skills[ORIGINAL], self.skills[candidate]
        return mean([self.world.truth(after, case) - self.world.truth(before, case) for case in cases])

    def run(self, cells: Sequence[Cell], stage: Stage) -> list[Score]:
        before = self.trials
        scores = [self._scores.get(cell) or self._trial(cell) for cell in cells]
        self._wait(self.trials - before, 1.0)
        return scores

    def affordable(self) -> int:
        return max(0, int(self.budget - self._held - self.spent))

    def hold_back(self, trials: int) -> None:
        self._held = trials

    def propose(self, requests: Sequence[ProposalRequest]) -> list[Proposal]:
        self.reflections += len(requests)
        self._wait(len(requests), REFLECTION_TIME)
        return [self._reflect(request) for request in requests]

    def combine(self, base: Artifact, ours: Artifact, theirs: Artifact) -> Artifact | None:
        old, mine, other = self.skills[base], self.skills[ours], self.skills[theirs]
        new = other.edits - old.edits
        if self.world.p_clash and any(self._clash(one, edit) for one in mine.edits - old.edits for edit in new):
            return None
        rules = mine.rules | (other.rules - old.rules)
        return self.name(Skill(rules, mine.harms + other.harms - old.harms, mine.edits | new))

    def static(self, candidate: Artifact) -> StaticScore:
        return _STATIC

    def evaluated(self, stats: EvaluationStats) -> None:
        """Nobody watches a simulation."""

    def iterated(self, stats: IterationStats) -> None:
        """Nobody watches a simulation."""

    def name(self, skill: Skill) -> Artifact:
        candidate = _Label(ORIGINAL.name, f"version {len(self.skills)}")
        self.skills[candidate] = skill
        return candidate

    def _reflect(self, request: ProposalRequest) -> Proposal:
        if self._ideas.random() < self.world.p_refusal:
            return Proposal(None, (_NOTE,), "The simulated edit did not apply.")
        seen = [self.cases[score.cell.task] for score in request.evidence]
        child = self.world.edit(self.skills[request.parent], seen, self._ideas)
        return Proposal(self.name(replace(child, edits=child.edits | {next(self._serials)})), (_NOTE,))

    def _clash(self, *edits: int) -> bool:
        return random.Random(f"clash {self._seed} {sorted(edits)}").random() < self.world.p_clash

    def _trial(self, cell: Cell) -> Score:
        if not self.affordable():
            return Score(cell, "skipped", None, reason="budget")
        self.trials += 1
        skill, case = self.skills[cell.arm.artifact or ORIGINAL], self.cases[cell.task]
        if self._noise.random() < self.world.p_skip:
            score = Score(cell, "skipped", None, reason="simulated outage")
        elif self._noise.random() < self.world.crash_rate(skill, case):
            score = Score(cell, "agent_failed", 0.0, reason="simulated crash")
        else:
            score = Score(cell, "scored", **vars(self.world.run(skill, case, self._noise)))
        if self.world.p_low_lost and self._is_low_and_edited(score) and self._noise.random() < self.world.p_low_lost:
            score = Score(cell, "skipped", None, reason="simulated judge failure")
        self._scores[cell] = score
        return score

    def _is_low_and_edited(self, score: Score) -> bool:
        artifact = score.cell.arm.artifact or ORIGINAL
        usual = self.world.truth(self.skills[artifact], self.cases[score.cell.task])
        return artifact != ORIGINAL and score.quality is not None and score.quality < usual

    def _wait(self, jobs: int, median: float) -> None:
        """Each job takes the first free slot, and the caller waits for the last."""
        ends = [0.0] * self._slots
        for _ in range(jobs):
            heapq.heapreplace(ends, ends[0] + median * self._delays.lognormvariate(0, LATENCY_SIGMA))
        self.clock += max(ends)
