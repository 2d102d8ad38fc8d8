"""The record of everything paid for: one SQLite file, written as results arrive."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from skillopt.core.artifact import Manifest
from skillopt.core.digest import sha256
from skillopt.core.errors import InfrastructureError, InputError
from skillopt.core.stored import Stored
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.store.faults import unusable

if TYPE_CHECKING:
    import pyarrow as pa

STORE_FORMAT = 2
DEFAULT_STORE = Path(".skillopt")
_LOOK_S = 0.5  # `is_driven` holds a run's lock for a moment

Record = TypeVar("Record", bound=Stored)
Decoded = TypeVar("Decoded", bound=BaseModel)

# Format 2 added `blobs`, and fields that have defaults. So this script also migrates format 1.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS trials (id TEXT PRIMARY KEY, record TEXT NOT NULL, trace BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS documents (kind TEXT, key TEXT, body TEXT NOT NULL, PRIMARY KEY (kind, key));
CREATE TABLE IF NOT EXISTS journal (
    position INTEGER PRIMARY KEY, run TEXT, kind TEXT, key TEXT, body TEXT NOT NULL, UNIQUE (run, kind, key));
CREATE TABLE IF NOT EXISTS blobs (sha256 TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS journal_order ON journal (run, kind, position);
PRAGMA user_version = {STORE_FORMAT};
COMMIT;
"""


