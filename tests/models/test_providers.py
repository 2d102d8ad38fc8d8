"""Real litellm against a loopback server that answers in each provider's shape."""

import json
import threading
import time
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zoneinfo import ZoneInfo

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from skillopt.agents.kinds import prepare_agent
from skillopt.agents.routes import route_to
from skillopt.config.settings import Config, ModelConfig, RunnerConfig
from skillopt.core.failures import REASONS
from skillopt.models.model import Readiness, run_calls
from skillopt.models.route import ModelError
from skillopt.trial.spec import TrialSpec
from tests.support.model import ANTHROPIC, OPENAI

pytestmark = pytest.mark.filterwarnings("ignore:.*ReadOnly")  # pytest undoes the route's own filter

GEMINI = "gemini/gemini-2.5-flash"
LOCAL = "openai/house-model"
READY = '{"ready": true}'
ANSWERED_BY = "snapshot-0214"
# One body that each provider's client finds its own fields in.
ANSWER = {
    "id": "1",
    "model": ANSWERED_BY,
    "modelVersion": ANSWERED_BY,
    "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": READY}}],
    "content": [{"type": "text", "text": READY}],
    "stop_reason": "end_turn",
    "candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [{"text": READY}]}}],
    "usage": {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10, "input_tokens": 9, "output_tokens": 1},
    "usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 1, "totalTokenCount": 10},
}
QUOTA = "You exceeded your current quota, please check your plan and billing details."
SPENT = "You have reached your specified API usage limits. You will regain access on 2031-03-01 at 00:00 UTC."


def error(message, **more):
    return {"error": {"message": message, **more}}


def google_quota(quota_id, message=QUOTA):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "26s"}]
    return error(message, code=429, status="RESOURCE_EXHAUSTED", details=details)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/token":
            status, body = 200, {"access_token": "dummy", "expires_in": 3600}
        else:
            self.server.paths.append(self.path)
            self.server.bodies.append(json.loads(raw))
            status, body = self.server.refuse(json.loads(raw)) or (200, ANSWER)
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/html" if isinstance(body, str) else "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.paths, self.bodies, self.refuse = [], [], lambda _body: None

    def route(self, model):
        return route_to(ModelConfig(model=model, api_base=self.url), RunnerConfig())

    def trial(self, model):
        config = Config(runner=RunnerConfig(agent="chat", model=model, api_base=self.url))
        spec = TrialSpec(uuid.uuid4().hex, "Greet Ada.", "greet", "Be kind.", target="prompt")
        return prepare_agent(config, []).open(None).run(spec, {}, lambda: False).record


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "dummy")
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


def complete(route, prompt="Ready?"):
    return run_calls(route.complete("Be brief.", prompt, Readiness.model_json_schema(), "attempt"))


def failure(route, prompt="Ready?"):
    with pytest.raises(ModelError) as caught:
        complete(route, prompt)
    return caught.value


def form_of(body):
    return body.get("response_format", {}).get("type")


@pytest.mark.parametrize(
    ("refusal", "taken"),
    [
        ((400, error("This response_format type is unavailable now")), "json_object"),
        ((422, {"detail": [{"loc": ["body", "response_format"], "msg": "Extra inputs are not permitted"}]}), None),
        ((500, error("1 validation error: response_format.type should be 'text' or 'json_object'")), "json_object"),
        ((400, "<h1>Bad Request</h1>"), None),
    ],
)
def test_a_server_that_rejects_json_schema_gets_a_form_that_it_takes_from_then_on(provider, refusal, taken):
    provider.refuse = lambda body: None if form_of(body) == taken else refusal
    route = provider.route(LOCAL)
    assert complete(route).text == complete(route).text == READY
    tried = ["json_schema"] if taken else ["json_schema", "json_object"]
    assert [form_of(body) for body in provider.bodies] == [*tried, taken, taken]
    assert '"ready"' in provider.bodies[-1]["messages"][0]["content"]


def test_a_rejection_with_another_cause_names_it_and_gives_up_no_form(provider):
    trace = "Traceback (most recent call last):\n" + '  File "server.py", line 1, in run\n    run()\n' * 50
    provider.refuse = lambda _: (400, error(f"{trace}ValueError: the template has no system role"))
    route = provider.route(LOCAL)
    found = failure(route)
    assert found.reason == "invalid_request"
    assert found.evidence == "the server answered 400: ValueError: the template has no system role"
    provider.refuse = lambda _: None
    complete(route)
    assert form_of(provider.bodies[-1]) == "json_schema"


