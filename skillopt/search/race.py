"""The default policy: several proposals a round, and several edits in each trial."""

from collections.abc import Mapping, Sequence, Set

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.figures import EditNote, Mixture
from skillopt.core.formulas import mean
from skillopt.measure.cells import Score, Stage
from skillopt.search.ceiling import Ceiling
from skillopt.search.effects import Effects
from skillopt.search.logbook import Child, Outcome
from skillopt.search.mixing import Mixer
from skillopt.search.observations import Edits
from skillopt.search.policy import Accepted, Appetite, Measurement, Minibatch, Policy, Setup, Stop, minibatch_size
from skillopt.search.roles import Roles
from skillopt.search.sampler import Sampler
from skillopt.search.schedule import Schedule, appetite
from skillopt.search.screening import Screening

ENOUGH_RUNS = 12  # after which an edit in doubt gets no more trials for its own sake
EVIDENCE_RUNS = 3  # of each task, shown to reflection
TIE = 0.1  # standard errors within which the static score decides
PATIENCE = 32  # proposals without a new edit in the leader
MOST_REFUSALS = 16  # in a row

_NONE: Edits = frozenset()


class Race(Policy):
    default_runs = 1

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._effects = Effects(self.roles.searched)
        self._mixer = Mixer(self.original, self.proposer)
        self._screening = Screening(self.runs, self._effects, self._mixer, self.config.search.seed)
        self._sampler = Sampler(self.roles, self._effects, self._screening, self.config.search.seed)
        self._schedule = Schedule(setup, self.runs_per_task(self.config))
        self._width = setup.width
        self.sampling = self
        self._accepted: list[Accepted] = []
        self._leader = _NONE
        self._ever_kept: set[int] = set()
        self._proposals = self._proposals_at_last_gain = self._proposals_at_last_child = 0

    @staticmethod
    def appetite(roles: Roles, config: Config, width: int) -> Appetite:
        return appetite(roles, config, width, Race.runs_per_task(config))

    def baseline(self) -> Mapping[str, float]:
        order = self._sampler.baseline_order()
        tasks = order[: self._schedule.baseline_tasks()]
        self._run([(_NONE, task) for _ in range(self._schedule.repeats) for task in tasks], "baseline")
        while self.config.search.stop_at_ceiling and (due := self._ceiling().next_runs(order)[: self.runs.replan()]):
            self._run([(_NONE, task) for task in due], "baseline")
        return self._effects.fit.scores(_NONE) if self.runs.qualities(self.original) else {}

    def reason_to_stop(self) -> Stop | None:
        if self.config.search.stop_at_ceiling and not self.cycle and self._ceiling().is_reached:
            return "ceiling"
        if self._schedule.has_had_its_rounds(self.cycle, self._proposals):
            return "iterations"
        if not self._sampler.unsolved(self._leader):
            return "perfect"
        if self._proposals - self._proposals_at_last_child >= MOST_REFUSALS:
            return "refusals"
        if self._proposals - self._proposals_at_last_gain >= max(PATIENCE, 3 * self._width):
            return "stalled"
        self.runs.replan()
        return None if self._schedule.proposals(len(self._mixer.children)) else "budget"

    def begin_round(self) -> int:
        count = self._schedule.proposals(len(self._mixer.children))
        self._sampler.begin_round(count)
        return count

    def parent(self, frontier: Sequence[Artifact]) -> Artifact:
        return self._mixer.version(self._sampler.parent(self._leader, [*map(self._mixer.edits_in, frontier)]))

    def minibatch(self, parent: Artifact) -> tuple[str, ...]:
        return self._sampler.minibatch(self._mixer.edits_in(parent), minibatch_size(self.roles, self.config))

    def measure_parents(self, minibatches: Sequence[Minibatch]) -> list[Measurement]:
        """Runs with full marks show nothing to mend: such a minibatch is run once more, and dropped if that holds."""
        wanted = {
            (edits, task): None
            for edits, tasks in ((self._mixer.edits_in(parent), tasks) for parent, tasks in minibatches)
            for task in tasks
            if self._flawless(edits, tasks) or not self._screening.runs_like(edits, task)
        }
        self._run([*wanted], "parent")
        return [
            Measurement((), {}) if self._flawless(self._mixer.edits_in(parent), tasks) else self._shown(parent, tasks)
            for parent, tasks in minibatches
        ]

    def admits(self, candidate: Artifact, parent: Artifact) -> bool:
        return candidate not in self.logbook.candidates and not self._mixer.knows(candidate)

    def propose(self, evidence: Sequence[tuple[Minibatch, tuple[Score, ...]]]) -> list[Child | None]:
        """Screens the edits before GEPA sees them. What is accepted comes back in place of some of them."""
        self._proposals += len(evidence)
        proposed, first = super().propose(evidence), len(self._mixer.children)
        for child, (_, scores) in zip(proposed, evidence, strict=True):
            if child:
                self._proposals_at_last_child = self._proposals
                self._mixer.add(child)
                self._effects.add_edit({task: _missed(scores, task) for task in child.tasks})
        # A round with few new edits goes back to earlier ones that are still in doubt.
        unclear = [edit for edit in self._screening.in_doubt() if len(self._runs_holding({edit})) < ENOUGH_RUNS]
        self._screen(max(len(self._mixer.children) - first, min(len(unclear), len(evidence))))
        for edit, child in enumerate(self._mixer.children[first:], first):
            if runs := self._runs_holding({edit}):
                self.report(child.candidate, runs, "mutant")
        self._accepted = self._newcomers()[: len(evidence)]
        for slot, (accepted, ((parent, tasks), _)) in enumerate(zip(self._accepted, evidence, strict=False)):
            proposed[slot] = Child(accepted.candidate, parent, tasks)
        return proposed

    def measure_children(self, minibatches: Sequence[Minibatch]) -> list[Measurement]:
        return [Measurement((), self._effects.fit.scores(self._mixer.edits_in(child))) for child, _ in minibatches]

    def select(self) -> list[Accepted]:
        return self._accepted

    def score(self, candidate: Artifact) -> float | None:
        return mean(list(self._effects.fit.scores(self._mixer.edits_in(candidate)).values()))

    def leader(self) -> Artifact:
        return self._mixer.version(self._leader)

    def under_test(self, parent: Artifact) -> tuple[EditNote, ...]:
        return self.logbook.open_edits(parent)

    def mixtures(self) -> list[Mixture]:
        children = self._mixer.children
        return [
            Mixture(id=version.id, edits=[children[edit].candidate.id for edit in sorted(edits)])
            for edits in self._screening.tried
            if (version := self._mixer.version(edits)) not in self.logbook.candidates
        ]

    def runs_behind(self, candidate: Artifact) -> list[Score]:
        edits = self._mixer.edits_in(candidate)
        return self._runs_holding(edits) if edits else super().runs_behind(candidate)

    def noise(self) -> float:
        return self._effects.fit.run_noise

    def finish(self) -> None:
        """Runs the leader on the tasks that it has not met, which the regression gate will want to see."""
        self.runs.replan()
        if self._leader and self.roles.scope == "held_out":
            met = {score.cell.task for score in self._runs_holding(self._leader)}
            unmet = [task for task in self.runs.qualities(self.original) if task not in met]
            self._run([(self._leader, task) for task in unmet], "validation")
        self._settle(is_final=True)

    def _ceiling(self) -> Ceiling:
        return Ceiling(self.runs.asked(self.original, self.roles.searched))

    def _screen(self, edits: int) -> None:
        is_last = self._schedule.has_had_its_rounds(self.cycle, self._proposals)
        sizes = self._schedule.batches(edits, len(self._mixer.children), is_last=is_last)
        if self._mixer.children and not sizes:
            self._choose_leader()  # the parents' runs are news too
        for size in sizes:
            self._screening.run(self._screening.batch(size), Stage(self.cycle, "mutant"))
            self._choose_leader()
        self._settle(is_final=False)

    def _choose_leader(self) -> None:
        """The static score only breaks ties."""
        fit, merits = self._effects.fit, {each: self._screening.merit(each) for each in self._screening.best()}
        top = max(merits, key=merits.__getitem__)
        tied = [each for each, merit in merits.items() if merits[top] - merit <= TIE * fit.gain(each, top).error]
        statics = {each: self.static(self._mixer.version(each)) for each in tied} if tied[1:] else {}
        self._leader = max(statics, key=lambda each: statics[each].static - statics[each].overfit, default=top)
        self._effects.centre_on(self._leader)
        if not self._leader <= self._ever_kept:
            self._ever_kept |= self._leader
            self._proposals_at_last_gain = self._proposals

    def _newcomers(self) -> list[Accepted]:
        """For GEPA's pool: the leader, and the children that are clearly good but do not fit into it."""
        fit, leader, children = self._effects.fit, self.leader(), self._mixer.children
        if leader not in self.logbook.candidates:
            self.logbook.combined(leader, [children[edit] for edit in sorted(self._leader)], self.cycle)
        apart = [children[edit].candidate for edit in self._screening.clearly_good() if edit not in self._leader]
        found = []
        for candidate in dict.fromkeys([leader, *apart]):
            if candidate not in self.pool:
                edits = self._mixer.edits_in(candidate)
                bases = {self._mixer.edits_in(children[edit].parent): None for edit in sorted(edits)}
                parents = tuple(self._mixer.version(each) for each in bases if not any(each < other for other in bases))
                found.append(Accepted(candidate, parents, fit.scores(edits)))
        return found

    def _settle(self, *, is_final: bool) -> None:
        fit, doubted = self._effects.fit, self._screening.in_doubt()
        good = {*self._leader, *self._screening.clearly_good()}
        for edit, child in enumerate(self._mixer.children):
            gain, runs = float(fit.gains[edit]), len(self._runs_holding({edit}))
            detail = (
                f"A cautious estimate of its gain over all tasks: {gain:+.3f} (standard error {fit.errors[edit]:.3f})."
            )
            outcome: Outcome = "supported" if edit in good else "rejected"
            if not runs:
                outcome, detail = "untested", "None of its trials was scored."
            elif edit in doubted and edit not in good and not is_final:
                outcome = "testing"
            elif is_final and edit in good:
                self.logbook.accept(child.candidate)
            self.logbook.settle(child.candidate, outcome, detail, gain if runs else None, runs)
        self._sampler.failed_on([child.tasks for edit, child in enumerate(self._mixer.children) if edit not in good])

    def _run(self, wanted: Sequence[tuple[Edits, str]], role: str) -> None:
        scores = self._screening.run(wanted, Stage(self.cycle, role))
        for candidate in dict.fromkeys(score.cell.arm.artifact for score in scores):
            assert candidate
            self.report(candidate, [score for score in scores if score.cell.arm.artifact == candidate], role)

    def _shown(self, parent: Artifact, tasks: Sequence[str]) -> Measurement:
        edits = self._mixer.edits_in(parent)
        like = (self._screening.runs_like(edits, task) for task in tasks)
        evidence = [score for runs in like for score in sorted(runs, key=lambda run: run.quality == 1)[:EVIDENCE_RUNS]]
        return Measurement(tuple(evidence), self._effects.fit.scores(edits) if evidence else {})

    def _runs_holding(self, edits: Set[int]) -> list[Score]:
        return [run.score for runs in self._effects.observed.values() for run in runs if edits <= run.edits]

    def _flawless(self, edits: Edits, tasks: Sequence[str]) -> bool:
        return all(self._sampler.flawless_runs(edits, task) for task in tasks)


def _missed(scores: Sequence[Score], task: str) -> frozenset[str]:
    findings = (score.findings for score in scores if score.cell.task == task)
    return frozenset(text for each in findings for text, met in each.items() if not met)
