"""What must be settled before Ray starts or a model is called."""

import json
import re
import subprocess
import sys

import pytest

from skillopt.config.settings import FarmConfig
from skillopt.farm.farm import Farm
from skillopt.workflows.forecast import require_budget, unspent_ledger
from skillopt.workflows.inputs import load_inputs
from skillopt.workflows.precedent import Precedent
from tests.support.project import make_project, snapshot
from tests.support.user_files import refusal_of


def refusal(project, *command):
    before = snapshot(project.root)
    found = project.run(*command, expect=2)
    assert found.stdout == ""
    assert found.stderr.startswith("error: ") and "Traceback" not in found.stderr
    assert snapshot(project.root) == before  # not even a store
    return found.stderr


def test_a_mistyped_key(tmp_path):
    project = make_project(tmp_path, settings={"optimization": {"runs_per_tsak": 3}})
    message = refusal(project, "skillopt-run")
    assert "config.yaml" in message and "runs_per_task" in message


def test_a_missing_file(tmp_path):
    assert "nowhere.json" in refusal(make_project(tmp_path), "skillopt-run", "--evals", "nowhere.json")


def test_a_task_without_a_prompt(tmp_path):
    project = make_project(tmp_path)
    (project.skill / "evals/evals.json").write_text(json.dumps({"evals": [{"name": "mute", "expectations": ["x"]}]}))
    message = refusal(project, "skillopt", "eval")
    assert "mute" in message and "prompt" in message


@pytest.mark.parametrize("limit", ["budget.max_trials=3", "budget.max_usd=0.2"])
def test_a_budget_that_cannot_cover_baseline_one_proposal_and_verdict(tmp_path, limit):
    message = refusal(make_project(tmp_path, tasks=4), "skillopt-run", "--set", limit)
    assert "a baseline, one proposal and the verdict" in message and limit.split("=")[0] in message


@pytest.mark.parametrize("out", [".", "greeter", "greeter/new", "notes"])
def test_an_output_folder_that_would_touch_the_users_files(tmp_path, out):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/mine.txt").write_text("mine")
    assert "--out" in refusal(make_project(tmp_path), "skillopt-run", "--out", out)


def test_a_dry_run_needs_no_credentials_and_writes_nothing(tmp_path):
    project = make_project(tmp_path, tasks=4, judged=True)
    project.env["ANTHROPIC_API_KEY"] = ""
    before = snapshot(tmp_path)
    plan = project.json("skillopt-run", "--dry-run")
    assert 0 < plan["estimated_cost_usd"] <= plan["max_usd"] == 20
    assert plan["trials"]["search"] > 0 and plan["trials"]["verdict"] > 0
    assert 0 < plan["detectable_gain"] < 1
    assert snapshot(tmp_path) == before


def test_a_dry_run_calls_an_unknown_price_unknown(tmp_path):
    project = make_project(tmp_path, judged=True, settings={"judge": {"model": "openai/home-made"}})
    assert "Estimated cost: unknown" in project.run("skillopt-run", "--dry-run").stdout


def test_help_imports_nothing_slow():
    program = "import sys, skillopt.cli.app; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"ray", "mlflow", "litellm", "gepa", "pyarrow", "numpy", "pydantic", "aiohttp", "yaml"}


@pytest.mark.slow
def test_the_cap_that_a_refusal_advises_is_the_smallest_that_works(tmp_path):
    project = make_project(tmp_path, tasks=4, judged=True)
    advised = int(re.search(r"budget.max_usd=(\d+)", refusal(project, "skillopt-run", "--set", "budget.max_usd=1"))[1])
    project.run("skillopt-run", "--dry-run", "--set", f"budget.max_usd={advised}")
    refusal(project, "skillopt-run", "--dry-run", "--set", f"budget.max_usd={advised - 1}")


@pytest.mark.parametrize(
    "command",
    [
        "check",
        pytest.param("run --dry-run", marks=pytest.mark.slow),
        pytest.param("eval --dry-run", marks=pytest.mark.slow),
        pytest.param("compare greeter greeter --dry-run", marks=pytest.mark.slow),
    ],
)
def test_a_project_that_is_too_large_is_refused_before_the_run(tmp_path, command):
    project = make_project(tmp_path / "work")
    (tmp_path / "large/data").mkdir(parents=True)
    with (tmp_path / "large/data/dump").open("wb") as sparse:
        sparse.truncate(2 << 30)
    message = refusal(project, "skillopt", *command.split(), "--project-root", tmp_path / "large")
    assert "1,024 MB" in message and "data has the most" in message


def test_a_cap_is_advised_for_any_number_of_trials(tmp_path):
    inputs = load_inputs(make_project(tmp_path).skill, overrides=["judge.model=none"])
    ledger = unspent_ledger("eval", inputs)
    message = refusal_of(require_budget, "eval", inputs, Precedent(), 10**12, "these")
    assert int(re.search(r"budget.max_usd=(\d+)", message)[1]) == pytest.approx(10**12 * ledger.expected.trial)


def test_an_allowance_over_the_cap_is_named_as_the_cause(tmp_path):
    inputs = load_inputs(make_project(tmp_path).skill, overrides=["budget.trial_usd=50"])
    assert "budget.trial_usd ($50)" in refusal_of(require_budget, "eval", inputs, Precedent(), 1, "these")


def test_more_slots_than_a_machine_can_hold_are_for_a_cluster(monkeypatch):
    monkeypatch.delitem(sys.modules, "ray", raising=False)  # another test may have joined one
    assert "farm.slots" in refusal_of(Farm, FarmConfig(slots=10**9), [], None)
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:9")
    assert Farm(FarmConfig(slots=10**9), [], None).known_slots == 10**9


def test_slips_in_the_settings_show_in_check(tmp_path):
    project = make_project(tmp_path)
    assert "claude-cli/sonnet" in refusal(project, "skillopt", "check", "--set", "judge.model=sonnet")
    warnings = " ".join(project.json("skillopt", "check", "--set", "runner.tools=Raed,WebFetch")["warnings"])
    assert "`Raed` meant to be `Read`" in warnings and "lacks Skill" in warnings and "WebFetch" not in warnings


def test_a_config_in_the_skills_folder_is_read_from_there_and_named_from_elsewhere(tmp_path, monkeypatch):
    skill = make_project(tmp_path / "project").skill
    (skill / "skillopt.yaml").write_text("budget: {max_usd: 2}")
    monkeypatch.chdir(tmp_path)
    assert any("is not read" in warning for warning in load_inputs(skill).warnings)
    monkeypatch.chdir(skill)
    assert load_inputs().config.budget.max_usd == 2
