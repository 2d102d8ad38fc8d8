"""A store that does not work is explained by its real cause."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from skillopt.core.errors import InfrastructureError, InputError
from skillopt.store.faults import unusable
from skillopt.store.records import Epoch
from skillopt.store.store import Store
from tests.support.model import trial


@pytest.fixture
def database(tmp_path):
    with Store(tmp_path) as store:
        store.put("key", Epoch(number=1))
    return tmp_path / "store.db"


def execute(statement):
    def damage(database):
        with closing(sqlite3.connect(database, isolation_level=None)) as db:
            db.execute(statement)

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        lambda database: os.truncate(database, 6000),
        lambda database: database.write_bytes(database.read_bytes()[:4096].ljust(database.stat().st_size, b"x")),
        execute("DROP TABLE documents"),
        execute("UPDATE documents SET body = CAST(x'ff' AS TEXT)"),
        execute("UPDATE documents SET body = '{'"),
    ],
    ids=["cut off", "overwritten", "table gone", "not text", "not a record"],
)
def test_damage_is_called_damage_and_the_file_is_left_alone(database, damage):
    damage(database)
    before = database.read_bytes()
    with pytest.raises(InfrastructureError, match=r"is damaged .* \.recover"), Store(database.parent) as store:
        store.get(Epoch, "key")
    assert database.read_bytes() == before


def test_a_trace_that_cannot_be_decoded_is_damage(database):
    with Store(database.parent) as store:
        store.put_trial(trial())
        execute("UPDATE trials SET trace = x'0102030405060708090a'")(database)
        with pytest.raises(InfrastructureError, match="is damaged"):
            store.trial("a" * 32)


def test_a_wrong_query_is_not_damage(database):
    with pytest.raises(sqlite3.Error) as mistyped:
        execute("SELEC 1")(database)
    assert "is damaged" not in str(unusable(database.parent, mistyped.value))


def test_a_store_below_a_file_is_bad_input(database):
    with pytest.raises(InputError, match=r"store\.db is a file"):
        Store(database / "below")


@pytest.mark.skipif(os.getuid() == 0 and not shutil.which("setpriv"), reason="root can write anything")
def test_a_read_only_store_exits_3_and_says_so(database):
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    database.chmod(0o444)
    database.parent.chmod(0o555)
    command = [*as_a_user, "skillopt", "history", "--store", database.parent]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3 and "is read-only" in done.stderr and "free space" not in done.stderr
