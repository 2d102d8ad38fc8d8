"""Answers a grid of cells: from the store where it can, from the farm where it must, within the budget."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from skillopt.core.costs import add_costs
from skillopt.core.judgment import Judgment
from skillopt.core.results import TrialCounts
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.farm.events import Event, Finished, Job, Judged, Retried, Skipped
from skillopt.farm.farm import DEFAULT_SLOTS, Farm
from skillopt.judge.judge import Judge
from skillopt.measure.cells import Cell, Score, Stage
from skillopt.measure.health import Health
from skillopt.measure.keys import judgment_key, larger_allowance_key
from skillopt.measure.ledger import Ledger
from skillopt.measure.progress import Progress
from skillopt.measure.specs import TrialSpecs
from skillopt.store.records import RunRecord, TrialEntry, Waste
from skillopt.store.store import Store
from skillopt.trial.telemetry import trial_traceparent

OVER_BUDGET = "budget"


@dataclass
class _Trial:
    cell: Cell
    id: str
    judgment_key: str
    record: TrialRecord | None = None
    judgment: Judgment | None = None
    waste: Waste = field(default_factory=Waste)
    skip: str = ""
    executed: bool = False

    @property
    def settled(self) -> bool:
        return bool(self.skip or self.judgment or (self.record and self.record.status == "agent_failed"))

    @property
    def agent_usd(self) -> float | None:
        return add_costs(self.record.cost_usd if self.record else 0.0, self.waste.agent_usd)

    @property
    def judge_usd(self) -> float | None:
        return add_costs(self.judgment.cost_usd if self.judgment else 0.0, self.waste.judge_usd)

    @property
    def score(self) -> Score:
        if self.skip:
            return Score(self.cell, "skipped", None, reason=self.skip, trial_id=self.id)
        if self.judgment:
            dimensions = {name: found.score for name, found in self.judgment.dimensions.items()}
            return Score(
                self.cell, "scored", self.judgment.quality, dimensions, "", self.id, self.record, self.judgment
            )
        assert self.record
        return Score(self.cell, "agent_failed", 0.0, reason=self.record.reason, trial_id=self.id, record=self.record)


class Grid:
    def __init__(
        self,
        run: RunRecord,
        *,
        specs: TrialSpecs,
        store: Store,
        farm: Farm,
        ledger: Ledger,
        progress: Progress,
        before_spending: Callable[[], None],
    ) -> None:
        self.scores: dict[Cell, Score] = {}
        self.counts = TrialCounts()
        self._run = run
        self._specs = specs
        self._store = store
        self._farm = farm
        self._ledger = ledger
        self._progress = progress
        self._before_spending = before_spending
        self._health = Health(progress.warn, farm.known_slots or DEFAULT_SLOTS)
        self._checks = Judge(run.config, None)
        self._sent_bundles: set[str] = set()

    def affordable(self) -> int:
        return self._ledger.affordable()

    def hold_back(self, trials: int) -> None:
        self._ledger.hold_back(trials)

    def run(self, cells: Sequence[Cell], stage: Stage) -> list[Score]:
        trials = [self._look_up(cell) for cell in dict.fromkeys(cells) if cell not in self.scores]
        if trials:
            self._progress.begin(stage, len(trials))
            self._settle(trials, stage)
            # Raises before skips are journalled, so that an outage is tried again rather than replayed.
            self._health.check_finished_grid()
            for trial in trials:  # in the order asked, never the order of arrival
                self._close(trial, stage)
            self._progress.end()
        return [self.scores[cell] for cell in cells]

    def _settle(self, trials: list[_Trial], stage: Stage) -> None:
        """Starts a trial only when the budget holds even if it and all in flight use their whole reservation.

        A trial that has to wait is decided once those before it are settled, so where the budget cuts the
        grid does not depend on which of them finished first.
        """
        ledger = self._ledger
        room, places, reservation = (
            ledger.usd_limit - ledger.counted,
            ledger.trial_limit - ledger.trials,
            ledger.reservation,
        )
        waiting = deque(trial for trial in trials if trial.skip != OVER_BUDGET)
        flying: dict[str, _Trial] = {}
        while True:
            while waiting and places > 0 and room >= reservation * (len(flying) + 1):
                trial = waiting.popleft()
                places -= 1
                if trial.settled:
                    room -= self._arrived(trial, stage)
                else:
                    self._submit(trial)
                    flying[trial.id] = trial
            if not flying:
                break
            self._health.check()
            self._progress.tick(self._farm.running, self._farm.notice)
            if event := self._farm.next_event(timeout=1.0):
                trial = flying[event.result.record.trial_id if isinstance(event, Finished) else event.trial_id]
                self._keep(trial, event)
                if trial.settled:
                    room -= self._arrived(flying.pop(trial.id), stage)
        for trial in waiting:
            trial.skip, trial.record, trial.judgment = OVER_BUDGET, None, None

    def _look_up(self, cell: Cell) -> _Trial:
        trial_id, run_id = self._specs.trial_id(cell), self._run.run_id
        while self._needs_larger_allowance(trial_id):
            trial_id = larger_allowance_key(trial_id)
        trial = _Trial(cell, trial_id, judgment_key(self._run.config, self._specs.tasks[cell.task], trial_id))
        entry = self._store.entry(run_id, TrialEntry, trial_id)
        trial.skip = entry.reason if entry and entry.status == "skipped" else ""
        trial.waste = self._store.get(Waste, f"{run_id}/{trial_id}") or Waste()
        # Another run may since have finished what this one skipped; the replay must not see that.
        if not trial.skip or (entry and entry.ran):
            trial.record = self._store.trial_record(trial_id)
        if trial.record and not trial.skip:
            trial.judgment = self._store.get(Judgment, trial.judgment_key)
        task = self._specs.tasks[cell.task]
        if trial.record and not trial.settled and not self._checks.needs_model(task):  # no reason to start the farm
            trial.judgment = self._checks.score_checks(task, self._stored_result(trial_id))
            self._store.put(trial.judgment_key, trial.judgment)
        return trial

    def _needs_larger_allowance(self, trial_id: str) -> bool:
        """The allowance can follow the cap, and an agent that ran out of a smaller one has not failed this run."""
        record = self._store.trial_record(trial_id)
        if not record or record.reason != "trial_budget" or self._store.entry(self._run.run_id, TrialEntry, trial_id):
            return False
        return record.allowance_usd is not None and record.allowance_usd < self._run.config.budget.trial_allowance

    def _submit(self, trial: _Trial) -> None:
        self._before_spending()
        spec, bundles = self._specs.spec(trial.cell, trial.id)
        for bundle in bundles:
            if bundle.digest not in self._sent_bundles:
                self._sent_bundles.add(bundle.digest)
                self._farm.add_bundle(bundle)
        spec = replace(spec, traceparent=trial_traceparent(trial.id))
        stored = partial(self._stored_result, trial.id) if trial.record else None
        self._farm.submit(Job(spec, self._specs.tasks[trial.cell.task], stored))

    def _stored_result(self, trial_id: str) -> TrialResult:
        result = self._store.trial(trial_id)
        assert result
        return result

    def _keep(self, trial: _Trial, event: Event) -> None:
        match event:
            case Finished(result):
                self._store.put_trial(result)
                trial.record, trial.executed = result.record, True
                self._ledger.pay(result.record.cost_usd)
            case Judged(_, judgment):
                self._store.put(trial.judgment_key, judgment)
                trial.judgment = judgment
                self._ledger.pay(judgment.cost_usd)
            case Retried(cost_usd=usd, by_judge=by_judge) if usd != 0:
                spent = "judge_usd" if by_judge else "agent_usd"
                setattr(trial.waste, spent, add_costs(getattr(trial.waste, spent), usd))
                self._store.put(f"{self._run.run_id}/{trial.id}", trial.waste)
                self._ledger.pay(usd)
            case Skipped(reason=reason):
                trial.skip = reason
                self._health.saw_skip(event)

    def _arrived(self, trial: _Trial, stage: Stage) -> float:
        """Returns what the trial counts for against the cap."""
        if trial.record and not trial.skip:
            self._journal(trial, stage)
            artifact = trial.cell.arm.artifact
            self._health.saw_result(
                trial.record,
                should_load=self._specs.tasks[trial.cell.task].should_trigger is not False,
                is_original=artifact is not None and artifact.digest == self._run.skill_digest,
            )
        usd = self._ledger.countable("agent", trial.agent_usd) + self._ledger.countable("judge", trial.judge_usd)
        self._progress.advance(usd, reused=not trial.executed, skipped=bool(trial.skip))
        return usd

    def _close(self, trial: _Trial, stage: Stage) -> None:
        self.scores[trial.cell] = trial.score
        if trial.skip != OVER_BUDGET:
            self._ledger.charge_trial(trial.agent_usd, trial.judge_usd)
        self.counts.total += 1
        if trial.skip:
            self._journal(trial, stage)
            self.counts.skipped += 1
        elif trial.executed:
            self.counts.executed += 1
        else:
            self.counts.reused += 1

    def _journal(self, trial: _Trial, stage: Stage) -> None:
        score, artifact = trial.score, trial.cell.arm.artifact
        entry = TrialEntry(
            trial_id=trial.id,
            judgment_key=trial.judgment_key if score.status == "scored" else None,
            cycle=stage.cycle,
            role=stage.role,
            purpose=trial.cell.purpose,
            candidate=artifact.id if artifact else "no-skill",
            task=trial.cell.task,
            run=trial.cell.run,
            status=score.status,
            reason=score.reason,
            quality=score.quality,
            cost_usd=add_costs(trial.agent_usd, trial.judge_usd),
            ran=trial.record is not None,
        )
        self._store.append(self._run.run_id, trial.id, entry)
