"""Turns a command into one that runs within the chosen sandbox, on one runner's folders."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from skillopt.agents.claude.credentials import credential_env
from skillopt.agents.claude.provider import Provided, Provider
from skillopt.agents.claude.setup import ClaudeSetup
from skillopt.core.folders import is_within
from skillopt.core.secrets import secret_names
from skillopt.trial import bubblewrap
from skillopt.trial.leftovers import Watchdog
from skillopt.trial.process import Command
from skillopt.trial.spec import TrialSpec
from skillopt.trial.trees import empty_folder, remove_tree

_FILE_TOOLS = ("Read", "Glob", "Grep", "Write", "Edit", "NotebookEdit")


class Sandbox:
    """As it stands, `runner.sandbox: none`: a private home and a short environment, but the user's own rights."""

    def __init__(self, setup: ClaudeSetup, directory: Path) -> None:
        self.workspace = directory / "workspace"
        self.git_objects = directory / ".git-objects"
        self._setup = setup
        self._directory = directory
        self.home = directory / "home"
        self._tmp = directory / "tmp"
        self._private = directory / "private"  # for the CLI, not for its shell
        self._watchdog: Watchdog | None = None
        empty_folder(self._private)
        self._credentials = credential_env(setup.credentials, self._private)
        (self._private / "mcp.json").write_text(json.dumps({"mcpServers": setup.mcp_servers}))
        given = {name: value for name, value in setup.runner.env.items() if value is not None}
        self._user_env = {name: value for name, value in (given | setup.secret_env).items() if name != "PATH"}
        self._provider = Provider(setup, directory, _scripts_in)
        self._provided = Provided()

    @property
    def mcp_config(self) -> str:
        return str(self._private / "mcp.json")

    def reset(self) -> None:
        empty_folder(self.home)
        empty_folder(self._tmp)

    def provide(self, spec: TrialSpec, bundles: Mapping[str, Path], cancelled: Callable[[], bool]) -> None:
        """Once the workspace is filled: gives the trial its programs. Raises Unprepared."""
        self._provided = self._provider.provide(spec, bundles, self._given_env, cancelled)

    def inside(self, path: Path) -> Path:
        """A path in the workspace or the home, as the trial's processes know it."""
        return path

    def allowed_tools(self) -> list[str]:
        return list(self._setup.runner.tools)

    def settings(self) -> dict[str, Any]:
        """For the CLI's --settings."""
        return {}

    def agent_command(self, argv: Sequence[str], env: dict[str, str]) -> Command:
        return self._on_host(argv, self._credentials | env)

    def check_command(self, script: str) -> Command:
        return self._on_host(["bash", "-c", script], {})

    def close(self) -> None:
        self._provider.close()
        if self._watchdog is not None:
            self._watchdog.close()
            self._watchdog = None

    def _on_host(self, argv: Sequence[str], env: dict[str, str]) -> Command:
        self._watchdog = self._watchdog or Watchdog()
        whole = self._whole_env(str(self.home), str(self._tmp), env) | self._watchdog.env
        return Command(list(argv), whole, self.workspace, sweep=self._watchdog.sweep)

    def _system_path(self) -> str:
        return os.environ.get("PATH", os.defpath)

    @cached_property
    def _given_env(self) -> dict[str, str]:
        return self._setup.programs.env(self._system_path()) | self._user_env

    def _whole_env(self, home: str, tmp: str, env: dict[str, str]) -> dict[str, str]:
        language = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        base = {"HOME": home, "TMPDIR": tmp, "CLAUDE_CODE_TMPDIR": tmp, "LANG": language, "USER": "agent"}
        return base | env | self._given_env | self._provided.env

    @cached_property
    def _hidden(self) -> list[Path]:
        ray_token = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray")
        hidden = [Path.home(), Path.home() / ".ray", ray_token, self._directory.parent, *self._setup.hidden_paths]
        return [*hidden, *self._setup.programs.credential_files]

    def _cli_sandbox(self, private: str) -> dict[str, Any]:
        """The CLI's own sandbox for shell commands, which passes traffic through a proxy that filters by domain."""
        network = self._setup.runner.network
        domains = ["*"] if network == "all" else [] if network == "none" else list(network)
        return {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "autoAllowBashIfSandboxed": False,
            "network": {"allowedDomains": domains, "strictAllowlist": True},
            "credentials": {
                "envVars": [{"name": name, "mode": "deny"} for name in secret_names(self._setup.credentials)],
                "files": [{"path": private, "mode": "deny"}],
            },
        }


