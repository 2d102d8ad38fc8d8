"""The settings that a change is tested under. They come from the base, so that it cannot loosen its own test."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skillopt.config.file import DEFAULT_NAMES, find_config, load_config
from skillopt.config.settings import Config
from skillopt.core.errors import InputError
from skillopt.core.folders import absolute, is_within, real
from skillopt.core.text import some
from skillopt.workflows.gate.change import ChangeSet, moved

_OF_THE_TASKS = ("skill", "evals", "task_suite")  # the change may set these
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class GateSettings:
    config: Config
    of_base: Config  # with the base's own tasks
    file: Path | None  # in the work tree
    warnings: tuple[str, ...]


def gate_settings(change: ChangeSet, named: Path | None, overrides: Sequence[str]) -> GateSettings:
    file, warnings = (named, list[str]()) if named else _nearest_config(Path(), change.root)
    wanted = load_config(file, overrides)
    if file and not change.may_alter(file):
        return GateSettings(wanted, wanted, file, tuple(warnings))
    of_base = _at_ref(change, named, overrides)
    config = of_base.model_copy(update={key: getattr(wanted, key) for key in _OF_THE_TASKS})
    for key in ("skill", "evals"):
        path = getattr(config, key)
        if path and path != getattr(of_base, key) and not real(path).is_relative_to(change.root):
            raise InputError(f"{file}: the change points `{key}` outside the repository, at {path}. Keep it inside.")
    if ignored := _differences(change, wanted, config):
        warnings.append(
            f"Settings come from {change.ref}, so these of {file or 'the work tree'} do not count until they are "
            f"there: {some(ignored)}. To try one now, pass --set."
        )
    return GateSettings(_with_servers_of_ref(change, config), of_base, file, tuple(warnings))


def refuse_escapes(change: ChangeSet, config: Config, store: Path) -> None:
    """The ways other than settings in which a change could reach past the sandbox or choose its own result."""
    program = absolute(Path(shlex.split(config.runner.command)[0]))
    for path in change.paths:
        target, shown = real(path), change.shown(path)
        if path.is_symlink() and (not target.is_relative_to(change.root) or is_within(target, [change.root / ".git"])):
            fault = f"the link {shown}, which leads out of the work tree. Copy what it needs, or ignore it in git"
        elif path.is_relative_to(real(store)):
            fault = f"{shown}, which is in the store. Take it out of git, or pass another --store"
        elif path.exists() and set(_ENVIRONMENT_MARKS) & set(path.parts) and {".venv", "venv"} & set(path.parts):
            fault = f"a Python environment ({shown}), which decides what trials can read. List it in .gitignore"
        elif path == program:
            fault = f"{shown}, which runner.command runs outside the sandbox. Merge that on its own"
        else:
            continue
        raise InputError(f"The gate does not run a change that holds {fault}.")


def _nearest_config(here: Path, root: Path) -> tuple[Path | None, list[str]]:
    """The gate is about the whole repository, wherever in it it is run."""
    file, warnings = find_config(here, skill_given=True)
    return (file, warnings) if file or warnings else find_config(root, skill_given=True)


def _at_ref(change: ChangeSet, named: Path | None, overrides: Sequence[str]) -> Config:
    """At the ref itself: a change could pick an old merge base for its looser settings."""
    usual = [folder / name for folder in (Path.cwd(), change.root) for name in DEFAULT_NAMES]
    tree = _from_ref(change, [named] if named else usual)
    here = moved(Path.cwd(), change.root, tree)
    file = moved(named, change.root, tree) if named else _nearest_config(here, tree)[0]
    try:
        config = load_config(file if file and file.is_file() else None, overrides)
    except InputError as error:
        raise InputError(str(error).replace(f"{tree}/", f"{change.ref}:")) from None

    def in_work_tree(path: Path | None) -> Path | None:
        return path and moved(path, tree.parent, change.root.parent)

    mounts, servers = tuple(map(in_work_tree, config.runner.mounts)), in_work_tree(config.runner.mcp_config)
    paths = {key: in_work_tree(getattr(config, key)) for key in ("skill", "evals", "project_root")}
    runner = config.runner.model_copy(update={"mounts": mounts, "mcp_config": servers})
    return config.model_copy(update=paths | {"runner": runner})


def _with_servers_of_ref(change: ChangeSet, config: Config) -> Config:
    """An MCP server has the network and may see the credentials, so the file that starts them is a setting."""
    servers = config.runner.mcp_config
    if servers is None or not change.may_alter(servers):
        return config
    at_ref = moved(servers, change.root, _from_ref(change, [servers]))
    if not at_ref.is_file():
        raise InputError(f"runner.mcp_config names {change.shown(servers)}, which {change.ref} does not have yet.")
    return config.model_copy(update={"runner": config.runner.model_copy(update={"mcp_config": at_ref})})


def _from_ref(change: ChangeSet, paths: Sequence[Path]) -> Path:
    return change.git.check_out(change.git.commit(change.ref), change.scratch / "ref", *map(change.shown, paths))


def _differences(change: ChangeSet, wanted: Config, config: Config) -> list[str]:
    def by_key(config: Config) -> dict[str, str]:
        """With every path from the root, however it was written."""
        sections = config.model_dump().items()
        flat = {
            f"{name}.{key}".rstrip("."): value
            for name, section in sections
            for key, value in (section if isinstance(section, dict) else {"": section}).items()
        }
        return {key: json.dumps(value, default=change.shown) for key, value in flat.items()}

    ours, theirs = by_key(wanted), by_key(config)
    return [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
