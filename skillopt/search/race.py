"""The default policy: several proposals a round, raced on shared runs, with the winners combined."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from skillopt.config.settings import Config
from skillopt.core.formulas import mean
from skillopt.measure.cells import Stage
from skillopt.search.effects import Effects
from skillopt.search.logbook import Mutant, Outcome
from skillopt.search.policy import Entrant, Measurement, Minibatch, Policy, Setup, Stop, minibatch_size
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


def baseline_trials(roles: Roles, config: Config) -> int:
    """The least; the baseline covers more tasks as the budget allows."""
    return min(len(roles.searched), VALIDATION_TASKS) * _baseline_runs(roles, config)


def proposal_trials(roles: Roles, config: Config) -> int:
    return FIRST_STAGES_PER_PROPOSAL * minibatch_size(roles, config) * _first_stage_runs(config)


def most_trials(roles: Roles, config: Config, width: int) -> int:
    """About what a search uses when only its limit on rounds or proposals stops it."""
    limit = config.skillopt.max_iterations
    proposals = MOST_PROPOSALS if limit is None else limit * width
    sweeps = len(roles.searched) * (_baseline_runs(roles, config) + 1)
    return sweeps + proposals * proposal_trials(roles, config) + proposals // width * VALIDATION_TASKS


@dataclass(frozen=True)
class _Combination:
    text: str
    parts: tuple[Mutant, ...]


class Race(Policy):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._effects = Effects(self.roles.searched, self.original)
        self._screening = Screening(self.runs, self._effects, _first_stage_runs(self.config))
        self._sampler = Sampler(self.roles, self.runs, self._effects, self.config.search.seed)
        self._width = setup.width
        self._pool = [self.original]
        self._leader = self.original
        self._proposals = self._proposals_at_last_gain = self._proposals_at_last_mutant = 0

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
        if self._proposals - self._proposals_at_last_mutant >= MOST_REFUSALS:
            return "refusals"
        if self._proposals - self._proposals_at_last_gain >= max(PATIENCE, 3 * self._width):
            return "stalled"
        left = self.runs.replan() - (self._spare() if self.cycle else 0)
        return "budget" if left < proposal_trials(self.roles, self.config) else None

    def assign(self, frontier: Sequence[str], gepa_choice: Callable[[], Minibatch]) -> list[Minibatch]:
        affordable = (self.runs.left() - self._spare()) // proposal_trials(self.roles, self.config)
        # The first round leaves half for a second, which can build on what it found.
        count = max(1, min(self._width, affordable // 2 if self.cycle == 1 else affordable))
        return self._sampler.assignments(self._leader, frontier, count, minibatch_size(self.roles, self.config))

    def measure_parents(self, assignments: Sequence[Minibatch]) -> list[Measurement]:
        """Runs with full marks show nothing to mend: such a minibatch is run once more, and dropped if that holds."""
        wanted: dict[tuple[str, str], int] = {}
        for text, tasks in assignments:
            again = self._flawless(text, tasks)
            for task in tasks:
                runs = len(self.runs.of(text, task)) + 1 if again else _first_stage_runs(self.config)
                wanted[text, task] = max(runs, wanted.get((text, task), 0))
        self._run(wanted, "parent")
        measured = [Measurement((), {}) if self._flawless(*item) else self._measurement(*item) for item in assignments]
        self._proposals += sum(bool(measurement.evidence) for measurement in measured)
        return measured

    def admits(self, text: str, parent: str) -> bool:
        return text not in self.logbook.candidates

    def measure_mutants(self, mutants: Sequence[Mutant]) -> list[Measurement]:
        self._proposals_at_last_mutant = self._proposals
        for mutant in mutants:
            self._effects.add(mutant.text, mutant.parent, mutant.tasks)
        wanted = {(mutant.text, task): _first_stage_runs(self.config) for mutant in mutants for task in mutant.tasks}
        self._screening.top_up(wanted, Stage(self.cycle, "mutant"))
        return [self._measurement(mutant.text, mutant.tasks) for mutant in mutants]

    def select(self, mutants: Sequence[Mutant]) -> list[Entrant]:
        won, undecided = self._screening.race(mutants, self.cycle, self._spare())
        for mutant in mutants:
            self._report(mutant.text, mutant.tasks, "mutant")
        winners = [mutant for mutant in won if self._gains(mutant)]
        combination = self._combine(winners)
        leader = self._validate(winners, combination)

        # A combination that leads enters the pool in place of its parts.
        parts = combination.parts if combination and combination.text == leader else ()
        kept = [mutant for mutant in winners if mutant not in parts and (mutant.text == leader or self._gains(mutant))]
        lineage: dict[str, tuple[str, ...]] = {mutant.text: (mutant.parent,) for mutant in kept}
        if parts:
            lineage[leader] = (self._leader, *(part.parent for part in parts if part.parent != self._leader))
        for mutant in mutants:
            supported = mutant in kept or mutant in parts
            outcome: Outcome = "supported" if supported else "untested" if mutant in undecided else "rejected"
            self._settle(mutant, outcome, won=mutant in won)
        if leader in lineage:
            self._proposals_at_last_gain = self._proposals
        self._pool += lineage
        self._leader = leader
        return [Entrant(text, parents, self._effects.scores(text)) for text, parents in lineage.items()]

    def score(self, text: str) -> float | None:
        return mean(list(self._effects.scores(text).values()))

    def leader(self) -> str:
        return self._leader

    def finish(self) -> None:
        """Runs the leader on the tasks that it has not met, which the regression gate will want to see."""
        self.runs.replan()
        for _ in range(VALIDATIONS):
            unmet = [task for task in self.runs.qualities(self.original) if not self.runs.of(self._leader, task)]
            self._run({(self._leader, task): 1 for task in unmet}, "validation")
            self._leader = self._best(self._pool)

    def _combine(self, winners: Sequence[Mutant]) -> _Combination | None:
        """The leader with every winner that fits, unless that is a version already known."""
        text, parts = self._leader, []
        for mutant in winners:
            merged = mutant.text if mutant.parent == text else self.proposer.combine(mutant.parent, text, mutant.text)
            if merged is not None and merged != text:
                text = merged
                parts.append(mutant)
        if text in self.logbook.candidates or not self.runs.left():
            return None
        self._effects.add(text, self._leader, self._moved(parts), borrows=[part.text for part in parts])
        self.logbook.combined(text, self._leader, parts, self.cycle)
        return _Combination(text, tuple(parts))

    def _validate(self, winners: Sequence[Mutant], combination: _Combination | None) -> str:
        """Tries whichever newcomer would lead on a few more tasks, and returns the new leader.

        A combination is tried first, and also on the tasks that its parts won on, where a conflict would show.
        """
        newcomers, validated = [mutant.text for mutant in winners], []
        if combination:
            tasks = self._moved(combination.parts) + self._validation_tasks(combination.text)
            self._run({(combination.text, task): 1 for task in tasks}, "combined")
            validated += [combination.text] if self.runs.qualities(combination.text) else []
        for _ in range(VALIDATIONS - len(validated)):
            best = self._best([*self._pool, *validated, *newcomers])
            if best in newcomers and best not in validated:
                self._run({(best, task): 1 for task in self._validation_tasks(best)}, "validation")
                validated.append(best)
        return self._best([*self._pool, *validated])

    def _best(self, texts: Sequence[str]) -> str:
        """By the lower bound of the gain over the original. The static score only breaks ties."""
        gains = {text: self._effects.gain(text, self.original) for text in texts}
        bounds = {text: gain.mean - CAUTION * gain.error for text, gain in gains.items()}
        top = max(texts, key=bounds.__getitem__)
        near = [text for text in texts if bounds[top] - bounds[text] <= TIE * min(gains[top].error, gains[text].error)]
        tied = [text for text in near if self._effects.gain(text, top).z >= -TIE]
        return max(tied, key=lambda text: (self.static(text).static - self.static(text).overfit, bounds[text]))

    def _settle(self, mutant: Mutant, outcome: Outcome, *, won: bool) -> None:
        runs = sum(map(len, self.runs.qualities(mutant.text).values()))
        if not runs:
            self.logbook.settle(mutant.text, "untested", "None of its trials was scored.", None, 0)
            return
        aimed = self._effects.gain(mutant.text, mutant.parent, mutant.tasks)
        detail = f"Estimated gain on {', '.join(mutant.tasks)}: {aimed.mean:+.2f} (standard error {aimed.error:.2f})."
        if outcome == "supported":
            self.logbook.accept(mutant.text)
        elif outcome == "untested":
            detail += " The budget ended before its race did."
        elif won:
            detail += " It gained on one task, but not over all of them."
        self._sampler.record(mutant.tasks, mended=outcome == "supported")
        self.logbook.settle(mutant.text, outcome, detail, self._effects.gain(mutant.text, mutant.parent).mean, runs)

    def _run(self, wanted: Mapping[tuple[str, str], int], role: str) -> None:
        if self._screening.top_up(wanted, Stage(self.cycle, role)):
            for text in dict.fromkeys(text for text, _ in wanted):
                self._report(text, [task for other, task in wanted if other == text], role)

    def _report(self, text: str, tasks: Sequence[str], role: str) -> None:
        if scores := self.runs.asked(text, tasks):
            self.report(text, scores, role)

    def _measurement(self, text: str, tasks: Sequence[str]) -> Measurement:
        known = self.runs.qualities(text)
        evidence = tuple(score for task in tasks for score in self.runs.of(text, task))
        return Measurement(evidence, {task: mean(known[task]) for task in tasks if task in known})

    def _spare(self) -> int:
        return min(len(self.runs.qualities(self.original)), int(CLOSING_SHARE * (self.runs.spent + self.runs.left())))

    def _gains(self, mutant: Mutant) -> bool:
        return self._effects.gain(mutant.text, mutant.parent).mean > 0

    def _flawless(self, text: str, tasks: Sequence[str]) -> bool:
        return all(self._sampler.flawless_runs(text, task) for task in tasks)

    def _moved(self, mutants: Sequence[Mutant]) -> list[str]:
        return [task for mutant in mutants for task in self._screening.moved(mutant)]

    def _validation_tasks(self, text: str) -> list[str]:
        return self._sampler.validation_tasks(text, self._pool, VALIDATION_TASKS)


def _first_stage_runs(config: Config) -> int:
    return config.optimization.runs_per_task or 1


def _baseline_runs(roles: Roles, config: Config) -> int:
    """A small suite can afford a second run, which gives a first measure of the noise."""
    return max(_first_stage_runs(config), 2 if len(roles.searched) <= VALIDATION_TASKS else 1)
