import asyncio
import json
import os
import pickle
import subprocess
import sys
import time

import pytest
from pydantic import BaseModel

from skillopt.agents.claude import route as oneshot
from skillopt.agents.routes import route_to
from skillopt.config.settings import ModelConfig, RunnerConfig
from skillopt.core.errors import InfrastructureError
from skillopt.demo.server import DUMMY_KEY, ModelServer, Step
from skillopt.models import litellm_route as providers
from skillopt.models import model as llm
from skillopt.models.model import Model, probe, run_calls
from skillopt.models.route import ModelError
from tests.support.model import ANTHROPIC, CLI, OPENAI, in_turn, serving

every_route = pytest.mark.parametrize("name", [CLI, OPENAI, ANTHROPIC])


class Item(BaseModel):
    label: str = ""


class Answer(BaseModel):
    number: int
    items: list[Item] = []


GOOD = Step(data={"number": 7})


def ask(name, prompt="Pick a number.", runner=None, api_base=None, **options):
    settings = ModelConfig(model=name, api_base=api_base)
    model = Model(route_to(settings, runner or RunnerConfig()))
    return run_calls(model.ask("Be brief.", prompt, Answer, key="question", **options))


def failure(name, **options):
    with pytest.raises(ModelError) as caught:
        ask(name, **options)
    return caught.value


@pytest.mark.parametrize(
    ("name", "usd"), [(OPENAI, 1000 * 2.5e-6 + 50 * 10e-6), ("claude-cli/claude-sonnet-4-6", 1000 * 3e-6 + 50 * 15e-6)]
)
def test_a_reply_is_validated_and_priced(name, usd):
    with serving(in_turn(GOOD)) as server:
        reply = ask(name)
    assert reply.value == Answer(number=7)
    assert reply.cost_usd == pytest.approx(usd)
    (request,) = server.requests
    assert "Be brief." in request.system
    assert request.user_texts[-1] == "Pick a number."
    assert request.schema["title"] == "Answer"


@pytest.mark.parametrize("name", ["claude-cli/house-model", "openai/house-model", "anthropic/claude-sonnet-99"])
def test_an_unknown_price_is_none(name):
    with serving(in_turn(GOOD)):
        assert ask(name).cost_usd is None


@pytest.mark.parametrize("name", [OPENAI, "anthropic/house-model"])
def test_the_schema_is_strict_and_has_no_references(name):
    with serving(in_turn(GOOD)) as server:
        ask(name)
    schema = server.requests[0].schema
    assert "$ref" not in json.dumps(schema)
    assert schema["required"] == ["number", "items"]
    assert schema["properties"]["items"]["items"]["additionalProperties"] is False


@every_route
def test_an_outage_is_waited_out(name):
    with serving(in_turn(Step(status=503), Step(status=429), GOOD)) as server:
        assert ask(name).value.number == 7
    assert server.count == 3


def test_a_lasting_outage_ends_in_an_error_that_is_not_fatal():
    with serving(in_turn(Step(status=503))) as server:
        error = failure(OPENAI)
    assert (error.reason, error.fatal, error.cost_usd, server.count) == ("server_error", False, 0.0, 5)


@pytest.mark.parametrize("name", [OPENAI, ANTHROPIC])
def test_retry_after_is_honoured(name):
    arrivals = []
    steps = in_turn(Step(status=429, headers={"retry-after": "1"}), GOOD)
    with serving(lambda request: (arrivals.append(time.monotonic()), steps(request))[1]):
        ask(name)
    assert arrivals[1] - arrivals[0] >= 1


@every_route
def test_a_refused_key_is_fatal_at_once_and_is_not_shown(name):
    with serving(in_turn(Step(f"invalid key {DUMMY_KEY}", status=401))) as server:
        error = failure(name)
    assert (error.reason, error.fatal, server.count) == ("authentication", True, 1)
    assert name in str(error) and "skillopt doctor" in str(error) and "invalid key" in str(error)
    assert DUMMY_KEY not in repr(error) + str(error)
    assert error.__cause__ is None and error.__suppress_context__


@pytest.mark.parametrize("name", [CLI, OPENAI, ANTHROPIC, "no-such-provider/model"])
def test_an_unknown_model_is_fatal(name):
    with serving(in_turn(Step(status=404))):
        error = failure(name)
    assert (error.reason, error.fatal) == ("unknown_model", True)
    assert "Correct its name" in str(error)


@pytest.mark.parametrize(("name", "variable"), [(OPENAI, "OPENAI_API_KEY"), (ANTHROPIC, "ANTHROPIC_API_KEY")])
def test_a_missing_key_is_fatal_and_named(name, variable):
    with serving(in_turn(GOOD)):
        del os.environ[variable]
        error = failure(name)
    assert error.reason == "authentication"
    assert variable in str(error)


@every_route
@pytest.mark.parametrize(("stop", "reason"), [("max_tokens", "output_limit"), ("refusal", "refusal")])
def test_a_cut_off_or_refused_reply_is_an_error_with_its_cost(name, stop, reason):
    with serving(in_turn(Step('{"number": 7}', stop=stop))):
        error = failure(name)
    assert (error.reason, error.fatal) == (reason, False)
    assert error.cost_usd > 0


