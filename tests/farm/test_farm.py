"""Real Ray, real actors and the real Claude CLI against a scripted model. All of these share one Ray."""

import re
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from skillopt.agents.kinds import prepare_agent
from skillopt.agents.routes import route_to
from skillopt.config.settings import Config
from skillopt.core.digest import digest
from skillopt.core.errors import InfrastructureError
from skillopt.core.failures import MAX_ATTEMPTS
from skillopt.core.files import File
from skillopt.core.tasks import Check, Task
from skillopt.core.trace import TraceStep, to_steps, to_table
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.demo.server import DUMMY_KEY, ModelServer, Step
from skillopt.farm.actors import JudgeActor
from skillopt.farm.connection import connected, ray_environment
from skillopt.farm.events import Failed, Finished, Job, Judged, Started, Withdrawn
from skillopt.farm.farm import Farm
from skillopt.judge.judge import Judge
from skillopt.trial.bundles import pack_files
from skillopt.trial.spec import TrialSpec
from tests.support import project
from tests.support.project import assert_all_end, has_sandbox, role, wait_until

RAY_SLOTS = 3
NO_CLI_RETRIES = {"x-should-retry": "false"}


@pytest.fixture(scope="module", autouse=True)
def ray():
    with ray_environment(local=True), connected(RAY_SLOTS):
        import ray

        yield ray


@pytest.fixture
def open_farm(monkeypatch):
    """Gives a farm and its model server."""
    with ExitStack() as stack:

        def open_farm(script, *, judged=False, **sections):
            server = stack.enter_context(ModelServer(script))
            for name, value in server.environment().items():
                monkeypatch.setenv(name, value)
            defaults = {"runner": {"sandbox": "auto" if has_sandbox() else "none"}}
            config = Config.model_validate(defaults | ({} if judged else {"judge": {"model": "none"}}) | sections)
            judge = Judge(config, route_to(config.judge, config.runner) if judged else None)
            return stack.enter_context(Farm(config.farm, [prepare_agent(config, [])], judge)), server

        yield open_farm


def job(number, stored=None, **spec):
    prompt = f"Do job {number}."
    task = Task(f"task-{number}", prompt, checks=(Check("contains", "done"),))
    return Job(TrialSpec(digest(number), prompt, "greeter", project.SKILL, **spec), task, stored)


def finished_earlier(number):
    trace = to_table([TraceStep("prompt", input="Do it."), TraceStep("answer", output="done")])
    return TrialResult(TrialRecord(trial_id=digest(number), status="completed"), trace)


def number_of(request):
    return int(re.search(r"Do job (\d+)", request.text)[1])


def settle(farm, jobs):
    """How each job ended. Checks that it ended once, and that it had started first unless it was withdrawn."""
    for each in jobs:
        farm.submit(each)
    events = {each.spec.trial_id: [] for each in jobs}
    while not all(found and not isinstance(found[-1], Started) for found in events.values()):
        event = farm.next_event(timeout=180)
        assert event, events
        events[event.trial_id].append(event)
    assert farm.next_event(timeout=0.1) is None
    for *before, last in events.values():
        assert kinds(before) == [Started] * (not isinstance(last, Withdrawn))
    return [found[-1] for found in events.values()]


def kinds(events):
    return [type(event) for event in events]


def actors(name):
    def title(process):
        try:
            return process.name()
        except psutil.Error:
            return ""

    return [child for child in psutil.Process().children(recursive=True) if title(child).startswith(f"ray::{name}")]


def reservations(ray):
    return Counter(group["state"] for group in ray.util.placement_group_table().values())


def test_trials_start_in_order_with_their_files_and_need_no_judge(open_farm, tmp_path):
    def script(request):
        if request.turn == 0:
            return Step(tool="Bash", input={"command": "cat note.txt"})
        return request.tool_calls[0].output

    farm, server = open_farm(script, farm={"slots": 1})
    notes = [pack_files([File("note.txt", text)], tmp_path) for text in (b"done", b"not yet")]
    for note in notes:
        farm.add_bundle(note)

    events = settle(farm, [job(number, task_files=notes[number % 2].digest) for number in range(3)])

    assert ["done" in to_steps(event.result.trace)[-1].output for event in events] == [True, False, True]
    assert [number_of(request) for request in server.requests] == [0, 0, 1, 1, 2, 2]
    assert not actors("Judge")