class Store:
    """Trials by id, documents by kind and key, files by hash, and a journal per run. Safe across processes."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"{root}: the store must be a folder, and this is a file. Pass another --store.")
        self._lock = threading.RLock()
        with self._explained():
            if not self.root.exists():
                self.root.mkdir(parents=True, exist_ok=True)
                (self.root / ".gitignore").write_text("*\n")  # which also keeps it out of Ray's uploads
            self._db = sqlite3.connect(self.root / "store.db", 60, isolation_level=None, check_same_thread=False)
            (found,) = self._db.execute("PRAGMA user_version").fetchone()
            if found > STORE_FORMAT:
                raise InputError(
                    f"{self.root}: this store has format {found}, and this SkillOpt reads up to {STORE_FORMAT}. "
                    "Upgrade SkillOpt, or pass another --store."
                )
            if found < STORE_FORMAT:
                self._db.execute("PRAGMA journal_mode = WAL")
                self._db.executescript(_SCHEMA)
            # In WAL mode this survives any crash of the process; a power cut may lose the last results, never the file.
            self._db.execute("PRAGMA synchronous = NORMAL")

    @classmethod
    def existing(cls, root: Path) -> Self:
        if not (root / "store.db").is_file():
            raise InputError(f"{root}: no store here. Run from the folder where you ran SkillOpt, or pass --store.")
        return cls(root)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def put_trial(self, result: TrialResult) -> None:
        """A trial that is stored already stays as it is: judgments and decisions rest on it."""
        row = (result.record.trial_id, result.record.model_dump_json(), _encode_trace(result.trace))
        self._execute("INSERT OR IGNORE INTO trials VALUES (?, ?, ?)", row)

    def trial_record(self, trial_id: str) -> TrialRecord | None:
        rows = self._execute("SELECT record FROM trials WHERE id = ?", (trial_id,))
        return self._decode(TrialRecord, rows[0][0]) if rows else None

    def trial(self, trial_id: str) -> TrialResult | None:
        rows = self._execute("SELECT record, trace FROM trials WHERE id = ?", (trial_id,))
        try:
            return TrialResult(self._decode(TrialRecord, rows[0][0]), _decode_trace(rows[0][1])) if rows else None
        except (ValueError, OSError) as error:  # Arrow raises both
            raise unusable(self.root, ValueError(error)) from error

    def put_blob(self, data: bytes) -> str:
        self._execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (name := sha256(data), data))
        return name

    def blob(self, name: str) -> bytes | None:
        rows = self._execute("SELECT data FROM blobs WHERE sha256 = ?", (name,))
        return rows[0][0] if rows else None

    def file_of(self, manifest: Manifest, path: str) -> bytes | None:
        """None if only its hash was kept, as for a file that could not be edited."""
        return manifest.texts[path].encode() if path in manifest.texts else self.blob(manifest.hashes[path])

    def flush(self) -> None:
        """All that is written so far then survives a power cut too."""
        self._execute("PRAGMA wal_checkpoint(FULL)", ())

    def put(self, key: str, document: Stored) -> None:
        row = (document.stored_as, key, document.model_dump_json())
        self._execute("INSERT OR REPLACE INTO documents VALUES (?, ?, ?)", row)

    def add(self, key: str, document: Record) -> Record:
        """Unlike `put`, it replaces nothing. Returns what the key then holds."""
        row = (document.stored_as, key, document.model_dump_json())
        self._execute("INSERT OR IGNORE INTO documents VALUES (?, ?, ?)", row)
        return self.get(type(document), key) or self.add(key, document)

    def get(self, kind: type[Record], key: str) -> Record | None:
        rows = self._execute("SELECT body FROM documents WHERE kind = ? AND key = ?", (kind.stored_as, key))
        return self._decode(kind, rows[0][0]) if rows else None

    def remove(self, kind: type[Stored], key: str) -> None:
        self._execute("DELETE FROM documents WHERE kind = ? AND key = ?", (kind.stored_as, key))

    def remove_copies(self, document: Stored) -> None:
        """Under whatever keys."""
        row = (document.stored_as, document.model_dump_json())
        self._execute("DELETE FROM documents WHERE kind = ? AND body = ?", row)

    def all(self, kind: type[Record]) -> list[Record]:
        """In the order last written."""
        rows = self._execute("SELECT body FROM documents WHERE kind = ? ORDER BY rowid", (kind.stored_as,))
        return [self._decode(kind, body) for (body,) in rows]

    def append(self, run_id: str, key: str, entry: Stored) -> None:
        """A key that the run already has is left as it is, so a replay adds nothing twice."""
        row = (run_id, entry.stored_as, key, entry.model_dump_json())
        self._execute("INSERT OR IGNORE INTO journal (run, kind, key, body) VALUES (?, ?, ?, ?)", row)

    def entry(self, run_id: str, kind: type[Record], key: str) -> Record | None:
        query = "SELECT body FROM journal WHERE run = ? AND kind = ? AND key = ?"
        rows = self._execute(query, (run_id, kind.stored_as, key))
        return self._decode(kind, rows[0][0]) if rows else None

    def entries(self, run_id: str, kind: type[Record]) -> list[Record]:
        return [entry for _, entry in self.entries_after(run_id, kind, 0)]

    def entries_after(self, run_id: str, kind: type[Record], position: int) -> list[tuple[int, Record]]:
        query = "SELECT position, body FROM journal WHERE run = ? AND kind = ? AND position > ? ORDER BY position"
        rows = self._execute(query, (run_id, kind.stored_as, position))
        return [(found, self._decode(kind, body)) for found, body in rows]

    @contextmanager
    def exclusive(self, run_id: str) -> Iterator[None]:
        """Holds the run for this process. The system lets go when the process dies."""
        lock = FileLock(self.root / "locks" / run_id, timeout=_LOOK_S)
        with self._explained():
            try:
                lock.acquire()
            except Timeout:
                raise InfrastructureError(
                    f"Another SkillOpt process is already driving run {run_id} in {self.root}. "
                    "Wait for it, or stop it and repeat this command."
                ) from None
        try:
            yield
        finally:
            lock.release()

    def is_driven(self, run_id: str) -> bool:
        with self._explained():
            try:
                with FileLock(self.root / "locks" / run_id, timeout=0):
                    return False
            except Timeout:
                return True

    def _execute(self, query: str, values: Sequence[object]) -> list[Any]:
        with self._lock, self._explained():
            return self._db.execute(query, values).fetchall()

    def _decode(self, kind: type[Decoded], body: str) -> Decoded:
        with self._explained():
            return kind.model_validate_json(body)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError, ValidationError) as error:
            raise unusable(self.root, error) from error


def _encode_trace(trace: "pa.Table") -> bytes:
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, trace.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(trace)
    return bytes(sink.getvalue())


def _decode_trace(data: bytes) -> "pa.Table":
    import pyarrow as pa

    return pa.ipc.open_stream(data).read_all()
