"""The grid's budget decisions. A stand-in farm is used here to try many orders of arrival."""

import random
from types import SimpleNamespace

import pytest

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.errors import InfrastructureError
from skillopt.core.failures import MAX_ATTEMPTS
from skillopt.core.tasks import Check, Task
from skillopt.core.trace import to_table
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.farm.events import Failed, Finished, Started
from skillopt.farm.pacing import retry_wait
from skillopt.judge.judge import Judge
from skillopt.measure.cells import Arm, Cell, Stage
from skillopt.measure.grid import Grid
from skillopt.measure.keys import TrialContext
from skillopt.measure.specs import TrialSpecs
from skillopt.report.stored import trial_entries
from skillopt.store.records import TrialEntry
from skillopt.store.store import Store
from tests.support.books import books_for, run_record

STAGE = Stage(0, "baseline")
TASKS = [Task(name, f"Do {name}.", checks=(Check("contains", "done"),)) for name in "ab"]
ARM = Arm(Artifact("s", "text"))


def cells(runs):
    return [Cell(ARM, task.name, run) for run in range(runs) for task in TASKS]


class Killed(Exception):
    pass


class ShuffledFarm:
    known_slots, running, notice = 8, 0, ""

    def __init__(self, seed=0, *, fails=lambda _job: False, dies_after=None, cost=None, loads=True):
        self.random, self.fails, self.dies_after, self.loads = random.Random(seed), fails, dies_after, loads
        self.cost = cost or (lambda trial_id: random.Random(trial_id).uniform(0.05, 0.5))
        self.pending, self.submitted, self.finished, self.peak = [], 0, [], 0

    def submit(self, job):
        trial_id = job.spec.trial_id
        record = TrialRecord(
            trial_id=trial_id, status="completed", cost_usd=self.cost(trial_id), skill_loaded=self.loads
        )
        failed = self.fails(job) and Failed(trial_id, "server_error", "HTTP 500", 0.01)
        self.pending.append([Started(trial_id), failed or Finished(TrialResult(record, to_table([])))])
        self.submitted += 1
        self.peak = max(self.peak, len(self.pending))

    def withdraw(self):
        pass

    def next_event(self, timeout):
        if len(self.finished) == self.dies_after:
            raise Killed
        events = self.random.choice(self.pending)
        event = events.pop(0)
        self.pending = [left for left in self.pending if left]
        if isinstance(event, Finished):
            self.finished.append(event.trial_id)
        return event


@pytest.fixture(autouse=True)
def no_waits(monkeypatch):
    monkeypatch.setattr("skillopt.measure.attempts.retry_wait", lambda *given: retry_wait(*given) and 0.0)


def open_grid(folder, farm, run_id="run", kind="eval", confirm=lambda _role: None, **budget):
    config = Config.model_validate({"budget": {"max_usd": 5, "trial_usd": 0.5, **budget}, "judge": {"model": "none"}})
    run = run_record(config, run_id, kind, ARM.artifact.digest)
    books = books_for(run, Store(folder), "agent")
    specs = TrialSpecs(TrialContext(("agent",), "s", "0"), run_id, TASKS, None, folder)
    probes = SimpleNamespace(before_spending=lambda: None, confirm=confirm)
    return Grid(run, specs=specs, books=books, farm=farm, judge=Judge(config, None), probes=probes), books


def test_the_cap_holds_and_cuts_at_the_same_cell_in_every_order_of_arrival(tmp_path):
    outcomes = set()
    for seed in range(20):
        farm = ShuffledFarm(seed)
        grid, books = open_grid(tmp_path / str(seed), farm)
        scores = grid.run(cells(20), STAGE)
        outcomes.add((tuple(score.reason for score in scores), books.ledger.counted))
        assert 4.5 < sum(map(farm.cost, farm.finished)) <= 5
        assert farm.peak == 10  # $5 of cap over $0.50 of allowance
        assert scores[-1].reason == "budget"
        assert grid.affordable() == 0
    assert len(outcomes) == 1


@pytest.mark.parametrize("dies_after", [1, 6, 13])
def test_a_resumed_grid_pays_for_nothing_twice_and_ends_as_an_unbroken_one(tmp_path, dies_after):
    unbroken, unbroken_books = open_grid(tmp_path / "unbroken", ShuffledFarm(1))
    expected = unbroken.run(cells(20), STAGE)

    first, second = ShuffledFarm(2, dies_after=dies_after), ShuffledFarm(3)
    with pytest.raises(Killed):
        open_grid(tmp_path / "broken", first)[0].run(cells(20), STAGE)
    grid, books = open_grid(tmp_path / "broken", second)

    assert grid.run(cells(20), STAGE) == expected
    assert not set(first.finished) & set(second.finished)
    assert books.ledger.counted == unbroken_books.ledger.counted
    assert books.account.spent_now == pytest.approx(sum(map(second.cost, second.finished)))
    assert grid.counts.reused == dies_after
    assert len(books.store.entries("run", TrialEntry)) == 40


