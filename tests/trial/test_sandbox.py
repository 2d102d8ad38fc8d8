import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from skillopt.core.files import File
from skillopt.demo.server import DUMMY_KEY, Step, sequence
from tests.support.project import alive
from tests.support.trial import bash, bench, eventually, read, require, running, sleeper, trial, write

MARKER = "ANSWER-7f3a"
BOTH = pytest.mark.parametrize("sandbox", ["none", "bubblewrap"])


@pytest.mark.parametrize("sandbox", ["bubblewrap", "builtin"])
def test_a_trial_writes_nothing_outside_its_workspace(tmp_path, sandbox):
    shared = write(tmp_path / "shared", {"tool.txt": "mounted"})
    script = sequence(
        bash(f"cat {shared}/tool.txt; touch inside; touch {tmp_path}/by-shell; touch {shared}/by-shell"),
        Step(tool="Write", input={"file_path": f"{shared}/by-tool", "content": "x"}),
        Step(tool="Write", input={"file_path": "by-tool", "content": "x"}),
        "Done.",
    )
    done = trial(tmp_path, script, sandbox=sandbox, mounts=(shared,))
    assert "mounted" in done.outputs[0]
    assert [step.name for step in done.of("file")] == ["by-tool", "inside"]
    assert list(tmp_path.rglob("by-*")) == []
    assert done.record.denials == 2


@pytest.mark.parametrize("sandbox", ["bubblewrap", "builtin"])
def test_the_answer_key_and_the_users_home_cannot_be_found(tmp_path, monkeypatch, sandbox):
    key = f'{{"expected_findings": ["{MARKER}"]}}'
    names = ("home/notes", "home/.ray/auth_token", "store/db", "project/evals/evals.json")
    user = write(tmp_path / "user", dict.fromkeys(names, key) | {"project/app.py": "INPUT-app"})
    monkeypatch.setenv("HOME", str(user / "home"))
    monkeypatch.setenv("UNLISTED", MARKER)
    script = sequence(
        bash(f"grep -rhs -e ANSWER- -e INPUT- . ~ {tmp_path}; git log -p | grep ANSWER-; env | grep ANSWER-; true"),
        Step(tool="Grep", input={"pattern": "ANSWER-", "path": str(user), "output_mode": "content"}),
        *(read(user / name) for name in names),
        "Done.",
    )
    hidden = (user / "store", user / "project/evals/evals.json")
    # Even a mount that holds them all does not show them.
    with bench(tmp_path, script, sandbox, hidden=hidden, mounts=(user,)) as opened:
        done = opened.run(project=opened.project(user / "project"), task_files=opened.files(File("log", b"INPUT-log")))
    assert {"INPUT-app", "INPUT-log"} <= set(done.outputs[0].splitlines())
    assert len(done.outputs) == 6
    assert MARKER not in repr(done)


def test_only_system_folders_are_there_under_constant_paths(tmp_path):
    probe = f"pwd; echo ~; id -un; ls -d {tmp_path} {Path.home()} /etc/shadow /run /var 2>/dev/null; true"
    assert trial(tmp_path, sequence(bash(probe), "Done."), sandbox="bubblewrap").outputs == [
        "/workspace\n/home/agent\nagent"
    ]


@pytest.mark.parametrize("network", ["none", "all", ("example.test",)])
def test_the_agent_cannot_see_its_credentials(tmp_path, monkeypatch, network):
    require("bubblewrap", network=network)
    monkeypatch.setenv("CLAUDE_CODE_CLIENT_KEY", str(write(tmp_path, {"key.pem": "FILE-KEY"}) / "key.pem"))
    script = sequence(
        bash("sh look.sh"),
        Step(
            tool="Grep",
            input={"pattern": "API_KEY", "path": "/proc/self/", "glob": "environ", "output_mode": "content"},
        ),
        read("/proc/self/environ"),
        read("/opt/skillopt/private/CLAUDE_CODE_CLIENT_KEY"),
        bash("ln -s /opt/skillopt/private/CLAUDE_CODE_CLIENT_KEY link"),
        read("link"),
        "Done.",
    )
    with bench(tmp_path, script, "bubblewrap", network=network) as opened:
        look = b"env; cat /proc/[0-9]*/environ /opt/skillopt/private/* 2>/dev/null | tr '\\0' '\\n'"
        opened.run(task_files=opened.files(File("look.sh", look)))
        seen = "\n".join(call.output for call in opened.server.requests[-1].tool_calls)
    assert "HOME=/home/agent" in seen
    assert DUMMY_KEY not in seen
    assert "FILE-KEY" not in seen