def test_waiting_trials_ask_for_slots_and_closing_leaves_nothing(open_farm, ray):
    scratch = set(Path(tempfile.gettempdir()).glob("skillopt-farm-*"))
    farm, server = open_farm(lambda _: Step(hang=True))
    assert farm.slots == RAY_SLOTS
    for number in range(RAY_SLOTS + 2):
        farm.submit(job(number))
    wait_until(lambda: server.in_flight == farm.running == RAY_SLOTS, "every slot to be busy")

    assert reservations(ray)["PENDING"] == 2
    [actor] = actors("Trial")
    processes = [actor, *actor.children(recursive=True)]
    held = {link.readlink() for link in Path(f"/proc/{actor.pid}/fd").iterdir()} if psutil.LINUX else set()
    folders = held & set(Path(tempfile.gettempdir()).glob("skillopt-farm-*")) - scratch
    logs = Path(ray._private.worker._global_node.get_logs_dir_path())
    assert not [path for path in logs.rglob("*") if path.is_file() and DUMMY_KEY.encode() in path.read_bytes()]

    farm.__exit__()

    assert_all_end(processes)
    assert len(folders) == psutil.LINUX
    assert not any(folder.exists() for folder in folders)
    assert set(reservations(ray)) == {"REMOVED"}


@pytest.mark.slow
def test_without_a_slot_resource_cpus_serve_and_idle_ones_are_given_back(open_farm, ray, monkeypatch):
    monkeypatch.setattr(ray, "cluster_resources", lambda: {"CPU": 2.0})
    monkeypatch.setattr("skillopt.farm.pools.IDLE_TICKS", 1)
    farm, _ = open_farm(lambda _: "done")
    assert farm.slots == 8
    settle(farm, [job(0)])
    wait_until(lambda: set(reservations(ray)) == {"REMOVED"} and not actors("Trial"), "the slot to be given back")
    assert kinds(settle(farm, [job(1)])) == [Finished]


def test_an_attempt_that_meets_an_outage_fails_with_its_reason_and_its_cost(open_farm):
    def script(request):
        if request.turn:
            return Step("down", status=500, headers=NO_CLI_RETRIES)
        return Step(tool="Glob", input={"pattern": "*"})

    farm, server = open_farm(script)

    [failed] = settle(farm, [job(0)])

    assert (failed.reason, failed.vanished, server.count) == ("server_error", False, 2)
    assert failed.cost_usd > 0


def test_an_agents_own_failure_is_a_result(open_farm):
    runner = {"max_turns": 1, "sandbox": "none"}
    farm, server = open_farm(lambda _: Step(tool="Glob", input={"pattern": "*"}), runner=runner)
    [event] = settle(farm, [job(0)])
    assert (event.result.record.reason, server.count) == ("max_turns", 1)


def test_a_fatal_failure_takes_back_the_jobs_that_wait(open_farm):
    def script(request):
        return "done" if number_of(request) == 0 else Step("bad key", status=401, headers=NO_CLI_RETRIES)

    farm, server = open_farm(script, farm={"slots": 1})

    events = settle(farm, [job(number) for number in range(4)])

    assert kinds(events) == [Finished, Failed, Withdrawn, Withdrawn]
    assert "credentials are missing or were refused" in events[1].detail
    assert {number_of(request) for request in server.requests} == {0, 1}


def test_a_worker_with_another_cli_version_runs_no_trial(open_farm, monkeypatch):
    monkeypatch.setattr("skillopt.agents.claude.agent.claude_version", lambda _: "0.0.1")  # on the driver alone
    farm, server = open_farm(lambda _: "done")

    with pytest.raises(InfrastructureError, match=r"version \d\S+, but the driver's is 0\.0\.1"):
        settle(farm, [job(0)])

    assert server.count == 0


@pytest.mark.slow
def test_429s_lower_the_concurrency_and_successes_restore_it(open_farm):
    def script(request):
        return "done" if number_of(request) else Step("slow down", status=429, headers=NO_CLI_RETRIES)

    farm, _ = open_farm(script, farm={"slots": 1})
    settle(farm, [job(0)])
    assert farm.notice == "rate limited: 1 trials at once"

    settle(farm, [job(1), job(2), job(3)])

    assert farm.notice == ""


