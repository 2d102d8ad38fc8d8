import pytest

from skillopt.core.tasks import Check, Task
from skillopt.core.trace import TraceStep
from skillopt.judge import checks
from skillopt.judge.checks import run_checks

STEPS = [
    TraceStep("prompt", input="Find the cause."),
    TraceStep("tool", name="Bash", input='{"command": "cat log"}', output="only in the log"),
    TraceStep("text", output="only on the way"),
    TraceStep("text", name="subagent", output="only to its caller"),
    TraceStep("answer", output="Cause: a.b (pool)\nOwner: 存储"),
    TraceStep("check", name="command", input="make test", output="2 failed", is_error=True),
    TraceStep("check", name="command", input="make lint"),
    TraceStep("check", name="file_exists", input="out.md"),
]


def outcome(kind, value, steps=STEPS):
    (result,) = run_checks(Task("task", "prompt", checks=(Check(kind, value),)), steps, skill_loaded=True)
    return result


@pytest.mark.parametrize(
    ("kind", "value", "passed"),
    [
        ("contains", "a.b (pool)", True),
        ("contains", "存储", True),
        ("contains", "cause", False),
        ("contains", "only in the log", False),
        ("contains", "only on the way", True),
        ("not_contains", "only on the way", False),
        ("not_contains", "only to its caller", True),
        ("regex", "^only on the way$", True),
        ("regex", "^Cause", True),
        ("not_regex", "on the way", False),
        ("not_contains", "Owner", False),
        ("regex", r"(?im)^owner: \w+$", True),
        ("regex", r"^Owner", False),
        ("not_regex", r"\d", True),
        ("not_regex", r"a.b", False),
        ("tool_used", "bash", True),
        ("tool_used", "Read", False),
        ("command", "make test", False),
        ("command", "make lint", True),
        ("file_exists", "out.md", True),
        ("file_exists", "make lint", False),
    ],
)
def test_each_kind_of_check(kind, value, passed):
    assert outcome(kind, value).passed is passed


def test_a_failed_command_keeps_its_output():
    assert outcome("command", "make test").detail == "2 failed"


@pytest.mark.parametrize("kind", ["regex", "not_regex"])
def test_a_runaway_pattern_fails_with_its_cause(kind, monkeypatch):
    monkeypatch.setattr(checks, "REGEX_TIMEOUT_S", 0.05)
    result = outcome(kind, r"^(a|aa)+$", [TraceStep("answer", output="a" * 200 + "!")])
    assert not result.passed
    assert "did not finish" in result.detail


@pytest.mark.parametrize("wanted", [True, False])
@pytest.mark.parametrize("loaded", [True, False])
def test_a_trigger_check_compares_what_loaded_with_what_should(wanted, loaded):
    (result,) = run_checks(Task("task", "prompt", should_trigger=wanted), [], loaded)
    assert (result.type, result.passed) == ("should_trigger", wanted == loaded)
