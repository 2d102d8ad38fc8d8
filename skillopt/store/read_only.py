"""A store for commands that promise to write nothing."""

import sqlite3
import threading
from pathlib import Path

from skillopt.core.errors import InputError, SkillOptError
from skillopt.core.stored import Stored
from skillopt.store.records import RunRecord
from skillopt.store.store import STORE_FORMAT, Record, Store


class ReadOnlyStore(Store):
    """Shows the runs of one skill. It neither creates nor migrates a store: format 1 lacks only the blobs."""

    def __init__(self, root: Path, skill_name: str) -> None:
        self._skill_name = skill_name
        self.root = root.resolve()
        self._lock = threading.RLock()
        # To read a closed database, SQLite would leave a write-ahead log beside it.
        mode = "mode=ro" if (self.root / "store.db-wal").exists() else "immutable=1"
        with self._explained():
            self._db = sqlite3.connect(f"{(self.root / 'store.db').as_uri()}?{mode}", uri=True)
        try:
            if self._execute("PRAGMA user_version", ())[0][0] > STORE_FORMAT:
                raise InputError(f"{self.root}: a later SkillOpt wrote this store.")
        except SkillOptError:
            self.close()
            raise

    def put(self, key: str, document: Stored) -> None:
        """Dropped, so that a command can be rehearsed with its own code."""

    def all(self, kind: type[Record]) -> list[Record]:
        """Other skills' runs are not even decoded, since `check` asks for each of hundreds of skills."""
        if kind.stored_as != RunRecord.stored_as:
            return super().all(kind)
        query = "SELECT body FROM documents WHERE kind = ? AND json_extract(body, '$.skill_name') = ? ORDER BY rowid"
        return [self._decode(kind, body) for (body,) in self._execute(query, (kind.stored_as, self._skill_name))]
