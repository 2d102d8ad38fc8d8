import subprocess
import sys

import pytest

from skillopt.agents.routes import route_to
from skillopt.config.settings import ModelConfig, RunnerConfig
from skillopt.demo.server import Step
from skillopt.models.model import probe
from skillopt.models.prices import estimate_usd
from tests.support.model import in_turn, serving


@pytest.mark.parametrize(
    ("model", "usd"),
    [
        ("openai/gpt-4o", 2.5 + 10),
        ("gpt-4o", 2.5 + 10),
        ("vertex_ai/claude-opus-4-6", 5 + 25),
        ("anthropic/claude-sonnet-4-6", 3 + 15),
        ("claude-cli/claude-sonnet-4-6[1m]", 3 + 15),
    ],
)
def test_list_prices_of_a_million_tokens_each_way(model, usd):
    assert estimate_usd(model, 10**6, 10**6) == pytest.approx(usd)


@pytest.mark.parametrize(
    "model", ["openai/house-model", "claude-cli/house-model", "openai/claude-opus-4-6", "", "none"]
)
def test_an_unknown_price_is_none(model):
    assert estimate_usd(model, 1000, 1000) is None


@pytest.mark.parametrize("alias", ["sonnet", "opus", "haiku"])
def test_an_alias_is_priced_as_the_cli_prices_it(alias):
    settings = ModelConfig(model=f"claude-cli/{alias}")
    with serving(in_turn(Step(data={"ready": True}, input_tokens=9000, output_tokens=700))):
        reported = probe(route_to(settings, RunnerConfig()))
    assert estimate_usd(settings.model, 9000, 700) == pytest.approx(reported)


@pytest.mark.slow
def test_litellm_is_imported_only_for_a_judge_that_needs_it():
    program = """
import sys
from skillopt.config.settings import Config
from skillopt.judge.judge import Judge
from skillopt.agents.routes import route_to
from skillopt.models.prices import estimate_usd
assert estimate_usd("openai/gpt-4o", 1, 1)
Judge(Config(judge={"model": "none"}), None).warm_up()
for model, imported in (("claude-cli/sonnet", False), ("openai/gpt-4o", True)):
    config = Config(judge={"model": model})
    Judge(config, route_to(config.judge, config.runner)).warm_up()
    assert ("litellm" in sys.modules) == imported
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
