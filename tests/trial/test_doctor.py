import re
from collections import Counter

import pytest
from typer.testing import CliRunner

from skillopt.cli.app import app
from skillopt.demo.scripted.model import scripted_model
from skillopt.demo.server import DUMMY_KEY, ModelServer, Step
from tests.support.model import serving
from tests.support.project import Project, has_sandbox, role, script, served_by

SANDBOX = () if has_sandbox() else ("--set", "runner.sandbox=none")


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*settings):
        arguments = [part for setting in ("runner.sandbox=none", *settings) for part in ("--set", setting)]
        done = CliRunner().invoke(app, ["doctor", *arguments], catch_exceptions=False)
        return done.exit_code, {line[6:23].strip(): line for line in done.output.splitlines()}

    return run


def test_a_healthy_setup_asks_each_model_once_and_leaves_no_files(doctor, tmp_path):
    with serving(lambda _: Step(data={"ready": True})) as server:
        exit_code, lines = doctor("skillopt.model=claude-cli/opus")
    assert exit_code == 0
    assert list(lines) == [
        "Claude CLI",
        "credentials",
        "sandbox",
        "agent model",
        "judge model",
        "reflection model",
        "MLflow",
    ]
    assert all(line.startswith("ok") for line in lines.values())
    assert server.count == 2
    assert DUMMY_KEY not in str(lines)
    assert list(tmp_path.iterdir()) == []


def test_one_refused_model_fails_alone(doctor):
    with serving(lambda request: Step(status=404) if "nope" in request.model else Step(data={"ready": True})):
        exit_code, lines = doctor("judge.model=claude-cli/nope", "mlflow.tracking_uri=none")
    assert exit_code == 3
    assert [subject for subject, line in lines.items() if line.startswith("FAIL")] == ["judge model"]


def test_without_credentials_the_fix_is_named(doctor, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    exit_code, lines = doctor("mlflow.tracking_uri=none")
    assert exit_code == 2
    assert "claude setup-token" in lines["credentials"]
    assert lines["agent model"].startswith("skip")


@pytest.mark.slow
def test_live_shows_one_trial_one_judgment_and_one_reflection_and_leaves_no_files(tmp_path):
    with ModelServer(scripted_model) as server:
        printed = Project(tmp_path, served_by(server)).run("skillopt", "doctor", "--live", *SANDBOX).stdout
    roles = Counter(role(request) for request in server.requests if request.turn == 0)
    assert roles == {"probe": 1, "agent": 1, "judge": 1, "reflection": 1}
    for reply in ("The skill loaded", "A scripted answer", "Not met: The note is signed", "Edit: "):
        assert reply in printed
    assert 0 < float(re.search(r"live cost +\$([\d.]+)", printed)[1]) < 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_live_stays_under_a_dollar_with_an_agent_that_never_stops(tmp_path):
    def tireless(request):
        return (
            Step(tool="Glob", input={"pattern": "*"}, input_tokens=50_000)
            if role(request) == "agent"
            else script(request)
        )

    with ModelServer(tireless) as server:
        printed = Project(tmp_path, served_by(server)).run("skillopt", "doctor", "--live", *SANDBOX, expect=3).stdout
    assert re.search(r"FAIL +live check .*trial_budget", printed)
    assert sum(role(request) == "agent" for request in server.requests) <= 4  # of at most $0.15 each