def test_what_is_held_back_is_there_for_the_verdict(tmp_path):
    grid, _ = open_grid(tmp_path, ShuffledFarm(cost=lambda _: 0.1))
    grid.run(cells(1), STAGE)
    grid.hold_back(20)
    assert grid.run(cells(50), STAGE)[-1].reason == "budget"
    grid.hold_back(0)
    assert grid.affordable() >= 20
    verdict = [Cell(ARM, "a", run, "finalist") for run in range(20)]
    assert {score.status for score in grid.run(verdict, STAGE)} == {"scored"}


def test_max_trials_is_exact_and_a_cell_asked_twice_is_free(tmp_path):
    farm = ShuffledFarm()
    grid, _ = open_grid(tmp_path, farm, max_trials=5)
    grid.run(cells(2) + cells(2), STAGE)
    assert grid.affordable() == 1
    grid.run(cells(4), STAGE)
    assert farm.submitted == 5


def first_trial(job):
    return job.spec.trial_id == TrialSpecs(TrialContext(("agent",), "s", "0"), "", TASKS, None, None).trial_id(
        cells(1)[0]
    )


def test_an_evals_skip_is_tried_again_and_its_attempts_are_counted(tmp_path):
    grid, books = open_grid(tmp_path, ShuffledFarm(fails=first_trial))
    skipped = grid.run(cells(2), STAGE)[0]
    assert (skipped.status, skipped.quality, skipped.may_pass) == ("skipped", None, True)

    grid, books = open_grid(tmp_path, farm := ShuffledFarm())
    assert {score.status for score in grid.run(cells(2), STAGE)} == {"scored"}
    assert farm.submitted == 1
    assert books.account.spending.lost_usd == pytest.approx(0.01 * MAX_ATTEMPTS)
    assert [entry.status for entry in trial_entries(books.store, "run")] == ["scored"] * 4


def test_a_search_goes_on_without_a_trial_only_if_it_fails_again_while_the_model_answers(tmp_path):
    def down(_role):
        raise InfrastructureError("The model is down.")

    def search(farm, **options):
        return open_grid(tmp_path, farm, kind="optimize", **options)[0].run(cells(2), STAGE)

    with pytest.raises(InfrastructureError, match=r"without 1 trial .* of a \(server_error: HTTP 500"):
        search(ShuffledFarm(fails=first_trial))
    with pytest.raises(InfrastructureError, match="is down"):
        search(ShuffledFarm(fails=first_trial), confirm=down)
    scores = search(ShuffledFarm(fails=first_trial))
    assert (scores[0].reason, scores[0].may_pass) == ("server_error", False)

    assert search(ShuffledFarm(), run_id="other")[0].status == "scored"
    assert search(ShuffledFarm(dies_after=0)) == scores, "its decisions rest on the skip, so that is replayed"


def test_an_outage_stops_the_run_and_is_not_replayed(tmp_path):
    grid, _ = open_grid(tmp_path, ShuffledFarm(fails=lambda _: True), max_usd=50)
    with pytest.raises(InfrastructureError, match="server_error: HTTP 500"):
        grid.run(cells(10), STAGE)
    grid, _ = open_grid(tmp_path, ShuffledFarm(), max_usd=50)
    assert {score.status for score in grid.run(cells(10), STAGE)} == {"scored"}


def test_an_unknown_price_is_reported_as_unknown_and_still_counts_against_the_cap(tmp_path):
    grid, books = open_grid(tmp_path, ShuffledFarm(cost=lambda _: None), max_usd=1)
    scores = grid.run(cells(50), STAGE)
    assert (books.account.spent_now, books.ledger.by_role["agent"]) == (None, None)
    assert 0.5 < books.account.spending.usd <= 1
    assert scores[-1].reason == "budget"


def test_a_skill_that_rarely_loads_is_warned_of_before_the_grid_ends(tmp_path):
    grid, books = open_grid(tmp_path, ShuffledFarm(loads=False, dies_after=20), max_usd=20, trial_usd=2)
    with pytest.raises(Killed):
        grid.run(cells(20), STAGE)
    assert [warning[:40] for warning in books.progress.warnings] == ["The skill loaded in only 0 of 6 trials, "]