def test_an_unreadable_reply_is_asked_for_again_and_both_are_paid():
    with serving(in_turn(Step(data={"number": "many"}), GOOD)) as server:
        reply = ask(OPENAI)
    assert reply.cost_usd == pytest.approx(2 * 0.003)
    assert "number: Input should be a valid integer" in server.requests[1].text


@pytest.mark.parametrize("name", [CLI, OPENAI])
@pytest.mark.parametrize("step", [Step("I would rather not."), Step(data={"number": "many"})])
def test_a_reply_that_stays_unreadable_is_an_error(name, step):
    with serving(in_turn(step)):
        error = failure(name)
    assert error.reason == "unreadable"
    assert error.cost_usd > 0


def test_json_in_a_code_fence_is_read():
    with serving(in_turn('Sure:\n```json\n{"number": 7}\n```')):
        assert ask(OPENAI).value.number == 7


def test_the_callers_own_validation_counts_as_unreadable():
    def even(answer):
        if answer.number % 2:
            raise ValueError("it must be even")

    with serving(in_turn(GOOD, Step(data={"number": 8}))) as server:
        assert ask(OPENAI, validate=even).value.number == 8
    assert "it must be even" in server.requests[1].text


@pytest.mark.parametrize("name", [CLI, OPENAI])
def test_a_silent_server_times_out_twice_at_most(name, monkeypatch):
    monkeypatch.setattr(oneshot, "CALL_TIMEOUT_S", 0.5)
    monkeypatch.setattr(providers, "CALL_TIMEOUT_S", 0.5)
    with serving(in_turn(Step(hang=True))) as server:
        error = failure(name)
    assert error.reason == "api_timeout"
    assert error.cost_usd > 0
    assert server.count <= 2


def test_a_cli_model_goes_where_the_agent_goes_unless_it_has_its_own_address():
    with serving(in_turn(GOOD)) as default, ModelServer(in_turn(GOOD)) as agents, ModelServer(in_turn(GOOD)) as own:
        runner = RunnerConfig(api_base=agents.url)
        ask(CLI, runner=runner)
        ask(CLI, runner=runner, api_base=own.url)
    assert (default.count, agents.count, own.count) == (0, 1, 1)


def test_a_local_server_needs_no_key():
    with ModelServer(in_turn(GOOD)) as server:
        assert ask("openai/house-model", api_base=f"{server.url}/v1").value.number == 7


@pytest.mark.parametrize("name", [OPENAI, "gpt-4o"])
def test_access_holds_one_providers_variables_and_hides_them(name):
    with serving(in_turn(GOOD)):
        access = route_to(ModelConfig(model=name), RunnerConfig())
    assert sorted(access.credentials.env) == ["OPENAI_API_KEY", "OPENAI_BASE_URL"]
    assert DUMMY_KEY not in repr(access)


@pytest.mark.slow
def test_access_is_all_that_another_process_needs_and_litellm_stays_quiet_and_local(tmp_path):
    (tmp_path / ".env").write_text("FROM_DOT_ENV=1\n")
    program = """
import os, pickle, sys
from skillopt.models.model import probe
routes = pickle.load(sys.stdin.buffer)
assert "litellm" not in sys.modules
hosts = set()
sys.addaudithook(lambda event, args: hosts.add(args[0]) if event == "socket.getaddrinfo" else None)
for route in routes:
    probe(route), probe(route)
assert hosts <= {"127.0.0.1", b"127.0.0.1"}, hosts
assert "FROM_DOT_ENV" not in os.environ
"""
    settings = [ModelConfig(model=name) for name in (OPENAI, ANTHROPIC, CLI)]
    with serving(in_turn(Step(data={"ready": True}))) as server:
        sent = pickle.dumps([route_to(each, RunnerConfig()) for each in settings])
        bare = {name: os.environ[name] for name in ("PATH", "HOME", "SKILLOPT_CLAUDE")}
        done = subprocess.run([sys.executable, "-c", program], input=sent, capture_output=True, cwd=tmp_path, env=bare)
    assert (done.returncode, done.stdout, done.stderr.decode()) == (0, b"", "")
    assert server.count == 6


def test_an_error_survives_the_trip_between_processes():
    error = pickle.loads(pickle.dumps(ModelError(OPENAI, "billing", "no credit", None)))
    assert (error.fatal, error.cost_usd) == (True, None)
    assert "no credit" in str(error)


def test_a_probe_gives_up_on_a_model_that_never_answers(monkeypatch):
    monkeypatch.setattr(llm, "PROBE_TIMEOUT_S", 0.3)
    settings = ModelConfig(model=CLI)
    with serving(in_turn(Step(hang=True))), pytest.raises(InfrastructureError, match=r"Check the.*api_base"):
        probe(route_to(settings, RunnerConfig()))


def test_calls_work_from_inside_a_running_loop_as_in_a_notebook():
    async def cell():
        return ask(OPENAI)

    with serving(in_turn(GOOD)):
        assert asyncio.run(cell()).value.number == 7
