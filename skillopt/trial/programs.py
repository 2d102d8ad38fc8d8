"""The user's own programs, which trials get read-only: their Python, their Node, and what runner.env.PATH adds."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from string import Template
from typing import Self

from skillopt.config.settings import RunnerConfig
from skillopt.core.errors import InputError
from skillopt.core.folders import is_within, real
from skillopt.trial import bubblewrap
from skillopt.trial.installations import Installation, links_to, modules_in, node_in, programs_in, python_in

USUAL_PATH = "$PATH"
_SYSTEM_MODULES = (Path("/usr/local/lib/node_modules"), Path("/usr/lib/node_modules"))
_LOCAL = (".venv", "venv", "node_modules")
_SHIM_S = 20


@dataclass(frozen=True)
class Programs:
    """Found on the driver. None of it enters a key: paths differ between machines, and `uv run` changes them."""

    installations: tuple[Installation, ...] = ()
    entries: tuple[str, ...] = (USUAL_PATH,)  # of the trial's PATH
    local: tuple[Path, ...] = ()  # a .venv or node_modules of the project or the skill, which their copies lack

    @property
    def shown(self) -> list[Path]:
        """By their real paths, apart from what every sandbox shows."""
        found = {real(part) for each in self.installations for part in each.parts}
        return sorted(path for path in found if not bubblewrap.is_system(path) and found.isdisjoint(path.parents))

    @property
    def links(self) -> dict[Path, Path]:
        """Those that lead to what is shown, from outside it."""
        found = {link: to for each in self.installations for part in each.parts for link, to in links_to(part).items()}
        shown = self.shown
        return {link: to for link, to in found.items() if not bubblewrap.is_system(link) and not is_within(link, shown)}

    @property
    def credential_files(self) -> list[Path]:
        return [path for each in self.installations for path in each.credential_files()]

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
        return replace(self, installations=here, local=tuple(filter(Path.exists, self.local)))


def find_programs(runner: RunnerConfig, folders: Sequence[Path], hidden: Sequence[Path] = ()) -> Programs:
    """`folders` are the project root and the skill's. A PATH without `$PATH` leaves out the user's Python and Node."""
    entries = tuple(_path_entries(runner))
    hidden, folders = [*map(real, hidden)], [*dict.fromkeys(map(real, folders))]
    try:
        added = [_added(Path(entry), hidden) for entry in entries if _is_own_folder(Path(entry))]
        if USUAL_PATH not in entries:
            return Programs(tuple(added), entries)
        found = [each for each in (_python(folders), *map(modules_in, folders), *_node()) if each]
        found += _uv() if runner.setup else ()
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}, which holds programs for trials: {error.strerror}. Make it readable, or "
            "set runner.env.PATH to folders that are, such as /usr/bin:/bin."
        ) from error
    local = tuple(each.root for each in found if each.root.parent in folders and each.root.name in _LOCAL)
    return Programs((*found, *added), entries, local)


def _path_entries(runner: RunnerConfig) -> Iterator[str]:
    written = runner.env.get("PATH", USUAL_PATH)
    for entry in (os.environ.get("PATH", "") if written is None else written).split(os.pathsep):
        if entry in (USUAL_PATH, "${PATH}"):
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


def _python(folders: Sequence[Path]) -> Installation | None:
    def prefixes() -> Iterator[Path]:
        yield from (Path(value).absolute() for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (value := os.getenv(name)))
        if python := _on_path("python3") or _on_path("python"):
            yield from _python_prefixes(python)
            if behind_shim := _ask(python, "-I", "-c", "import sys; print(sys.executable)"):
                yield from _python_prefixes(behind_shim)
        yield from (folder / ".venv" for folder in folders)

    return next(filter(None, map(python_in, prefixes())), None)


def _python_prefixes(python: Path) -> Iterator[Path]:
    if (python.parent.parent / "pyvenv.cfg").is_file():
        yield python.parent.parent
    elif not _is_on_system_path(real(python)):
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
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run([shim, *arguments], capture_output=True, stdin=subprocess.DEVNULL, timeout=_SHIM_S)
        answer = Path(os.fsdecode(done.stdout).strip())
        return answer if answer.is_absolute() and answer.is_file() else None
    return None
