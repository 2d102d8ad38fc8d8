"""Running `runner.setup`: what it is given, and what identifies its result."""

import hashlib
import os
import platform
import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from skillopt.config.settings import RunnerConfig
from skillopt.core.artifact import SKILL_ENTRY
from skillopt.core.digest import digest
from skillopt.core.failures import Failure, Unprepared
from skillopt.core.files import is_markdown
from skillopt.trial import python_layer
from skillopt.trial.built import LAYER, Built
from skillopt.trial.process import Command, run_briefly
from skillopt.trial.programs import Programs
from skillopt.trial.spec import TrialSpec
from skillopt.trial.trees import files_in, remove_tree, scan
from skillopt.trial.workspace import Placement, Workspace

BUILD_LIMIT_S = 1800.0
_FORMAT = 1  # raise it when an earlier build would not do
_SHOWN_OUTPUT = 1300
_MANIFESTS = {"npm": "package.json", "pnpm": "package.json", "yarn": "package.json", "uv": "pyproject.toml"}
_FILE_VARIABLES = (
    r"PIP_(CERT|FIND_LINKS)|UV_FIND_LINKS|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
)
_NETWORK_VARIABLES = re.compile(
    r"(https?|all|no)_proxy|PIP_((EXTRA_)?INDEX_URL|NO_INDEX|TRUSTED_HOST|PROXY|DEFAULT_TIMEOUT)"
    r"|UV_((EXTRA_)?INDEX_URL|(DEFAULT_)?INDEX|NATIVE_TLS|OFFLINE)|npm_config_(registry|(https_)?proxy|offline)"
    rf"|COREPACK_NPM_REGISTRY|{_FILE_VARIABLES}",
    re.IGNORECASE,
)
_MAY_HOLD_SECRET = re.compile(r"[@?]|://\S*/[\w-]{24,}")  # a password, a query, or a token as part of the path
# Installers write to the home, and their download caches are thrown away.
_PRELUDE = f"""\
export PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 UV_CACHE_DIR="$TMPDIR/uv" UV_LINK_MODE=copy
export npm_config_prefix="$HOME/.local" npm_config_cache="$TMPDIR/npm" npm_config_update_notifier=false
export NODE_PATH="$HOME/.local/lib/node_modules${{NODE_PATH:+:$NODE_PATH}}" PATH="$HOME/.local/bin:$PATH"
mkdir -p "$HOME/.local/bin" "$HOME/.cache"
if command -v python3 >/dev/null; then
  python3 -I -c "$layer" "$HOME/{LAYER}"
  export PYTHONUSERBASE="$HOME/.local" VIRTUAL_ENV="$HOME/{LAYER}" PATH="$HOME/{LAYER}/bin:$PATH"
fi
"""


def network_variables() -> tuple[dict[str, str], tuple[str, ...]]:
    """The proxy, index and certificate variables that a build gets, and the names of those that may hold a secret."""
    found = {name: value for name, value in os.environ.items() if _NETWORK_VARIABLES.fullmatch(name)}
    withheld = tuple(sorted(name for name, value in found.items() if _MAY_HOLD_SECRET.search(value)))
    return {name: value for name, value in found.items() if name not in withheld}, withheld


def files_named(variables: Mapping[str, str]) -> list[Path]:
    values = (value for name, value in variables.items() if re.fullmatch(_FILE_VARIABLES, name))
    paths = (Path(word.removeprefix("file://")) for value in values for word in value.replace(",", " ").split())
    return [path for path in paths if path.is_absolute() and os.access(path, os.R_OK)]


def skill_folder(runner: RunnerConfig, spec: TrialSpec) -> PurePosixPath | None:
    """In the workspace. None for other targets."""
    if plugin := spec.layout.plugin:
        return PurePosixPath(plugin.skill_folder)
    return PurePosixPath(runner.skill_dir, spec.name) if spec.target == "skill" else None


