"""Gives each of a runner's trials its programs: the user's own, and what `runner.setup` builds."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from skillopt.agents.claude.setup import ClaudeSetup
from skillopt.core.artifact import SKILL_ENTRY
from skillopt.core.failures import Unprepared
from skillopt.core.folders import is_within, real
from skillopt.core.secrets import Credentials, Redactor
from skillopt.trial import bubblewrap
from skillopt.trial.attachments import Attachments
from skillopt.trial.build import Recipe, files_named, skill_folder
from skillopt.trial.build_cache import CachedBuild, cache_folder
from skillopt.trial.built import Built
from skillopt.trial.process import Command
from skillopt.trial.spec import TrialSpec
from skillopt.trial.trees import remove_tree

# Opens a sandbox on a folder, and yields what makes a script into a command there.
OpenSandbox = Callable[[ClaudeSetup, Path], AbstractContextManager[Callable[[str], Command]]]


@dataclass(frozen=True)
class Provided:
    """What one trial's sandbox must add."""

    env: dict[str, str] = field(default_factory=dict)
    shown: tuple[Path, ...] = ()  # read-only, each at its own path
    attachments: Attachments | None = None


class Provider:
    def __init__(self, setup: ClaudeSetup, directory: Path, open_sandbox: OpenSandbox) -> None:
        self._setup = setup
        self._directory = directory
        self._workspace = directory / "workspace"
        self._open_sandbox = open_sandbox
        self._has_constant_paths = setup.sandbox == "bubblewrap"
        self._builds: dict[tuple[str, ...], tuple[CachedBuild, Built]] = {}  # by their sources
        # In a dev container the user's own files lie where a trial's workspace is.
        taken = [Path(bubblewrap.WORKSPACE)] if self._has_constant_paths else []
        programs = setup.programs
        self._overlapping = [path for path in (*programs.shown, *programs.links) if is_within(path, taken)]

    def provide(
        self, spec: TrialSpec, bundles: Mapping[str, Path], env: Mapping[str, str], cancelled: Callable[[], bool]
    ) -> Provided:
        """`env` is what the trial would have otherwise. Raises Unprepared."""
        attachments = Attachments(self._workspace, self._directory / "home", can_mount=self._has_constant_paths)
        added: dict[str, str] = {}
        shown: tuple[Path, ...] = ()
        sources = list(self._editable_sources(spec))
        if self._setup.runner.setup:
            folder, built = self._obtain(Recipe(self._setup.runner, spec, bundles), cancelled)
            for place, source in built.places.items():
                attachments.add(folder / source, self._directory / place)
            if self._has_constant_paths:
                added = built.env(env, {"workspace": Path(bubblewrap.WORKSPACE), "home": Path(bubblewrap.HOME)})
            else:
                added, shown = built.env(env, {name: folder / name for name in ("workspace", "home")}), (folder,)
                sources += built.editable_sources(folder)
        if sources:  # an editable install must lead to the files that the agent changes
            root = Path(bubblewrap.WORKSPACE) if self._has_constant_paths else self._workspace
            paths = [*dict.fromkeys(str(root / source) for source in sources), env.get("PYTHONPATH")]
            added["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        for path in self._overlapping:
            attachments.add(path, self._workspace / path.relative_to(bubblewrap.WORKSPACE))
        self._attach_local(spec, attachments)
        if os.path.lexists(self._workspace / ".venv"):
            added["UV_NO_SYNC"] = "1"  # or `uv run` would try to write to it
        return Provided(added, shown, attachments)

    def close(self) -> None:
        while self._builds:
            self._builds.popitem()[1][0].release()

    def _attach_local(self, spec: TrialSpec, attachments: Attachments) -> None:
        skill = skill_folder(self._setup.runner, spec)
        for source in self._setup.programs.local:
            in_skill = [self._workspace / skill] if skill and (source.parent / SKILL_ENTRY).is_file() else []
            for folder in (self._workspace, *in_skill):
                # Only parts of a virtualenv are shown, so it is reached through its own path.
                attach = attachments.add if source.name == "node_modules" else attachments.link
                attach(real(source), folder / source.name)

    def _editable_sources(self, spec: TrialSpec) -> Iterator[Path]:
        """The folders, from the workspace's root, that hold copies of the user's editable packages."""
        for package, owner in self._setup.programs.editable:
            for place in (Path(), *filter(None, [skill_folder(self._setup.runner, spec)])):
                if owner and (self._workspace / place / package.relative_to(owner)).exists():
                    yield Path(place, package.parent.relative_to(owner))

    def _obtain(self, recipe: Recipe, cancelled: Callable[[], bool]) -> tuple[Path, Built]:
        if recipe.sources not in self._builds:
            cached = CachedBuild(cache_folder() / recipe.key(self._setup.sandbox, self._setup.programs))
            cached.obtain(partial(self._build, recipe, cancelled), cancelled)
            self._builds[recipe.sources] = cached, Built.read(cached.folder)
        cached, built = self._builds[recipe.sources]
        return cached.folder, built

    def _build(self, recipe: Recipe, cancelled: Callable[[], bool], folder: Path) -> None:
        try:
            with self._open_sandbox(self._for_building(), folder) as sandboxed:
                built = recipe.build(folder, sandboxed, cancelled)
        except Unprepared as error:
            raise Unprepared(replace(error.failure, evidence=self._explained(error.failure.evidence))) from None
        for path in folder.iterdir():
            if path.name not in ("workspace", "home"):
                remove_tree(path)
        built.seal(folder)

    def _for_building(self) -> ClaudeSetup:
        """With the network, and without the model's credentials."""
        setup, runner = self._setup, self._setup.runner
        too_much = {real(Path.home()), *map(Path, bubblewrap.ITS_OWN)}
        named = [path for path in files_named(setup.network_env) if not bubblewrap.is_system(real(path))]
        hidden = [*map(real, setup.hidden_paths)]
        named = [path for path in named if real(path) not in too_much and not is_within(real(path), hidden)]
        changes = {"network": "all", "env": setup.network_env | runner.env, "mounts": (*runner.mounts, *named)}
        hidden_paths = (*setup.hidden_paths, self._directory.parent)
        return replace(
            setup,
            runner=runner.model_copy(update=changes),
            credentials=Credentials(setup.credentials.provider),
            mcp_servers={},
            hidden_paths=hidden_paths,
        )

    def _explained(self, evidence: str) -> str:
        """Redacted here, since it is kept on disk for those who wait for the same build."""
        setup = self._setup
        if withheld := [name for name in setup.withheld_env if name not in setup.runner.env]:
            evidence += f"\nIt did not get {', '.join(withheld)}, which may hold a secret: name it in runner.env."
        return Redactor(setup.secret_env.values())(evidence)
