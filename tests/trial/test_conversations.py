"""Several turns, seeded history and a simulated user, with the real CLI."""

import pytest

from skillopt.core.surroundings import Layout
from skillopt.core.tasks import Conversation, Message
from skillopt.demo.server import Step, sequence
from tests.support.trial import bench, trial

OPTIONS = [{"label": "CSV", "description": "Rows."}, {"label": "JSON", "description": "Objects."}]
QUESTION = {"question": "Which format?", "header": "Format", "multiSelect": False, "options": OPTIONS}
ASK = Step(tool="AskUserQuestion", input={"questions": [QUESTION]})
WHO = "You keep the books, and want JSON for March."


def said(done):
    kinds = ("history", "prompt", "text", "user", "answer")
    return [(step.kind, step.output or step.input) for step in done.steps if step.kind in kinds]


def with_user(agent, user):
    return lambda request: user(request) if request.schema else agent(request)


def test_history_costs_no_request_and_each_turn_waits_for_its_reply(tmp_path):
    history = (Message("user", "Greet a customer."), Message("assistant", "Which one?"))
    conversation = Conversation(history, turns=("/clear and again", "/greet Now Bo."))
    with bench(tmp_path, lambda request: f"Reply {request.turn}.", "bubblewrap") as opened:
        done = opened.run("Ann.", conversation=conversation)
        first, second, third = opened.server.requests
    assert said(done) == [
        *(("history", message.text) for message in history),
        *(("prompt", "Ann."), ("text", "Reply 1."), ("user", "/clear and again"), ("text", "Reply 2.")),
        *(("user", "/greet Now Bo."), ("answer", "Reply 3.")),
    ]
    assert [message["role"] for message in first.messages if message["role"] != "system"] == [
        "user",
        "assistant",
        "user",
    ]
    assert ["in French" in request.text for request in (second, third)] == [False, True]
    record, (root,) = done.record, done.of("prompt")
    assert (record.status, record.scored_from, record.skill_loaded) == ("completed", "trace", True)
    assert record.cost_usd == pytest.approx(sum(step.cost_usd for step in done.of("request")))
    assert {step.parent_span_id for step in done.of("request")} == {root.span_id}


def test_a_simulated_user_answers_questions_and_is_paid_for(tmp_path):
    def user(request):
        if "answers" in request.schema["properties"]:
            return Step(data={"answers": ["JSON"]})
        return Step(data={"message": "" if "Exported." in request.text else "March."})

    agent = sequence(ASK, Step("Which month?", thinking="PRIVATE"), "Exported.")
    with bench(tmp_path, with_user(agent, user)) as opened:
        done = opened.run("Export the books.", conversation=Conversation(user=WHO))
        to_user = [request.text for request in opened.server.requests if request.schema]
        to_agent = [str(request.body) for request in opened.server.requests if not request.schema]
    assert '"Which format?"="JSON"' in done.outputs[0]
    assert said(done)[1:] == [("text", "Which month?"), ("user", "March."), ("answer", "Exported.")]
    assert [WHO in text and "Export the books." in text and "PRIVATE" not in text for text in to_user] == [True] * 3
    assert not any("keep the books" in body for body in to_agent)
    assert done.record.cost_usd > sum(step.cost_usd for step in done.of("request"))


def test_what_the_simulated_user_spends_counts_against_the_allowance(tmp_path):
    user = sequence(Step(data={"message": "More."}, input_tokens=3_000_000))
    done = trial(
        tmp_path, with_user(sequence("Yes?"), user), spec={"conversation": Conversation(user=WHO)}, max_usd=0.1
    )
    assert (done.ending, done.record.llm_requests) == (("agent_failed", "trial_budget"), 1)
    assert done.record.cost_usd > 0.1


def test_a_conversation_ends_at_a_failure_that_is_not_the_agents(tmp_path):
    script = with_user(sequence("Yes?"), sequence(Step("No.", stop="refusal")))
    with bench(tmp_path, script, env={"CLAUDE_CODE_MAX_RETRIES": "0"}) as opened:
        silent_user = opened.run(conversation=Conversation(user=WHO))
        opened.server.script = sequence(Step(status=500))
        outage = opened.run(conversation=Conversation(turns=("And now?",)))
    assert (silent_user.record.status, "simulated user" in silent_user.record.detail) == ("infrastructure", True)
    assert (outage.ending, outage.of("user")) == (("infrastructure", "server_error"), [])


def test_without_a_simulated_user_the_agent_hears_who_can_answer(tmp_path):
    layout = Layout(tools=("AskUserQuestion",))
    with bench(tmp_path, sequence(ASK, "Done.")) as opened:
        alone, with_turns = (
            opened.run(layout=layout),
            opened.run(layout=layout, conversation=Conversation(turns=("CSV",))),
        )
    assert (alone.ending, alone.record.denials, with_turns.record.denials) == (("completed", ""), 0, 0)
    assert "did not answer" in alone.outputs[0]
    assert "end your turn" in with_turns.outputs[0]
