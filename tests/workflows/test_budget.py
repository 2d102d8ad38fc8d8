"""The grid's budget decisions. A stand-in farm is used here to try many orders of arrival."""

import random

import pytest

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.errors import InfrastructureError
from skillopt.core.judgment import Judgment
from skillopt.core.tasks import Task
from skillopt.core.trace import to_table
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.farm.events import Finished, Judged, Retried, Skipped
from skillopt.measure.cells import Arm, Cell, Stage
from skillopt.measure.grid import Grid
from skillopt.measure.keys import TrialContext
from skillopt.measure.ledger import Ledger, estimate
from skillopt.measure.progress import Progress
from skillopt.measure.specs import TrialSpecs
from skillopt.store.records import RunRecord, TrialEntry
from skillopt.store.store import Store

STAGE = Stage(0, "baseline")
TASKS = [Task("a", "Do a."), Task("b", "Do b.")]
ARM = Arm(Artifact("s", "text"))


def cells(runs):
    return [Cell(ARM, task.name, run) for run in range(runs) for task in TASKS]


class Killed(Exception):
    pass


class ShuffledFarm:
    known_slots, running, notice = 8, 0, ""

    def __init__(self, seed=0, *, fails=lambda _number: False, dies_after=None, cost=None, loads=True):
        self.random, self.fails, self.dies_after, self.loads = random.Random(seed), fails, dies_after, loads
        self.cost = cost or (lambda trial_id: random.Random(trial_id).uniform(0.05, 0.5))
        self.pending, self.submitted, self.finished, self.peak = [], 0, [], 0

    def submit(self, job):
        trial_id = job.spec.trial_id
        record = TrialRecord(
            trial_id=trial_id, status="completed", cost_usd=self.cost(trial_id), skill_loaded=self.loads
        )
        events = [Finished(TrialResult(record, to_table([]))), Judged(trial_id, Judgment(quality=0.5))]
        if self.fails(self.submitted):
            events = [Retried(trial_id, "server_error", 0.25), Skipped(trial_id, "server_error", "HTTP 500")]
        self.pending.append(events[bool(job.stored) :])
        self.submitted += 1
        self.peak = max(self.peak, len(self.pending))

    def next_event(self, timeout):
        if len(self.finished) == self.dies_after:
            raise Killed
        events = self.random.choice(self.pending)
        event = events.pop(0)
        self.pending = [left for left in self.pending if left]
        if isinstance(event, Finished):
            self.finished.append(event.result.record.trial_id)
        return event


def open_grid(folder, farm, run_id="run", **budget):
    config = Config.model_validate({"budget": {"max_usd": 5, "trial_usd": 0.5, **budget}})
    store = Store(folder)
    run = RunRecord(
        run_id=run_id,
        kind="eval",
        skill_name="s",
        skill_dir="",
        skill_digest=ARM.artifact.digest,
        original_text="text",
        started_at=0,
        config=config,
    )
    ledger, progress = Ledger(config, estimate(config, ("agent",))), Progress(visible=False, cap_usd=5)
    specs = TrialSpecs(TrialContext(("agent",), "s", "0"), run_id, TASKS, None, folder)
    grid = Grid(
        run, specs=specs, store=store, farm=farm, ledger=ledger, progress=progress, before_spending=lambda: None
    )
    return grid, ledger, store, progress


def test_the_cap_holds_and_cuts_at_the_same_cell_in_every_order_of_arrival(tmp_path):
    outcomes = set()
    for seed in range(20):
        farm = ShuffledFarm(seed)
        grid, ledger, *_ = open_grid(tmp_path / str(seed), farm)
        scores = grid.run(cells(20), STAGE)
        outcomes.add((tuple(score.reason for score in scores), ledger.counted))
        assert 4.5 < sum(map(farm.cost, farm.finished)) <= 5
        assert farm.peak == 10  # $5 of cap over $0.50 of allowance
        assert scores[-1].reason == "budget"
        assert grid.affordable() == 0
    assert len(outcomes) == 1


