"""The user's own programs, which trials get read-only: their Python, their Node, and what runner.env.PATH adds."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from string import Template
from typing import Self

from skillopt.config.settings import RunnerConfig
from skillopt.core.errors import InputError
from skillopt.core.folders import is_within, real
from skillopt.trial import bubblewrap
from skillopt.trial.editable import editable_packages
from skillopt.trial.installations import (
    USER_BASE,
    Installation,
    links_to,
    modules_in,
    node_in,
    programs_in,
    python_in,
    user_packages_in,
)

USUAL_PATH = "$PATH"
_SYSTEM_MODULES = (Path("/usr/local/lib/node_modules"), Path("/usr/lib/node_modules"))
_VIRTUALENVS = (".venv", "venv")
_LOCAL = (*_VIRTUALENVS, "node_modules")
_SHIM_S = 20


@dataclass(frozen=True)
class Programs:
    """Found on the driver. None of it enters a key: paths differ between machines, and `uv run` changes them."""

    installations: tuple[Installation, ...] = ()
    entries: tuple[str, ...] = (USUAL_PATH,)  # of the trial's PATH
    local: tuple[Path, ...] = ()  # a .venv or node_modules of the project or the skill, which their copies lack
    # The packages that are installed as editable, each with the project or the skill that it is part of, if any.
    editable: tuple[tuple[Path, Path | None], ...] = ()

    @cached_property
    def shown(self) -> list[Path]:
        """By their real paths, apart from what every sandbox shows."""
        found = {real(part) for each in self.installations for part in each.parts}
        found |= {package for package, owner in self.editable if owner is None}  # a trial has a copy of the others
        return sorted(path for path in found if not bubblewrap.is_system(path) and found.isdisjoint(path.parents))

    @property
    def links(self) -> dict[Path, Path]:
        """Those that lead to what is shown, from outside it."""
        found = {link: to for each in self.installations for part in each.parts for link, to in links_to(part).items()}
        shown = self.shown
        return {link: to for link, to in found.items() if not bubblewrap.is_system(link) and not is_within(link, shown)}

    @property
    def credential_files(self) -> list[Path]:
        packages = (Installation(package, ()) for package, owner in self.editable if owner is None)
        return [path for each in (*self.installations, *packages) for path in each.credential_files()]

    @property
    def python_packages(self) -> list[Path]:
        return [folder for each in self.installations for folder in each.python_packages]

    @property
    def node_modules(self) -> list[Path]:
        own = [folder for each in self.installations for folder in each.node_modules]
        return [*own, *filter(Path.is_dir, _SYSTEM_MODULES)]

    def path(self, system: str) -> str:
        usual = os.pathsep.join([*(str(each.bin) for each in self.installations if each.bin), system])
        return os.pathsep.join(usual if entry == USUAL_PATH else entry for entry in self.entries)

    def env(self, system_path: str) -> dict[str, str]:
        env = {name: value for each in self.installations for name, value in each.env.items()}
        modules = {"NODE_PATH": os.pathsep.join(map(str, self.node_modules))} if self.node_modules else {}
        return env | modules | {"PATH": self.path(system_path)}

    def on_this_node(self) -> Self:
        here = tuple(each for each in self.installations if each.is_here)
        editable = tuple((package, owner) for package, owner in self.editable if owner or package.exists())
        return replace(self, installations=here, local=tuple(filter(Path.exists, self.local)), editable=editable)


def find_programs(runner: RunnerConfig, folders: Sequence[Path], hidden: Sequence[Path] = ()) -> Programs:
    """`folders` are the project root and the skill's. A PATH without `$PATH` leaves out the user's Python and Node."""
    entries = tuple(_path_entries(runner))
    hidden, folders = [*map(real, hidden)], [*dict.fromkeys(map(real, folders))]
    try:
        added = [_added(Path(entry), hidden) for entry in entries if _is_own_folder(Path(entry))]
        found = list(_usual(folders)) if USUAL_PATH in entries else []
        found += _uv() if USUAL_PATH in entries and runner.setup else ()
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}, which holds programs for trials: {error.strerror}. Make it readable, or "
            "set runner.env.PATH to folders that are, such as /usr/bin:/bin."
        ) from error
    local = tuple(each.root for each in found if each.root.parent in folders and each.root.name in _LOCAL)
    programs = Programs((*found, *added), entries, local)
    packages = dict.fromkeys(path for site in programs.python_packages for path in editable_packages(site))
    editable = ((path, _owner(path, folders)) for path in packages if not is_within(path, hidden))
    return replace(programs, editable=tuple(editable))


def _usual(folders: Sequence[Path]) -> Iterator[Installation]:
    local = [each for folder in folders for name in _VIRTUALENVS if (each := python_in(folder / name))]
    python = _python(local)
    # Those that are not on PATH serve a skill that runs `.venv/bin/python`.
    others = (replace(each, bin=None, env={}) for each in local if each != python)
    user = user_packages_in(Path(os.environ.get(USER_BASE) or Path.home() / ".local").absolute())
    return filter(None, (python, *others, user, *map(modules_in, folders), *_node()))


def _owner(package: Path, folders: Sequence[Path]) -> Path | None:
    return next((folder for folder in reversed(folders) if folder in package.parents), None)


def _path_entries(runner: RunnerConfig) -> Iterator[str]:
    written = runner.env.get("PATH", USUAL_PATH)
    for entry in (os.environ.get("PATH", "") if written is None else written).split(os.pathsep):
        # The shims of pyenv or asdf need all of their manager, and the usual path has the programs behind them.
        if entry in (USUAL_PATH, "${PATH}") or Path(entry).name == "shims":
            yield USUAL_PATH
            continue
        if unset := [name for name in Template(entry).get_identifiers() if name not in os.environ]:
            raise InputError(f"runner.env.PATH uses ${unset[0]}, which is not set. Export it, or write the folder out.")
        expanded = Template(entry).safe_substitute(os.environ)
        # A variable that names no folder may be a secret, and would be of no use.
        folders = map(os.path.expanduser, expanded.split(os.pathsep))
        yield from (
            os.path.normpath(each) for each in folders if each and (expanded == entry or os.access(each, os.X_OK))
        )


def _is_own_folder(folder: Path) -> bool:
    return folder.is_absolute() and os.access(folder, os.R_OK) and folder.is_dir() and not bubblewrap.is_system(folder)


def _added(folder: Path, hidden: Sequence[Path]) -> Installation:
    if is_within(real(folder), hidden):
        raise InputError(f"runner.env.PATH names {folder}, which lies among answers that no trial may see. Remove it.")
    if real(Path.home()).is_relative_to(real(folder)) or str(real(folder)) in bubblewrap.ITS_OWN:
        raise InputError(
            f"runner.env.PATH names {folder}, too much to show to trials. Name a folder of programs in it."
        )
    found = programs_in(folder, hidden)
    python = python_in(folder.parent) if folder.name == "bin" else None
    if python is None:
        return found
    return replace(python, parts=(*found.parts, *python.parts), bin=None, env={})


def _python(local: Sequence[Installation]) -> Installation | None:
    """The one that `python3` means to the user, or else the virtualenv of the project or the skill."""

    def prefixes() -> Iterator[Path]:
        yield from (Path(value).absolute() for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (value := os.getenv(name)))
        if python := _on_path("python3") or _on_path("python"):
            if local and python.parent.parent == Path(sys.prefix):  # SkillOpt's own, which `uvx` puts on PATH
                return
            yield from _python_prefixes(python)
            if behind_shim := _ask(python, "-I", "-c", "import sys; print(sys.executable)"):
                yield from _python_prefixes(behind_shim)

    return next(filter(None, map(python_in, prefixes())), local[0] if local else None)


def _python_prefixes(python: Path) -> Iterator[Path]:
    if (python.parent.parent / "pyvenv.cfg").is_file():
        yield python.parent.parent
    elif not _is_on_system_path(real(python)) and _is_binary(python):
        yield real(python).parent.parent


def _node() -> Iterator[Installation]:
    node = _on_path("node")
    if node and not (real(node).name == "node" and real(node).parent.name == "bin" and _is_binary(node)):
        node = _ask(node, "-p", "process.execPath")  # a shim, as of volta or asdf
    if node and not _is_on_system_path(real(node)):
        yield node_in(real(node).parent.parent)
    if (prefix := _npm_prefix()) and (prefix / "lib/node_modules").is_dir():
        yield node_in(prefix)
    volta = Path(os.environ.get("VOLTA_HOME") or Path.home() / ".volta", "tools/image/packages")
    yield from (node_in(package) for package in sorted([*volta.glob("[!@]*"), *volta.glob("@*/*")]) if package.is_dir())
    for folder in map(Path, os.environ.get("NODE_PATH", "").split(os.pathsep)):
        if folder.is_absolute() and folder.name == "node_modules" and (modules := modules_in(folder.parent)):
            yield modules


def _uv() -> Iterator[Installation]:
    """Its two files alone, since they lie among the user's other programs."""
    if (uv := _on_path("uv")) and _is_binary(uv):
        yield Installation(uv, tuple(filter(Path.exists, (uv, uv.with_name("uvx")))), uv.parent)