class BubblewrapSandbox(Sandbox):
    def __init__(self, setup: ClaudeSetup, directory: Path) -> None:
        super().__init__(setup, directory)
        self._bwrap = bubblewrap.find_bwrap()
        mounted, own = setup.runner.mounts, [Path(bubblewrap.WORKSPACE)]
        shown = [path for path in setup.programs.shown if not is_within(path, [*mounted, *own])]
        self._visible = [*bubblewrap.system_paths(), *mounted, *shown]
        links = setup.programs.links.items()
        self._read_only = [
            # First, since a mount may be named by a path that leads through one.
            *bubblewrap.symlinks({link: to for link, to in links if not is_within(link, [*mounted, *own])}),
            *bubblewrap.read_only({path: path for path in self._visible}, self._hidden),
        ]
        self._private_inside = f"{bubblewrap.TOOLS}/private"
        self._credentials |= {name: f"{self._private_inside}/{name}" for name in setup.credentials.files}
        self._filters_domains = not isinstance(setup.runner.network, str)
        unset = [*secret_names(setup.credentials), *setup.credentials.files]
        shell = bubblewrap.shell_script(
            network=setup.runner.network == "all", unset=[name for name in unset if name not in self._user_env]
        )
        for name, text in (bubblewrap.USER_FILES | {"bash": shell}).items():
            (directory / name).write_text(text)
        (directory / "bash").chmod(0o755)

    @property
    def mcp_config(self) -> str:
        return f"{self._private_inside}/mcp.json"

    def inside(self, path: Path) -> Path:
        if path.is_relative_to(self.home):
            return bubblewrap.HOME / path.relative_to(self.home)
        return bubblewrap.WORKSPACE / path.relative_to(self.workspace)

    def settings(self) -> dict[str, Any]:
        # The file tools run in the CLI's own process, which holds the credentials.
        denied = ["Read(//proc/**/environ)", f"Read(/{self._private_inside}/**)"]
        settings: dict[str, Any] = {"permissions": {"deny": denied}}
        if self._filters_domains:
            # "Weaker" means that it keeps our /proc, since it may not mount one of its own.
            settings["sandbox"] = self._cli_sandbox(self._private_inside) | {"enableWeakerNestedSandbox": True}
        return settings

    def agent_command(self, argv: Sequence[str], env: dict[str, str]) -> Command:
        program, *arguments = argv
        shell = f"{bubblewrap.TOOLS}/bash"
        options = [
            *("--ro-bind", str(self._private), self._private_inside),
            *("--ro-bind", str(self._directory / "bash"), shell),
            *("--ro-bind", self._bwrap, f"{bubblewrap.TOOLS}/bwrap"),
        ]
        if not all(self._is_visible(path) for path in (Path(program), Path(program).resolve())):
            options += ["--ro-bind", program, program := f"{bubblewrap.TOOLS}/claude"]
        shell_env = {} if self._filters_domains else {"CLAUDE_CODE_SHELL": shell, "SHELL": shell}
        return self._inside(options, [program, *arguments], self._credentials | env | shell_env)

    def check_command(self, script: str) -> Command:
        return self._inside(self._shell_network(), ["bash", "-c", script], {})

    def _shell_network(self) -> list[str]:
        return [] if self._setup.runner.network == "all" else ["--unshare-net"]

    def _system_path(self) -> str:
        return bubblewrap.PATH

    def _is_visible(self, path: Path) -> bool:
        return any(path.is_relative_to(visible) for visible in self._visible)

    def _inside(
        self, options: list[str], argv: Sequence[str], env: dict[str, str], start: str = bubblewrap.WORKSPACE
    ) -> Command:
        attached = self._provided.attachments.mounts if self._provided.attachments else {}
        command = [
            *bubblewrap.isolation(self._bwrap),
            *("--bind", str(self._tmp), "/tmp"),
            *self._read_only,
            *(
                part
                for name in bubblewrap.USER_FILES
                for part in ("--ro-bind", f"{self._directory}/{name}", f"/etc/{name}")
            ),
            *("--ro-bind-try", str(self.git_objects), f"/{self.git_objects.name}"),
            *("--bind", str(self.home), bubblewrap.HOME),
            *("--bind", str(self.workspace), bubblewrap.WORKSPACE),
            *bubblewrap.read_only({self.inside(place): source for place, source in attached.items()}, self._hidden),
            *options,
            *("--remount-ro", "/", "--chdir", start),
            *bubblewrap.under_init(argv),
        ]
        return Command(command, self._whole_env(bubblewrap.HOME, "/tmp", env), self._directory, in_bubblewrap=True)


