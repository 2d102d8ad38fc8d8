"""What to tell a user whose store does not work."""

import errno
import os
import re
import shlex
import sqlite3
from pathlib import Path

from skillopt.core.errors import InfrastructureError, InputError, SkillOptError

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SAYS_DAMAGED = re.compile("no such (table|column)|has no column|unsupported file format|Could not decode")


def unusable(root: Path, error: Exception) -> SkillOptError:
    """Takes SQLite's errors, the system's, and the ValueError of a record that cannot be decoded."""
    database = root / "store.db"
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the rest of an extended code is detail
    number = getattr(error, "errno", None)
    nearest = next(path for path in (root, *root.parents) if os.path.exists(path))  # noqa: PTH110 (never raises)
    if not nearest.is_dir():
        return InputError(f"{root}: the store cannot be here, because {nearest} is a file. Pass another --store.")
    if code in _DAMAGED or isinstance(error, ValueError) or _SAYS_DAMAGED.search(str(error)):
        return _damaged(database, error)
    if code == sqlite3.SQLITE_READONLY or number in (errno.EROFS, errno.EACCES, errno.EPERM) or _is_shut(nearest):
        return InfrastructureError(
            f"The store at {root} is read-only for this user ({error}). Make the folder and its files writable, or "
            "copy it to where they are and pass that as --store."
        )
    if code == sqlite3.SQLITE_CANTOPEN and database.is_dir():
        return InputError(f"{database} is a folder, so this is no SkillOpt store. Pass another --store.")
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return InfrastructureError(
            f"Another program keeps {database} locked. Close it, then repeat the command: finished work is kept."
        )
    return InfrastructureError(
        f"The store at {root} cannot be used: {error}. Check that its disk has free space and can be "
        "written, then repeat the command: finished work is kept."
    )


def _damaged(database: Path, error: Exception) -> SkillOptError:
    cause = str(error).partition("\n")[0]
    return InfrastructureError(
        f"The store at {database.parent} is damaged ({cause}). Restore store.db from a copy, or save what can be read "
        f"with `sqlite3 {shlex.quote(str(database))} .recover`. Or move the folder away to start a new store, which "
        "pays for every trial again and has no history to roll back to."
    )


def _is_shut(folder: Path) -> bool:
    """SQLite only says that it cannot open the file."""
    return not os.access(folder, os.W_OK | os.X_OK) or any(
        not os.access(file, os.R_OK | os.W_OK) for file in folder.glob("store.db*")
    )