@pytest.mark.parametrize(
    ("model", "status", "body", "reason", "wait"),
    [
        (GEMINI, 429, google_quota("GenerateRequestsPerMinutePerProjectPerModel"), "rate_limit", 26),
        (GEMINI, 429, google_quota("PerMinute", "Quota exceeded for metric: requests, limit: 0"), "billing", 26),
        (GEMINI, 429, error("Your project has exceeded its monthly spending cap."), "spend_limit", 0),
        (GEMINI, 503, error("The model is overloaded."), "overloaded", 0),
        (GEMINI, 400, error("API key not valid. Please pass a valid API key."), "authentication", 0),
        (OPENAI, 429, error(QUOTA, code="insufficient_quota"), "billing", 0),
        (OPENAI, 429, error("Rate limit reached (TPM): Limit 30000. Try again in 1m1.5s."), "rate_limit", 61.5),
        (OPENAI, 429, error("Rate limit reached on requests per day (RPD). Try again in 9s."), "rate_limit", 9),
        (OPENAI, 429, error("Rate limit reached on tokens per day (TPD). Try again in 2h."), "usage_limit", 7200),
        (OPENAI, 400, error("This model's maximum context length is 8192 tokens."), "context_overflow", 0),
        (OPENAI, 529, error("Busy"), "overloaded", 0),
        (OPENAI, 502, "<title>Bad Gateway</title>", "server_error", 0),
        (ANTHROPIC, 529, error("Busy", type="overloaded_error"), "overloaded", 0),
        (ANTHROPIC, 400, error("Your credit balance is too low to access the API."), "billing", 0),
        (ANTHROPIC, 400, error(SPENT), "spend_limit", 0),
        (ANTHROPIC, 400, error(SPENT.replace("specified", "specified workspace")), "spend_limit", 0),
    ],
)
def test_what_a_providers_error_means(provider, model, status, body, reason, wait):
    provider.refuse = lambda _: (status, body)
    found = failure(provider.route(model))
    assert (found.reason, found.retry_after_s, len(provider.bodies)) == (reason, wait, 1)
    assert found.evidence.startswith(f"the server answered {status}: ")
    assert provider.trial(model).reason == reason


def test_a_529_slows_the_farm_down(provider):
    provider.refuse = lambda _: (529, error("Overloaded", type="overloaded_error"))
    assert REASONS[provider.trial(ANTHROPIC).reason].too_fast


def test_a_limit_comes_with_the_time_that_it_ends(provider):
    provider.refuse = lambda _: (400, error(SPENT))
    assert provider.trial(ANTHROPIC).resets_at == datetime(2031, 3, 1, tzinfo=UTC).timestamp()
    provider.refuse = lambda _: (429, google_quota("GenerateRequestsPerDayPerProjectPerModel"))
    before, found = time.time(), failure(provider.route(GEMINI))
    ends = datetime.fromtimestamp(found.resets_at, ZoneInfo("America/Los_Angeles"))
    assert (found.reason, ends.hour, ends.minute) == ("usage_limit", 0, 0) and found.resets_at > before


def over_30_000_tokens(body):
    asked = max(body.get("max_tokens") or body.get("max_completion_tokens") or 0, len(json.dumps(body)) // 4)
    message = f"Request too large for this model on tokens per min (TPM): Limit 30000, Requested {asked}."
    return (429, error(message, code="rate_limit_exceeded")) if asked > 30_000 else None


def test_room_for_a_reply_is_shrunk_to_fit_the_tokens_per_minute(provider):
    provider.refuse = over_30_000_tokens
    route = provider.route("openai/gpt-4.1")
    assert complete(route).text == complete(route).text == READY
    assert [body["max_tokens"] for body in provider.bodies] == [32_000, 15_000, 15_000]
    assert provider.trial("openai/gpt-4.1").status == "completed"


def test_a_prompt_over_the_tokens_per_minute_is_one_to_shorten_and_no_fault_of_the_artifact(provider):
    provider.refuse = over_30_000_tokens
    found = failure(provider.route(OPENAI), "word " * 30_000)
    assert (found.reason, len(provider.bodies)) == ("context_overflow", 1) and "Limit 30000" in found.evidence
    provider.refuse = lambda _: over_30_000_tokens({"max_tokens": 40_000})
    assert provider.trial(OPENAI).status == "infrastructure"


@pytest.mark.parametrize("model", [OPENAI, ANTHROPIC, GEMINI])
def test_the_model_that_answered_is_recorded(provider, model):
    assert complete(provider.route(model)).model == ANSWERED_BY
    assert provider.trial(model).models == [ANSWERED_BY]


@pytest.fixture(scope="module")
def private_key():
    encoding = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return rsa.generate_private_key(65537, 2048).private_bytes(*encoding).decode()


@pytest.mark.parametrize(
    ("model", "more", "place"),
    [
        ("claude-sonnet-4-6", {}, "team/locations/europe-west1"),
        ("gemini-2.5-flash", {}, "team/locations/europe-west1"),
        ("claude-sonnet-4-5@20250929", {"VERTEX_REGION_CLAUDE_4_5_SONNET": "us-east5"}, "team/locations/us-east5"),
        ("claude-sonnet-4-6", {"VERTEX_REGION_CLAUDE_4_5_SONNET": "us-east5"}, "team/locations/europe-west1"),
        ("claude-sonnet-4-6", {"VERTEXAI_LOCATION": "global", "VERTEXAI_PROJECT": "own"}, "own/locations/global"),
    ],
)
def test_vertex_takes_claude_codes_region_and_project(provider, private_key, tmp_path, monkeypatch, model, more, place):
    account = {"type": "service_account", "project_id": "the-keys", "client_email": "dummy@example.invalid"}
    key = tmp_path / "key.json"
    key.write_text(json.dumps(account | {"private_key": private_key, "token_uri": f"{provider.url}/token"}))
    env = {"CLOUD_ML_REGION": "europe-west1", "ANTHROPIC_VERTEX_PROJECT_ID": "team", **more}
    for name, value in (env | {"GOOGLE_APPLICATION_CREDENTIALS": str(key)}).items():
        monkeypatch.setenv(name, value)
    route = provider.route(f"vertex_ai/{model}")
    for name in env:
        monkeypatch.delenv(name)  # as on another node
    complete(route)
    assert f"/projects/{place}/" in provider.paths[0]
