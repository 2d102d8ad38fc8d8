"""An account's limits, the agent's allowance, and the model that really answers."""

from dataclasses import replace

import pytest

from skillopt.agents.claude.metering import Meter
from skillopt.demo.server import Step, sequence
from skillopt.models.route import ModelError
from tests.support.limits import SPEND_LIMIT, SUBSCRIPTION, on_overage, usage_limit
from tests.support.model import in_turn
from tests.support.trial import LOAD, READY, SKILL, bash, bench, cli_route, complete, read, trial, wrapper

RESETS_AT = 4_000_000_000
FORKED = SKILL.replace("name: greet", "name: greet\ncontext: fork")
LOOK = read("missing")
REFUSAL = Step("No.", stop="refusal", category="cyber")


def refused(route):
    with pytest.raises(ModelError) as caught:
        complete(route)
    return caught.value


def test_a_usage_limit_ends_a_trial_and_a_call_without_a_retry(tmp_path):
    with bench(tmp_path, in_turn(LOOK, usage_limit(RESETS_AT)), shell=SUBSCRIPTION) as opened:
        done, error = opened.run(), refused(cli_route())
        assert opened.server.count == 3
    assert (done.ending, done.record.resets_at) == (("fatal", "usage_limit"), RESETS_AT)
    assert done.record.cost_usd == done.of("request")[0].cost_usd > 0
    assert (error.reason, error.resets_at) == ("usage_limit", RESETS_AT)


def test_a_subscriptions_passing_429_is_no_usage_limit(tmp_path):
    done = trial(tmp_path, sequence(Step(status=429)), shell=SUBSCRIPTION, env={"CLAUDE_CODE_MAX_RETRIES": "0"})
    assert (done.ending, done.record.resets_at) == (("infrastructure", "rate_limit"), None)


def test_an_answer_that_comes_with_the_limit_counts(tmp_path):
    last = Step("Hi", headers=usage_limit(RESETS_AT).headers)
    done = trial(tmp_path, sequence(last), shell=SUBSCRIPTION)
    assert (done.ending, done.record.overage) == (("completed", ""), False)


def test_extra_usage_is_recorded(tmp_path):
    with bench(tmp_path, in_turn(on_overage("Hi"), on_overage(READY)), shell=SUBSCRIPTION) as opened:
        done, completion = opened.run(), complete(cli_route())
    assert (done.ending, done.record.overage, completion.overage) == (("completed", ""), True, True)


def test_a_spend_limit_is_named(tmp_path):
    with bench(tmp_path, sequence(SPEND_LIMIT)) as opened:
        done, error = opened.run(), refused(cli_route())
    assert (done.ending, error.reason) == (("fatal", "spend_limit"), "spend_limit")
    assert "Access returns next month" in done.record.detail


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "reason"),
    [(usage_limit(RESETS_AT), "usage_limit"), (SPEND_LIMIT, "spend_limit"), (Step(status=500), "server_error")],
)
def test_a_forked_skills_api_error_is_not_its_answer(tmp_path, step, reason):
    settings = {"invoke": "force", "shell": SUBSCRIPTION, "env": {"CLAUDE_CODE_MAX_RETRIES": "0"}}
    done = trial(tmp_path, sequence(step), spec={"skill": FORKED}, **settings)
    assert (done.record.reason, done.of("answer")) == (reason, [])


def test_the_models_that_answered_are_recorded_after_a_fallback(tmp_path):
    def script(request):
        if request.turn == 0 and not request.schema:
            return LOOK
        if request.model == first:
            return Step(f"model: {first}", status=404)
        return READY if request.schema else "Hi"

    first = None
    with bench(tmp_path, script) as opened:
        (first,) = opened.run().record.models
        done, completion = opened.run(), complete(cli_route())
        fallback = opened.server.requests[-1].model
    assert first != fallback
    assert (done.record.models, completion.model) == ([first, fallback], fallback)


def test_a_model_that_refused_has_not_answered(tmp_path):
    with bench(tmp_path, in_turn(REFUSAL, REFUSAL, "Hi", REFUSAL, REFUSAL, READY), model="opus") as opened:
        done, completion = opened.run(), complete(cli_route("opus"))
        first, *_, fallback = (request.model for request in opened.server.requests)
    assert first != fallback
    assert (done.record.models, completion.model) == ([fallback], fallback)


@pytest.mark.slow
def test_a_subagents_model_counts_only_when_it_did_all_the_work(tmp_path):
    def script(request):
        return "Done." if request.turn else LOOK if "haiku" in request.model else LOAD

    skill = FORKED.replace("name: greet", "name: greet\nmodel: haiku")
    with bench(tmp_path, script) as opened:
        delegated, called = opened.run(skill=skill), opened.run("/greet Hello.", skill)
        main, helper = dict.fromkeys(request.model for request in opened.server.requests)
    assert (delegated.record.models, called.record.models) == ([main], [helper])


@pytest.mark.parametrize(
    ("sandbox", "prompt", "skill"),
    [("bubblewrap", "Hello.", SKILL), pytest.param("none", "/greet Hello.", FORKED, marks=pytest.mark.slow)],
    ids=["agent", "forked skill"],
)
def test_an_agent_is_stopped_at_an_allowance_that_it_is_not_told_of(tmp_path, sandbox, prompt, skill):
    dear = replace(LOOK, input_tokens=100_000, output_tokens=0)  # $0.20
    with bench(tmp_path, sequence(dear), sandbox, max_usd=0.5) as opened:
        done = opened.run(prompt, skill)
        sent = [str(request.body) for request in opened.server.requests]
    assert (done.ending, len(sent), done.record.cost_usd) == (("agent_failed", "trial_budget"), 3, pytest.approx(0.6))
    assert not any("USD budget" in body for body in sent)


def test_an_answer_that_passes_the_allowance_does_not_count(tmp_path):
    assert trial(tmp_path, sequence("Hi"), max_usd=0.0001).ending == ("agent_failed", "trial_budget")


def test_a_wrapper_that_reads_all_of_its_input_still_works_within_the_allowance(tmp_path):
    program = wrapper(tmp_path / "logged", 'prompt=$(cat); echo "$prompt" | "$REAL" "$@"')
    done = trial(tmp_path, sequence(bash("true")), command=str(program), max_usd=0.0001)
    assert (done.ending, done.record.llm_requests) == (("agent_failed", "trial_budget"), 1)


@pytest.mark.slow
def test_a_cli_that_does_not_report_its_spending_is_given_the_budget(tmp_path, monkeypatch):
    answer = Meter.answer
    monkeypatch.setattr(Meter, "answer", lambda meter, event: answer(meter, event).replace(b"get_usage", b"unknown"))
    program = wrapper(tmp_path / "claude")
    with bench(tmp_path, sequence(LOOK), command=str(program), max_usd=0.0001) as opened:
        first, retry = opened.run(), opened.run()
        assert opened.server.count == 2
    assert (first.record.status, retry.ending) == ("infrastructure", ("agent_failed", "trial_budget"))


def test_a_trial_asks_for_reasoning_and_only_a_trial_writes_the_cache(tmp_path):
    with bench(tmp_path, in_turn("Hi", READY), shell={"DISABLE_PROMPT_CACHING": "0"}) as opened:
        opened.run()
        complete(cli_route())
        agent, judge = (request.body for request in opened.server.requests)
    assert agent["thinking"]["display"] == "summarized"
    assert ["cache_control" in str(body) for body in (agent, judge)] == [True, False]
