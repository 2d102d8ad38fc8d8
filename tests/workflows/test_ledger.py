"""How much of a cap the ledger lets a run use, with simulated prices."""

import random
import re
from statistics import median

import pytest

from skillopt.config.settings import Config
from skillopt.measure.account import Account, CapReachedError
from skillopt.measure.ledger import Ledger, estimate
from skillopt.store.records import TrialEntry
from skillopt.store.store import Store

ROLES = ("agent", "judge", "reflection")


def ledger_for(cap=20):
    config = Config.model_validate({"budget": {"max_usd": cap}})
    return Ledger(config, estimate(config, ROLES))


def run_grid(ledger, trials, price):
    """Cuts where a Grid does, and returns how many are skipped."""
    room, reservation = ledger.room_usd(), ledger.reservation
    for done in range(trials):
        if room < reservation:
            return trials - done
        room -= (usd := price())
        ledger.charge_trial(0.8 * usd, 0.2 * usd)
    return 0


def spend(cap, price):
    """A baseline, a search that uses all it may, and a verdict in two grids. Returns the verdict's skips too."""
    ledger = ledger_for(cap)
    run_grid(ledger, 8, price)
    ledger.hold_back(int(0.4 * (8 + ledger.affordable())))
    while trials := min(4, ledger.affordable()):
        run_grid(ledger, trials, price)
    ledger.hold_back(0)
    return ledger, sum(run_grid(ledger, ledger.affordable() // 2 * 2, price) for _ in range(2))


@pytest.mark.parametrize(("cap", "usd"), [(20, 0.15), (20, 0.3), (20, 0.5), (2, 0.03)])
def test_every_run_uses_nine_tenths_of_its_cap_when_prices_lie_within_30_percent(cap, usd):
    rng = random.Random(0)
    runs = [spend(cap, lambda: usd * rng.uniform(0.7, 1.3)) for _ in range(100)]
    assert all(0.9 * cap <= ledger.counted <= cap for ledger, _ in runs)
    assert sum(bool(skipped) for _, skipped in runs) <= 3


@pytest.mark.parametrize("usd", [0.15, 0.5])
def test_a_verdict_is_rarely_cut_short_when_prices_have_a_deviation_of_30_percent(usd):
    rng = random.Random(0)
    runs = [spend(20, lambda: usd * rng.gammavariate(1 / 0.3**2, 0.3**2)) for _ in range(200)]
    assert sum(bool(skipped) for _, skipped in runs) <= len(runs) / 20
    assert median(ledger.counted for ledger, _ in runs) >= 18 and max(ledger.counted for ledger, _ in runs) <= 20


def test_at_one_price_holding_back_costs_the_search_no_more_than_the_trials_held():
    ledger = ledger_for()
    run_grid(ledger, 8, lambda: 0.15)
    in_all = ledger.affordable()
    ledger.hold_back(50)
    assert in_all - 51 <= ledger.affordable() <= in_all - 50
    assert run_grid(ledger, ledger.affordable(), lambda: 0.15) == 0
    ledger.hold_back(0)
    assert ledger.affordable() >= 50
    assert run_grid(ledger, ledger.affordable(), lambda: 0.15) == 0
    assert 19.4 < ledger.counted < 20


def test_near_the_cap_only_the_attempts_in_flight_need_their_whole_allowance(tmp_path):
    with Store(tmp_path) as store:
        account = Account(store, "run", ledger_for().expected, cap_usd=1.5, planned_usd=1.5)
        assert [bool(account.reserve("agent", 1.0)) for _ in range(3)] == [True, True, False]


def test_the_advised_cap_covers_agents_that_will_use_the_larger_allowance_that_it_brings(tmp_path):
    with Store(tmp_path) as store:
        account = Account(store, "run", ledger_for(2).expected, cap_usd=2, planned_usd=2)
        with pytest.raises(CapReachedError):
            while True:
                account.pay(account.reserve("agent", 0.25), 0.25)
        cell = {"cycle": 0, "role": "baseline", "purpose": "search", "candidate": "c", "task": "a", "run": 0}
        stopped = TrialEntry(trial_id="t", judgment_key=None, status="agent_failed", reason="trial_budget", **cell)
        store.append("run", "t", stopped)

        cap = int(re.search(r"budget.max_usd=(\d+)", str(account.run_short(0.25, trials_left=10)))[1])

    needed = 2 + 10 * Config.model_validate({"budget": {"max_usd": cap}}).budget.trial_allowance
    assert needed <= cap <= needed + 2