@pytest.mark.parametrize("dies_after", [1, 6, 13])
def test_a_resumed_grid_pays_for_nothing_twice_and_ends_as_an_unbroken_one(tmp_path, dies_after):
    unbroken, unbroken_ledger, *_ = open_grid(tmp_path / "unbroken", ShuffledFarm(1))
    expected = unbroken.run(cells(20), STAGE)

    first, second = ShuffledFarm(2, dies_after=dies_after), ShuffledFarm(3)
    with pytest.raises(Killed):
        open_grid(tmp_path / "broken", first)[0].run(cells(20), STAGE)
    grid, ledger, store, _ = open_grid(tmp_path / "broken", second)

    assert grid.run(cells(20), STAGE) == expected
    assert not set(first.finished) & set(second.finished)
    assert ledger.counted == unbroken_ledger.counted
    assert ledger.spent_now == pytest.approx(sum(map(second.cost, second.finished)))
    assert grid.counts.reused == dies_after
    assert len(store.entries("run", TrialEntry)) == 40


def test_what_is_held_back_is_there_for_the_verdict(tmp_path):
    grid, *_ = open_grid(tmp_path, ShuffledFarm(cost=lambda _: 0.1))
    grid.run(cells(1), STAGE)
    grid.hold_back(20)
    assert grid.run(cells(50), STAGE)[-1].reason == "budget"
    grid.hold_back(0)
    assert grid.affordable() >= 20
    verdict = [Cell(ARM, "a", run, "finalist") for run in range(20)]
    assert {score.status for score in grid.run(verdict, STAGE)} == {"scored"}


def test_max_trials_is_exact_and_a_cell_asked_twice_is_free(tmp_path):
    farm = ShuffledFarm()
    grid, *_ = open_grid(tmp_path, farm, max_trials=5)
    grid.run(cells(2) + cells(2), STAGE)
    assert grid.affordable() == 1
    grid.run(cells(4), STAGE)
    assert farm.submitted == 5


def test_a_skip_is_replayed_even_after_another_run_finished_that_trial(tmp_path):
    grid, ledger, *_ = open_grid(tmp_path, ShuffledFarm(fails=lambda number: number == 0))
    scores = grid.run(cells(2), STAGE)
    assert (scores[0].status, scores[0].quality) == ("skipped", None)
    assert ledger.total == pytest.approx(0.25 + sum(ShuffledFarm().cost(score.trial_id) for score in scores[1:]))

    other, *_ = open_grid(tmp_path, ShuffledFarm(), run_id="other")
    assert other.run(cells(2), STAGE)[0].status == "scored"
    replay, replayed_ledger, *_ = open_grid(tmp_path, ShuffledFarm(dies_after=0))
    assert replay.run(cells(2), STAGE) == scores
    assert replayed_ledger.total == ledger.total


def test_an_outage_stops_the_run_and_is_not_replayed(tmp_path):
    grid, *_ = open_grid(tmp_path, ShuffledFarm(fails=lambda _: True), max_usd=50)
    with pytest.raises(InfrastructureError, match="server_error: HTTP 500"):
        grid.run(cells(10), STAGE)
    grid, *_ = open_grid(tmp_path, ShuffledFarm(), max_usd=50)
    assert {score.status for score in grid.run(cells(10), STAGE)} == {"scored"}


def test_an_unknown_price_is_reported_as_unknown_and_still_counts_against_the_cap(tmp_path):
    grid, ledger, *_ = open_grid(tmp_path, ShuffledFarm(cost=lambda _: None), max_usd=1)
    scores = grid.run(cells(50), STAGE)
    assert (ledger.total, ledger.spent_now, ledger.costs.agent) == (None, None, None)
    assert scores[-1].reason == "budget"


def test_a_skill_that_rarely_loads_is_warned_of_before_the_grid_ends(tmp_path):
    grid, _, _, progress = open_grid(tmp_path, ShuffledFarm(loads=False, dies_after=20), max_usd=20, trial_usd=2)
    with pytest.raises(Killed):
        grid.run(cells(20), STAGE)
    assert [warning[:40] for warning in progress.warnings] == ["The skill loaded in only 0 of 6 trials, "]
