"""`skillopt history`, `diff`, `apply` and `rollback`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skillopt.cli.options import AsJson, StoreDir
from skillopt.core.errors import InputError

if TYPE_CHECKING:
    from skillopt.store.store import Store

_FOLDER = "The skill's folder, or the file that was tuned; by default what was optimized last."
_VERSION = "A version is the start of an id from `history`, `original`, `finalist` or `current`."

Folder = Annotated[Path | None, typer.Argument(metavar="[PATH]", help=_FOLDER, show_default=False)]
FolderAndPair = Annotated[list[str] | None, typer.Argument(metavar="[PATH] [[OLD] NEW]", help=f"{_FOLDER} {_VERSION}")]
FolderAndVersion = Annotated[list[str] | None, typer.Argument(metavar="[PATH] [VERSION]", help=f"{_FOLDER} {_VERSION}")]
Force = Annotated[bool, typer.Option("--force", help="Apply it even if it is unproven or the skill has changed.")]


def history(skill_dir: Folder = None, store: StoreDir = None, as_json: AsJson = False) -> None:
    """List every version of a skill, with its scores and hypotheses."""
    from skillopt.workflows.versions.history import history_of
    from skillopt.workflows.versions.printing import print_history
    from skillopt.workflows.versions.tracked import find_tracked

    with _opened(store) as opened:
        found = history_of(find_tracked(opened, skill_dir))
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        print_history(found)


def diff(arguments: FolderAndPair = None, store: StoreDir = None) -> None:
    """Show the change between two versions; by default the latest run's original and finalist."""
    from skillopt.workflows.versions.history import find_version
    from skillopt.workflows.versions.printing import print_diff
    from skillopt.workflows.versions.tracked import find_tracked

    folder, names = _split(arguments, most_versions=2)
    old, new = ["original", *(names or ["finalist"])][-2:]
    with _opened(store) as opened:
        tracked = find_tracked(opened, folder)
        print_diff(tracked, find_version(tracked, old), find_version(tracked, new))


def apply(arguments: FolderAndVersion = None, store: StoreDir = None, force: Force = False) -> None:
    """Put a proven version, by default the latest finalist, in place: all of its files, or none."""
    from skillopt.workflows.versions.printing import print_applied
    from skillopt.workflows.versions.switch import apply_version
    from skillopt.workflows.versions.tracked import find_tracked

    folder, names = _split(arguments, most_versions=1)
    with _opened(store) as opened:
        switch = apply_version(find_tracked(opened, folder), names[0] if names else None, force=force)
    print_applied(switch, _repeated(folder, store))


def rollback(arguments: FolderAndVersion = None, store: StoreDir = None) -> None:
    """Undo the last apply, or restore any version. What it replaces is kept."""
    from skillopt.store.store import DEFAULT_STORE
    from skillopt.workflows.versions.printing import print_rolled_back
    from skillopt.workflows.versions.switch import last_replaced, roll_back
    from skillopt.workflows.versions.tracked import find_tracked
    from skillopt.workflows.versions.writing import finish_interrupted

    folder, names = _split(arguments, most_versions=1)
    if any(each.is_undo for each in finish_interrupted(store or DEFAULT_STORE)) and not names:
        return  # this command repeats that one, and must not undo a second change
    with _opened(store) as opened:
        switch = roll_back(find_tracked(opened, folder or last_replaced(opened)), names[0] if names else None)
    print_rolled_back(switch, _repeated(folder, store))


def _opened(store: Path | None) -> "Store":
    from skillopt.store.store import DEFAULT_STORE, Store
    from skillopt.workflows.versions.writing import finish_interrupted

    finish_interrupted(store or DEFAULT_STORE)
    return Store.existing(store or DEFAULT_STORE)


def _split(arguments: list[str] | None, *, most_versions: int) -> tuple[Path | None, list[str]]:
    """A word that could be a version is one; a folder of such a name is written with a slash."""
    words = arguments or []
    names = [word for word in words if _is_version(word.lower())]
    folders = [Path(word) for word in words if word not in names]
    for folder in folders:
        if not folder.exists():
            raise InputError(f"{folder} is neither a skill's folder, a file nor a version. {_VERSION}")
    if len(folders) > 1 or len(names) > most_versions:
        most = "one version" if most_versions == 1 else "two versions"
        raise InputError(f"Too many arguments: {shlex.join(words)}. Give at most one folder and {most}.")
    return (folders[0] if folders else None), names


def _is_version(word: str) -> bool:
    return word in ("original", "finalist", "current") or (0 < len(word) <= 8 and not word.strip("0123456789abcdef"))


def _repeated(folder: Path | None, store: Path | None) -> str:
    """The arguments that a follow-up command needs too."""
    words = [
        *([f"{folder}/" if folder.is_dir() else str(folder)] if folder else []),
        *(["--store", str(store)] if store else []),
    ]
    return "".join(f" {shlex.quote(word)}" for word in words)
