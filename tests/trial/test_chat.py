"""Single trials of the chat agent: real litellm, and a scripted model."""

import uuid

import pytest

from skillopt.agents.kinds import prepare_agent
from skillopt.config.settings import Config
from skillopt.core.tasks import Conversation, Message, Task
from skillopt.core.trace import to_steps
from skillopt.demo.server import DUMMY_KEY, Step
from skillopt.models.prices import estimate_usd
from skillopt.trial.spec import TrialSpec
from tests.support.model import ANTHROPIC, OPENAI, in_turn, serving
from tests.support.trial import SKILL, Outcome, write


def chat(reply, text="Be kind.", *, bundles=None, spec=None, budget=None, cancelled=lambda _: False, **runner):
    config = Config.model_validate({"runner": {"agent": "chat", "model": OPENAI} | runner, "budget": budget or {}})
    trial = TrialSpec(uuid.uuid4().hex, "Greet Ada.", "greet", text, **{"target": "prompt"} | (spec or {}))
    task = Task("greet", trial.prompt, conversation=trial.conversation)
    with serving(reply if callable(reply) else in_turn(reply)) as server:
        result = prepare_agent(config, [], [task]).open(None).run(trial, bundles or {}, lambda: cancelled(server))
    return Outcome(result.record, to_steps(result.trace)), server.requests


@pytest.mark.parametrize("model", [OPENAI, ANTHROPIC])
def test_a_trial_is_one_request_with_a_trace_of_spans_tokens_and_cost(model):
    done, (request,) = chat(Step("Hello, Ada.", input_tokens=200, output_tokens=30), model=model, temperature=0)
    assert (request.system, request.text, request.tools, request.body["temperature"]) == (
        "Be kind.",
        "Greet Ada.",
        {},
        0,
    )
    prompt, call, answer = done.steps
    assert (done.ending, answer.output, done.record.total_tokens) == (("completed", ""), "Hello, Ada.", 230)
    assert call.parent_span_id == prompt.span_id != call.span_id and call.start_ns < call.end_ns
    assert done.record.cost_usd == call.cost_usd == pytest.approx(estimate_usd(model, 200, 30))


def test_a_skill_comes_with_its_markdown_and_a_task_with_its_files(tmp_path):
    bundles = {
        "own": write(tmp_path / "own", {"references/tone.md": "Be warm.", "run.py": "SCRIPT"}),
        "task": write(tmp_path / "task", {"in/guests.csv": "Ada,1815"}),
    }
    _, (request,) = chat(
        "Hi.", SKILL, bundles=bundles, spec={"target": "skill", "files": ("own",), "task_files": "task"}
    )
    assert request.system.startswith("Always greet in French.") and "Be warm." in request.system
    assert "SCRIPT" not in request.system and '"in/guests.csv">\nAda,1815' in request.text


def test_with_no_artifact_there_is_no_system_prompt():
    done, (request,) = chat("Hi.", None)
    assert ([message["role"] for message in request.messages], done.record.skill_loaded) == (["user"], False)


@pytest.mark.parametrize(
    ("reply", "options", "ending"),
    [
        (Step(""), {}, ("agent_failed", "no_answer")),
        (Step("No.", stop="refusal"), {}, ("agent_failed", "refusal")),
        (Step("Hel", stop="max_tokens"), {}, ("agent_failed", "output_limit")),
        (Step("Hel", stop="max_tokens"), {"max_tokens": 1}, ("completed", "")),
        (Step("Hel", stop="max_tokens"), {"budget": {"trial_usd": 0.001}}, ("agent_failed", "trial_budget")),
        (Step(status=429), {}, ("infrastructure", "rate_limit")),
        (Step(status=500), {}, ("infrastructure", "server_error")),
        (Step(f"{DUMMY_KEY} is revoked", status=401), {}, ("fatal", "authentication")),
        (Step(hang=True), {"cancelled": lambda server: server.count}, ("infrastructure", "cancelled")),
    ],
)
def test_whose_failure_it_is(reply, options, ending):
    done, requests = chat(reply, **options)
    assert (done.ending, len(requests)) == (ending, 1)
    assert DUMMY_KEY not in done.record.detail


def test_the_allowance_limits_the_reply():
    _, (request,) = chat("Hi.", budget={"trial_usd": 0.001})
    assert 0.0009 < estimate_usd(OPENAI, 0, request.body["max_tokens"]) <= 0.001
    done, requests = chat("Hi.", "Long. " * 10_000, budget={"trial_usd": 0.001})
    assert (done.ending, requests) == (("agent_failed", "trial_budget"), [])


def test_a_conversation_has_its_history_its_turns_and_then_its_simulated_user():
    def script(request):
        if "vegan" in request.text:
            return Step(data={"message": "" if "Reply 7." in request.text else "No meat."})
        return f"Reply {len(request.messages) - 1}."

    history = (Message("user", "Hello?"), Message("assistant", "Yes?"))
    done, requests = chat(script, spec={"conversation": Conversation(history, ("And Bo.",), "You are vegan.")})
    said = ["Hello?", "Yes?", "Greet Ada.", "Reply 3.", "And Bo.", "Reply 5.", "No meat."]
    assert [message["content"] for message in requests[-2].messages[1:]] == said
    assert [step.output or step.input for step in done.steps if step.kind != "request"] == [*said, "Reply 7."]
    assert (done.ending, done.record.llm_requests, len(done.of("answer"))) == (("completed", ""), 3, 1)
    assert done.record.cost_usd > sum(step.cost_usd for step in done.of("request"))


def test_all_turns_share_one_allowance():
    spec = {"conversation": Conversation(turns=("More.", "More."))}
    done, requests = chat(Step("Hi.", output_tokens=60, input_tokens=1), spec=spec, budget={"trial_usd": 0.001})
    assert (done.ending, len(requests)) == (("agent_failed", "trial_budget"), 2)
