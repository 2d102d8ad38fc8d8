"""`skillopt calibrate` on a real run. Both judges are scripted."""

import os
import shutil

import pytest

from skillopt.config.settings import JudgeConfig
from skillopt.core.errors import InfrastructureError, InputError
from skillopt.demo.server import ModelServer, Step
from skillopt.store.records import RunRecord
from skillopt.store.store import Store
from skillopt.workflows.calibrate import calibrate
from tests.support.model import CLI, OPENAI, in_turn, serving
from tests.support.project import Project, judge


@pytest.fixture
def project(finished_run, tmp_path):
    shutil.copytree(finished_run.store, tmp_path / ".skillopt")
    return Project(tmp_path)


def harsher(request):
    """As the first judge, but two points lower on communication and one on tool_mastery."""
    step = judge(request)
    for grade in step.data["dimensions"]:
        grade["score"] -= {"communication": 2, "tool_mastery": 1}.get(grade["name"], 0)
        grade["reason"] = "Too \x1b[31mterse."
    return step


def second_opinion(project, model=OPENAI, sample=6, **options):
    return calibrate(project.store, None, JudgeConfig(model=model), sample=sample, **options)


def test_the_command_reports_agreement_and_pays_for_each_judgment_once(project):
    command = ("skillopt", "calibrate", "--judge", "claude-cli/opus", "--sample", "4")
    with ModelServer(harsher) as server:
        project.env = server.environment()
        result = project.json(*command)
        words = project.run(*command).stdout
    assert server.count == result["trials"] == 4
    assert all("opus" in request.model for request in server.requests)
    assert sorted("customer number 0" in request.text for request in server.requests) == [False, False, True, True]
    by_name = {each.pop("name"): tuple(each.values()) for each in result["dimensions"]}
    assert by_name["communication"] == (0, 0, -2)
    assert by_name["tool_mastery"] == (1, 0, -1)
    assert by_name["correctness"] == (1, 1, 0)
    assert [each["dimension"] for each in result["disagreements"]] == ["communication"] * 4 + ["tool_mastery"]
    assert result["findings_agreement"] == 1 and result["cost_usd"] > 0
    assert "often differ on communication." in words and "Cost: $0.00" in words and "scripted" in words
    assert "terse" in words and "\x1b" not in words


def test_a_judge_can_be_compared_with_itself(project):
    with serving(harsher) as server:
        result = second_opinion(project, CLI, sample=1)
    assert result.first_judge == result.second_judge
    assert server.count == 1 and result.disagreements


def test_scripted_judgments_are_not_reused_as_a_real_models(project):
    with serving(judge) as server:
        second_opinion(project, sample=1)
        del os.environ["SKILLOPT_SCRIPTED"]
        second_opinion(project, sample=1)
    assert server.count == 2


def test_the_cap_holds_and_a_repeat_goes_on(project):
    def dear(request):
        return Step(data=judge(request).data, input_tokens=400_000, output_tokens=0)  # $1

    with serving(dear):
        first, second = second_opinion(project, max_usd=3.5), second_opinion(project, max_usd=3.5)
        with pytest.raises(InputError, match="Raise --max-usd"):
            second_opinion(project, "openai/gpt-4o-mini", max_usd=0)
    assert (first.trials, first.cost_usd) == (3, pytest.approx(3))
    assert "left 3 trials out" in first.warnings[0]
    assert (second.trials, second.warnings) == (6, [])


def test_a_trial_that_cannot_be_judged_is_left_out(project):
    with serving(lambda request: "No idea." if "customer number 0" in request.text else judge(request)):
        result = second_opinion(project)
    assert result.trials == 3
    assert "3 trials could not be judged" in result.warnings[0]


def test_a_refused_key_stops_after_one_call(project):
    with serving(in_turn(Step(status=401))) as server, pytest.raises(InfrastructureError, match="credentials"):
        second_opinion(project)
    assert server.count == 1


def test_a_run_with_no_judged_trial_is_refused(project):
    with Store(project.store) as store:
        store.put("later", store.all(RunRecord)[-1].model_copy(update={"run_id": "later"}))
    with pytest.raises(InputError, match="No trial of run later was judged"):
        second_opinion(project)


def test_no_judge_is_no_second_judge(project):
    with pytest.raises(InputError, match="must name a model"):
        second_opinion(project, "none")
