"""The only code that writes to the user's files: all of a replacement's files change, or none does.

The replacement and both contents of each file are in the store before any file is touched, so whichever command comes
after a kill can complete it.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from skillopt.core.digest import digest, sha256
from skillopt.core.errors import InputError
from skillopt.core.files import new_file_mode
from skillopt.core.folders import real
from skillopt.core.text import some
from skillopt.store.store import Store
from skillopt.workflows.versions.records import Replacement, Swap

_UNDER_WAY = "locks/replacing"  # so that other commands need not open the store to see that nothing is


def versions_lock(store: Store) -> FileLock:
    return FileLock(store.root / "locks" / "versions")


def plan_swaps(store: Store, folder: Path, contents: Mapping[str, bytes | None]) -> list[Swap]:
    """For the files that differ from `contents`, in which None stands for no file."""
    swaps = []
    for path, new in contents.items():
        with _explained(folder / path):
            old = _read(folder / path)
            if old != new:
                mode = new_file_mode(new or b"") if old is None else (folder / path).stat().st_mode & 0o7777
                old_name, new_name = (None if data is None else store.put_blob(data) for data in (old, new))
                swaps.append(Swap(path=path, old=old_name, new=new_name, mode=mode))
    return swaps


def carry_out(store: Store, replacement: Replacement) -> None:
    """Hold the lock. On an error, puts back what it has replaced so far."""
    folder = _folder(store, replacement)
    parents = {parent for swap in replacement.swaps if swap.new for parent in Path(swap.path).parents}
    made = sorted(parent.as_posix() for parent in parents if not (folder / parent).exists())
    replacement = replacement.model_copy(update={"made_folders": made, "done": False})
    (store.root / _UNDER_WAY).touch()
    store.put(replacement.key, replacement)
    store.flush()
    with _explained(folder):
        try:
            _write(store, folder, replacement.swaps, replacement.emptied_folders)
        except OSError:
            _write(store, folder, [_reversed(swap) for swap in replacement.swaps], made)
            store.remove(Replacement, replacement.key)
            raise
    store.put(replacement.key, replacement.model_copy(update={"done": True}))
    (store.root / _UNDER_WAY).unlink()


def finish_interrupted(store_dir: Path) -> list[Replacement]:
    """Call before reading an artifact, which a killed `apply` or `rollback` may have left half replaced."""
    if not (store_dir / _UNDER_WAY).exists():
        return []
    with Store(store_dir) as store, versions_lock(store):  # the other command may only be slow
        unfinished = [each for each in store.all(Replacement) if not each.done and _folder(store, each).is_dir()]
        for replacement in unfinished:
            _finish(store, replacement)
        (store.root / _UNDER_WAY).unlink(missing_ok=True)
    return unfinished


def _finish(store: Store, replacement: Replacement) -> None:
    """A file that the user has edited since is theirs, and stays."""
    folder = _folder(store, replacement)
    with _explained(folder):
        edited = [swap for swap in replacement.swaps if _hash(folder / swap.path) not in (swap.old, swap.new)]
        for swap in edited:
            _draft(folder / swap.path).unlink(missing_ok=True)
        _write(store, folder, [swap for swap in replacement.swaps if swap not in edited], replacement.emptied_folders)
    store.put(replacement.key, replacement.model_copy(update={"done": True}))
    apart = f", apart from {some(swap.path for swap in edited)}, which you have edited since" if edited else ""
    print(f"An interrupted change is now complete: {folder} holds version {replacement.after}{apart}.", file=sys.stderr)


def _write(store: Store, folder: Path, swaps: Sequence[Swap], emptied: Sequence[str]) -> None:
    """Drafts every file first, so that a full disk shows before any is replaced. Safe to repeat."""
    due = [swap for swap in swaps if _hash(folder / swap.path) != swap.new]
    try:
        for swap in due:
            if swap.new:
                _write_draft(folder / swap.path, store.blob(swap.new) or b"", swap.mode)
        for swap in due:
            if swap.new:
                _draft(folder / swap.path).replace(real(folder / swap.path))
            else:
                (folder / swap.path).unlink()
    finally:
        for swap in swaps:
            with suppress(OSError):
                _draft(folder / swap.path).unlink()
    for path in sorted(emptied, reverse=True):
        with suppress(OSError):  # the user has put something in it
            (folder / path).rmdir()


def _write_draft(path: Path, data: bytes, mode: int) -> None:
    draft = _draft(path)
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    with draft.open("xb") as file:
        draft.chmod(mode)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _draft(path: Path) -> Path:
    """Beside the file that a link leads to, which is the one to replace."""
    return real(path).with_name(f".skillopt-{digest(real(path).name)[:16]}")


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _hash(path: Path) -> str | None:
    return None if (data := _read(path)) is None else sha256(data)


def _folder(store: Store, replacement: Replacement) -> Path:
    return (store.root.parent / replacement.path).parent


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: cannot be replaced: {error.strerror}. Fix that and repeat the command."
        ) from error


def _reversed(swap: Swap) -> Swap:
    return swap.model_copy(update={"old": swap.new, "new": swap.old})
