"""`skillopt verdict --more` with the real CLI, Ray and MLflow, and on a store of the first release."""

import json
import shutil
from pathlib import Path

import pytest

from skillopt.core.errors import InputError
from skillopt.core.results import CompareResult, OptimizeResult
from skillopt.demo.server import ModelServer
from skillopt.store.store import Store
from tests.compatibility.test_stored import CLI_VERSION
from tests.support.mlflow_reader import Mirrored
from tests.support.project import DIMENSIONS, RULE, SKILL, Project, make_project, script
from tests.support.world import World

FIRST_RELEASE = Path(__file__).parent.parent / "compatibility/format_1"
GRADES = {
    "findings": [{"number": 1, "met": True, "evidence": "Scripted."}],
    "dimensions": [{"name": name, "score": 4, "reason": "Scripted."} for name in DIMENSIONS],
}


@pytest.mark.slow
def test_a_comparison_is_topped_up_from_another_folder(tmp_path):
    heeds_the_rule = False

    def model(request):
        return script(request) if heeds_the_rule or request.turn == 0 else "Hello."

    with ModelServer(model) as server:
        uri, root = f"sqlite:///{tmp_path}/mlflow.db", tmp_path / "project"
        settings = {"optimization": {"runs_per_task": 2}, "mlflow": {"tracking_uri": uri}, "project_root": "shop"}
        project = make_project(root, server, settings=settings)
        (root / "polite.md").write_text(SKILL + RULE + "\n")
        (root / "shop").mkdir()
        (root / "shop/prices.txt").write_text("tea 3\n")
        compare = ("skillopt", "compare", "greeter", "polite.md", "--out", "measured")
        first = project.json(*compare)
        assert first["verdict"]["outcome"] == "inconclusive"

        elsewhere, heeds_the_rule = Project(tmp_path, project.env), True
        usd = round(first["cost_usd"] * 4, 2)
        verdict = ("skillopt", "verdict", "--store", project.store, "--more", usd)
        (root / "shop/prices.txt").write_text("tea 4\n")
        assert "the project's files" in elsewhere.run(*verdict, expect=2).stderr
        (root / "shop/prices.txt").write_text("tea 3\n")
        result = elsewhere.json(*verdict)

        assert (result["verdict"]["outcome"], result["verdict"]["looks"]) == ("improved", 2)
        assert len({request.session_id for request in server.requests}) == result["trials"]["total"]
        assert result["trials"]["reused"] == first["trials"]["total"]
        assert json.loads((root / "measured/result.json").read_text()) == result
        assert "improved" in (root / "measured/report.html").read_text()

        mirrored = Mirrored(uri, "greeter")
        (parent,) = mirrored.of_type("compare")
        assert len(mirrored.of_type("trial")) == result["trials"]["total"]
        assert parent.data.tags["verdict"] == "improved"
        assert parent.data.metrics["verdict_p_value"] == pytest.approx(result["verdict"]["p_value"])

        requests = len(server.requests)
        assert project.json(*compare)["verdict"] == result["verdict"] and len(server.requests) == requests


@pytest.fixture
def first_release(monkeypatch, tmp_path):
    """Its project, in another place, with a stand-in for the farm."""
    monkeypatch.setattr("skillopt.agents.claude.agent.claude_version", lambda _: CLI_VERSION)
    monkeypatch.setattr("skillopt.agents.claude.preparation.choose_sandbox", lambda _: "bubblewrap")
    monkeypatch.setattr("skillopt.report.html.write_report", lambda *_: None)
    monkeypatch.setattr("tests.support.world._grades", lambda _: GRADES)
    world = World(monkeypatch, tmp_path)
    world.project = Project(shutil.copytree(FIRST_RELEASE, tmp_path / "project"))
    world.store = world.project.store
    world.store.mkdir()
    shutil.copy(FIRST_RELEASE / "store.db", world.store)
    (world.project.skill / "SKILL.md").write_text(SKILL)
    return world


@pytest.mark.parametrize("kind", [CompareResult, OptimizeResult])
def test_a_run_of_the_first_release_is_topped_up_without_paying_for_its_trials_again(first_release, kind):
    world = first_release
    with Store(world.store) as store:
        (first,) = store.all(kind)
        first.verdict.outcome = "inconclusive"
        store.put(first.run_id, first)
    world.agent_usd, world.judge_usd = (0.0001, 0.0001), 0.0001

    result = world.top_up(round(first.cost_usd, 2), first.run_id)

    assert (result.verdict.looks, result.trials.reused) == (2, first.trials.total)
    assert world.calls["agent"] == result.trials.executed > 0
    if kind is OptimizeResult:
        assert world.project.benchmark()["verdict"]["looks"] == 2


def test_a_run_of_the_first_release_whose_inputs_are_not_found_names_the_way_on(first_release):
    shutil.rmtree(first_release.project.skill / "evals")
    with pytest.raises(InputError, match=r"has no evals.*repeat its `skillopt compare` command"):
        first_release.top_up(5, "e92347")
