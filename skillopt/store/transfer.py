"""Copies one run from a store into another."""

import sqlite3
from contextlib import closing

from skillopt.core.errors import InfrastructureError
from skillopt.store.store import Store

_CELLS = """
SELECT json_extract(body, '$.trial_id') AS trial_id, json_extract(body, '$.judgment_key') AS judgment_key
FROM source.journal WHERE run = :run AND kind = 'TrialEntry'
"""
_STATEMENTS = (
    f"INSERT OR IGNORE INTO main.trials SELECT * FROM source.trials WHERE id IN (SELECT trial_id FROM ({_CELLS}))",
    # The target may have run a trial of the same id itself. That one stays, and must not get the other's judgment.
    f"""
    INSERT OR IGNORE INTO main.documents
    SELECT judgment.* FROM ({_CELLS}) AS cell
    JOIN source.documents AS judgment ON judgment.kind = 'Judgment' AND judgment.key = cell.judgment_key
    JOIN source.trials AS theirs ON theirs.id = cell.trial_id
    JOIN main.trials AS ours ON ours.id = cell.trial_id AND ours.record = theirs.record
    """,
    """
    INSERT OR IGNORE INTO main.journal (run, kind, key, body)
    SELECT run, kind, key, body FROM source.journal WHERE run = :run ORDER BY position
    """,
    """
    INSERT OR REPLACE INTO main.documents SELECT * FROM source.documents
    WHERE kind IN ('RunRecord', 'OptimizeResult', 'EvalResult', 'CompareResult') AND key = :run
    """,
    *(
        f"""
        INSERT OR IGNORE INTO main.blobs SELECT * FROM source.blobs WHERE sha256 IN (
            SELECT file.value FROM source.documents AS run, json_each(run.body, '$.{field}') AS file
            WHERE run.kind = 'RunRecord' AND run.key = :run)
        """
        for field in ("skill_files", "compared_files")
    ),
)


def copy_run(source: Store, target: Store, run_id: str) -> None:
    """Its record, result, journal, trials, judgments and files: all of them or, on an error, none."""
    try:
        with closing(sqlite3.connect(target.root / "store.db", 60)) as db:
            db.execute("ATTACH DATABASE ? AS source", (str(source.root / "store.db"),))
            with db:
                for statement in _STATEMENTS:
                    db.execute(statement, {"run": run_id})
    except sqlite3.DatabaseError as error:
        raise InfrastructureError(f"Cannot copy run {run_id} into {target.root}: {error}.") from error
