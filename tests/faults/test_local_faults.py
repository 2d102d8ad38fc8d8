"""Faults on one machine. Each run must end as an unbroken one does, or with a clear error and a store to resume."""

import ctypes
import errno
import hashlib
import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
import urllib.request
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from skillopt.demo.server import Step
from tests.support.cluster import require_namespaces
from tests.support.faults import (
    DETACHED,
    HoldingServer,
    assert_counted_once,
    assert_intact,
    finish,
    is_last_turn,
    twin_of_finished_run,
    untidy_script,
)
from tests.support.project import assert_all_end, descendants, has_sandbox, role, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="finds orphans by a Linux call")]

_PR_SET_CHILD_SUBREAPER = 36


@pytest.fixture(autouse=True)
def no_orphan(finished_run):
    """This process adopts every orphan of the test, so none can slip out of sight."""
    earlier = set(psutil.Process().children(recursive=True))
    assert ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    yield
    try:
        assert_all_end(set(psutil.Process().children(recursive=True)) - earlier)
    finally:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


@pytest.fixture
def server():
    with HoldingServer(untidy_script()) as server:
        yield server


@pytest.fixture
def project(tmp_path, server):
    return twin_of_finished_run(tmp_path / "project", server)


def titled(driver, title):
    found = []
    for process in descendants(driver):
        with suppress(psutil.NoSuchProcess):
            found += [process] * " ".join(process.cmdline()).startswith(title)
    return found


def kill_actor(driver, name):
    """Its children must end with it, not when the run does."""
    (actor,) = titled(driver, f"ray::{name}")
    children = actor.children(recursive=True)
    assert children
    actor.kill()
    assert_all_end(children)


def test_a_trial_actor_is_killed(project, server, finished_run):
    server.hold = lambda request, _: is_last_turn(request)
    driver = project.start("skillopt-run")
    held = server.await_held(2, driver)
    assert len(titled(driver, DETACHED)) == 2 * has_sandbox()
    server.hold = lambda request, _: any(request is each for each in held)
    kill_actor(driver, "TrialActor")
    finish(driver)
    assert_counted_once(project, finished_run)
    assert set(server.final_answers().values()) == {1}


def test_a_judge_is_killed(project, server, finished_run):
    server.hold = lambda request, _: role(request) == "judge"
    driver = project.start("skillopt-run")
    held = server.await_held(1, driver)
    server.hold = lambda request, _: any(request is each for each in held)
    kill_actor(driver, "JudgeActor")
    finish(driver)
    assert_counted_once(project, finished_run)
    assert set(server.final_answers().values()) == {1}, "only the judging is repeated"


def test_30_percent_of_model_calls_fail(project, server, finished_run):
    healthy, attempts, failed = server.script, Counter(), Counter()

    def flaky(request):
        # Drawn from the call rather than from its turn to arrive, so that every run of this test is alike.
        call = (request.session_id, request.turn) if role(request) == "agent" else role(request)
        attempts[call] += 1
        draw = hashlib.sha256(f"{call}/{attempts[call]}".encode()).digest()
        if draw[0] < 0.3 * 256:
            failed[role(request)] += 1
            return Step("Scripted outage.", status=(429, 500, 503, 529)[draw[1] % 4])
        return healthy(request)

    server.script = flaky
    project.run("skillopt-run")
    assert 0.15 < failed.total() / attempts.total() < 0.45
    assert {"agent", "judge"} <= set(failed)
    assert_counted_once(project, finished_run)


def test_mlflow_is_down_throughout_and_filled_in_later(tmp_path, server, finished_run):
    with socket.socket() as reserved:  # bound, so that nothing else takes the port, but not listening
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        uri = f"http://127.0.0.1:{port}"
        project = twin_of_finished_run(tmp_path, server, mlflow={"tracking_uri": uri})
        warning = project.run("skillopt-run").stderr
    assert_counted_once(project, finished_run)

    advice = shlex.split(re.search(r"`(skillopt report .*--mlflow)`", warning)[1])
    with mlflow_server(project, port):
        project.run(*advice)
        project.run(*advice)  # adds nothing twice
        experiment = mlflow_call(uri, "experiments/get-by-name?experiment_name=greeter")["experiment"]["experiment_id"]
        runs = mlflow_call(uri, "runs/search", {"experiment_ids": [experiment], "filter": "tags.type = 'trial'"})
    trials = Counter(tag["value"] for run in runs["runs"] for tag in run["data"]["tags"] if tag["key"] == "trial_id")
    assert list(trials.values()) == [1] * project.benchmark()["trials"]["total"]


@contextmanager
def mlflow_server(project, port):
    def answers():
        assert server.poll() is None, "MLflow's server did not start"
        with suppress(OSError):
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5).read()

    quiet = ["MLFLOW_DISABLE_TELEMETRY=true", "MLFLOW_MODEL_CATALOG_URI=", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false"]
    command = ["mlflow", "server", f"--port={port}", "--workers=1", "--backend-store-uri=sqlite:///server.db"]
    with project.start("env", *quiet, *command, stdout=None, stderr=None) as server:
        try:
            wait_until(answers, "MLflow's server")
            yield
        finally:
            for process in (*descendants(server), server):
                process.kill()


def mlflow_call(uri, path, body=None):
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(f"{uri}/api/2.0/mlflow/{path}", data, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def test_a_second_driver_on_the_same_run_is_turned_away(project, server, finished_run):
    server.hold = lambda request, _: is_last_turn(request)
    first = project.start("skillopt-run")
    server.await_held(1, first)
    refusal = project.run("skillopt-run", expect=3).stderr
    assert "already driving run" in refusal
    assert "Traceback" not in refusal
    server.release()
    finish(first)
    assert_intact(project.store)
    assert_counted_once(project, finished_run)
    assert set(server.final_answers().values()) == {1}


def test_a_full_disk_stops_the_run_and_keeps_the_store(project, server, finished_run, tmp_path):
    with small_disk(tmp_path / "disk") as (enter, disk):
        command = [*enter, "env", "-C", project.root, "skillopt-run", "--store", tmp_path / "disk" / "store"]
        server.hold = lambda request, _: is_last_turn(request) and "reflection" in map(role, server.requests)
        driver = project.start(*command)
        server.await_held(1, driver)
        stored = len(server.final_answers())
        with pytest.raises(OSError) as filled:
            (disk / "filler").write_bytes(bytes(20_000_000))
        assert filled.value.errno == errno.ENOSPC
        server.release()
        message = finish(driver, expect=3)
        assert "disk is full" in message
        assert "Traceback" not in message

        (disk / "filler").unlink()
        project.run(*command)
        shutil.copytree(disk / "store", project.store)
    assert_intact(project.store)
    assert_counted_once(project, finished_run)
    assert project.benchmark()["trials"]["reused"] >= stored > 0


@contextmanager
def small_disk(folder):
    """Mounted in a namespace of its own. Gives the command that enters it, and the disk's path from outside."""
    require_namespaces()
    folder.mkdir()
    command = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=16m tmpfs "$0" && echo && exec cat', folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield ["nsenter", "--target", holder.pid, "--mount"], Path(f"/proc/{holder.pid}/root{folder}")
