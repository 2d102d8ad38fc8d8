"""Opt-in: `uv run pytest -m live` runs the example on your own credentials and spends up to $5."""

import json
import subprocess

import pytest

from skillopt.demo.example import write_example


@pytest.mark.live
@pytest.mark.timeout(3600)
def test_the_example_runs_on_a_real_model(tmp_path, user_environment):
    skill = write_example(tmp_path)
    (tmp_path / "live.yaml").write_text("budget: {max_usd: 5}\n")
    command = ["skillopt-run", str(skill), "--config", "live.yaml", "--json"]
    result = json.loads(subprocess.check_output(command, cwd=tmp_path, env=user_environment))
    assert not result["scripted"]
    assert 0 < result["cost_usd"] < 6
    assert result["trials"]["skipped"] < result["trials"]["total"] / 2
