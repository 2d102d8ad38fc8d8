"""Single trials with the real CLI, against a scripted model."""

import asyncio
import os
import time
import uuid
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from unittest.mock import patch

import psutil
import pytest

from skillopt.agents.claude.cli import bundled_claude, claude_version, find_claude
from skillopt.agents.claude.credentials import find_credentials
from skillopt.agents.claude.pinning import PinnedCli
from skillopt.agents.claude.preparation import choose_sandbox, mcp_servers, passed_on
from skillopt.agents.claude.runner import ClaudeRunner
from skillopt.agents.claude.setup import ClaudeSetup
from skillopt.agents.routes import route_to
from skillopt.config.settings import Config, ModelConfig, RunnerConfig
from skillopt.core.errors import InputError
from skillopt.core.trace import to_steps
from skillopt.core.trials import TrialRecord
from skillopt.demo.server import ModelServer, Step
from skillopt.trial.bundles import BundleCache, pack_files, pack_project
from skillopt.trial.spec import TrialSpec

SKILL = "---\nname: greet\ndescription: Greets people.\n---\nAlways greet in French.\n"
READY = Step(data={"ready": True})
LOAD = Step(tool="Skill", input={"skill": "greet"})


def bash(command):
    return Step(tool="Bash", input={"command": command})


def read(path):
    return Step(tool="Read", input={"file_path": str(path)})


@cache
def _why_not(**runner):
    try:
        choose_sandbox(RunnerConfig(**runner))
    except InputError as error:
        return str(error)
    return None


@cache
def bundled_version():
    return claude_version([bundled_claude()])


def require(sandbox, **runner):
    if sandbox != "none" and (reason := _why_not(sandbox=sandbox, **runner)):
        pytest.skip(reason)


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def wrapper(path, script='exec "$REAL" "$@"', version=None):
    """A program that stands in front of the real CLI, which is $REAL, and gives this as its version."""
    banner = f"{version or bundled_version()} (Claude Code)"
    lines = ["#!/bin/sh", f"REAL={bundled_claude()}", f'case "$*" in *--version) echo "{banner}"; exit;; esac', script]
    write(path.parent, {path.name: "\n".join(lines)})
    path.chmod(0o755)
    return path


def cli_route(model="sonnet"):
    return route_to(ModelConfig(model=f"claude-cli/{model}"), RunnerConfig())


def complete(route):
    """One call, without the retries of `Model`."""
    return asyncio.run(route.complete("System.", "Ready?", {"type": "object"}, uuid.uuid4().hex))


@dataclass
class Outcome:
    record: TrialRecord
    steps: list

    def of(self, kind):
        return [step for step in self.steps if step.kind == kind]

    @property
    def outputs(self):
        return [step.output for step in self.of("tool")]

    @property
    def ending(self):
        return self.record.status, self.record.reason


class Bench:
    def __init__(self, folder, setup, server):
        self.folder, self.setup, self.server = folder, setup, server
        self.cli = PinnedCli.at(setup.runner.command, find_claude(setup.runner.command)[0], bundled_version())
        self.runner = ClaudeRunner(setup, self.cli, folder / "runners" / "0", cli_route("haiku"))
        self._cache = BundleCache(folder / "cache")
        self._bundles = {}

    def files(self, *files):
        return self._add(pack_files(files, self.folder / "bundles"))

    def project(self, root):
        return self._add(pack_project(root, self.setup.hidden_paths, self.folder / "bundles", "greet"))

    def run(self, prompt="Say hello.", skill=SKILL, cancelled=lambda: False, runner=None, **spec):
        trial = TrialSpec(uuid.uuid4().hex, prompt, "greet", skill, **spec)
        result = (runner or self.runner).run(trial, self._bundles, cancelled)
        return Outcome(result.record, to_steps(result.trace))

    def close(self):
        self.runner.close()

    def _add(self, bundle):
        self._bundles[bundle.digest] = self._cache.ensure(bundle.digest, bundle.archive.read_bytes)
        return bundle.digest


@contextmanager
def bench(folder, script, sandbox="none", timeout_s=300, max_usd=1.0, hidden=(), shell=None, **runner):
    """Skips `prepare_agent`, whose probes would cost as much as the trial. `shell` holds more variables."""
    require(sandbox)
    settings = Config(runner=RunnerConfig(sandbox=sandbox, **runner)).runner
    with ModelServer(script) as server, patch.dict(os.environ, server.environment() | (shell or {})):
        secrets = (passed_on(settings), mcp_servers(settings.mcp_config))
        setup = ClaudeSetup(settings, find_credentials(), sandbox, timeout_s, max_usd, tuple(hidden), *secrets)
        with closing(Bench(folder, setup, server)) as opened:
            yield opened


def trial(folder, script, prompt="Say hello.", spec=None, **settings):
    with bench(folder, script, **settings) as opened:
        return opened.run(prompt, **spec or {})


def sleeper():
    """A command line that no other process has."""
    return f"sleep 600.{uuid.uuid4().int % 10**12}"


def running(command):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cmdline() == command.split():
                found.append(process)
    return found


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()