class _BuiltinScripts(BubblewrapSandbox):
    """Runs the scripts of a builtin sandbox on Linux, where files must have the paths that they have for its agent."""

    def command(self, script: str, provided: Provided) -> Command:
        self._provided = provided
        options = [
            *(part for path in provided.shown for part in ("--ro-bind", str(path), str(path))),
            *("--ro-bind-try", str(self.git_objects), str(self.git_objects)),
            *(part for path in (self.home, self.workspace) for part in ("--bind", str(path), str(path))),
            *self._shell_network(),
        ]
        return self._inside(options, ["bash", "-c", script], {"HOME": str(self.home)}, str(self.workspace))


class BuiltinSandbox(Sandbox):
    """The CLI confines its shell, and permission rules keep its file tools in the workspace."""

    def __init__(self, setup: ClaudeSetup, directory: Path) -> None:
        super().__init__(setup, directory)
        # The CLI puts sockets here, and the path of a socket may have only about 100 bytes.
        self._tmp = Path(tempfile.mkdtemp(prefix="skillopt-", dir="/tmp")).resolve()
        self._checks = None if sys.platform == "darwin" else _BuiltinScripts(setup, directory)
        self._writable = [str(path) for path in (self.workspace, self.home, self._tmp)]
        self._shown = [self.git_objects, *setup.runner.mounts, *setup.programs.shown, *setup.programs.links]

    @property
    def _readable(self) -> list[str]:
        return [*self._writable, *map(str, (*self._shown, *self._provided.shown))]

    def reset(self) -> None:
        super().reset()
        if self._checks is not None:
            self._checks.reset()

    def close(self) -> None:
        super().close()
        remove_tree(self._tmp)

    def allowed_tools(self) -> list[str]:
        # Reading the workspace needs no grant, and a bare one would hold for the whole disk.
        tools = [tool for tool in self._setup.runner.tools if tool not in _FILE_TOOLS]
        tools += [f"Read(/{path}/**)" for path in self._readable]
        return tools + [f"Edit(/{path}/**)" for path in (self.workspace, self._tmp)]

    def settings(self) -> dict[str, Any]:
        files = {"denyRead": self._denied(), "allowRead": self._readable, "allowWrite": self._writable}
        # A rule that denies beats one that allows, so it may cover no folder that the trial needs.
        denied = [
            path for path in self._denied() if not any(Path(each).is_relative_to(path) for each in self._readable)
        ]
        return {
            "sandbox": self._cli_sandbox(str(self._private)) | {"filesystem": files},
            "permissions": {"deny": [f"Read(/{path}{below})" for path in denied for below in ("", "/**")]},
        }

    def check_command(self, script: str) -> Command:
        if self._checks is not None:
            return self._checks.command(script, self._provided)
        rules = [
            "(version 1) (allow default) (deny file-write*)",
            f"(deny file-read-data {_subpaths(self._denied())})",
            f"(allow file-read-data {_subpaths(self._readable)})",
            f"(allow file-write* {_subpaths([*self._writable, '/dev'])})",
            "" if self._setup.runner.network == "all" else "(deny network*)",
        ]
        return self._on_host(["/usr/bin/sandbox-exec", "-p", " ".join(rules), "bash", "-c", script], {})

    def _denied(self) -> list[str]:
        return sorted({str(path.resolve()) for path in self._hidden if path.exists()})


def make_sandbox(setup: ClaudeSetup, directory: Path) -> Sandbox:
    return {"bubblewrap": BubblewrapSandbox, "builtin": BuiltinSandbox, "none": Sandbox}[setup.sandbox](
        setup, directory
    )


@contextmanager
def _scripts_in(setup: ClaudeSetup, directory: Path) -> Iterator[Callable[[str], Command]]:
    with closing(make_sandbox(setup, directory)) as sandbox:
        sandbox.reset()
        yield sandbox.check_command


def _subpaths(paths: Sequence[str]) -> str:
    return " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in paths)
