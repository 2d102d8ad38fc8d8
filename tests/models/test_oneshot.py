import os
import re
import subprocess
import sys

import pytest

from skillopt.agents.routes import route_to
from skillopt.config.settings import ModelConfig, RunnerConfig
from skillopt.core.errors import InfrastructureError
from skillopt.demo.server import Step
from skillopt.models.model import Model, Readiness, run_calls
from skillopt.models.route import ModelError
from tests.support.model import CLI, in_turn, serving
from tests.support.project import assert_all_end, descendants, wait_until
from tests.support.trial import wrapper

READY = Step(data={"ready": True})
CALLER = """
from skillopt.config.settings import ModelConfig, RunnerConfig
from skillopt.agents.routes import route_to
from skillopt.models.model import probe
probe(route_to(ModelConfig(), RunnerConfig()))
"""
# The real CLI writes to its home now and then. This one never stops, and does so from a child.
BUSY_CLI = f"""#!/bin/sh
case "$*" in *--version) echo 9.0.0; exit;; esac
{sys.executable} -c '
import contextlib, os
home = os.getcwd()
while True:
    with contextlib.suppress(OSError):
        os.makedirs(home + "/busy")
'
"""


def ask(prompt, key="question"):
    settings = ModelConfig(model=CLI)
    return run_calls(Model(route_to(settings, RunnerConfig())).ask("System.", prompt, Readiness, key=key))


@pytest.mark.parametrize("opening", ["/clear ", "--help ", "! ls ", "日本語 \u2028 "])
def test_the_prompt_arrives_as_written(opening, tmp_path):
    (tmp_path / "private.txt").write_text("PRIVATE-MARKER")
    prompt = f"{opening}and then @{tmp_path / 'private.txt'} please"
    with serving(in_turn(READY)) as server:
        ask(prompt)
    assert server.requests[0].text == prompt
    assert "PRIVATE-MARKER" not in str(server.requests[0].body)


def test_the_call_has_no_tools_and_none_of_the_users_setup(tmp_path, monkeypatch):
    (tmp_path / ".claude").mkdir()
    for place in (tmp_path / "CLAUDE.md", tmp_path / ".claude" / "CLAUDE.md"):
        place.write_text("PERSONAL-MARKER")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with serving(in_turn(READY)) as server:
        ask("x" * 300_000)
    assert set(server.requests[0].tools) <= {"StructuredOutput", "DeferredToolPlaceholder"}
    assert "PERSONAL-MARKER" not in str(server.requests[0].body)
    assert sorted(path.name for path in tmp_path.rglob("*")) == [".claude", "CLAUDE.md", "CLAUDE.md"]


def test_the_session_follows_from_the_key():
    with serving(in_turn(READY)) as server:
        for key in ("one", "one", "two"):
            ask("Ready?", key)
    first, again, other = (request.session_id for request in server.requests)
    assert first == again != other


def test_a_cli_that_rejects_its_arguments_is_fatal(tmp_path, monkeypatch):
    old = wrapper(tmp_path / "claude", "echo \"error: unknown option '--json-schema'\" >&2; exit 1", "9.0.0")
    monkeypatch.setenv("SKILLOPT_CLAUDE", str(old))
    with pytest.raises(ModelError, match=r"update the CLI.*unknown option") as caught:
        ask("Ready?")
    assert caught.value.fatal


def test_a_cli_that_the_system_cannot_run_is_refused_before_any_call(tmp_path, monkeypatch):
    broken = tmp_path / "claude"
    broken.write_text(f"#!{tmp_path}/no-such-node\n")
    broken.chmod(0o755)
    monkeypatch.setenv("SKILLOPT_CLAUDE", str(broken))
    with pytest.raises(InfrastructureError, match=re.escape(str(broken))):
        route_to(ModelConfig(model=CLI), RunnerConfig())


def assert_a_killed_caller_leaves_nothing(temp, under_way, **variables):
    temp.mkdir()
    with subprocess.Popen([sys.executable, "-c", CALLER], env=os.environ | variables | {"TMPDIR": str(temp)}) as caller:
        try:
            wait_until(under_way, "the call to be under way")
            started = descendants(caller)
            [home] = temp.glob("skillopt-call-*")
        finally:
            caller.kill()
    assert len(started) >= 3  # the watchdog's two shells and the CLI
    assert_all_end(started)
    assert not home.exists()


def test_killing_the_caller_ends_the_cli_and_removes_its_home(tmp_path):
    with serving(in_turn(Step(hang=True))) as server:
        assert_a_killed_caller_leaves_nothing(tmp_path / "temp", lambda: server.count)


def test_the_home_is_removed_only_once_nothing_can_write_to_it(tmp_path):
    cli, temp = tmp_path / "claude", tmp_path / "temp"
    cli.write_text(BUSY_CLI)
    cli.chmod(0o755)
    assert_a_killed_caller_leaves_nothing(temp, lambda: any(temp.glob("*/busy")), SKILLOPT_CLAUDE=str(cli))
