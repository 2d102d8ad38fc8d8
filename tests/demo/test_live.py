"""The example with real models: `pytest -m live`. It uses your own credentials and spends up to $10."""

import json
import subprocess

import pytest

from skillopt.demo.example import write_example


@pytest.mark.live
@pytest.mark.timeout(3600)
def test_real_models_take_the_example_to_a_verdict(tmp_path, user_environment):
    write_example(tmp_path)
    command = ("skillopt-run", "--set", "budget.max_usd=10", "--set", "budget.trial_usd=0.5")
    subprocess.run(command, cwd=tmp_path, env=user_environment, check=True)
    result = json.loads((tmp_path / "incident-triage_Optimized" / "benchmark.json").read_text())
    assert result["trials"]["skipped"] < result["trials"]["executed"] / 10
    assert any(hypothesis["candidate"] for hypothesis in result["hypotheses"])
    assert result["verdict"]["outcome"] != "regressed"
