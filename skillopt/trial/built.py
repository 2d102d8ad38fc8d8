"""What `runner.setup` has made, and how a trial gets at it."""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Self

from pydantic import BaseModel

from skillopt.trial.editable import editable_packages
from skillopt.trial.installations import USER_BASE, sites
from skillopt.trial.trees import scan

LAYER = ".skillopt-python"  # in the home: the virtualenv that a bare `pip install` fills
_MANIFEST = "built.json"
_GLOBAL_MODULES = "home/.local/lib/node_modules"
# Other programs write to these during a trial, so only what lies in them is read-only.
_SHARED = (".cache", ".config", ".local", ".local/share", ".local/state")
_THE_CLIS = (".claude", ".claude.json")
_BINS = (".local/bin", "bin", ".cargo/bin", ".bun/bin", ".deno/bin", "go/bin")


class Built(BaseModel):
    """Its paths start at the build's folder, and so with `workspace/` or `home/`."""

    places: dict[str, str]  # from where a trial has it to where the build made it
    virtualenvs: list[str]
    bins: list[str]
    node_modules: list[str]

    @classmethod
    def of(cls, folder: Path, in_workspace: Sequence[str], start: str) -> Self:
        in_home = [path for path in scan(folder / "home", _SHARED.__contains__) if path not in (*_SHARED, *_THE_CLIS)]
        made = [*(f"workspace/{path}" for path in in_workspace), *(f"home/{path}" for path in in_home)]
        places = {path: path for path in made}
        for path in map(PurePosixPath, in_workspace):
            if path.parent == PurePosixPath(start):  # the agent and the checks work at the root
                places.setdefault(f"workspace/{path.name}", f"workspace/{path}")
        modules = [path for path in (*made, _GLOBAL_MODULES) if path.endswith("/node_modules")]
        modules = [path for path in modules if (folder / path).is_dir()]
        if _GLOBAL_MODULES in modules:  # `import` does not read NODE_PATH
            places.setdefault("workspace/node_modules", _GLOBAL_MODULES)
        virtualenvs = [path for path in made if (folder / path / "pyvenv.cfg").is_file()]
        # A virtualenv that the command made itself comes first, unless it also installed into the layer.
        is_layer_used = any(any(site.glob("*-info")) for site in sites(folder / "home" / LAYER))
        virtualenvs.sort(key=lambda path: (path == f"home/{LAYER}") != is_layer_used)
        bins = [*(f"{path}/bin" for path in virtualenvs), *(f"home/{path}" for path in _BINS)]
        bins = [path for path in (*bins, *(f"{path}/.bin" for path in modules)) if (folder / path).is_dir()]
        return cls(places=places, virtualenvs=virtualenvs, bins=bins, node_modules=modules)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / _MANIFEST).read_bytes())

    def seal(self, folder: Path) -> None:
        """Without a sandbox, permissions are all that keeps a trial from changing it."""
        (folder / _MANIFEST).write_text(self.model_dump_json(), "utf-8")
        for path, entry in scan(folder).items():
            if "/" in path and not stat.S_ISLNK(entry.mode):
                (folder / path).chmod(stat.S_IMODE(entry.mode) & ~0o222)

    def env(self, below: Mapping[str, str], roots: Mapping[str, Path]) -> dict[str, str]:
        """`roots` holds the paths that the workspace and the home had for the build."""

        def seen(path: str) -> str:
            root, _, rest = path.partition("/")
            return str(roots[root] / rest)

        def before(name: str, paths: Sequence[str]) -> dict[str, str]:
            return {name: os.pathsep.join(filter(None, [*map(seen, paths), below.get(name)]))} if paths else {}

        env = before("PATH", self.bins) | before("NODE_PATH", self.node_modules)
        env[USER_BASE] = seen("home/.local")
        return env | ({"VIRTUAL_ENV": seen(self.virtualenvs[0])} if self.virtualenvs else {})

    def editable_sources(self, folder: Path) -> Iterator[Path]:
        """The folders, from the workspace's root, that editable installs point to by the build's own path."""
        workspace = folder / "workspace"
        for site in (site for path in self.virtualenvs for site in sites(folder / path)):
            yield from (
                each.parent.relative_to(workspace) for each in editable_packages(site) if workspace in each.parents
            )
