import sqlite3

import pytest

from skillopt.core.artifact import Artifact
from skillopt.core.digest import digest
from skillopt.core.errors import InfrastructureError, InputError
from skillopt.core.trace import TraceStep, to_steps, to_table
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.store.records import Epoch, Probe
from skillopt.store.store import STORE_FORMAT, Store


def test_a_trial_comes_back_whole_after_reopening(tmp_path):
    steps = [TraceStep("prompt", input="Grüße, 世界"), TraceStep("request", "m", start_ns=2**62, cost_usd=0.25)]
    record = TrialRecord(trial_id="a" * 32, status="completed", cost_usd=None)
    with Store(tmp_path) as store:
        store.put_trial(TrialResult(record, to_table(steps)))
    with Store(tmp_path) as store:
        found = store.trial("a" * 32)
        assert (found.record, to_steps(found.trace)) == (record, steps)
        assert store.trial("b" * 32) is None


def test_documents_of_different_types_do_not_share_keys(tmp_path):
    with Store(tmp_path) as store:
        store.put("key'; --", Epoch(number=2))
        assert store.get(Epoch, "key'; --") == Epoch(number=2)
        assert store.get(Probe, "key'; --") is None


def test_a_replayed_journal_entry_is_not_added_twice(tmp_path):
    with Store(tmp_path) as store:
        for key, number in (("a", 1), ("b", 2), ("a", 3)):
            store.append("run", key, Epoch(number=number))
        store.append("other", "c", Epoch(number=4))
        (position, _), _ = store.entries_after("run", Epoch, 0)
        assert [entry.number for entry in store.entries("run", Epoch)] == [1, 2]
        assert [entry.number for _, entry in store.entries_after("run", Epoch, position)] == [2]


def test_a_store_from_a_later_release_is_refused_untouched(tmp_path):
    Store(tmp_path).close()
    with sqlite3.connect(tmp_path / "store.db") as db:
        assert db.execute("PRAGMA user_version").fetchone() == (STORE_FORMAT,)
        db.execute(f"PRAGMA user_version = {STORE_FORMAT + 1}")
    with pytest.raises(InputError, match="Upgrade SkillOpt"):
        Store(tmp_path)


def test_a_file_that_is_no_database_gives_a_clear_error(tmp_path):
    (tmp_path / "store.db").write_text("not a database " * 20)
    with pytest.raises(InfrastructureError, match="is damaged"):
        Store(tmp_path)


def test_one_driver_per_run(tmp_path):
    with Store(tmp_path) as first, Store(tmp_path) as second:
        with first.exclusive("run"), second.exclusive("another"):  # noqa: SIM117
            with pytest.raises(InfrastructureError, match="already driving run run"), second.exclusive("run"):
                pass
        with second.exclusive("run"):
            pass


def test_reading_commands_do_not_create_a_store(tmp_path):
    with pytest.raises(InputError, match="no store here"):
        Store.existing(tmp_path / "missing")
    assert not (tmp_path / "missing").exists()


def test_keys_keep_their_encoding():
    # From: printf '%s' '["a",{"b":1,"c":"\u00e9"}]' | sha256sum, and the same of '["text"]'
    assert digest("a", {"c": "é", "b": 1}) == "9520e091f01a0c0547cc16479064d4ce"
    assert Artifact("s", "text").id == "3fe5850a"
