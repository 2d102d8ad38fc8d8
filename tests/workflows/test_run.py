"""`skillopt-run` from end to end: real Ray, GEPA and Claude CLI, and a scripted model."""

import json
import shutil

import pytest

from skillopt.demo.server import ModelServer, Step
from skillopt.store.records import TrialEntry
from skillopt.store.store import Store
from tests.support.project import FINDING, RULE, SKILL, Project, agent, make_project, role, script, snapshot

PUBLISHED_KEYS = """\
runner: {command: claude -p, skill_dir: .claude/skills}
optimization: {trial_timeout: 1800, runs_per_task: 2}
skillopt:
  model: anthropic/claude-opus-4-6
  max_iterations: 1
  reflection_minibatch_size: 1
  pass_traces_to_reflection: true
scoring: {quality_weight: 0.75, static_weight: 0.25}
judge: {model: openai/gpt-4o}
task_suite:
  - {name: greet-0, prompt: Greet customer number 0., split: train}
  - {name: greet-1, prompt: Greet customer number 1., split: test}
"""
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def test_race_ends_improved_and_writes_the_finalist(finished_run):
    result = finished_run.benchmark()
    assert (result["format_version"], result["scripted"], result["adopted"]) == (1, True, True)
    assert (result["verdict"]["outcome"], result["verdict"]["scope"]) == ("improved", "these_tasks")
    gain = 0.75 + 0.25 * (4 * 3 + 3 * 3) / 55  # the one finding, and the scripted judge's dimensions, noise apart
    assert result["verdict"]["ci_low"] < gain + 0.005
    assert result["verdict"]["gain"] == pytest.approx(gain, abs=0.005)
    assert (finished_run.out / "SKILL.md").read_text() == SKILL + RULE + "\n"
    assert (finished_run.skill / "SKILL.md").read_text() == SKILL
    assert [each["status"] for each in result["hypotheses"] if each["candidate"]] == ["supported"]
    with Store(finished_run.store) as store:
        entries = store.entries(result["run_id"], TrialEntry)
    assert len(entries) == result["trials"]["total"] == result["trials"]["executed"] <= 24


def test_a_finished_run_replays_with_no_model_and_keeps_edits_to_its_output(finished_run, tmp_path):
    project = Project(shutil.copytree(finished_run.root, tmp_path / "moved"))  # nothing listens at its model's address
    (project.out / "SKILL.md").write_text("my own edit")
    again, first = project.json("skillopt-run"), finished_run.benchmark()
    for field in ("run_id", "verdict", "candidates", "hypotheses", "cost_usd"):
        assert again[field] == first[field]
    assert (again["trials"]["executed"], again["spent_now_usd"]) == (0, 0)
    assert [path.read_text() for path in project.store.glob("replaced/*/SKILL.md")] == ["my own edit"]


@pytest.mark.slow
def test_classic_on_files_in_the_published_shape(tmp_path):
    def reads_the_project_first(request):
        if role(request) == "agent" and request.turn == 1:
            return Step(tool="Bash", input={"command": "cat README.md; .claude/skills/greeter/scripts/hello.sh"})
        return script(request)

    with ModelServer(reads_the_project_first) as server:
        project = make_project(tmp_path, server, judged=True)
        sandbox = "none" if "none" in (tmp_path / "config.yaml").read_text().split("sandbox:")[1][:6] else "auto"
        (tmp_path / "config.yaml").write_text(PUBLISHED_KEYS)
        for name, data, mode in (
            ("greeter/references/tone.md", b"Be warm.\r\n", 0o644),
            ("greeter/scripts/hello.sh", b"#!/bin/sh\necho from the script\n", 0o755),
            ("greeter/logo.png", PNG, 0o600),
            ("shop/README.md", b"from the project\n", 0o644),
        ):
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(data)
            (tmp_path / name).chmod(mode)
        before = snapshot(tmp_path)
        settings = ["search.policy=classic", "budget.max_trials=24", f"runner.sandbox={sandbox}", "farm.slots=2"]
        overrides = [word for setting in settings for word in ("--set", setting)]
        printed = project.run(
            "skillopt-run", "greeter", "--config", "config.yaml", "--project-root", "shop", *overrides
        )

    assert before.items() <= snapshot(tmp_path).items()
    for path, content in snapshot(project.skill).items():
        assert (
            path.name == "SKILL.md" or snapshot(project.out)[project.out / path.relative_to(project.skill)] == content
        )
    assert RULE in (project.out / "SKILL.md").read_text()
    assert project.benchmark()["verdict"]["summary"] in printed.stdout
    assert "scripted" in printed.stdout and "Cap: $20.00" in printed.stderr and "\x1b" not in printed.stderr

    judged = next(request.text for request in server.requests if role(request) == "judge")
    assert "from the project\nfrom the script" in judged
    (reflection,) = (request.text for request in server.requests if role(request) == "reflection")
    assert all(part in reflection for part in ("CRITICAL", "Be warm.", FINDING, "from the project"))
    assert not any(FINDING in json.dumps(request.body) for request in server.requests if role(request) == "agent")


@pytest.mark.slow
def test_a_capped_run_stays_under_its_cap_and_ends_with_a_verdict(tmp_path):
    def dear(request):
        step = script(request)
        step = Step(step) if isinstance(step, str) else step
        return Step(**vars(step) | {"input_tokens": 50_000})  # $0.10 a request, well over the estimate

    with ModelServer(dear) as server:
        project = make_project(tmp_path, server, settings={"budget": {"max_usd": 7, "trial_usd": 0.3}})
        result = project.json("skillopt-run")
    spent = server.count * (50_000 * 2e-6 + 50 * 10e-6)
    assert result["cost_usd"] == pytest.approx(spent)
    assert spent <= 7
    assert result["verdict"]["runs_per_task"] >= 2 and result["verdict"]["gain"] == 1


@pytest.mark.slow
def test_when_every_trial_times_out_the_run_stops_early_and_names_no_winner(tmp_path):
    def works_for_ever(request):
        return Step(tool="Bash", input={"command": "sleep 600"}) if role(request) == "agent" else script(request)

    with ModelServer(works_for_ever) as server:
        project = make_project(tmp_path, server, tasks=10, settings={"optimization": {"trial_timeout": 4}})
        printed = project.run("skillopt-run", expect=3)
    assert "timeout" in printed.stderr and "optimization.trial_timeout" in printed.stderr
    assert len({request.session_id for request in server.requests if role(request) == "agent"}) < 10
    assert printed.stdout == "" and not project.out.exists()


@pytest.mark.slow
def test_a_reflection_model_that_is_down_shows_before_any_trial(tmp_path):
    with ModelServer(lambda request: agent(request) if role(request) == "agent" else Step(status=401)) as server:
        printed = make_project(tmp_path, server).run("skillopt-run", expect=3)
    assert "401" in printed.stderr or "credential" in printed.stderr
    assert "agent" not in map(role, server.requests)
