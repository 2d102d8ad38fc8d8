"""The default policy: several proposals a round, raced on shared runs, with the winners combined."""

import math
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest

from skillopt.config import Config
from skillopt.scoring.effects import Effects
from skillopt.scoring.formulas import mean
from skillopt.search.heats import Heats
from skillopt.search.history import Mutant
from skillopt.search.policy import DEFAULT_MINIBATCH, Assignment, Entrant, Measurement, Policy
from skillopt.search.protocols import Stage
from skillopt.search.shares import Roles

BASELINE_SHARE = 0.25  # of the search's trials, at most
TRIALS_PER_PROPOSAL = 4  # on average, per task of its minibatch and first-stage run
VALIDATION_TASKS = 4
VALIDATIONS = 2  # candidates validated in a round, at most
CAUTION = 0.5  # standard errors taken off a gain to rank it
TIE = 0.1  # standard errors within which the static score decides
PARENT_SHARPNESS = 4.0
RETRY_DECAY = 0.7  # of a task's weight, for each edit in a row that failed to mend it
PATIENCE = 48  # proposals without a new leader
MOST_REFUSALS = 16  # in a row
MOST_PROPOSALS = 400


def proposal_trials(roles: Roles, config: Config) -> int:
    """The least that gives one proposal a fair test: a run of its parent, and two stages."""
    minibatch = min(config.skillopt.reflection_minibatch_size or DEFAULT_MINIBATCH, len(roles.train))
    return 3 * minibatch * (config.optimization.runs_per_task or 1)


def baseline_trials(roles: Roles, config: Config) -> int:
    """The least; the baseline covers more tasks as the budget allows."""
    return min(len(roles.searched), VALIDATION_TASKS) * _baseline_runs(roles, config)


def most_trials(roles: Roles, config: Config, width: int) -> int:
    """About what a search uses when the budget does not stop it first."""
    limit = config.skillopt.max_iterations
    proposals = MOST_PROPOSALS if limit is None else limit * width
    sweeps = len(roles.searched) * (_baseline_runs(roles, config) + 1)
    return sweeps + proposals * proposal_trials(roles, config) * TRIALS_PER_PROPOSAL // 3


def _baseline_runs(roles: Roles, config: Config) -> int:
    return max(config.optimization.runs_per_task or 1, 2 if len(roles.searched) <= VALIDATION_TASKS else 1)


