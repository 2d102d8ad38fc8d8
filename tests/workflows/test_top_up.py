"""`skillopt verdict`, in the real workflows with a stand-in for the farm and the models."""

import json
import re
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from skillopt.cli.app import app
from skillopt.core.errors import InfrastructureError, InputError
from skillopt.core.results import CompareResult, OptimizeResult
from skillopt.measure.grid import Grid
from skillopt.report.stored import trial_entries
from skillopt.store.records import RunRecord, TopUp
from skillopt.store.store import Store
from tests.support import world as stand_in
from tests.support.world import HABITS, MODEL, SKILL, Faults, Killed, World

SEARCH = ("budget.max_usd=8", "budget.trial_usd=0.3")
PAIR = ("optimization.runs_per_task=2", "budget.trial_usd=0.3")


@pytest.fixture
def world(monkeypatch, tmp_path):
    """While it is `level`, every run of a verdict gets the same score, so that the verdict is inconclusive."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skillopt.report.html.write_report", lambda *_: None)  # its charts take seconds
    world = World(monkeypatch, tmp_path)
    world.write_skill("better", *HABITS)
    world.level, stages, answer, run = True, [], stand_in._answer, Grid.run

    def noted(grid, cells, stage):
        stages.append(stage.role)
        return run(grid, cells, stage)

    def answered(spec):
        return f"Note {spec.trial_id}: " if world.level and stages[-1] == "verdict" else answer(spec)

    monkeypatch.setattr(Grid, "run", noted)
    monkeypatch.setattr(stand_in, "_answer", answered)
    return world


def compared(world, *settings, **options):
    return world.run("compare", *PAIR, *settings, **{"after": "better", **options})


def command(world, *arguments):
    world.lift()
    return CliRunner().invoke(app, [*arguments, "--store", str(world.store)], catch_exceptions=False)


def refusal(world, *arguments):
    bill = world.bill
    with pytest.raises(InputError) as refused:
        command(world, "verdict", *arguments)
    assert world.bill == bill
    return str(refused.value)


def stored(world, kind, run_id):
    with Store(world.store) as store:
        return store.get(kind, run_id)


def test_a_top_up_proves_a_finalist_for_new_trials_alone_and_everything_then_agrees(world, monkeypatch, tmp_path):
    first = world.run("optimize", *SEARCH)
    out = Path(first.out_dir)
    assert (first.verdict.outcome, first.adopted) == ("inconclusive", False) and first.finalist != first.original
    bill, calls, world.level = world.bill, world.calls.copy(), False

    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    result = world.top_up(25)
    monkeypatch.chdir(tmp_path)

    added, paid = world.calls["agent"] - calls["agent"], world.bill - bill
    assert (result.verdict.outcome, result.verdict.looks, result.adopted) == ("improved", 2, True)
    assert 15 < paid <= 25 and result.spent_now_usd == pytest.approx(paid, abs=1e-4)
    assert result.cost_usd == pytest.approx(world.bill, abs=1e-4)
    assert world.calls["reflection"] == calls["reflection"] and max(world.finished.values()) == 1
    assert (result.trials.executed, result.trials.total) == (added, first.trials.total + added)
    assert result.before.runs + result.after.runs == first.before.runs + first.after.runs + added
    assert sum(each.runs for each in result.findings if each.side == "after") == result.after.runs
    with Store(world.store) as store:
        assert len(trial_entries(store, result.run_id)) == result.trials.total
    assert stored(world, OptimizeResult, result.run_id) == result
    assert OptimizeResult.model_validate_json((out / "benchmark.json").read_text()) == result
    finalist = result.candidate(result.finalist).text
    assert (out / "SKILL.md").read_text() == finalist and not (out / "SKILL.candidate.md").exists()

    bill = world.bill
    assert world.run("optimize", *SEARCH).verdict == result.verdict
    shown = json.loads(command(world, "verdict", "--json").stdout)
    assert (shown["verdict"], shown["spent_now_usd"]) == (result.verdict.model_dump(mode="json"), 0)
    assert "Verdict: improved" in command(world, "verdict", result.run_id[:6]).stdout
    versions = json.loads(command(world, "history", "--json").stdout)["versions"]
    assert [each["verdict"]["looks"] for each in versions if each["status"] == "finalist"] == [2]
    assert "already improved" in refusal(world, "--more", "5")
    assert command(world, "apply").exit_code == 0 and (world.root / "writer/SKILL.md").read_text() == finalist
    assert world.bill == bill


def test_every_later_test_on_the_same_tasks_counts_the_top_ups(world):
    search = world.run("optimize", *SEARCH)

    def top_up(run):
        return world.top_up(2.5, run.run_id).verdict.look_sizes[-1].test

    assert top_up(search) == 2
    retest = compared(world, after="writer_Optimized/SKILL.candidate.md")
    assert retest.verdict.attempt == 3
    assert (top_up(search), top_up(retest)) == (4, 5)
    assert world.run("optimize", *SEARCH, "search.seed=1").verdict.attempt == 6


@pytest.mark.slow
def test_a_gain_that_a_top_up_of_a_retest_proves_can_be_applied(world):
    world.run("optimize", *SEARCH)
    compared(world, after="writer_Optimized/SKILL.candidate.md")
    world.level = False
    proven = world.top_up(25).verdict
    assert proven.outcome == "improved" and proven.summary in " ".join(command(world, "apply").stdout.split())


def test_a_comparison_of_two_models_is_topped_up_with_both_and_its_folder_follows(world):
    other = "anthropic/claude-haiku-4-5"
    first = compared(world, set_b=[f"runner.model={other}"], out="measured")
    shutil.rmtree(world.root / "better")  # the store has what it changes
    advised = re.search(r"--more (\S+)", refusal(world, "--more", "0.01").partition("advised")[2])[1].rstrip(".")

    result = CompareResult.model_validate_json(command(world, "verdict", "--more", f"${advised}", "--json").stdout)

    assert (result.run_id, result.verdict.looks, result.models["agent_b"]) == (first.run_id, 2, other)
    assert result.before.runs == result.after.runs > first.after.runs
    assert set(result.resolved_models) == {"agent", "agent_b", "judge"} and max(world.finished.values()) == 1
    assert CompareResult.model_validate_json((world.root / "measured/result.json").read_text()) == result


def test_repeating_a_comparison_shows_its_top_up_and_keeps_it(world):
    compared(world)
    result, bill = world.top_up(3), world.bill

    again = compared(world, "scoring.findings_weight=0.1", out="measured")

    assert (again.verdict, again.spent_now_usd, world.bill) == (result.verdict, 0, bill)
    assert stored(world, CompareResult, result.run_id) == result
    assert json.loads((world.root / "measured/result.json").read_text())["verdict"]["looks"] == 2


@pytest.mark.slow
def test_a_regression_that_a_top_up_confirms_exits_1(world):
    shutil.copy(world.root / "better/SKILL.md", world.root / "writer")
    (world.root / "better/SKILL.md").write_text(SKILL)
    compared(world)
    world.level = False
    assert command(world, "verdict", "--more", "12").exit_code == command(world, "verdict").exit_code == 1
    assert "already regressed" in refusal(world, "--more", "5")


@pytest.mark.slow
def test_a_stopped_top_up_resumes_with_its_size_and_number(world):
    compared(world)
    shutil.copytree(world.store, world.root / "copy")
    world.level = False
    unbroken = world.top_up(3, faults=Faults(kill_at_write=10**9))  # only to count them
    writes = next(world.writes)
    stops = [(Faults(usage_limit_at=7), InfrastructureError)]
    stops += [(Faults(kill_at_write=write), Killed) for write in (0, writes // 2, writes - 2)]
    for faults, error in stops:
        shutil.rmtree(world.store)
        shutil.copytree(world.root / "copy", world.store)
        world.finished.clear()
        with pytest.raises(error):
            world.top_up(3, faults=faults)
        assert "--more 3" in refusal(world, "--more", "2")
        assert "unfinished top-up" in command(world, "verdict").stderr

        result = world.top_up(5)

        assert (result.verdict, result.trials.total) == (unbroken.verdict, unbroken.trials.total)
        assert sum(count > 1 for count in world.finished.values()) == 0


def test_a_top_up_waits_out_a_usage_limit_if_asked(world):
    first = compared(world)
    world.level = False

    result = world.top_up(3, faults=Faults(usage_limit_at=7), wait=True)

    assert world.now > world.limited_until > 0
    assert (result.verdict.looks, result.trials.skipped) == (2, 0) and result.trials.total > first.trials.total


def test_an_undecided_top_up_exits_3_and_is_finished_by_repeating_it(world):
    first = compared(world)
    world.level, seen = False, []

    def unreadable(prompt):
        seen.extend([prompt] * (prompt not in seen))
        return seen.index(prompt) % 4 == 0 and seen.index(prompt) < 80 and "did-" in prompt

    stuck = world.top_up(4, faults=Faults(unreadable=unreadable))
    assert stuck.verdict.undecided and f"verdict {first.run_id} --more 4`" in stuck.verdict.next_step
    assert command(world, "verdict").exit_code == 3
    plan = stored(world, TopUp, first.run_id)

    result = world.top_up(4)

    assert (result.verdict.undecided, result.verdict.looks, result.trials.skipped) == (False, 2, 0)
    assert stored(world, TopUp, first.run_id) == plan.model_copy(update={"done": True})
    assert result.verdict.look_sizes[-1].test == 2 and max(world.finished.values()) == 1
    assert world.calls["agent"] == result.trials.total <= first.trials.total + plan.trials
    assert result.cost_usd == pytest.approx(world.bill, abs=1e-4)


def test_trials_that_have_become_dearer_stop_at_the_amount_and_a_higher_one_finishes_them(world):
    first = compared(world)
    bill, world.agent_usd, world.level = world.bill, (0.28, 0.29), False
    short = world.top_up(4)
    assert short.verdict.undecided and world.bill - bill <= 4
    plan = stored(world, TopUp, first.run_id)

    result = world.top_up(float(re.search(r"--more (\d+)`", short.verdict.next_step)[1]))

    assert (result.verdict.looks, result.verdict.undecided, result.trials.skipped) == (2, False, 0)
    assert short.trials.total <= result.trials.total <= first.trials.total + plan.trials


def test_amounts_that_cannot_work_are_refused_and_the_smallest_that_is_named_works(world):
    first = compared(world)
    for amount in ("0", "-1", "nan", "inf", "five", ""):
        assert "a number above 0" in refusal(world, "--more", amount)
    smallest = float(re.search(r"pass --more (\S+) or more", refusal(world, "--more", "0.2"))[1])
    assert "too little" in refusal(world, "--more", f"{smallest - 0.01:.2f}")
    assert stored(world, TopUp, first.run_id) is None

    result = world.top_up(smallest)

    assert result.trials.executed == 8 and result.spent_now_usd <= smallest


def test_runs_without_an_open_verdict_are_refused(world):
    world.run("evaluate", "optimization.runs_per_task=1")
    assert "is an eval" in refusal(world, "--more", "5")
    with pytest.raises(InfrastructureError):
        compared(world, faults=Faults(usage_limit_at=3))
    assert "has not finished" in refusal(world, "--more", "5")

    result = compared(world)
    result.verdict.undecided = True
    with Store(world.store) as store:
        store.put(result.run_id, result)
    assert "Repeat its command first" in refusal(world, "--more", "5")
    world.run("optimize", *SEARCH, "skillopt.max_iterations=0")
    assert "is the original" in refusal(world, "--more", "5")


def test_whatever_is_not_the_runs_is_named_before_anything_is_spent(world):
    config = world.root / "skillopt.yaml"
    config.write_text("runner:\n  max_turns: 9\n  env: {SHOP: north}\noptimization: {trial_timeout: 1800}\n")
    first = compared(world)
    changes = [
        ("writer/SKILL.md", "Write the note", "Write a note", "A has changed since (SKILL.md)"),
        ("better/SKILL.md", "greet", "wave", "B has changed since (SKILL.md)"),
        ("writer/evals/evals.json", "Write note 2", "Write memo 2", "tasks have changed since: note-2"),
        ("writer/evals/evals.json", "note-3", "memo-3", "its task note-3 matches no task"),
        ("skillopt.yaml", "max_turns: 9", "max_turns: 8", "had runner.max_turns=9, and it is now 8"),
        ("skillopt.yaml", "runner:", "judge: {model: openai/gpt-4o}\nrunner:", f"had judge.model={MODEL}"),
        ("skillopt.yaml", "north", "south", "the value of runner.env.SHOP"),
    ]
    for name, old, new, named in changes:
        text = (world.root / name).read_text()
        (world.root / name).write_text(text.replace(old, new))
        assert named in refusal(world, "--more", "5")
        (world.root / name).write_text(text)
    assert stored(world, TopUp, first.run_id) is None
    assert world.top_up(3).verdict.looks == 2


def test_a_secret_that_came_from_set_is_not_stored_and_is_passed_again(world):
    secret = "runner.env.TOKEN=hunter2-hunter2"
    compared(world, secret, set_b=["runner.api_base=http://me:hunter2@127.0.0.1:9"])
    assert "runner.env.TOKEN" in refusal(world, "--more", "3")
    assert "its cap from --more" in refusal(world, "--more", "3", "--set", "budget.max_usd=50")
    assert world.top_up(3, overrides=[secret]).verdict.looks == 2
    assert not any(b"hunter2" in file.read_bytes() for file in world.store.glob("store.db*"))


def test_a_run_keeps_its_findings_weight_and_follows_a_project_that_was_copied(world, tmp_path_factory):
    first = compared(world, "scoring.findings_weight=0", out="measured")
    here, there = world.root, shutil.copytree(world.root, tmp_path_factory.mktemp("moved") / "project")
    with Store(there / "store") as store:  # as a repeated command with the default weight would leave it
        run = store.get(RunRecord, first.run_id)
        scoring = run.config.scoring.model_copy(update={"findings_weight": None})
        store.put(run.run_id, run.model_copy(update={"config": run.config.model_copy(update={"scoring": scoring})}))
    world.store = there / "store"

    result = world.top_up(3)

    assert result.verdict.before == first.verdict.before > 0.2
    looks = [json.loads((root / "measured/result.json").read_text())["verdict"]["looks"] for root in (here, there)]
    assert looks == [1, 2]
