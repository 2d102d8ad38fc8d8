"""Whether a trial would find a program or a module, told from the files alone."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from skillopt.config.settings import RunnerConfig
from skillopt.core.folders import is_within, real
from skillopt.trial import bubblewrap
from skillopt.trial.installations import USER_BASE, sites
from skillopt.trial.programs import Programs

_NODE_BUILT_INS = (
    "assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns domain "
    "events fs http http2 https inspector module net os path perf_hooks process punycode querystring readline repl "
    "stream string_decoder sys timers tls trace_events tty url util v8 vm wasi worker_threads zlib"
)
_DISTRIBUTION_MODULES = (Path("/usr/share/nodejs"), Path("/usr/lib/nodejs"))  # Debian's Node looks there by itself


class Lookup:
    def __init__(self, programs: Programs, runner: RunnerConfig) -> None:
        self._programs = programs
        self._env = runner.env
        self._is_confined = runner.sandbox == "bubblewrap" or (runner.sandbox == "auto" and sys.platform != "darwin")
        self._visible = [*programs.shown, *(real(mount.expanduser()) for mount in runner.mounts)]
        self._path = programs.path(bubblewrap.PATH if self._is_confined else os.environ.get("PATH", os.defpath))

    def has_program(self, name: str) -> bool:
        return self._program(name) is not None

    def has_python_module(self, name: str) -> bool:
        top, *below = name.split(".")
        if top in sys.stdlib_module_names or any(package.stem == top for package, _ in self._programs.editable):
            return True
        return any(_holds_module(folder, top, below) or _holds_package(folder, name) for folder in self._import_path)

    def has_node_module(self, name: str) -> bool:
        package = "/".join(name.split("/")[: 1 + name.startswith("@")])
        if name.startswith("node:") or package in _NODE_BUILT_INS.split():
            return True
        folders = [*self._given("NODE_PATH"), *self._programs.node_modules, *_DISTRIBUTION_MODULES]
        return any(self._sees(folder / package) for folder in folders)

    def _program(self, name: str) -> Path | None:
        found = (shutil.which(name, path=folder) for folder in self._path.split(os.pathsep) if folder.startswith("/"))
        return next((Path(path) for path in found if path and self._sees(Path(path))), None)

    @cached_property
    def _import_path(self) -> list[Path]:
        folders = self._given("PYTHONPATH")
        for site in self._sites():
            lines = (line for pth in site.glob("*.pth") for line in pth.read_text("utf-8", "replace").splitlines())
            folders += [site, *(site / line for line in lines if line.strip() and self._sees(site / line))]
        return folders

    def _sites(self) -> Iterator[Path]:
        python = self._program("python3") or self._program("python")
        if python is None:
            return
        installations = self._programs.installations
        own = next((each for each in installations if each.root == python.parent.parent), None)
        yield from own.python_packages if own else sites(real(python).parent.parent)
        if not (own and own.is_isolated):
            users = (site for each in installations if USER_BASE in each.env for site in each.python_packages)
            yield from (site for site in users if site.parent.name == real(python).name)

    def _given(self, variable: str) -> list[Path]:
        folders = map(Path, (self._env.get(variable) or "").split(os.pathsep))
        return [folder for folder in folders if folder.is_absolute() and self._sees(folder)]

    def _sees(self, path: Path) -> bool:
        if not os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, it takes any text
            return False
        return not self._is_confined or bubblewrap.is_system(real(path)) or is_within(real(path), self._visible)


def _holds_package(folder: Path, name: str) -> bool:
    """A script may say `pip install pyyaml` where it lacks `yaml`."""
    return any(info.name.partition("-")[0].lower() == name.lower().replace("-", "_") for info in folder.glob("*-info"))


def _holds_module(folder: Path, name: str, below: Sequence[str]) -> bool:
    if not name.isidentifier():
        return False
    if (package := folder / name).is_dir():
        # Several distributions share a namespace such as `google`, so there the next name decides.
        is_namespace = not (package / "__init__.py").exists()
        return _holds_module(package, below[0], below[1:]) if below and is_namespace else True
    return any(path.suffix in (".py", ".pyc", ".so") for path in folder.glob(f"{name}.*"))