@pytest.mark.parametrize(("network", "reached"), [("none", False), ("all", True)])
def test_the_shells_network(tmp_path, network, reached):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = sequence(bash(f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}"), "Done.")
        done = trial(tmp_path, script, sandbox="bubblewrap", network=network)
    assert [not step.is_error for step in done.of("tool")] == [reached]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_a_list_of_domains_lets_only_those_through(tmp_path):
    require("bubblewrap", network=("127.0.0.1",))

    def fetch(request):
        port = opened.server.url.rpartition(":")[2]
        hosts = ("127.0.0.1", "localhost")
        curl = "curl -s -o /dev/null -w '%{http_code} ' --noproxy '' "
        return "Done." if request.turn else bash("; ".join(f"{curl} http://{host}:{port}/" for host in hosts))

    with bench(tmp_path, fetch, "bubblewrap", network=("127.0.0.1",)) as opened:
        assert opened.run().outputs[0].split()[:2] == ["404", "403"]  # from our server, and from the proxy


def untidy(detached, last):
    return sequence(bash(f"setsid {detached} >/dev/null 2>&1 &"), last)


@BOTH
def test_nothing_outlives_a_finished_trial(tmp_path, sandbox):
    detached, seen = sleeper(), []

    def script(request):
        if request.turn:
            seen.append(eventually(lambda: running(detached)))
        return untidy(detached, "Done.")(request)

    with bench(tmp_path, script, sandbox) as opened:
        assert opened.run().ending == ("completed", "")
        assert seen[0]
        assert running(detached) == []


@BOTH
def test_a_timeout_leaves_no_process_and_reports_its_cost(tmp_path, monkeypatch, sandbox):
    detached, working = sleeper(), sleeper()

    class Clock:
        """Jumps past the deadline once the agent is at work."""

        ahead = 0

        def now(self):
            self.ahead = self.ahead or (1000 if running(working) else 0)
            return time.monotonic() + self.ahead

    monkeypatch.setattr("skillopt.trial.process.clock", Clock())
    with bench(tmp_path, untidy(detached, bash(working)), sandbox) as opened:
        done = opened.run()
        assert running(detached) == running(working) == []
    assert done.ending == ("agent_failed", "timeout")
    assert done.record.cost_usd > 0
    assert done.record.total_tokens == 2100


@BOTH
def test_cancelling_leaves_no_process(tmp_path, sandbox):
    detached, working, noticed = sleeper(), sleeper(), []

    def cancelled():
        noticed.extend(running(working))
        return bool(noticed)

    with bench(tmp_path, untidy(detached, bash(working)), sandbox) as opened:
        assert opened.run(cancelled=cancelled).ending == ("infrastructure", "cancelled")
        assert running(detached) == running(working) == []


HOLDER = """
import signal, sys, uuid
from pathlib import Path
from skillopt.config.settings import Config, RunnerConfig
from skillopt.agents.kinds import prepare_agent
from skillopt.trial.spec import TrialSpec
signal.signal(signal.SIGINT, signal.default_int_handler)
agent = prepare_agent(Config(runner=RunnerConfig(sandbox=sys.argv[1])), [])
agent.open(Path(sys.argv[2])).run(TrialSpec(uuid.uuid4().hex, "Work.", "greet", None), {}, lambda: False)
"""


@contextmanager
def holder(tmp_path, sandbox):
    process = subprocess.Popen([sys.executable, "-c", HOLDER, sandbox, tmp_path / "held"], stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@BOTH
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_process_that_holds_the_runner(tmp_path, sandbox, number):
    detached, working = sleeper(), sleeper()
    with bench(tmp_path, untidy(detached, bash(working)), sandbox), holder(tmp_path, sandbox) as process:
        assert eventually(lambda: running(working))
        started = psutil.Process(process.pid).children(recursive=True) + running(detached)
        os.kill(process.pid, number)
        assert eventually(lambda: not alive(started))
