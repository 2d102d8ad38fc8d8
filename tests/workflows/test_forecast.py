"""Plans from what the store has measured, in the real workflows with a stand-in for the farm and the models."""

import json
import re
import shlex
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from skillopt.cli.app import app
from skillopt.core.errors import InputError
from skillopt.measure.paired import ASSUMED_NOISE, pooled_variance
from skillopt.report.stored import trial_entries
from skillopt.store.store import Store
from tests.support.project import SKILL, snapshot
from tests.support.world import HABITS, SETTINGS, Faults, Killed, World

EVERYTHING = " ".join(f"did-{habit}" for habit in HABITS)


@pytest.fixture
def world(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skillopt.workflows.optimize.write_output", lambda *_: None)
    world = World(monkeypatch, tmp_path)
    world.agent_usd, world.judge_usd = (0.3, 0.6), 0.05
    return world


@pytest.fixture(params=["with a credential", "without"])
def dry_run(request, world, monkeypatch):
    def dry_run(*words, settings=()):
        with monkeypatch.context() as patch:
            if request.param == "without":
                patch.setattr("skillopt.agents.chat.provider_credentials", Mock(side_effect=InputError("None.")))
            before = snapshot(world.root)
            found = planned(world, *words, settings=settings)
        assert snapshot(world.root) == before
        assert found["stored"]["confirmed"] == (request.param != "without")
        return found

    return dry_run


def command(world, *words, settings=()):
    sets = [part for setting in (*SETTINGS, *settings) for part in ("--set", setting)]
    done = CliRunner().invoke(app, [*words, *sets, "--store", str(world.store)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def planned(world, *words, settings=()):
    return json.loads(command(world, *words, "--dry-run", "--json", settings=settings).stdout)


def bill_of(world, *arguments, **options):
    before = world.bill
    world.run(*arguments, **options)
    return world.bill - before


def test_with_nothing_stored_it_names_first_trials_and_then_plans_from_them(world):
    typical = planned(world, "run", "writer")
    low, high = typical["usd_per_trial_range"]
    assert (typical["measured"]["trials"], typical["noise"], typical["quality"]) == (0, ASSUMED_NOISE, None)
    assert low < typical["usd_per_trial"] < 0.5 <= high
    assert "a typical figure, since none is stored" in command(world, "run", "writer", "--dry-run").stdout
    assert not world.store.exists()

    first = json.loads(CliRunner().invoke(app, [*shlex.split(typical["first_trials"]["command"])[1:], "--json"]).stdout)
    found = planned(world, "run", "writer")

    assert found["measured"]["trials"] == typical["first_trials"]["trials"] == 8
    assert found["stored"]["trials"] == 4  # a race starts with one run of each task
    assert found["usd_per_trial"] == pytest.approx(world.bill / 8, abs=0.001)
    assert found["quality"] == pytest.approx(first["quality"])
    with Store(world.store) as store:
        entries = trial_entries(store, first["run_id"])
    variance, repeats = pooled_variance([e.quality for e in entries if e.task == t["name"]] for t in first["tasks"])
    assert found["noise"] == pytest.approx(((variance * repeats + ASSUMED_NOISE**2) / (repeats + 1)) ** 0.5, abs=1e-4)
    assert sum(found["trials"].values()) <= 20 / found["usd_per_trial"] < sum(typical["trials"].values())
    assert 0 < found["edits"] <= typical["edits"] and found["first_trials"] is None
    assert "measured on 8 stored trials of a scripted model" in command(world, "run", "writer", "--dry-run").stdout


def test_an_eval_is_priced_without_the_trials_that_it_reuses(world, dry_run):
    world.run("evaluate")
    more = "optimization.runs_per_task=4"
    found = dry_run("eval", "writer", settings=[more])
    assert (found["trials"], found["stored"]["trials"], found["stored"]["run_id"]) == ({"skill": 16}, 8, None)
    assert found["estimated_cost_usd"] == pytest.approx(bill_of(world, "evaluate", more), rel=0.2)
    assert dry_run("eval", "writer", settings=[more])["estimated_cost_usd"] == 0
    assert dry_run("eval", "writer", "--fresh")["estimated_cost_usd"] == pytest.approx(8 * 0.5, rel=0.2)


def test_a_half_finished_run_is_subtracted_and_a_finished_one_is_free(world, dry_run):
    with pytest.raises(Killed):
        world.run("compare", "optimization.runs_per_task=3", faults=Faults(kill_at_write=120))
    words, settings = ("compare", "writer", "writer"), ["optimization.runs_per_task=3"]
    half = dry_run(*words, settings=settings)
    assert 0 < half["stored"]["trials"] < 24 and half["stored"]["run_id"] and not half["stored"]["finished"]
    assert half["estimated_cost_usd"] == pytest.approx(
        (24 - half["stored"]["trials"]) * half["usd_per_trial"], abs=0.01
    )
    assert 0 < half["detectable_gain"] < 1

    world.run("compare", *settings)
    whole = dry_run(*words, settings=settings)
    assert (whole["stored"]["finished"], whole["estimated_cost_usd"], whole["estimated_seconds"]) == (True, 0, 0)
    assert dry_run(*words, settings=["optimization.runs_per_task=2"])["estimated_cost_usd"] > 6


def test_a_run_is_priced_from_first_trials_and_is_free_once_it_has_finished(world):
    world.run("evaluate")
    found = planned(world, "run", "writer")
    done = command(world, "run", "writer", "--json")
    result = json.loads(done.stdout)

    assert result["verdict"]["runs_per_task"]
    assert found["estimated_cost_usd"] == pytest.approx(result["spent_now_usd"], rel=0.2)
    assert done.stderr.count("Plan, from 8 trials") == 1
    assert done.stderr.index("Plan, from") < done.stderr.index("baseline")
    again = planned(world, "run", "writer")
    assert (again["estimated_cost_usd"], again["stored"]["run_id"]) == (0, result["run_id"])
    assert (again["usd_per_reflection"], again["measured"]["reflections"]) == (0.06, world.calls["reflection"])
    assert planned(world, "run", "writer", settings=["search.seed=1"])["estimated_cost_usd"] > 10


def test_trials_of_another_agent_or_from_before_a_fresh_start_or_of_a_script_do_not_count(world, monkeypatch):
    world.run("evaluate")
    other = planned(world, "run", "writer", settings=["runner.model=anthropic/claude-haiku-4-5"])
    world.agent_usd = (0.1, 0.1)
    world.run("evaluate", fresh=True)
    assert planned(world, "run", "writer")["usd_per_trial"] == 0.15
    monkeypatch.delenv("SKILLOPT_SCRIPTED")
    for found in (other, planned(world, "run", "writer")):
        assert (found["measured"]["trials"], found["stored"]["trials"]) == (0, 0)
        assert found["usd_per_trial"] < 0.2


def test_changed_criteria_cost_a_judgment_and_a_changed_skill_keeps_only_the_price(world, dry_run):
    world.run("evaluate")
    evals = world.root / "writer/evals/evals.json"
    evals.write_text(evals.read_text().replace("It does greet", "It does sign"))
    found = dry_run("eval", "writer")
    assert found["stored"]["unjudged"] == 4
    assert found["estimated_cost_usd"] == pytest.approx(4 * world.judge_usd)

    (skill := world.root / "writer/SKILL.md").write_text(skill.read_text() + "- Be brief.\n")
    found = dry_run("eval", "writer")
    assert (found["measured"]["trials"], found["stored"]["trials"], found["quality"]) == (8, 0, None)


def test_a_changed_file_of_a_task_is_seen_and_a_damaged_store_is_left_out(world):
    evals = world.root / "writer/evals/evals.json"
    suite = json.loads(evals.read_text())
    suite["evals"][0]["files"] = ["evals/notes.txt"]
    evals.write_text(json.dumps(suite))
    (notes := world.root / "writer/evals/notes.txt").write_text("one")
    world.run("evaluate")
    notes.write_text("two")
    stored = planned(world, "eval", "writer")["stored"]
    assert (stored["trials"], stored["finished"]) == (6, False)

    (world.store / "store.db").write_bytes(b"no database" * 100)
    assert "The store could not be read" in planned(world, "eval", "writer")["warnings"][-1]


def test_a_refusal_goes_by_measured_prices_and_advises_the_smallest_cap(world):
    planned(world, "run", "writer", settings=["budget.max_usd=8"])
    world.run("evaluate")
    bill = world.bill
    with pytest.raises(InputError, match=r"at \$0\.[45]\d\d each, as measured on 8 stored trials") as refused:
        world.run("optimize", "budget.max_usd=8")
    assert world.bill == bill
    shutil.copytree(world.store, world.root / ".skillopt")
    sets = [part for setting in (*SETTINGS, "budget.max_usd=8") for part in ("--set", setting)]
    assert "as measured" in CliRunner().invoke(app, ["check", "writer", *sets]).output

    cap = int(re.search(r"budget.max_usd=(\d+)", str(refused.value))[1])
    planned(world, "run", "writer", settings=[f"budget.max_usd={cap}"])
    with pytest.raises(InputError, match=f"budget.max_usd={cap} or more"):
        planned(world, "run", "writer", settings=[f"budget.max_usd={cap - 1}"])


def test_a_run_says_after_its_baseline_that_no_verdict_fits_and_is_not_refused_when_repeated(world):
    done = command(world, "run", "writer", "--json", settings=["budget.max_usd=7"])
    (warning,) = [each for each in json.loads(done.stdout)["warnings"] if "too few for an edit and a verdict" in each]
    assert done.stderr.count(warning) == 1
    assert done.stderr.index("baseline") < done.stderr.index("Plan, from") < done.stderr.index("The search ended")
    assert bill_of(world, "optimize", "budget.max_usd=7") == 0

    advised = planned(world, "run", "writer", settings=[re.search(r"budget.max_usd=\d+", warning)[0]])
    assert advised["detectable_gain"] <= 1 - advised["quality"]


def test_a_gain_too_small_for_the_budget_is_warned_of_with_the_cap_that_would_do(world, monkeypatch):
    monkeypatch.setattr("tests.support.world._answer", lambda spec: f"{spec.trial_id} {EVERYTHING}")
    first = world.run("evaluate")
    found = planned(world, "run", "writer", settings=["scoring.findings_weight=0.6"])
    assert 1 - found["quality"] == pytest.approx((1 - first.quality) * 0.4 / 0.25), "rescored"

    (warning,) = [each for each in found["warnings"] if "unlikely to prove anything" in each]
    cap = re.search(r"for about \$[\d.]+: pass --set (budget.max_usd=\d+)", warning)[1]
    advised = planned(world, "run", "writer", settings=["scoring.findings_weight=0.6", cap])
    assert found["detectable_gain"] > 1 - found["quality"] >= advised["detectable_gain"]
    assert not any("prove" in each for each in advised["warnings"])


def test_full_marks_are_warned_of_before_spending_and_the_result_is_the_same_without_the_store(world, monkeypatch):
    monkeypatch.setattr("tests.support.world._answer", lambda spec: f"{spec.trial_id} {EVERYTHING} polish")
    alone = world.run("optimize").warnings
    done = command(world, "run", "writer", "--json", settings=["search.seed=1"])
    assert done.stderr.count("draft-tasks --harder") == 1
    assert done.stderr.index("leaves no room") < done.stderr.index("baseline")
    assert [each for each in json.loads(done.stdout)["warnings"] if "no room" in each] == alone[-1:]


def test_a_comparison_is_sized_by_stored_prices_and_keeps_its_size_when_they_change(world):
    typical = planned(world, "compare", "writer", "writer")["trials"]
    world.run("evaluate")
    measured = planned(world, "compare", "writer", "writer")["trials"]
    assert sum(measured.values()) * 0.5 < 20 < sum(typical.values()) * 0.5
    with pytest.raises(Killed):
        world.run("compare", faults=Faults(kill_at_write=40))

    world.agent_usd = (0.01, 0.01)
    world.run("evaluate", "optimization.runs_per_task=6")

    assert planned(world, "compare", "writer", "writer")["trials"] == measured
    assert world.run("compare").verdict.runs_per_task * 4 == measured["after"]


@pytest.mark.parametrize("release", ["format_1", "format_2"])
def test_an_earlier_releases_store_is_read_with_no_credential_and_not_migrated(release, tmp_path, monkeypatch):
    root = shutil.copytree(Path(__file__).parents[1] / "compatibility" / release, tmp_path / "project")
    (root / ".skillopt").mkdir()
    shutil.copy(root / "store.db", root / ".skillopt")
    (root / "greeter/SKILL.md").write_text(SKILL)
    monkeypatch.chdir(root)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    before = snapshot(root)

    found = json.loads(CliRunner().invoke(app, ["run", "--dry-run", "--json"], catch_exceptions=False).stdout)

    assert (found["estimated_cost_usd"], found["stored"]["finished"], found["stored"]["confirmed"]) == (0, True, False)
    assert found["measured"]["trials"] > 0
    assert snapshot(root) == before
