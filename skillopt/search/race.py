"""The default policy: several proposals a round, raced on shared runs, with the winners combined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.formulas import mean
from skillopt.measure.cells import Score, Stage
from skillopt.search.effects import Effects
from skillopt.search.logbook import Child, Outcome
from skillopt.search.policy import Accepted, Appetite, Measurement, Minibatch, Policy, Setup, Stop, minibatch_size
from skillopt.search.roles import Roles
from skillopt.search.sampler import Sampler
from skillopt.search.screening import Screening

BASELINE_SHARE = 0.15  # of the search's trials, at most
CLOSING_SHARE = 0.15  # at most, kept for the last combination and the tasks that the finalist has not met
FIRST_STAGES_PER_PROPOSAL = 3  # what a proposal costs on average, with its parent's runs
VALIDATION_TASKS = 4
VALIDATIONS = 2  # candidates validated in a round, at most
CAUTION = 0.25  # standard errors taken off a gain to rank it
TIE = 0.1  # standard errors within which the static score decides
PATIENCE = 48  # proposals without a new leader
MOST_REFUSALS = 16  # in a row
MOST_PROPOSALS = 400


def _proposal_trials(roles: Roles, config: Config) -> int:
    return FIRST_STAGES_PER_PROPOSAL * minibatch_size(roles, config) * _first_stage_runs(config)


@dataclass(frozen=True)
class _Combination:
    candidate: Artifact
    parts: tuple[Child, ...]


class Race(Policy):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._effects = Effects(self.roles.searched, self.original)
        self._screening = Screening(self.runs, self._effects, _first_stage_runs(self.config))
        self._sampler = Sampler(self.roles, self.runs, self._effects, self.config.search.seed)
        self._width = setup.width
        self.sampling = self
        self._accepted: list[Accepted] = []
        self._leader = self.original
        self._proposals = self._proposals_at_last_gain = self._proposals_at_last_child = 0

    @staticmethod
    def appetite(roles: Roles, config: Config, width: int) -> Appetite:
        limit, proposal = config.skillopt.max_iterations, _proposal_trials(roles, config)
        proposals = MOST_PROPOSALS if limit is None else limit * width
        baseline = min(len(roles.searched), VALIDATION_TASKS) * _baseline_runs(roles, config)
        sweeps = len(roles.searched) * (_baseline_runs(roles, config) + 1)
        return Appetite(baseline, proposal, sweeps + proposals * proposal + proposals // width * VALIDATION_TASKS)

    def baseline(self) -> Mapping[str, float]:
        runs = _baseline_runs(self.roles, self.config)
        tasks = self._sampler.baseline_order()[: max(VALIDATION_TASKS, int(self.runs.left() * BASELINE_SHARE / runs))]
        self._run({(self.original, task): runs for task in tasks}, "baseline")
        return self._effects.scores(self.original) if self.runs.qualities(self.original) else {}

    def reason_to_stop(self) -> Stop | None:
        limit = self.config.skillopt.max_iterations
        if max(self.cycle, self._proposals) >= MOST_PROPOSALS if limit is None else self.cycle >= limit:
            return "iterations"
        if not self._sampler.unsolved(self._leader):
            return "perfect"
        if self._proposals - self._proposals_at_last_child >= MOST_REFUSALS:
            return "refusals"
        if self._proposals - self._proposals_at_last_gain >= max(PATIENCE, 3 * self._width):
            return "stalled"
        left = self.runs.replan() - (self._spare() if self.cycle else 0)
        return "budget" if left < _proposal_trials(self.roles, self.config) else None

    def begin_round(self) -> int:
        affordable = (self.runs.left() - self._spare()) // _proposal_trials(self.roles, self.config)
        # The first round leaves half for a second, which can build on what it found.
        count = max(1, min(self._width, affordable // 2 if self.cycle == 1 else affordable))
        self._sampler.begin_round(count)
        return count

    def parent(self, frontier: Sequence[Artifact]) -> Artifact:
        return self._sampler.parent(self._leader, frontier)

    def minibatch(self, parent: Artifact) -> tuple[str, ...]:
        return self._sampler.minibatch(parent, minibatch_size(self.roles, self.config))

    def measure_parents(self, minibatches: Sequence[Minibatch]) -> list[Measurement]:
        """Runs with full marks show nothing to mend: such a minibatch is run once more, and dropped if that holds."""
        wanted: dict[tuple[Artifact, str], int] = {}
        for candidate, tasks in minibatches:
            again = self._flawless(candidate, tasks)
            for task in tasks:
                runs = len(self.runs.of(candidate, task)) + 1 if again else _first_stage_runs(self.config)
                wanted[candidate, task] = max(runs, wanted.get((candidate, task), 0))
        self._run(wanted, "parent")
        return [Measurement((), {}) if self._flawless(*item) else self._measurement(*item) for item in minibatches]

    def admits(self, candidate: Artifact, parent: Artifact) -> bool:
        return candidate not in self.logbook.candidates

    def propose(self, evidence: Sequence[tuple[Minibatch, tuple[Score, ...]]]) -> list[Child | None]:
        """Races the edits before GEPA sees them. A combination that leads comes back in place of its first part."""
        self._proposals += len(evidence)
        proposed = super().propose(evidence)
        children = [child for child in proposed if child]
        if not children:
            return proposed
        self._proposals_at_last_child = self._proposals
        if combination := self._screen(children):
            first = combination.parts[0]
            proposed[proposed.index(first)] = replace(first, candidate=combination.candidate)
        return proposed

    def measure_children(self, minibatches: Sequence[Minibatch]) -> list[Measurement]:
        return [self._measurement(child, tasks) for child, tasks in minibatches]

    def select(self) -> list[Accepted]:
        return self._accepted

    def score(self, candidate: Artifact) -> float | None:
        return mean(list(self._effects.scores(candidate).values()))

    def leader(self) -> Artifact:
        return self._leader

    def finish(self) -> None:
        """Runs the leader on the tasks that it has not met, which the regression gate will want to see."""
        self.runs.replan()
        for _ in range(VALIDATIONS):
            unmet = [task for task in self.runs.qualities(self.original) if not self.runs.of(self._leader, task)]
            self._run({(self._leader, task): 1 for task in unmet}, "validation")
            self._leader = self._best(self.pool)

    def _screen(self, children: Sequence[Child]) -> _Combination | None:
        """Settles each child and the lead. Returns the winners' combination, if that took the lead."""
        self._screening.first_stage(children, self.cycle)
        won, undecided = self._screening.race(children, self.cycle, self._spare())
        for child in children:
            self._report(child.candidate, child.tasks, "mutant")
        winners = [child for child in won if self._gains(child)]
        combination = self._combine(winners)
        leader = self._validate(winners, combination)

        leading = combination if combination and combination.candidate == leader else None
        parts = leading.parts if leading else ()
        kept = [child for child in winners if child not in parts and (child.candidate == leader or self._gains(child))]
        lineage: dict[Artifact, tuple[Artifact, ...]] = {child.candidate: (child.parent,) for child in kept}
        if parts:
            lineage[leader] = tuple(dict.fromkeys((self._leader, *(part.parent for part in parts))))
        for child in children:
            lost: Outcome = "untested" if child in undecided else "rejected"
            self._settle(child, "supported" if child in (*kept, *parts) else lost, won=child in won)
        if leader in lineage:
            self._proposals_at_last_gain = self._proposals
        self._leader = leader
        self._accepted = [Accepted(each, parents, self._effects.scores(each)) for each, parents in lineage.items()]
        return leading

    def _combine(self, winners: Sequence[Child]) -> _Combination | None:
        """The leader with every winner that fits, unless that is a candidate already known."""
        candidate, parts = self._leader, []
        for child in winners:
            merged = (
                child.candidate
                if child.parent == candidate
                else self.proposer.combine(child.parent, candidate, child.candidate)
            )
            if merged is not None and merged != candidate:
                candidate = merged
                parts.append(child)
        if candidate in self.logbook.candidates or not self.runs.left():
            return None
        self._effects.add(candidate, self._leader, self._moved(parts), borrows=[part.candidate for part in parts])
        self.logbook.combined(candidate, self._leader, parts, self.cycle)
        return _Combination(candidate, tuple(parts))

    def _validate(self, winners: Sequence[Child], combination: _Combination | None) -> Artifact:
        """Tries whichever newcomer would lead on a few more tasks, and returns the new leader.

        A combination is tried first, and also on the tasks that its parts won on, where a conflict would show.
        """
        newcomers, validated = [child.candidate for child in winners], []
        if combination:
            tasks = self._moved(combination.parts) + self._validation_tasks(combination.candidate)
            self._run({(combination.candidate, task): 1 for task in tasks}, "combined")
            validated += [combination.candidate] if self.runs.qualities(combination.candidate) else []
        for _ in range(VALIDATIONS - len(validated)):
            best = self._best([*self.pool, *validated, *newcomers])
            if best in newcomers and best not in validated:
                self._run({(best, task): 1 for task in self._validation_tasks(best)}, "validation")
                validated.append(best)
        return self._best([*self.pool, *validated])

    def _best(self, candidates: Sequence[Artifact]) -> Artifact:
        """By the lower bound of the gain over the original. The static score only breaks ties."""
        gains = {candidate: self._effects.gain(candidate, self.original) for candidate in candidates}
        bounds = {candidate: gain.mean - CAUTION * gain.error for candidate, gain in gains.items()}
        top = max(candidates, key=bounds.__getitem__)
        near = [
            candidate
            for candidate in candidates
            if bounds[top] - bounds[candidate] <= TIE * min(gains[top].error, gains[candidate].error)
        ]
        tied = [candidate for candidate in near if self._effects.gain(candidate, top).z >= -TIE]
        return max(
            tied,
            key=lambda candidate: (self.static(candidate).static - self.static(candidate).overfit, bounds[candidate]),
        )

    def _settle(self, child: Child, outcome: Outcome, *, won: bool) -> None:
        runs = sum(map(len, self.runs.qualities(child.candidate).values()))
        if not runs:
            self.logbook.settle(child.candidate, "untested", "None of its trials was scored.", None, 0)
            return
        aimed = self._effects.gain(child.candidate, child.parent, child.tasks)
        detail = f"Estimated gain on {', '.join(child.tasks)}: {aimed.mean:+.2f} (standard error {aimed.error:.2f})."
        if outcome == "supported":
            self.logbook.accept(child.candidate)
        elif outcome == "untested":
            detail += " The budget ended before its race did."
        elif won:
            detail += " It gained on one task, but not over all of them."
        self._sampler.record(child.tasks, mended=outcome == "supported")
        self.logbook.settle(
            child.candidate, outcome, detail, self._effects.gain(child.candidate, child.parent).mean, runs
        )

    def _run(self, wanted: Mapping[tuple[Artifact, str], int], role: str) -> None:
        if self._screening.top_up(wanted, Stage(self.cycle, role)):
            for candidate in dict.fromkeys(candidate for candidate, _ in wanted):
                self._report(candidate, [task for other, task in wanted if other == candidate], role)

    def _report(self, candidate: Artifact, tasks: Sequence[str], role: str) -> None:
        if scores := self.runs.asked(candidate, tasks):
            self.report(candidate, scores, role)

    def _measurement(self, candidate: Artifact, tasks: Sequence[str]) -> Measurement:
        known = self.runs.qualities(candidate)
        evidence = tuple(score for task in tasks for score in self.runs.of(candidate, task))
        return Measurement(evidence, {task: mean(known[task]) for task in tasks if task in known})

    def _spare(self) -> int:
        return min(len(self.runs.qualities(self.original)), int(CLOSING_SHARE * (self.runs.spent + self.runs.left())))

    def _gains(self, child: Child) -> bool:
        return self._effects.gain(child.candidate, child.parent).mean > 0

    def _flawless(self, candidate: Artifact, tasks: Sequence[str]) -> bool:
        return all(self._sampler.flawless_runs(candidate, task) for task in tasks)

    def _moved(self, children: Sequence[Child]) -> list[str]:
        return [task for child in children for task in self._screening.moved(child)]

    def _validation_tasks(self, candidate: Artifact) -> list[str]:
        return self._sampler.validation_tasks(candidate, self.pool, VALIDATION_TASKS)


def _first_stage_runs(config: Config) -> int:
    return config.optimization.runs_per_task or 1


def _baseline_runs(roles: Roles, config: Config) -> int:
    """A small suite can afford a second run, which gives a first measure of the noise."""
    return max(_first_stage_runs(config), 2 if len(roles.searched) <= VALIDATION_TASKS else 1)
