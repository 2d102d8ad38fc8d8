"""On the driver, before anything is paid for: can trials run here, and with what?"""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skillopt.agents.claude.cli import find_claude
from skillopt.agents.claude.credentials import find_credentials
from skillopt.agents.claude.sandbox import BubblewrapSandbox
from skillopt.agents.claude.setup import ClaudeSetup, SandboxKind
from skillopt.config.settings import Config, RunnerConfig
from skillopt.core.errors import InputError
from skillopt.core.folders import absolute
from skillopt.core.secrets import Credentials
from skillopt.trial import bubblewrap
from skillopt.trial.build import network_variables
from skillopt.trial.process import run_briefly
from skillopt.trial.programs import find_programs

_WITHOUT = "or set runner.sandbox: none to let the agent act on this machine with your rights."
_NO_NAMESPACES = (
    "No sandbox: bubblewrap fails here ({output}). It needs user namespaces. On Ubuntu 24.04: `sudo sysctl "
    "kernel.apparmor_restrict_unprivileged_userns=0`. In Docker: `--security-opt seccomp=unconfined --security-opt "
    f"apparmor=unconfined --security-opt systempaths=unconfined`. Do that, {_WITHOUT}"
)
_NO_BASH = "The sandbox has no bash ({output}). If you set runner.env.PATH, end it with `:$PATH`."
_NO_NESTING = (
    "No sandbox: bubblewrap works here, but the agent's shell needs a second one inside it, and that fails ({output}). "
    "On Ubuntu 25.04 and later, the AppArmor profile bwrap-userns-restrict denies it, whatever sysctl says. Replace "
    "the profile in /etc/apparmor.d/bwrap-userns-restrict with `profile bwrap /usr/bin/bwrap flags=(unconfined) "
    "{{ userns, }}` and load it with `sudo apparmor_parser -r` and that path, which lets any program make user "
    f"namespaces through bubblewrap. Do that, {_WITHOUT}"
)
_NO_CLI = (
    "`{command}` does not start in the sandbox ({output}). List the folders that it needs in runner.mounts or "
    "runner.env.PATH, or set SKILLOPT_CLAUDE=bundled."
)
_RESERVED_FLAGS = ("--output-format", "--input-format", "--session-id", "--settings", "--max-budget-usd", "--bare")


def prepare_setup(config: Config, hidden_paths: Sequence[Path]) -> ClaudeSetup:
    """The config's `project_root` and `skill` are searched for a .venv and node_modules."""
    runner = _checked(config.runner)
    if shown := {path.resolve() for path in runner.mounts} & {path.resolve() for path in hidden_paths}:
        raise InputError(f"runner.mounts names {min(shown)}, which holds answers that no trial may see. Remove it.")
    secret_env, servers = passed_on(runner), mcp_servers(runner.mcp_config)
    agent_command(runner)
    programs = find_programs(runner, [folder for folder in (config.project_root, config.skill) if folder], hidden_paths)
    network_env, withheld_env = network_variables()
    return ClaudeSetup(
        runner=runner,
        credentials=find_credentials(runner.api_base),
        sandbox=choose_sandbox(runner),
        timeout_s=config.optimization.trial_timeout,
        max_usd=config.budget.trial_allowance,
        hidden_paths=tuple(path.absolute() for path in hidden_paths),
        secret_env=secret_env,
        mcp_servers=servers,
        programs=programs,
        network_env=network_env,
        withheld_env=withheld_env,
    )


def agent_command(runner: RunnerConfig) -> list[str]:
    command = find_claude(runner.command)
    for argument in command[1:]:
        if (flag := argument.partition("=")[0]) in _RESERVED_FLAGS:
            raise InputError(f"runner.command holds {flag}, which would keep trials from working. Remove it.")
    return command


def choose_sandbox(runner: RunnerConfig) -> SandboxKind:
    """The sandbox that trials will get, once it has been seen to work."""
    kind = runner.sandbox
    if kind == "auto":
        kind = "builtin" if sys.platform == "darwin" else "bubblewrap"
    if kind == "none" or (kind == "builtin" and sys.platform == "darwin"):
        return kind
    if sys.platform != "linux":
        raise InputError(f"The {kind} sandbox needs Linux. Set runner.sandbox: auto on macOS, {_WITHOUT}")
    _try_bubblewrap(_checked(runner))
    if (kind == "builtin" or not isinstance(runner.network, str)) and not shutil.which("socat", path=bubblewrap.PATH):
        needs, instead = (
            ("runner.sandbox: builtin", "runner.sandbox: auto")
            if kind == "builtin"
            else ("A list of domains in runner.network", "runner.network to none or all")
        )
        raise InputError(f"{needs} needs socat. Install it (`apt install socat`), or set {instead}.")
    return kind


def _try_bubblewrap(runner: RunnerConfig) -> None:
    setup = ClaudeSetup(runner, Credentials("anthropic"), "bubblewrap", 0, 0, programs=find_programs(runner, ()))
    with tempfile.TemporaryDirectory(prefix="skillopt-probe-") as folder:
        sandbox = BubblewrapSandbox(setup, Path(folder).resolve() / "runner")
        sandbox.reset()
        sandbox.workspace.mkdir()
        # Each probe needs one thing more than the last, so the first to fail names the cause.
        probes = [
            (["/bin/sh", "-c", ":"], _NO_NAMESPACES),
            (["/bin/sh", "-c", "bash -c :"], _NO_BASH),
            (["/bin/sh", "-c", f"{bubblewrap.TOOLS}/bash -c :"], _NO_NESTING),
            ([*find_claude(runner.command), "--version"], _NO_CLI),
        ]
        for argv, message in probes:
            exit_code, output = run_briefly(sandbox.agent_command(argv, {}), 60)
            if exit_code != 0:
                raise InputError(message.format(output=output or "no output", command=runner.command))


def _checked(runner: RunnerConfig) -> RunnerConfig:
    mounts = tuple(absolute(path.expanduser()) for path in runner.mounts)
    for path in mounts:
        if not path.exists():
            raise InputError(f"runner.mounts names {path}, which does not exist.")
        if str(path) in bubblewrap.ITS_OWN:
            raise InputError(
                f"runner.mounts names {path}, which the sandbox has its own of. Name what is needed in it."
            )
    for name in runner.env:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise InputError(f"runner.env: {name!r} is not the name of a variable.")
    return runner.model_copy(update={"mounts": mounts})


def passed_on(runner: RunnerConfig) -> dict[str, str]:
    names = runner.passed_on_names
    if missing := [name for name in names if name not in os.environ]:
        raise InputError(f"runner.env passes on {', '.join(missing)}, which is not set. Export it, or give it a value.")
    return {name: os.environ[name] for name in names}


def mcp_servers(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        document = json.loads(path.expanduser().read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"runner.mcp_config: cannot read {path}: {error}") from error
    match document:
        case {"mcpServers": dict(servers)} if all(isinstance(server, dict) for server in servers.values()):
            return servers
    raise InputError(f'runner.mcp_config: {path} must hold {{"mcpServers": {{"<name>": {{...}}}}}}, as .mcp.json does.')