def _npm_prefix() -> Path | None:
    """Read here, since npm takes a third of a second to say it."""
    prefix = os.environ.get("NPM_CONFIG_PREFIX") or os.environ.get("npm_config_prefix")  # noqa: SIM112
    with suppress(OSError):
        written = re.search(r"^prefix\s*=\s*(.+)", (Path.home() / ".npmrc").read_text("utf-8", "replace"), re.M)
        prefix = prefix or (written[1].strip(" \"'") if written else None)
    return Path(os.path.expandvars(prefix)).expanduser().absolute() if prefix else None


def _on_path(name: str) -> Path | None:
    """None also for one that trials find anyway."""
    found = shutil.which(name)
    return Path(found).absolute() if found and not _is_on_system_path(Path(found)) else None


def _is_on_system_path(program: Path) -> bool:
    return str(program.parent) in bubblewrap.PATH.split(":")


def _is_binary(program: Path) -> bool:
    with program.open("rb") as file:
        return file.read(2) != b"#!"


def _ask(shim: Path, *arguments: str) -> Path | None:
    return _answer(shim, arguments, (Path.cwd(), frozenset(os.environ.items())))


@lru_cache(maxsize=8)
def _answer(shim: Path, arguments: tuple[str, ...], _circumstances: object) -> Path | None:
    """Kept, since a shim takes a tenth of a second and `check` asks for each skill."""
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run([shim, *arguments], capture_output=True, stdin=subprocess.DEVNULL, timeout=_SHIM_S)
        answer = Path(os.fsdecode(done.stdout).strip())
        return answer if answer.is_absolute() and answer.is_file() else None
    return None
