"""Answers a grid of cells: from the store where it can, from the farm where it must, within the budget."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Protocol

from skillopt.core.errors import InfrastructureError
from skillopt.core.failures import OVER_BUDGET
from skillopt.core.results import TrialCounts
from skillopt.core.tasks import Task
from skillopt.core.text import plural
from skillopt.core.trace import final_answer
from skillopt.core.trials import TrialRecord
from skillopt.farm.farm import DEFAULT_SLOTS, Farm
from skillopt.judge.judge import Judge
from skillopt.measure.account import CapReachedError
from skillopt.measure.attempts import Attempts
from skillopt.measure.books import Books
from skillopt.measure.cells import SCREENING, Cell, Score, Stage
from skillopt.measure.health import Health
from skillopt.measure.keys import judgment_key, larger_allowance_key
from skillopt.measure.ledger import Role
from skillopt.measure.specs import Specs
from skillopt.measure.stalls import give_up_lasting
from skillopt.measure.supplies import Supplies, lack_error, lack_warning
from skillopt.measure.weighting import settle_weights, weighs_findings
from skillopt.measure.work import Work
from skillopt.store.records import RunRecord, TrialEntry


class Probes(Protocol):
    """Tiny calls that raise if a model does not answer."""

    def before_spending(self) -> None: ...

    def confirm(self, role: Role) -> None: ...


class Grid:
    def __init__(
        self,
        run: RunRecord,
        *,
        specs: Specs,
        books: Books,
        farm: Farm,
        judge: Judge,
        probes: Probes,
        supplies: Supplies | None = None,
    ) -> None:
        self.scores: dict[Cell, Score] = {}
        self.counts = TrialCounts()
        self._run = run
        self._specs = specs
        self._store = books.store
        self._ledger = books.ledger
        self._account = books.account
        self._progress = books.progress
        self._answerers = books.answerers
        self._probes = probes
        self._supplies = supplies
        self._health = Health(books.progress.warn_once, farm.known_slots or DEFAULT_SLOTS)
        allowance = run.config.budget.trial_allowance
        self._attempts = Attempts(
            specs, books, farm, judge, allowance_usd=allowance, before_spending=probes.before_spending
        )
        self._weights = settle_weights(books.store, run)
        if self._weights.findings != run.config.findings_weight and weighs_findings(run.config, specs.tasks.values()):
            books.progress.warn(
                f"Run {run.run_id} keeps the scoring.findings_weight of {self._weights.findings:g} that it started "
                f"with. For a search at {run.config.findings_weight:g}, set another search.seed, which reuses stored "
                "trials."
            )

    @property
    def tasks(self) -> Mapping[str, Task]:
        return self._specs.tasks

    def affordable(self) -> int:
        return self._ledger.affordable()

    def hold_back(self, trials: int) -> None:
        self._ledger.hold_back(trials)

    def run(self, cells: Sequence[Cell], stage: Stage) -> list[Score]:
        steers = self._run.kind == "optimize" and stage.role != "verdict"  # later decisions rest on these scores
        works = [self._look_up(cell, steers) for cell in dict.fromkeys(cells) if cell not in self.scores]
        if works:
            self._progress.begin(stage, len(works))
            try:
                self._settle(works, stage, self._ledger.room_usd(with_raise=not steers))
            except CapReachedError:  # raised only with nothing in flight
                left = sum(not work.settled for work in works)
                self._close_finished(works, stage)
                raise self._account.run_short(self._ledger.reservation, left) from None
            except InfrastructureError:
                self._attempts.wind_down()
                self._close_finished(works, stage)
                raise
            self._health.check_finished_grid(is_one_sided=stage == SCREENING)
            self._check_skips(works, steers)  # before they are journalled, so that a stop is never replayed
            for work in works:  # in the order asked, never the order of arrival
                self._close(work, stage)
            self._progress.end()
        return [self.scores[cell] for cell in cells]

    def _settle(self, works: list[Work], stage: Stage, room: float) -> None:
        """Starts a trial only when the budget holds even if it and all in flight use their whole reservation.

        A trial that has to wait is decided once those before it are settled, so where the budget cuts the
        grid does not depend on which of them finished first.
        """
        places, reservation = self._ledger.trial_limit - self._ledger.trials, self._ledger.reservation
        waiting = deque(work for work in works if work.skip != OVER_BUDGET)
        flying = 0
        while True:
            while waiting and places > 0 and room >= reservation * (flying + 1):
                work = waiting.popleft()
                places -= 1
                if work.settled:
                    room -= self._arrived(work, stage)
                else:
                    self._attempts.add(work)
                    flying += 1
            if not flying:
                break
            if waiting or self._attempts.has_untried:  # otherwise a stop would save nothing
                self._health.check()
            for work in self._attempts.step():
                flying -= 1
                room -= self._arrived(work, stage)
        for work in waiting:
            work.skip, work.record, work.judgment = OVER_BUDGET, None, None

    def _check_skips(self, works: Sequence[Work], steers: bool) -> None:
        give_up_lasting(self._store, self._run.run_id, [work for work in works if work.may_pass], self._probes.confirm)
        if steers and (passing := [work for work in works if work.may_pass]):
            last = passing[-1]
            raise InfrastructureError(
                f"Stopped rather than search on without {plural(len(passing), 'trial')} that kept failing, such as one "
                f"of {last.cell.task} ({last.skip}: {last.skip_detail}). Finished work is kept: repeat the command to "
                "try again. If the same failure then comes back while the model answers, the search goes on without."
            )

    def _look_up(self, cell: Cell, steers: bool) -> Work:
        trial_id = self._unless_supplied(self._specs.trial_id(cell), cell)
        while self._needs_larger_allowance(trial_id):
            trial_id = self._unless_supplied(larger_allowance_key(trial_id), cell)
        key = judgment_key(self._run.config, self._specs.tasks[cell.task], trial_id)
        work = Work(cell, trial_id, key, self._weights)
        entry = self._store.entry(self._run.run_id, TrialEntry, trial_id) if steers else None
        if entry and entry.status == "skipped":
            # Another run may since have finished what this one skipped; the replay must not see that.
            work.skip, work.record = entry.reason, self._store.trial_record(trial_id) if entry.ran else None
        else:
            self._attempts.read_stored(work)
        return work

    def _unless_supplied(self, trial_id: str, cell: Cell) -> str:
        if self._supplies is None:
            return trial_id
        return self._supplies.current_trial(trial_id, cell.task, cell.arm.agent, self._run.run_id)

    def _needs_larger_allowance(self, trial_id: str) -> bool:
        """The allowance can follow the cap, and an agent that ran out of a smaller one has not failed this run."""
        record = self._store.trial_record(trial_id)
        if not record or record.reason != "trial_budget" or self._store.entry(self._run.run_id, TrialEntry, trial_id):
            return False
        return record.allowance_usd is not None and record.allowance_usd < self._run.config.budget.trial_allowance

    def _arrived(self, work: Work, stage: Stage) -> float:
        """Returns what the trial counts for against the cap."""
        if work.skip == "task_setup":  # it worked when it was tried, but not this time or on this node
            raise InfrastructureError(f"Stopped at task {work.cell.task}. {work.skip_detail}")
        if work.skip_detail:
            self._health.saw_skip(work.skip, work.skip_detail)
        elif work.record and not work.skip:
            self._journal(work, stage)
            self._check_lacks(work, work.record, stage)
            arm = work.cell.arm
            self._health.saw_result(
                work.record,
                should_load=self._specs.tasks[work.cell.task].should_trigger is not False,
                is_original=arm.artifact is not None and arm.artifact.digest == self._run.skill_digest,
            )
            is_other_model = arm.agent and self._run.kind == "compare"  # a gate has an agent for each skill
            self._answerers.saw("agent_b" if is_other_model else "agent", work.record.models)
            self._answerers.saw("judge", [work.judgment.model] if work.judgment else [])
        usd = self._ledger.countable("agent", work.agent_usd) + self._ledger.countable("judge", work.judge_usd)
        self._progress.advance(usd, reused=not work.executed, skipped=bool(work.skip))
        return usd

    def _check_lacks(self, work: Work, record: TrialRecord, stage: Stage) -> None:
        """In the user's own artifacts: what an edit needs and lacks is the edit's fault."""
        artifact, task, is_search = work.cell.arm.artifact, work.cell.task, self._run.kind == "optimize"
        if not self._supplies or artifact is None or (is_search and artifact.digest != self._run.skill_digest):
            return
        lacks = self._supplies.unexpected(record, task)
        if lacks and is_search and stage.role != "verdict":
            raise lack_error(lacks, task, is_stored=not work.executed)
        for lack in lacks:
            self._progress.warn_once(f"lacks {lack.name}", lack_warning(lack, task), first=True)

    def _close(self, work: Work, stage: Stage) -> None:
        if work.judgment and work.cell.purpose != "search":  # it takes reading the trace, and only a verdict asks
            work.answer_chars = self._answer_chars(work.id)
        self.scores[work.cell] = work.score
        if work.skip != OVER_BUDGET:
            self._ledger.charge_trial(work.agent_usd, work.judge_usd)
        self.counts.total += 1
        if work.skip:
            self._journal(work, stage)
            self.counts.skipped += 1
        elif work.executed:
            self.counts.executed += 1
        else:
            self.counts.reused += 1

    def _close_finished(self, works: Sequence[Work], stage: Stage) -> None:
        """A gate that is stopped still tells what it has found. Any other run has no result then."""
        for work in works if self._run.kind == "gate" else ():
            if work.settled and not work.skip:
                self._journal(work, stage)
                self._close(work, stage)

    def _answer_chars(self, trial_id: str) -> int | None:
        result = self._store.trial(trial_id)
        answer = final_answer(result.trace) if result else None
        return None if answer is None else len(answer)

    def _journal(self, work: Work, stage: Stage) -> None:
        earlier = self._store.entry(self._run.run_id, TrialEntry, work.id)
        made_up = earlier is not None and earlier.status == "skipped" and not work.skip
        self._store.append(self._run.run_id, f"{work.id}/again" if made_up else work.id, work.entry(stage))