def test_judging_is_one_attempt_that_runs_no_agent_and_knows_the_earlier_ones(open_farm):
    farm, server = open_farm(
        lambda request: Step("no", status=400) if number_of(request) else project.judge(request), judged=True
    )
    earlier = (Failed(digest(0), "unreadable", "", evidence="a grade is missing"),)
    jobs = [replace(job(0, stored=lambda: finished_earlier(0)), earlier=earlier), job(1, lambda: finished_earlier(1))]

    judged, failed = settle(farm, jobs)

    assert judged.judgment.dimensions["communication"].score == 4
    assert failed.reason == "invalid_request"
    assert set(map(role, server.requests)) == {"judge"}
    assert {number_of(request) for request in server.requests if "a grade is missing" in request.text} == {0}


@pytest.mark.slow
def test_a_stalled_judge_holds_back_trials_and_leaves_stored_traces_on_disk(open_farm):
    def script(request):
        return "done" if role(request) == "agent" else Step(hang=True)

    farm, server = open_farm(script, judged=True, farm={"slots": 1, "judges": 1})
    read = []
    for number in range(3):
        farm.submit(job(number, stored=lambda number=number: read.append(number) or finished_earlier(number)))
    farm.submit(job(3))
    wait_until(lambda: farm.notice == "waiting for the judges" and server.in_flight, "the judge to stall")

    assert kinds(iter(lambda: farm.next_event(timeout=1), None)) == [Started]
    assert Counter(map(role, server.requests)) == {"judge": 1}
    assert (farm.running, read) == (0, [0])
    [judge] = actors("Judge")
    processes = judge.children(recursive=True)
    farm.__exit__()
    assert processes
    assert_all_end(processes)


@pytest.mark.slow
def test_a_cluster_that_never_offers_a_slot_is_named_with_the_fix(open_farm, monkeypatch):
    monkeypatch.setattr("skillopt.farm.pools.SLOT", "absent")
    monkeypatch.setattr("ray.cluster_resources", dict)
    monkeypatch.setattr("skillopt.farm.pools.NO_SLOT_TICKS", 3)
    farm, _ = open_farm(lambda _: "done")
    farm.submit(job(0))
    with pytest.raises(InfrastructureError, match="ray start --resources"):
        farm.next_event(timeout=180)
    assert farm.notice == "waiting for a node with a free `absent` resource"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "reason"), [(signal.SIGKILL, "worker_died"), (signal.SIGSTOP, "node_unreachable")], ids=["dead", "frozen"]
)
def test_the_trials_of_a_lost_actor_vanish_and_can_run_again(open_farm, monkeypatch, fault, reason):
    monkeypatch.setattr("skillopt.farm.workers.SILENCE_LIMIT", 10)
    wait_until(lambda: not actors("Trial"), "an earlier test's actors to end")  # or one of those is struck instead
    struck = []

    def script(_):
        if not struck:
            struck.extend(actors("Trial"))
            struck.extend(struck[0].children(recursive=True))
            struck[0].send_signal(fault)
            return Step(hang=True)
        return "done"

    farm, _ = open_farm(script)

    [lost] = settle(farm, [job(0)])

    assert (lost.reason, lost.vanished) == (reason, True)
    assert kinds(settle(farm, [replace(job(0), earlier=(lost,))])) == [Finished]
    assert_all_end(struck)


@pytest.mark.slow
def test_a_judge_that_is_slow_rather_than_dead_gets_more_time(open_farm, monkeypatch):
    class Starved(JudgeActor):
        async def score(self, task, result, earlier):
            time.sleep(12)  # holds up the event loop, and with it the pings
            return self._judge.score_checks(task, result)

    monkeypatch.setattr("skillopt.farm.pools.JudgeActor", Starved)
    monkeypatch.setattr("skillopt.farm.workers.SILENCE_LIMIT", 3)
    farm, _ = open_farm(lambda _: "done", judged=True)

    attempts = (settle(farm, [job(0, stored=lambda: finished_earlier(0))])[0] for _ in range(MAX_ATTEMPTS))

    assert next(attempts).reason == "node_unreachable"
    assert any(isinstance(event, Judged) for event in attempts)


@pytest.mark.slow
def test_actors_that_cannot_start_stop_the_farm_with_the_cause(open_farm, monkeypatch):
    class Broken:
        def start(self, *_):
            raise ModuleNotFoundError("No module named 'skillopt'")

    monkeypatch.setattr("skillopt.farm.pools.TrialActor", Broken)
    farm, _ = open_farm(lambda _: "done")
    farm.submit(job(0))
    with pytest.raises(InfrastructureError, match=r"No module named 'skillopt'.*\nEvery node needs"):
        farm.next_event(timeout=180)
