"""Random schedules of faults, through the real workflows, grid, ledger, account, store, judge, search and verdict."""

import random
import re
import shutil
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import pytest

from skillopt.core.errors import InfrastructureError
from skillopt.measure.account import CUT_OFF_SLACK
from skillopt.store.records import Spending
from skillopt.store.store import Store
from tests.support.world import HABITS, Faults, Killed, World

SCHEDULES = 200
ALLOWANCE = 0.3
# Each cap is one that its run uses most of.
COMMANDS = [
    ("optimize", 11, "search.seed=0"),
    ("optimize", 11, "search.seed=1", "search.width=3"),
    ("optimize", 12, "search.seed=2"),
    ("optimize", 10, "search.policy=classic", "optimization.runs_per_task=1"),
    ("compare", 6, "optimization.runs_per_task=4"),
]
# All of a result but time, and what was paid when.
NOT_COMPARED = dict.fromkeys(("seconds", "cost_usd", "costs", "lost_usd", "spent_now_usd"), True)
NOT_COMPARED["trials"] = {"executed", "reused"}


class Checker:
    def __init__(self, monkeypatch, root):
        monkeypatch.setattr("skillopt.workflows.optimize.write_output", lambda *_: None)
        self.world = World(monkeypatch, root)
        self.world.write_skill("better", *HABITS[:2])
        self.unbroken = {}
        self.endings = Counter()

    def invoke(self, command, cap=None, **options):
        kind, planned, *settings = command
        budget = (f"budget.max_usd={cap or planned}", f"budget.trial_usd={ALLOWANCE}")
        return self.world.run(kind, *budget, *settings, after="better", **options)

    def reset(self, seed):
        world = self.world
        shutil.rmtree(world.store, ignore_errors=True)
        world.bill, world.cut_off, world.finished, world.random = 0.0, 0.0, Counter(), random.Random(seed)

    def expected(self, command):
        if command not in self.unbroken:
            self.reset("unbroken")
            result = self.invoke(command)
            self.unbroken[command] = result, self.world.finished
            assert result.verdict.runs_per_task
            assert 0.7 * command[1] < self.world.bill <= command[1]
        return self.unbroken[command]

    def check(self, seed):
        rng, world, command = random.Random(seed), self.world, COMMANDS[seed % len(COMMANDS)]
        (expected, paid_for), cap = self.expected(command), command[1]
        self.reset(seed)
        for faults in schedule(rng, attempts=2 * expected.trials.total):
            with suppress(Killed, InfrastructureError):
                broken = self.invoke(command, faults=faults, wait=rng.random() < 0.5)
                assert broken.verdict.outcome in (expected.verdict.outcome, "inconclusive"), seed
                self.endings["finished with gaps" if broken.has_gaps else "rode it out"] += 1
            self.assert_within(cap, seed)

        try:
            result = self.invoke(command)
        except InfrastructureError as stop:
            # The faults cost more than the plan leaves over. The cap holds, and its advice finishes the same run.
            self.assert_within(cap, seed)
            assert "Stopped at the cap" in str(stop), seed
            cap = int(re.search(r"budget.max_usd=(\d+)", str(stop))[1])
            result = self.invoke(command, cap)
            self.endings["needed the advised cap"] += 1

        assert result.model_dump(exclude=NOT_COMPARED) == expected.model_dump(exclude=NOT_COMPARED), seed
        assert all(times <= max(1, paid_for[call]) for call, times in world.finished.items()), seed
        assert not world.abandoned, seed
        self.assert_within(cap, seed)
        with Store(world.store) as store:
            spending = store.get(Spending, result.run_id) or Spending()
        if not world.cut_off and not spending.cut_off_usd:
            assert spending.usd == pytest.approx(world.bill) == pytest.approx(result.cost_usd, abs=0.01), seed

    def assert_within(self, cap, seed):
        """As docs/budget.md says."""
        slack = ALLOWANCE + (CUT_OFF_SLACK * cap if self.world.cut_off else 0)
        assert self.world.bill <= cap + slack, seed


def schedule(rng, attempts):
    """One to three broken invocations. What fails a trial in two of them counts as lasting, so it comes once."""
    invocations = [Faults() for _ in range(rng.randint(1, 3))]
    for faults in invocations:
        for kind, moments in (("kill_at_write", 5), ("pause_at", 1), ("usage_limit_at", 1), ("lost_actor_at", 1)):
            if rng.random() < 0.4:
                setattr(faults, kind, rng.randrange(moments * attempts))
        attempts = max(10, attempts // 2)
    if rng.random() < 0.6:
        faults = rng.choice(invocations)
        faults.outage_at, faults.outage_s = rng.randrange(2 * attempts), rng.choice((5, 45, 3600))
        faults.outage_of = rng.choice([faults.outage_of, ("agent",), ("judge",), ("reflection",)])
    if rng.random() < 0.6:
        share, salt = rng.choice((0.02, 0.05, 0.2)), rng.random()
        rng.choice(invocations).unreadable = lambda prompt: random.Random(f"{salt}{prompt}").random() < share
    return invocations


def check_all(root, seeds):
    with pytest.MonkeyPatch.context() as monkeypatch:
        checker = Checker(monkeypatch, root)
        for seed in seeds:
            checker.check(seed)
    return checker.endings


def test_a_few_schedules(tmp_path):
    check_all(tmp_path, range(SCHEDULES, SCHEDULES + 15, len(COMMANDS)))


@pytest.mark.slow
def test_after_any_schedule_the_result_is_the_unbroken_one_and_nothing_is_paid_twice(tmp_path):
    halves = [range(first, SCHEDULES, 2) for first in (0, 1)]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        endings = sum(pool.map(check_all, (tmp_path / "even", tmp_path / "odd"), halves), Counter())
    print(dict(endings))
    assert endings["finished with gaps"] >= 5
    assert endings["needed the advised cap"] <= SCHEDULES / 20


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fix", "without_it"),
    [
        ("skillopt.measure.attempts.may_pass", lambda _skip: False),  # the search goes on without a trial
        ("skillopt.core.results.CompareResult.has_gaps", False),  # a verdict's skips are never tried again
        ("skillopt.measure.account.Account._save", lambda _self: None),  # the account ends with its process
        ("skillopt.measure.attempts.Attempts.wind_down", lambda _self: None),  # a stop drops the attempts under way
    ],
)
def test_the_schedules_fail_without_a_fix(monkeypatch, tmp_path, fix, without_it):
    checker = Checker(monkeypatch, tmp_path)
    checker.expected(COMMANDS[0])
    monkeypatch.setattr(fix, without_it)
    with pytest.raises(AssertionError):
        for seed in range(0, SCHEDULES, len(COMMANDS)):
            checker.check(seed)
