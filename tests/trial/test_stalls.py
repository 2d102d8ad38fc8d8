"""A CLI that never exits, and a machine that stands still."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from skillopt.agents.claude.events import Transcript
from skillopt.core import clock
from skillopt.demo.server import Step, sequence
from skillopt.trial.cleaner import Cleaner
from tests.support.model import in_turn
from tests.support.trial import READY, bench, cli_route, complete, eventually, running, sleeper, trial, wrapper


@pytest.mark.parametrize("sandbox", ["none", pytest.param("bubblewrap", marks=pytest.mark.slow)])
def test_a_cli_that_never_exits_has_answered(tmp_path, monkeypatch, sandbox):
    monkeypatch.setattr("skillopt.agents.claude.session.EXIT_S", 0.1)
    detached, hanging = sleeper(), sleeper()
    program = wrapper(tmp_path / "claude", f'trap "" INT TERM; setsid {detached} & "$REAL" "$@"; {hanging}')
    mounts = (Path(sys.prefix).resolve(),)
    with bench(
        tmp_path, in_turn("Hi", READY), sandbox, shell={"SKILLOPT_CLAUDE": str(program)}, mounts=mounts
    ) as opened:
        done, completion = opened.run(), complete(cli_route())
        assert running(detached) == running(hanging) == []
    assert (done.ending, done.of("answer")[0].output) == (("completed", ""), "Hi")
    assert json.loads(completion.text) == READY.data
    assert min(done.record.cost_usd, completion.cost_usd) > 0


@pytest.mark.slow
def test_a_result_is_not_the_end_while_a_background_task_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("skillopt.agents.claude.session.EXIT_S", 0.1)
    later = Step(tool="Bash", input={"command": "sleep 1", "run_in_background": True})
    done = trial(tmp_path, sequence(later, "Started.", "Done."), env={"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "0"})
    assert (done.ending, done.of("answer")[0].output) == (("completed", ""), "Done.")


def test_a_machines_sleep_is_a_pause(monkeypatch):
    before, wall = clock.pauses(), time.time
    monkeypatch.setattr(time, "time", lambda: wall() + 3600)
    assert clock.pauses() > before


TIMEOUT_S = 7
# Each piece of work says that it is under way, and then waits for `go`, which comes after the pause.
WORKER = f"""
import json, os, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from skillopt.agents.claude import route
from skillopt.core.tasks import Check
from skillopt.demo.server import Step, sequence
from tests.support.trial import *

folder = Path(sys.argv[1])
route.CALL_TIMEOUT_S = {TIMEOUT_S}

def waiting(name):
    return f"touch {{folder}}/{{name}}.begun; until [ -e {{folder}}/go ]; do sleep 0.1; done"

def script(request):
    if request.schema:
        return READY
    if "in a tool" in request.text and not request.turn:
        return bash(waiting("tool"))
    if "with a limit" in request.text and not request.turn:
        return Step(tool="Bash", input={{"command": waiting("limit") + "; sleep 60", "timeout": {TIMEOUT_S}000}})
    return "Done."

def run(prompt, **spec):
    with closing(ClaudeRunner(opened.setup, opened.cli, folder / "runners" / prompt.split()[-1])) as runner:
        done = opened.run(prompt, runner=runner, **spec)
    return done.record.status, [step.output for step in done.of("check")], done.record.duration_s

with bench(folder, script, timeout_s={TIMEOUT_S}) as opened, ThreadPoolExecutor(4) as pool:
    os.environ["SKILLOPT_CLAUDE"] = str(wrapper(folder / "claude", waiting("call") + '; exec "$REAL" "$@"'))
    work = [
        pool.submit(run, "Wait in a tool"),
        pool.submit(run, "Wait in a check", workspace_checks=(Check("command", waiting("check")),)),
        pool.submit(run, "Wait with a limit"),
        pool.submit(lambda: json.loads(complete(cli_route()).text)),
    ]
    started = time.monotonic()
    print(json.dumps([[each.result() for each in work], time.monotonic() - started]))
"""


@pytest.mark.slow
def test_a_pause_longer_than_the_timeout_is_not_the_agents(tmp_path):
    command, root = [sys.executable, "-c", WORKER, tmp_path], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, env=os.environ, stdout=subprocess.PIPE) as worker:
        try:
            assert eventually(lambda: len(list(tmp_path.glob("*.begun"))) == 4, 60)
            everything = [psutil.Process(worker.pid), *psutil.Process(worker.pid).children(recursive=True)]
            each(everything, psutil.Process.suspend)
            time.sleep(TIMEOUT_S + 0.5)
            each(everything, psutil.Process.resume)
            time.sleep(0.6)  # every waiting loop looks at its clock
        finally:
            (tmp_path / "go").touch()
        (in_tool, in_check, with_limit, call), wall_s = json.loads(worker.communicate(timeout=120)[0])
    assert (in_tool[0], in_check[:2], call) == ("completed", ["completed", ["exit 0"]], READY.data)
    assert with_limit[0] == "infrastructure"  # the CLI ended the command by a timer of its own
    assert in_tool[2] < wall_s - TIMEOUT_S + 1  # the pause is left out, however long the rest took


def each(processes, action):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            action(process)


def test_a_request_that_a_pause_left_unanswered_is_not_the_agents_timeout(monkeypatch):
    transcript, pauses = Transcript("greet", Cleaner(str)), clock.pauses()
    monkeypatch.setattr(clock, "pauses", lambda: pauses + 1)
    assert transcript.held_up_by_api(3600)
