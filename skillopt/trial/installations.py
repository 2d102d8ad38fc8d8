"""Which files a Python, a Node or a folder of programs needs in order to run, and no more of what lies around it."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from skillopt.core.folders import is_within, real

# Never a whole prefix: its top holds pip.conf and the sources of editable installs, and may be a repository.
_PYTHON = ("bin", "lib", "lib64", "include")
_ENVIRONMENT = (*_PYTHON, "pyvenv.cfg", "sbin", "libexec", "share", "ssl", "etc/fonts", "*-conda*-linux-gnu")
_NODE = ("bin", "lib", "include")
_AMONG_OTHER_THINGS = ("bin/python*", "bin/node", "lib/python3*", "lib/libpython*", "lib/node_modules")
_SITES = ("lib*/python3*/*-packages", "local/lib*/python3*/*-packages")
_CREDENTIALS = ("pip.conf", "uv.toml", ".npmrc", "npmrc", ".condarc", ".pypirc", ".netrc", ".env", "postactivate")
_EXPORTED_SECRET = re.compile(rb"\w*(KEY|TOKEN|SECRET|PASSWORD)\w*[= ]")
_INTERPRETER = re.compile(rb"#! ?(/\S+/bin/python[\d.]*)\s")
_MOST_LINKS = 40
USER_BASE = "PYTHONUSERBASE"


@dataclass(frozen=True)
class Installation:
    root: Path
    parts: tuple[Path, ...]  # shown read-only, each with the links that lead to it
    bin: Path | None = None
    python_packages: tuple[Path, ...] = ()  # folders
    node_modules: tuple[Path, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    is_isolated: bool = False  # a virtualenv that does not see what `pip install --user` installs

    @property
    def is_here(self) -> bool:
        return all(part.exists() for part in self.parts)

    def credential_files(self) -> Iterator[Path]:
        for folder in (self.root, self.root / "etc", self.root / "lib/node_modules/npm", *self.parts):
            yield from (path for name in _CREDENTIALS if (path := folder / name).is_file())
        for script in self.root.glob("bin/activate*"):  # a usual place to export a key
            if os.access(script, os.R_OK) and script.is_file() and _EXPORTED_SECRET.search(script.read_bytes()):
                yield script


def python_in(prefix: Path) -> Installation | None:
    """A virtualenv, a conda environment or a Python's own folder. Nothing is run: it may have come with a skill."""
    if (prefix / "pyvenv.cfg").is_file():
        return _virtualenv(prefix)
    if (prefix / "conda-meta").is_dir():
        env = {"CONDA_PREFIX": str(prefix)}
        return Installation(prefix, _parts(prefix, _ENVIRONMENT), prefix / "bin", sites(prefix), env=env)
    if _has_standard_library(prefix):
        return Installation(prefix, _parts(prefix, _PYTHON), prefix / "bin", sites(prefix))
    return None


def user_packages_in(base: Path) -> Installation | None:
    """What `pip install --user` has installed, for each version of Python."""
    found = tuple(sorted(base.glob("lib/python*/site-packages")))
    return Installation(base / "lib", found, python_packages=found, env={USER_BASE: str(base)}) if found else None


def node_in(prefix: Path) -> Installation:
    """Node's own folder, or the one that `npm install -g` writes to."""
    modules = prefix / "lib/node_modules"
    commands = [path for path in prefix.glob("bin/*") if real(path).is_relative_to(real(modules))]
    parts = (*_parts(prefix, _NODE), *commands)
    return Installation(prefix, parts, prefix / "bin", node_modules=(modules,) if modules.is_dir() else ())


def modules_in(folder: Path) -> Installation | None:
    modules = folder / "node_modules"
    if not modules.is_dir() or real(modules).name != "node_modules":
        return None
    return Installation(modules, (modules,), modules / ".bin", node_modules=(modules,))


def programs_in(folder: Path, hidden: Sequence[Path]) -> Installation:
    """With what its links lead to, as those of pipx, `uv tool` and npm do, and the Pythons that its scripts name."""
    parts, prefixes = [folder], set()
    for program in sorted(folder.iterdir()):
        target = real(program)
        if not (os.access(target, os.R_OK | os.X_OK) and target.is_file()) or is_within(target, hidden):
            continue
        with target.open("rb") as file:
            if named := _INTERPRETER.match(file.readline(1000)):
                prefixes.add(Path(os.fsdecode(named[1])).parent.parent)
        if program.is_symlink():
            prefixes.update([target.parent.parent] if target.parent.name == "bin" else [])
            parts += [program, *[parent for parent in target.parents if parent.name == "node_modules"][-1:]]
    parts += [part for python in map(python_in, sorted(prefixes)) if python for part in python.parts]
    return Installation(folder, tuple(dict.fromkeys(parts)))


def sites(prefix: Path) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(real(path) for pattern in _SITES for path in sorted(prefix.glob(pattern))))


def links_to(path: Path) -> dict[Path, Path]:
    """Each link that is followed on the way to a path, and where it leads."""
    links: dict[Path, Path] = {}
    at, left = Path("/"), list(path.parts[1:])
    while left and len(links) < _MOST_LINKS:
        step = Path(os.path.normpath(at / left.pop(0)))
        if step.is_symlink() and step.exists():
            target = at / step.readlink()
            links[step] = Path(os.path.normpath(target))
            at, left = Path("/"), [*target.parts[1:], *left]
        else:
            at = step
    return links


def _virtualenv(prefix: Path) -> Installation | None:
    lines = (prefix / "pyvenv.cfg").read_text("utf-8", "replace").splitlines()
    settings = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    python = prefix / "bin/python"
    # Its Python is a link to the one that made it, or else a copy of that.
    makers = [python, *sorted(Path("/", settings.get("home", "usr/bin")).glob("python*"))]
    makers = [path for path in makers if path.is_file() and _has_standard_library(real(path).parent.parent)]
    if not (makers and python.exists()):
        return None
    base = real(makers[0]).parent.parent
    same = [path for path in makers if real(path) == real(makers[0])]
    parts = (*_parts(prefix, _ENVIRONMENT), *_parts(base, _PYTHON), *same)
    is_isolated = settings.get("include-system-site-packages") != "true"
    packages = (*sites(prefix), *(() if is_isolated else sites(base)))
    env = {"VIRTUAL_ENV": str(prefix)}
    return Installation(prefix, parts, prefix / "bin", packages, env=env, is_isolated=is_isolated)


def _has_standard_library(prefix: Path) -> bool:
    return any(prefix.glob("lib*/p*3*/os.py"))


def _parts(prefix: Path, patterns: Iterable[str]) -> tuple[Path, ...]:
    inside = real(prefix)
    if inside in (real(Path.home()), real(Path.home() / ".local")):
        patterns = (*_AMONG_OTHER_THINGS, "pyvenv.cfg")
    found = [path for pattern in patterns for path in sorted(prefix.glob(pattern))]
    # Homebrew's programs load libraries from its other packages.
    brewed = [up.parent / name for up in inside.parents if up.name == "Cellar" for name in ("Cellar", "lib", "opt")]
    return (*(path for path in found if path.exists() and real(path).is_relative_to(inside)), *brewed)
