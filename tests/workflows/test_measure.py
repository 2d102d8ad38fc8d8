"""`skillopt eval` and `skillopt compare`, with the real CLI and a scripted model."""

import json
import shutil

import pytest

from skillopt.core.results import OptimizeResult
from skillopt.demo.server import ModelServer, Step
from skillopt.store.store import Store
from tests.support.project import RULE, SKILL, Project, make_project, script, served_by


@pytest.fixture
def server():
    with ModelServer(script) as running:
        yield running


def test_eval_scores_gates_and_regrades_without_running_again_or_starting_ray(tmp_path, server):
    project = make_project(tmp_path, server)
    result = project.json("skillopt", "eval", "--min-score", "0.5", expect=1)
    assert result["quality"] == 0
    assert [(task["name"], task["n"], task["mean"]) for task in result["tasks"]] == [
        ("greet-0", 2, 0),
        ("greet-1", 2, 0),
    ]
    assert result["trials"] == {"total": 4, "executed": 4, "reused": 0, "skipped": 0}
    assert result["cost_usd"] == pytest.approx(server.count * 0.0025)

    calls, evals = server.count, project.skill / "evals/evals.json"
    evals.write_text(evals.read_text().replace("Kind regards", "Hello"))
    project.env["RAY_ADDRESS"] = "127.0.0.1:9"  # a command that needed Ray would fail to join this
    result = project.json("skillopt", "eval", "--min-score", "1", "--set", "farm.slots=")
    assert (result["quality"], result["trials"]["reused"], server.count) == (1, 4, calls)


@pytest.mark.slow
def test_a_higher_cap_runs_again_only_the_agents_that_ran_out_of_their_allowance(tmp_path):
    def dear_first_task(request):
        if "number 0" in request.text and request.turn < 2:
            return Step(tool="Glob", input={"pattern": "*"}, input_tokens=100_000)
        return "Kind regards"

    def evaluate(cap):
        result = project.json("skillopt", "eval", "--set", f"budget.max_usd={cap}")
        return [task["mean"] for task in result["tasks"]], result["trials"]["executed"]

    with ModelServer(dear_first_task) as server:
        project = make_project(tmp_path, server, settings={"optimization": {"runs_per_task": 1}})
        assert evaluate(1) == ([0, 1], 2)
        assert evaluate(20) == ([1, 1], 1)
        assert evaluate(20) == ([1, 1], 0)
        assert evaluate(1) == ([0, 1], 0)


@pytest.mark.slow
def test_eval_against_no_skill_with_trigger_cases(tmp_path, server):
    project = make_project(tmp_path, server, settings={"optimization": {"runs_per_task": 3}})
    (project.skill / "SKILL.md").write_text(SKILL + RULE + "\n")
    evals = json.loads((project.skill / "evals/evals.json").read_text())
    evals["evals"].append({"name": "off-topic", "prompt": "What is 2 + 2?", "should_trigger": False})
    (project.skill / "evals/evals.json").write_text(json.dumps(evals))

    result = project.json("skillopt", "eval", "--vs-no-skill", "--out", "measured")
    verdict = result["vs_no_skill"]
    assert (verdict["outcome"], verdict["before"], verdict["after"]) == ("improved", 0, 1)
    assert result["triggers"] == {"off-topic": 1}  # this agent loads the skill whatever it is asked
    assert {task["name"]: task["mean"] for task in result["tasks"]} == {"greet-0": 1, "greet-1": 1, "off-topic": 0}
    assert result["trials"]["total"] == 15
    assert json.loads((tmp_path / "measured/result.json").read_text()) == result


@pytest.mark.slow
def test_a_skill_compared_with_itself_gets_two_sets_of_fresh_runs_and_no_gain(tmp_path, server):
    project = make_project(tmp_path, server, settings={"optimization": {"runs_per_task": 2}})
    result = project.json("skillopt", "compare", "greeter", "greeter/SKILL.md")
    assert (result["verdict"]["outcome"], result["verdict"]["gain"]) == ("inconclusive", 0)
    assert any("identical" in warning for warning in result["warnings"])
    assert len({request.session_id for request in server.requests}) == result["trials"]["executed"] == 8


@pytest.mark.slow
def test_compare_exits_1_on_a_regression(tmp_path, server):
    project = make_project(tmp_path, server, settings={"optimization": {"runs_per_task": 4}})
    (project.skill / "SKILL.md").write_text(SKILL + RULE + "\n")
    (tmp_path / "shorter.md").write_text(SKILL)
    printed = project.run("skillopt", "compare", "greeter", "shorter.md", expect=1)
    assert "Verdict: regressed" in printed.stdout and "-1.00" in printed.stdout


@pytest.mark.slow
def test_a_comparison_can_prove_an_inconclusive_finalist_at_a_stricter_level(finished_run, tmp_path, server):
    project = Project(shutil.copytree(finished_run.root, tmp_path / "copy"), served_by(server))
    with Store(project.store) as store:
        result = store.get(OptimizeResult, project.benchmark()["run_id"])
        result.verdict.outcome = "inconclusive"
        store.put(result.run_id, result)
    project.run("skillopt", "apply", expect=1)

    again = project.json("skillopt", "compare", "greeter", "greeter_Optimized", "--set", "optimization.runs_per_task=3")
    assert (again["verdict"]["outcome"], again["verdict"]["alpha"]) == ("improved", 0.05 / 4)
    assert again["verdict"]["summary"] in project.run("skillopt", "apply").stdout
    assert RULE in (project.skill / "SKILL.md").read_text()
