import json

import pytest

from skillopt.agents.claude.events import MAX_EVENT_BYTES, Transcript
from skillopt.demo.server import DUMMY_KEY, Step, sequence
from skillopt.trial.cleaner import TRACE_CHARS, Cleaner
from tests.support.trial import bash, bench, trial, write

NO_RETRIES = {"CLAUDE_CODE_MAX_RETRIES": "0"}


@pytest.mark.parametrize(
    ("step", "ending"),
    [
        (Step("Rate limit reached", status=429), ("infrastructure", "rate_limit")),
        (Step("Overloaded", status=529), ("infrastructure", "overloaded")),
        (Step("Internal error", status=500), ("infrastructure", "server_error")),
        (Step(f"invalid x-api-key {DUMMY_KEY}", status=401), ("fatal", "authentication")),
        (Step("Your credit balance is too low to access the API", status=400), ("fatal", "billing")),
        (Step("model: nope", status=404), ("fatal", "unknown_model")),
        (
            Step("prompt is too long: 2000000 tokens > 1000000 maximum", status=400),
            ("agent_failed", "context_overflow"),
        ),
        (Step(stop="refusal"), ("agent_failed", "refusal")),
        (Step(""), ("agent_failed", "no_answer")),
    ],
)
def test_failure_table(tmp_path, step, ending):
    done = trial(tmp_path, sequence(step), env=NO_RETRIES)
    assert done.ending == ending
    assert done.of("answer") == done.of("text") == []
    assert done.record.detail
    assert DUMMY_KEY not in done.record.detail
    assert done.record.rate_limits == (step.status in (429, 529))


def test_an_answer_that_reads_like_an_error_is_an_answer(tmp_path):
    assert trial(tmp_path, sequence("API Error: 429 rate limit. Invalid API key")).ending == ("completed", "")


def test_a_rate_limit_that_the_cli_got_past_is_reported(tmp_path):
    replies = iter([Step(status=429), "Hi"])
    done = trial(tmp_path, lambda _: next(replies))
    assert (done.ending, done.record.rate_limits, done.record.scored_from) == (("completed", ""), 1, "trace")


def test_the_cli_gives_up_after_three_attempts(tmp_path):
    with bench(tmp_path, sequence(Step(status=500))) as opened:
        assert opened.run().ending == ("infrastructure", "server_error")
        assert opened.server.count == 3


def test_limits_on_turns_and_money_are_the_agents_failures(tmp_path):
    turns = trial(tmp_path, sequence(bash("true")), max_turns=3)
    money = trial(tmp_path, sequence(bash("true")), max_usd=0.0001)
    assert (turns.ending, turns.record.llm_requests) == (("agent_failed", "max_turns"), 3)
    assert (money.ending, money.record.llm_requests) == (("agent_failed", "trial_budget"), 1)
    assert turns.record.cost_usd == pytest.approx(3 * money.record.cost_usd)
    assert money.record.cost_usd > 0


@pytest.mark.slow
def test_a_timeout_spent_waiting_for_the_api_is_infrastructure(tmp_path):
    # The CLI must start within half of the time, also on a busy machine.
    assert trial(tmp_path, sequence(Step(hang=True)), timeout_s=6).ending == ("infrastructure", "api_timeout")


def test_a_timeout_during_retries_is_infrastructure():
    transcript = Transcript("greet", Cleaner(str))
    assert not transcript.held_up_by_api(3600)
    transcript.feed(b'{"type": "system", "subtype": "api_retry", "error": "rate_limit", "error_status": 429}\n')
    assert transcript.held_up_by_api(3600)


def test_an_unknown_price_is_not_zero(tmp_path):
    done = trial(tmp_path, sequence("Hi"), model="local-model-7b")
    assert (done.ending, done.record.cost_usd, done.record.total_tokens) == (("completed", ""), None, 1050)


def test_a_cli_that_rejects_its_arguments_stops_the_run(tmp_path):
    done = trial(tmp_path, sequence("Hi"), command="claude -p --no-such-flag")
    assert done.ending == ("fatal", "cannot_start")
    assert "--no-such-flag" in done.record.detail


def test_a_cli_that_is_killed_is_retried(tmp_path):
    script = write(tmp_path, {"agent.sh": "kill -9 $$"}) / "agent.sh"
    assert trial(tmp_path, sequence("Hi"), command=f"sh {script}").ending == ("infrastructure", "crashed")


def test_endless_output_ends_the_trial(tmp_path):
    script = write(tmp_path, {"agent.sh": "exec cat /dev/zero"}) / "agent.sh"
    assert trial(tmp_path, sequence("Hi"), command=f"sh {script}").ending == ("agent_failed", "output_limit")


def test_a_long_conversation_keeps_a_bounded_trace_and_its_last_result():
    transcript = Transcript("greet", Cleaner(str))
    said = {"type": "assistant", "message": {"id": "m", "content": [{"type": "text", "text": "x" * 200_000}]}}
    results = [{"type": "result", "result": text} for text in ("first", "last")]
    for event in [*[said] * 200, "noise", *results]:
        transcript.feed(json.dumps(event).encode() + b"\n\xff not json\n")
    assert sum(len(step.output) for step in transcript.steps) < TRACE_CHARS * 1.1 < MAX_EVENT_BYTES
    assert (transcript.answer, transcript.overflowed) == ("last", False)
