"""A driver that is killed or interrupted, with the real CLI and a scripted model."""

import signal
from collections import Counter
from contextlib import suppress
from functools import partial

import psutil
import pytest

from skillopt.demo.server import ModelServer, Step
from skillopt.store.records import RunRecord, TrialEntry
from skillopt.store.store import Store
from tests.support.project import assert_all_end, descendants, make_project, role, script, wait_until

pytestmark = pytest.mark.slow

SETTINGS = {"budget": {"max_trials": 24}, "search": {"width": 1}}


class Gate:
    """Answers as usual until the given call, then leaves that and all later calls hanging."""

    def __init__(self, closes_at):
        self.closes_at, self.answered, self.hanging = closes_at, [], []

    def __call__(self, request):
        kind, number = self.closes_at or (None, 0)
        if self.hanging or (role(request) == kind and Counter(map(role, self.answered))[kind] >= number):
            self.hanging.append(request)
            return Step(hang=True)
        self.answered.append(request)
        return script(request)


def calls(requests):
    return Counter(map(role, requests))


@pytest.mark.parametrize("closes_at", [("reflection", 0), ("judge", 14)])
def test_after_kill_9_the_same_command_repeats_nothing_and_ends_the_same(tmp_path, finished_run, closes_at):
    with ModelServer(Gate(closes_at)) as server:
        first = server.script
        project = make_project(tmp_path, server, judged=True, settings=SETTINGS, own_ray=True)
        with project.start("skillopt-run") as driver:
            wait_until(lambda: first.hanging, "the call that hangs")
            children = descendants(driver)
            driver.kill()
        assert_all_end(children)
        with Store(project.store) as store:
            settled = store.entries(store.all(RunRecord)[0].run_id, TrialEntry)
            sessions = {request.session_id.replace("-", "") for request in first.answered}
            finished = {session for session in sessions if store.trial_record(session)}

        second = server.script = Gate(None)
        result = project.json("skillopt-run")

    unbroken = finished_run.benchmark()
    for field in ("run_id", "verdict", "candidates", "hypotheses", "cost_usd"):
        assert result[field] == unbroken[field]
    assert result["trials"]["reused"] == len(finished) >= len(settled) > 0
    assert not finished & {request.session_id.replace("-", "") for request in second.answered}
    assert calls(second.answered)["judge"] == result["trials"]["total"] - len(settled)
    assert calls(second.answered)["probe"] == 0
    assert calls(first.answered + second.answered)["reflection"] == len(result["hypotheses"])  # one call for each


def test_after_a_judges_503_and_a_kill_only_judging_is_redone(tmp_path):
    def judge_fails_once_then_hangs(request):
        if role(request) != "judge":
            return script(request)
        return Step(status=503) if calls(server.requests)["judge"] == 1 else Step(hang=True)

    with ModelServer(judge_fails_once_then_hangs) as server:
        project = make_project(
            tmp_path, server, tasks=1, judged=True, settings={"optimization": {"runs_per_task": 1}}, own_ray=True
        )
        with project.start("skillopt", "eval") as driver:
            wait_until(lambda: calls(server.requests)["judge"] >= 2, "the judge's retry")
            children = descendants(driver)
            driver.kill()
        assert_all_end(children)
        server.script, server.requests = script, []
        result = project.json("skillopt", "eval")
    assert calls(server.requests) == {"judge": 1}
    assert result["trials"] == {"total": 1, "executed": 0, "reused": 1, "skipped": 0}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_exits_130_and_leaves_no_process_or_copy(tmp_path, how):
    def leaves_a_child(request):
        return Step(tool="Bash", input={"command": "setsid sleep 987 & sleep 988"})

    def sleeping(driver):
        with suppress(psutil.NoSuchProcess):
            return any(child.cmdline() == ["sleep", "988"] for child in descendants(driver))
        return False

    with ModelServer(leaves_a_child) as server:
        project = make_project(tmp_path, server, own_ray=True)
        temporary = tmp_path / "tmp"
        temporary.mkdir()
        project.env["TMPDIR"] = str(temporary)
        not_under_nohup = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
        with project.start("skillopt", "eval", preexec_fn=not_under_nohup) as driver:
            wait_until(lambda: server.count and sleeping(driver), "the agent's command")
            children = descendants(driver)
            assert list(temporary.glob("skillopt-farm-*"))
            driver.send_signal(how)
            _, stderr = driver.communicate()
    assert driver.returncode == 130
    assert "repeat the command" in stderr and "Traceback" not in stderr
    assert_all_end(children)
    wait_until(lambda: not list(temporary.glob("skillopt-*")), "the copies to go", seconds=60)