class Race(Policy):
    def baseline(self) -> Mapping[str, float]:
        self._random = random.Random(self.config.search.seed)
        self._effects = Effects(self.roles.searched, self.original)
        self._heats = Heats(self.runs, self._effects, self.config.optimization.runs_per_task or 1)
        self._pool = [self.original]
        self._leader = self.original
        self._failures: Counter[str] = Counter()
        self._proposals = self._proposals_at_last_gain = self._proposals_at_last_mutant = 0

        train, validation = (self._shuffled(tasks) for tasks in (self.roles.train, self.roles.validation))
        mixed = [task for pair in zip_longest(train, validation) for task in pair if task is not None]
        runs = _baseline_runs(self.roles, self.config)
        count = max(VALIDATION_TASKS, int(self.runs.left() * BASELINE_SHARE / runs))
        (measured,) = self._run([(self.original, tuple(dict.fromkeys(mixed))[:count])], "baseline", runs)
        return self._estimates(self.original) if measured.scores else {}

    def reason_to_stop(self) -> str:
        limit = self.config.skillopt.max_iterations
        if self.cycle >= limit if limit is not None else self._proposals >= MOST_PROPOSALS:
            return "iterations"
        if not self._with_room(self._leader):
            return "perfect"
        if self._proposals - self._proposals_at_last_mutant >= MOST_REFUSALS:
            return "refusals"
        if self._proposals - self._proposals_at_last_gain >= max(PATIENCE, 3 * self.width):
            return "stalled"
        needed = proposal_trials(self.roles, self.config) + len(self._unchecked(self._leader))
        return "budget" if self.runs.replan() < needed else ""

    def assign(self, frontier: Sequence[str], gepa_choice: Callable[[], Assignment]) -> list[Assignment]:
        size = min(self.minibatch_size, len(self.roles.train))
        affordable = self.runs.left() // (TRIALS_PER_PROPOSAL * size * self._heats.first_stage_runs)
        # The first round leaves half for a second, which can build on what it found.
        count = max(1, min(self.width, affordable // 2 if self.cycle == 1 else affordable))
        parents = [text for text in dict.fromkeys([self._leader, *frontier]) if self._with_room(text)]
        weights = [math.exp(PARENT_SHARPNESS * min(0, self._effects.gain(text, self._leader).z)) for text in parents]
        taken: Counter[str] = Counter()
        self._proposals += count
        return [(text, self._minibatch(text, size, taken)) for text in self._random.choices(parents, weights, k=count)]

    def measure_parents(self, assignments: Sequence[Assignment]) -> list[Measurement]:
        return self._run(assignments, "parent", self._heats.first_stage_runs)

    def admits(self, text: str, parent: str) -> bool:
        return text not in self.history.candidates

    def measure_mutants(self, mutants: Sequence[Mutant]) -> list[Measurement]:
        self._proposals_at_last_mutant = self._proposals
        for mutant in mutants:
            self._effects.add(mutant.text, mutant.parent, mutant.tasks)
        wanted = {(mutant.text, task): self._heats.first_stage_runs for mutant in mutants for task in mutant.tasks}
        self._heats.top_up(wanted, Stage(self.cycle, "mutant"))
        return [self._measurement(mutant.text, mutant.tasks) for mutant in mutants]

    def select(self, mutants: Sequence[Mutant]) -> list[Entrant]:
        winners = self._heats.winners(mutants, self.cycle)
        for mutant in mutants:
            self.report(mutant.text, self._measurement(mutant.text, mutant.tasks).evidence, "mutant")
        winners.sort(key=lambda mutant: self._effects.gain(mutant.text, mutant.parent).mean, reverse=True)
        combined, parts = self._combine(winners)
        leader = self._validate(winners, combined, parts)

        if leader == combined:
            winners = [mutant for mutant in winners if mutant not in parts]
            parents = tuple(dict.fromkeys([self._leader, *(part.parent for part in parts)]))
            entrants = [Entrant(leader, parents, self._estimates(leader))]
        else:
            entrants, parts = [], []
        kept = [m for m in winners if m.text == leader or self._effects.gain(m.text, m.parent).mean > 0]
        entrants += [Entrant(mutant.text, (mutant.parent,), self._estimates(mutant.text)) for mutant in kept]
        for mutant in mutants:
            self._settle(mutant, supported=mutant in kept or mutant in parts, won=mutant in winners)
        self._pool += [entrant.text for entrant in entrants]
        if leader != self._leader and self.history.candidates[leader].cycle == self.cycle:
            self._proposals_at_last_gain = self._proposals
        self._leader = leader
        return entrants

    def score(self, text: str) -> float | None:
        return mean(list(self._estimates(text).values()))

    def leader(self) -> str:
        return self._leader

    def finish(self) -> None:
        """Spends what is left on the tasks that the leader has not met, which the regression gate will want to see."""
        for _ in range(VALIDATIONS):
            tasks = self._unchecked(self._leader)[: self.runs.replan()]
            if tasks:
                self._run([(self._leader, tuple(tasks))], "validation", 1)
                self._leader = self._best(self._pool)

    def _combine(self, winners: Sequence[Mutant]) -> tuple[str | None, list[Mutant]]:
        """The leader with every winner that fits, the strongest first."""
        text, parts = self._leader, []
        for mutant in winners:
            merged = mutant.text if mutant.parent == text else self.proposer.combine(mutant.parent, text, mutant.text)
            if merged is not None and merged != text:
                text = merged
                parts.append(mutant)
        if text in self.history.candidates or self.runs.out_of_budget:
            return None, []
        texts = [part.text for part in parts]
        self._effects.add(text, self._leader, [task for part in parts for task in self._heats.moved(part)], texts)
        from_leader = any(part.parent == self._leader for part in parts)
        self.history.add(text, texts if from_leader else [self._leader, *texts], self.cycle)
        return text, parts

    def _validate(self, winners: Sequence[Mutant], combined: str | None, parts: Sequence[Mutant]) -> str:
        """Tries whichever newcomer would lead on a few more tasks, and returns the new leader."""
        newcomers = [mutant.text for mutant in winners] + ([combined] if combined else [])
        validated: list[str] = []
        for _ in range(VALIDATIONS):
            best = self._best([*self._pool, *newcomers])
            if best not in newcomers or best in validated:
                break
            tasks = self._validation_tasks(best)
            if best == combined:
                tasks += [task for part in parts for task in self._heats.moved(part)]
            role = "combined" if best == combined else "validation"
            if self._run([(best, tuple(dict.fromkeys(tasks)))], role, 1)[0].scores or best != combined:
                validated.append(best)
        return self._best([*self._pool, *validated])

    def _validation_tasks(self, text: str) -> list[str]:
        """Tasks that it has not met and the original has, `val` ones first, then those that its forebears met least."""

        def priority(task: str) -> tuple[bool, bool, int]:
            seen = sum(len(self.runs.of(other, task)) for other in self._pool)
            return not seen, task not in self.roles.validation, seen

        unmet = [task for task in self._shuffled(self.roles.searched) if not self.runs.of(text, task)]
        return sorted(unmet, key=priority)[:VALIDATION_TASKS]

    def _best(self, texts: Sequence[str]) -> str:
        """By the lower bound of the gain over the original. The static score only breaks ties."""
        gains = {text: self._effects.gain(text, self.original) for text in texts}
        bounds = {text: gain.mean - CAUTION * gain.error for text, gain in gains.items()}
        top = max(texts, key=bounds.__getitem__)
        tied = [text for text in texts if bounds[top] - bounds[text] <= TIE * min(gains[top].error, gains[text].error)]
        return max(tied, key=lambda text: (self.static(text).static - self.static(text).overfit, bounds[text]))

    def _minibatch(self, parent: str, size: int, taken: Counter[str]) -> tuple[str, ...]:
        """Favours tasks with room to improve, and spreads a round's proposals over them."""
        scores = self._estimates(parent)

        def priority(task: str) -> tuple[int, float]:
            weight = max(1 - scores[task], 0.02) * RETRY_DECAY ** min(self._failures[task], 20)
            return taken[task], self._random.expovariate(weight)

        tasks = sorted(self._with_room(parent), key=priority)[:size]
        taken.update(tasks)
        return tuple(tasks)

    def _with_room(self, text: str) -> list[str]:
        """Train tasks, but for those with a perfect score in every run, and at least two runs."""
        known = self.runs.qualities(text)
        return [task for task in self.roles.train if len(known.get(task, ())) < 2 or min(known[task]) < 1]

    def _unchecked(self, text: str) -> list[str]:
        return [task for task in self.runs.qualities(self.original) if not self.runs.of(text, task)]

    def _settle(self, mutant: Mutant, *, supported: bool, won: bool) -> None:
        runs = sum(map(len, self.runs.qualities(mutant.text).values()))
        if not runs:
            self.history.settle(mutant.text, "untested", "None of its trials was scored.", None, 0)
            return
        aimed = self._effects.gain(mutant.text, mutant.parent, mutant.tasks)
        detail = f"Estimated gain on {', '.join(mutant.tasks)}: {aimed.mean:+.2f} (standard error {aimed.error:.2f})."
        if supported:
            self.history.accept(mutant.text)
        elif won:
            detail += " It lost that on other tasks."
        for task in mutant.tasks:
            self._failures[task] = 0 if supported else self._failures[task] + 1
        gain = self._effects.gain(mutant.text, mutant.parent).mean
        self.history.settle(mutant.text, "supported" if supported else "rejected", detail, gain, runs)

    def _run(self, assignments: Sequence[Assignment], role: str, runs: int) -> list[Measurement]:
        wanted = {(text, task): runs for text, tasks in assignments for task in tasks}
        if self._heats.top_up(wanted, Stage(self.cycle, role)):
            for text in dict.fromkeys(text for text, _ in wanted):
                self.report(text, [s for key in wanted if key[0] == text for s in self.runs.of(*key)], role)
        return [self._measurement(text, tasks) for text, tasks in assignments]

    def _measurement(self, text: str, tasks: Sequence[str]) -> Measurement:
        known = self.runs.qualities(text)
        evidence = tuple(score for task in tasks for score in self.runs.of(text, task))
        return Measurement(evidence, {task: mean(known[task]) for task in tasks if task in known})

    def _estimates(self, text: str) -> dict[str, float]:
        return self._effects.scores(text)

    def _shuffled(self, tasks: Sequence[str]) -> list[str]:
        return self._random.sample(tasks, len(tasks))
