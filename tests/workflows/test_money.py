"""Nothing lost and nothing paid twice, in the real workflows with a stand-in for the farm and the models."""

import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from typer.testing import CliRunner

from skillopt.cli.app import app
from skillopt.core.errors import InfrastructureError
from skillopt.store.records import RunRecord, TrialEntry
from skillopt.store.store import Store
from tests.support.world import HABITS, SETTINGS, Faults, Killed, World

SMALL = ("budget.max_usd=8", "budget.trial_usd=0.3")


@pytest.fixture
def world(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skillopt.workflows.optimize.write_output", lambda *_: None)
    world = World(monkeypatch, tmp_path)
    world.write_skill("better", *HABITS)
    return world


def command(world, *arguments, settings=()):
    sets = [part for setting in (*SETTINGS, *settings) for part in ("--set", setting)]
    return CliRunner().invoke(app, [*arguments, *sets, "--store", str(world.store)], catch_exceptions=False)


def entries(world):
    with Store(world.store) as store:
        return [entry for run in store.all(RunRecord) for entry in store.entries(run.run_id, TrialEntry)]


def test_a_usage_limit_stops_with_its_reset_time_or_is_waited_out_and_leaves_no_skip(world):
    unbroken = world.run("optimize", *SMALL)
    last = world.calls.total() - 3
    for moment in (0, 20, last):  # the probe, an edit's first trials, the verdict's last
        shutil.rmtree(world.store)
        with pytest.raises(InfrastructureError, match=r"usage limit .* It resets at .*--wait") as stop:
            world.run("optimize", *SMALL, faults=Faults(usage_limit_at=moment))
        assert f"{datetime.fromtimestamp(world.limited_until):%Y-%m-%d %H:%M}" in str(stop.value)
        assert world.now < world.limited_until - 3500
        assert "skipped" not in {entry.status for entry in entries(world)}

        result = world.run("optimize", *SMALL, faults=Faults(usage_limit_at=0), wait=True)
        assert world.now > world.limited_until
        assert (result.verdict, result.candidates) == (unbroken.verdict, unbroken.candidates)


def test_extra_usage_and_a_mix_of_models_are_each_warned_of_once_and_the_models_are_shown(world):
    world.overage = True
    world.answered_by = lambda role, key: "fallback" if role == "agent" and key[0] in "0123" else "named"
    done = command(world, "compare", "writer", "better", settings=["optimization.runs_per_task=2"])
    assert done.stderr.count("extra usage") == done.stderr.count("More than one model answered as the agent") == 1
    assert "Answered by: agent fallback and named, judge named." in done.stdout
    assert re.search(r"not all answered by one model: fallback in \d+ before and \d+ after", done.stdout)


def test_a_judge_that_never_fits_cannot_pass_the_cap_however_often_the_command_is_repeated(world):
    world.judge_usd, world.agent_usd = 0.15, (0.05, 0.05)
    for _ in range(3):
        with pytest.raises(InfrastructureError, match=r"at the cap of \$2\.00.*gave no result.*required form") as stop:
            world.run("evaluate", "budget.max_usd=2", faults=Faults(unreadable=lambda _: True))
        assert 1.7 < world.bill <= 2

    advised = re.search(r"budget.max_usd=\d+", str(stop.value))[0]
    result = world.run("evaluate", advised)
    assert (result.trials.skipped, result.cost_usd) == (0, pytest.approx(world.bill))
    assert result.lost_usd > 1
    assert world.calls["agent"] == result.trials.total


def test_a_comparison_that_the_cap_cuts_short_exits_3_and_a_higher_cap_buys_only_the_rest(world):
    def compare(cap):
        settings = [f"budget.max_usd={cap}", "budget.trial_usd=0.6", "optimization.runs_per_task=2"]
        done = command(world, "compare", "writer", "writer", "--json", settings=settings)
        return done.exit_code, json.loads(done.stdout)

    world.agent_usd = (0.5, 0.5)
    exit_code, cut = compare(3)
    assert (exit_code, cut["verdict"]["undecided"]) == (3, True)
    assert [(each["side"], each["reason"]) for each in cut["failures"]] == [("after", "budget"), ("before", "budget")]
    assert f"for about ${cut['trials']['skipped'] * 0.52:.2f}" in cut["verdict"]["next_step"]

    cap = 3 + int(re.search(r"Add \$(\d+) to budget.max_usd", cut["verdict"]["next_step"])[1])
    for repeated_with in (cap, cap, 3):
        exit_code, whole = compare(repeated_with)
        assert (exit_code, whole["run_id"], whole["trials"]["skipped"]) == (0, cut["run_id"], 0)
    assert world.calls["agent"] == 16


@pytest.mark.parametrize("kind", ["compare", "evaluate"])
def test_the_advised_cap_finishes_a_run_whose_trials_cost_more_than_they_reserve(world, kind):
    world.agent_usd, world.judge_usd = (0.35, 0.4), 0.4
    with pytest.raises(InfrastructureError, match=r"at the cap of \$3\.00.*\d+ trials left") as stop:
        world.run(kind, "budget.max_usd=3")

    cap = int(re.search(r"budget.max_usd=(\d+)", str(stop.value))[1])
    result = world.run(kind, f"budget.max_usd={cap}")

    assert (result.trials.skipped, world.calls["agent"]) == (0, result.trials.total)
    assert 0.75 * cap < world.bill <= cap


def test_progress_names_the_failure_that_is_being_retried(world, monkeypatch):
    monkeypatch.setattr("skillopt.measure.progress._SECONDS_BETWEEN_PLAIN_LINES", -1)
    world.lift(Faults(outage_at=3, outage_s=3, outage_of=("agent",)))
    done = command(world, "eval", "better")
    assert done.exit_code == 0 and "| retrying (server_error)" in done.stderr


def test_min_score_does_not_pass_on_the_strength_of_skipped_runs(world):
    def unreadable(prompt):
        return lost.setdefault("prompt", prompt) == prompt

    lost = {}
    world.lift(Faults(unreadable=unreadable))
    done = command(world, "eval", "better", "--min-score", "0.88")
    assert done.exit_code == 3 and "with the skipped runs at 0" in done.stderr
    assert "1 trial skipped (judge_unreadable). The judge gave no score." in done.stdout
    world.lift()
    assert command(world, "eval", "better", "--min-score", "0.88").exit_code == 0


@pytest.mark.parametrize(("fresh", "meanwhile"), [(True, False), (False, True)])
def test_an_interrupted_run_resumes_if_it_was_fresh_or_a_fresh_eval_came_between(world, fresh, meanwhile):
    with pytest.raises(Killed):
        world.run("optimize", *SMALL, fresh=fresh, faults=Faults(kill_at_write=100))
    finished = {entry.trial_id for entry in entries(world)}
    if meanwhile:
        assert world.run("evaluate", fresh=True).trials.reused == 0

    result = world.run("optimize", *SMALL, fresh=fresh)

    assert result.trials.reused >= len(finished) > 4
    assert world.run("optimize", *SMALL).spent_now_usd == 0
    assert world.run("optimize", *SMALL, fresh=True).trials.reused == 0


def test_two_commands_at_once_on_one_store_pay_for_a_shared_trial_once(world):
    both_at_work, seen = threading.Barrier(2, timeout=60), set()

    def meet():
        if threading.get_ident() not in seen:
            seen.add(threading.get_ident())
            both_at_work.wait()
        threading.Event().wait(0.001)

    world.on_step = meet
    with ThreadPoolExecutor(2) as pool:
        evaluated, optimized = pool.map(lambda kind: world.run(kind, *SMALL), ("evaluate", "optimize"))

    shared = {call for role, call in world.finished if role == "agent"}
    assert len(shared) < evaluated.trials.total + optimized.trials.total
    assert {times for (role, _), times in world.finished.items() if role != "reflection"} == {1}
    assert evaluated.spent_now_usd + optimized.spent_now_usd == pytest.approx(world.bill)
