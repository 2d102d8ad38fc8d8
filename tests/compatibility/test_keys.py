"""Keys as the first release made them. If one changes, users pay again for all that they have stored."""

import pytest

from skillopt.agents.kinds import prepare_agent
from skillopt.config.settings import Config, RunnerConfig
from skillopt.core.artifact import Artifact
from skillopt.core.files import File
from skillopt.core.tasks import Check, Task
from skillopt.measure.cells import Arm, Cell
from skillopt.measure.keys import (
    RUNNER_ALWAYS_IN_KEY,
    RUNNER_NOT_IN_KEY,
    TrialContext,
    agent_key,
    briefing_key,
    judgment_key,
    run_key,
    trial_key,
)

SKILL = Artifact("triage", "Read the log.\n", (File("references/a.md", b"A\r\n"), File("run.sh", b"true\n", 0o755)))
CHECKS = (Check("contains", "disk"), Check("command", "true"))
TASK = Task("outage", "Why is it down?", ("Names the disk",), CHECKS, (File("app.log", b"full"),))
CUSTOM = {
    "runner": {
        "model": "opus",
        "tools": ["Read", "Skill"],
        "env": {"A": "1"},
        "network": ["example.com"],
        "invoke": "force",
        "mounts": ["/usr/share"],
    },
    "optimization": {"trial_timeout": 60},
    "budget": {"trial_usd": 0.5, "max_usd": 9},
    "judge": {"model": "openai/gpt-4o"},
    "quality_dimensions": {"correctness": {"weight": 2}},
    "search": {"seed": 3},
}
DEFAULT_KEYS = {
    "run": "85bf7e9bf944",
    "search trial": "277a3f0129d91c189c4befba2001cc42",
    "verdict trial": "e94ba7ab76b19e249849a20fe6db7a2a",
    "no-skill trial": "1a4ed4963fff37df84677fdd321f32e5",
    "judgment": "b1f11d12bcaac03711370e9344ee7daf",
}
CUSTOM_KEYS = {
    "run": "1fb00d5a39fc",
    "search trial": "f32d32753d613051fa04ed5d3b783551",
    "verdict trial": "dc0c630cec51f4ad153642793500f29c",
    "no-skill trial": "c1afe05208f6d2835a435e63c034aac3",
    "judgment": "c4d930f300c0b7e8289f743c17b0ac3c",
}


@pytest.fixture(autouse=True)
def the_cli_of_the_first_release(monkeypatch):
    monkeypatch.setattr("skillopt.agents.claude.agent.claude_version", lambda _: "2.1.358")
    monkeypatch.setattr("skillopt.agents.claude.preparation.choose_sandbox", lambda _: "bubblewrap")


def keys_of(config):
    context = TrialContext((agent_key(prepare_agent(config, []), config),), "triage", "0", "project")
    run = run_key("optimize", None, SKILL, [TASK], config, context)

    def trial(artifact, purpose):
        return trial_key(context, Cell(Arm(artifact), "outage", 1, purpose), briefing_key(TASK), run)

    return {
        "run": run,
        "search trial": trial(SKILL, "search"),
        "verdict trial": trial(SKILL, "finalist"),
        "no-skill trial": trial(None, "original"),
        "judgment": judgment_key(config, TASK, trial(SKILL, "search")),
    }


@pytest.mark.parametrize(("settings", "keys"), [({}, DEFAULT_KEYS), (CUSTOM, CUSTOM_KEYS)], ids=["default", "custom"])
def test_keys_are_as_released(settings, keys):
    assert keys_of(Config.model_validate(settings)) == keys


def test_the_findings_weight_is_in_no_key():
    assert keys_of(Config.model_validate({"scoring": {"findings_weight": 0.3}})) == DEFAULT_KEYS


def test_the_key_of_a_judgment_by_checks_alone_is_as_released():
    config = Config.model_validate({"judge": {"model": "none"}})
    assert judgment_key(config, TASK, "t") == "026907e6173b8d742286b9f3df190852"


def test_a_new_setting_enters_the_keys_only_when_it_is_set():
    class LaterRunner(RunnerConfig):
        effort: str = "normal"

    class LaterConfig(Config):
        runner: LaterRunner = LaterRunner()
        goal: str = "better"

    assert keys_of(LaterConfig()) == DEFAULT_KEYS
    assert not set(keys_of(LaterConfig(runner=LaterRunner(effort="high"))).values()) & set(DEFAULT_KEYS.values())
    assert keys_of(LaterConfig(goal="shorter"))["run"] != DEFAULT_KEYS["run"]


def test_every_runner_setting_is_known_to_change_results_or_not():
    """Add a new setting here if it can change a result, and to RUNNER_NOT_IN_KEY if it cannot."""
    when_set = {"agent", "max_tokens", "temperature", "setup", "user_model"}
    assert RunnerConfig.model_fields.keys() == RUNNER_ALWAYS_IN_KEY | RUNNER_NOT_IN_KEY | when_set
