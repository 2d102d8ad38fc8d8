"""The demo, and the proof that its gain is earned. Everything is real but the model."""

import json
import re
from dataclasses import replace

import pytest

from skillopt import optimize
from skillopt.demo.example import CONFIG_NAME, SKILL_FILES, packaged, write_example
from skillopt.demo.run import OVERRIDES, sandbox_overrides, scripted_environment
from skillopt.demo.scripted import agent
from skillopt.demo.scripted.model import scripted_model
from skillopt.demo.server import ModelServer
from tests.support.project import Project, role, snapshot

pytestmark = pytest.mark.slow


def test_the_demo_ends_improved_on_held_out_tasks_and_uses_none_of_the_users_setup(tmp_path):
    with ModelServer(scripted_model) as users_own:
        project = Project(tmp_path, users_own.environment() | {"SKILLOPT_SCRIPTED": "", "RAY_ADDRESS": "127.0.0.1:9"})
        done = project.run("skillopt", "demo")
    assert users_own.count == 0
    out = tmp_path / "skillopt-demo" / "incident-triage_Optimized"
    result = json.loads((out / "benchmark.json").read_text())
    assert (result["verdict"]["outcome"], result["verdict"]["scope"]) == ("improved", "held_out")
    assert result["scripted"] and "scripted model" in done.stdout
    assert result["trials"]["skipped"] == 0
    assert {"supported", "rejected"} <= {hypothesis["status"] for hypothesis in result["hypotheses"]}
    assert "earliest error" in (out / "references" / "diagnosis.md").read_text()
    assert (out / "references" / "services.md").read_text() == packaged("services.md")
    assert (out / "report.html").is_file()
    assert (out.parent / "incident-triage" / "SKILL.md").read_text() == packaged("SKILL.md")
    assert "most errors is the root cause" not in (out / "references" / "diagnosis.md").read_text()
    skill, store = out.parent / "incident-triage", ("--store", "skillopt-demo/.skillopt")
    (skill / "references" / "diagnosis.md").chmod(0o440)
    before = snapshot(skill)
    project.run("skillopt", "apply", *store)
    assert all((skill / path).read_bytes() == (out / path).read_bytes() for path in SKILL_FILES["better"])
    project.run("skillopt", "rollback", *store)
    assert snapshot(skill) == before
    assert "warning" not in done.stderr.lower() and "Traceback" not in done.stderr


def test_the_shorter_demo_proves_its_cuts_and_they_can_be_applied_and_undone(tmp_path):
    project = Project(tmp_path)
    project.run("skillopt", "demo", "--goal", "shorter")
    skill = tmp_path / "skillopt-demo-shorter" / "incident-triage"
    out, store = skill.with_name("incident-triage_Optimized"), ("--store", skill.with_name(".skillopt"))
    result = json.loads((out / "benchmark.json").read_text())
    assert (result["verdict"]["outcome"], result["verdict"]["claim"]) == ("improved", "shorter")
    assert result["verdict"]["saving"]["tokens"]["ci_low"] > 0
    outcomes = {section["name"].removeprefix("SKILL.md: "): section["outcome"] for section in result["sections"]}
    expected = {"Why triage matters": "deleted", "Status page wording": "untested", "Stay read-only": "safety"}
    assert expected.items() <= outcomes.items()
    assert "Status page wording" in (out / "report.html").read_text()

    before = snapshot(skill)
    project.run("skillopt", "apply", *map(str, store))
    text = (skill / "SKILL.md").read_text()
    assert "earliest error" in text and len(text) < len(packaged("padded.md")) * 0.7
    project.run("skillopt", "rollback", *map(str, store))
    assert snapshot(skill) == before


def cutting(who, pattern):
    """The scripted model, with part of one role's requests taken out on the way to it."""

    def script(request):
        if role(request) == who:
            messages = json.loads(json.dumps(request.messages), object_hook=lambda block: cut(block, pattern))
            request = replace(request, body=request.body | {"messages": messages})
        return scripted_model(request)

    return script


def cut(block, pattern):
    texts = {key: value for key, value in block.items() if key in ("text", "content") and isinstance(value, str)}
    return block | {key: re.sub(pattern, "", text, flags=re.DOTALL) for key, text in texts.items()}


@pytest.fixture
def small_run(tmp_path, monkeypatch):
    """Optimizes the example on two training and two held-out tasks. So few need a steady agent; the judge is noisy."""
    monkeypatch.setattr(agent, "OBEYS", 1)
    monkeypatch.setattr(agent, "THINKS_OF_IT", 0)
    skill_dir = write_example(tmp_path)
    evals = skill_dir / "evals" / "evals.json"
    suite = json.loads(evals.read_text())
    kept = ("pool-exhausted", "lock-timeout", "replica-lag", "currency-rounding")
    evals.write_text(json.dumps(suite | {"evals": [task for task in suite["evals"] if task["name"] in kept]}))
    small = ["budget.max_trials=30", "search.width=1", "skillopt.max_iterations=1", "farm.slots=4"]

    def run(script):
        with scripted_environment(script):
            overrides = [*OVERRIDES, *sandbox_overrides(), *small, "mlflow.tracking_uri=none"]
            return optimize(
                config=tmp_path / CONFIG_NAME, store=tmp_path / "store", overrides=overrides, progress=False
            )

    return run


def test_with_no_link_cut_the_small_run_gains(small_run):
    result = small_run(scripted_model)
    assert result.verdict.outcome == "improved"
    assert result.verdict.gain > 0.09


def test_the_gain_vanishes_when_the_skill_is_kept_from_the_agent(small_run):
    result = small_run(cutting("agent", r"# Incident triage.*"))
    assert any("earliest error" in str(candidate.files) and candidate.runs for candidate in result.candidates)
    assert result.verdict.outcome != "improved"
    assert (result.verdict.gain or 0) < 0.06


def test_the_gain_vanishes_when_feedback_is_kept_from_the_reflector(small_run):
    result = small_run(cutting("reflection", r"# Feedback, worst task first.*(?=# Your assignment)"))
    assert any(candidate.parents and candidate.runs for candidate in result.candidates)
    assert not any("earliest error" in str(candidate.files) for candidate in result.candidates)
    assert result.verdict.outcome != "improved"
    assert (result.verdict.gain or 0) < 0.06