class Recipe:
    """One build. It sees the project, the surroundings and the original skill, and nothing of any task."""

    def __init__(self, runner: RunnerConfig, spec: TrialSpec, bundles: Mapping[str, Path]) -> None:
        text, files = (spec.original.text, spec.original.files) if spec.original else (spec.text, spec.files)
        self._runner = runner
        self._command = runner.setup or ""
        self._bundles = bundles
        self._skill = skill_folder(runner, spec)
        bare = TrialSpec("", "", spec.name, None, project=spec.project, layout=spec.layout)
        self._spec = replace(bare, text=text, files=files, surroundings=spec.surroundings) if self._skill else bare

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(self._spec.bundles)

    def key(self, sandbox: str, programs: Programs) -> str:
        """Markdown is left out, so that editing a skill's text builds nothing. This key never leaves the node."""
        spec, runner = self._spec, self._runner
        files = [self._content([spec.project]), self._content([spec.surroundings]), self._content(spec.files)]
        # pip does not install what the user's own Python already has.
        below = [sorted(map(ascii, site.glob("*-info"))) for site in programs.python_packages]
        machine = (sys.platform, platform.machine(), _system_release(), sandbox, ascii(programs.shown), below)
        settings = (ascii(self._command), runner.env, ascii(runner.mounts), str(self._skill), spec.layout.links)
        return digest(_FORMAT, settings, files, machine)

    def build(self, folder: Path, sandboxed: Callable[[str], Command], cancelled: Callable[[], bool]) -> Built:
        """In `folder`'s workspace and home, which `sandboxed` runs a script on. Raises Unprepared."""
        workspace = folder / "workspace"
        self._fill(workspace, folder / ".git-objects")
        given, start = scan(workspace), self._start(workspace)
        exit_code, output = run_briefly(sandboxed(self._script(start)), BUILD_LIMIT_S, cancelled)
        if exit_code != 0:
            ending = f"stopped after {BUILD_LIMIT_S:g} s" if exit_code is None else f"exit {exit_code}"
            failure = Failure("setup_failed", f"{ending}: {output[-_SHOWN_OUTPUT:] or 'no output'}")
            raise Unprepared(Failure("cancelled") if cancelled() else failure)
        for needless in (workspace / ".git", folder / ".git-objects"):
            remove_tree(needless)
        found = scan(workspace, enter=given.__contains__)
        for path, entry in found.items():
            if path in given and is_markdown(path) and not entry.is_folder:  # no other arm may read the original
                remove_tree(workspace / path)
        made = [path for path in found if path not in given and not path.endswith("__pycache__")]
        return Built.of(folder, made, start.as_posix())

    def _fill(self, workspace: Path, git_objects: Path) -> None:
        skill = self._skill or PurePosixPath(".skillopt")
        placement = Placement(skill / SKILL_ENTRY, (skill,), self._spec.layout.workspace_links)
        Workspace(workspace, git_objects).prepare(self._spec, self._bundles, placement)

    def _start(self, workspace: Path) -> PurePosixPath:
        """The first of the project's root, the skill's folder and the plugin's to hold a file that the command uses."""
        plugin, root = self._spec.layout.plugin, PurePosixPath()
        places = [root] if self._spec.project or not self._skill else []
        places += filter(None, (self._skill, PurePosixPath(plugin.root) if plugin else None))
        places = [PurePosixPath((workspace / place).resolve().relative_to(workspace)) for place in places]
        words = re.findall(r"(?<![\w./$~}-])[\w.][\w./-]{0,200}", self._command)
        names = {_MANIFESTS.get(word, word) for word in words if word.strip("./")}
        return max(places, key=lambda place: sum((workspace / place / name).is_file() for name in names))

    def _script(self, start: PurePosixPath) -> str:
        plugin = self._spec.layout.plugin
        places = {"CLAUDE_PROJECT_DIR": ".", "CLAUDE_SKILL_DIR": self._skill}
        places["CLAUDE_PLUGIN_ROOT"] = plugin.root if plugin else None
        exports = [f'export {name}="$PWD"/{shlex.quote(str(place))}' for name, place in places.items() if place]
        layer = f"layer={shlex.quote(Path(python_layer.__file__).read_text('utf-8'))}"
        command = shlex.quote(self._command.encode(errors="replace").decode())
        last = f"cd ./{shlex.quote(str(start))}\nexec bash -e -o pipefail -c {command}"
        return "\n".join(["set -e; exec 2>&1", *exports, layer, _PRELUDE, last])

    def _content(self, bundles: Sequence[str | None]) -> list[tuple[str, str, bool]]:
        files = files_in(self._bundles[bundle] for bundle in bundles if bundle)
        return sorted((ascii(path), *_fingerprint(file)) for path, file in files.items() if not is_markdown(path))


def _fingerprint(file: Path) -> tuple[str, bool]:
    if file.is_symlink():
        return ascii(file.readlink()), False
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest(), bool(file.stat().st_mode & 0o100)


def _system_release() -> object:
    with suppress(OSError):
        return platform.freedesktop_os_release()
    return platform.mac_ver()[0]
