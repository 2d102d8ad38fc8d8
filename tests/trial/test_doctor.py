import pytest
from typer.testing import CliRunner

from skillopt.cli.app import app
from skillopt.demo.server import DUMMY_KEY, Step
from tests.support.model import serving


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
