import re
from dataclasses import replace

import pytest

from skillopt.agents.routes import route_to
from skillopt.config.file import load_config
from skillopt.config.settings import Config, Dimension
from skillopt.core.artifact import Artifact
from skillopt.core.errors import InfrastructureError
from skillopt.core.figures import EditNote
from skillopt.core.files import File
from skillopt.core.judgment import CheckResult, DimensionScore, FindingResult, Judgment
from skillopt.core.tasks import Task
from skillopt.core.trace import TraceStep
from skillopt.demo.scripted.reading import quoted
from skillopt.demo.server import Step as Reply
from skillopt.measure.cells import Arm, Cell, Score
from skillopt.reflect.assignments import LOADING
from skillopt.reflect.feedback import label, related_sections
from skillopt.reflect.opened import opened_files
from skillopt.reflect.proposer import EVIDENCE_BYTES, ModelProposer
from skillopt.search.protocols import ProposalRequest
from skillopt.search.roles import searched_tasks
from skillopt.store.store import Store
from skillopt.targets.guard import Guard
from skillopt.targets.scope import EditScope
from skillopt.targets.skill import SkillTarget
from skillopt.workflows.optimize import as_overrides
from tests.support.books import books_for, run_record
from tests.support.model import CLI, OPENAI, in_turn, serving, trial

TEXT = """\
---
name: triage
description: Triage incidents.
---

## Steps

- Read the logs.

## Verify

- Check the dates.

## Output format

- Use a list. See notes.md.
"""
FILES = (File("notes.md", b"Storage owns the database."), File("logo.png", b"\x89PNG\0\0"))
SKILL = Artifact("triage", TEXT, FILES, editable=frozenset({"notes.md"}))
ENGLISH = "The connection pool of the orders database was exhausted"
CHINESE = "订单数据库的连接池已经耗尽"
TASKS = (
    Task("pool", "Why is checkout down?", (ENGLISH,)),
    Task("chinese", "结账为什么失败？", (CHINESE,)),
    Task("poem", "Write a poem.", should_trigger=False),
    Task("unseen", "HELD-OUT-PROMPT", ("HELD-OUT-FINDING",), split="test"),
)


def editing(
    text="- Start at the first error.", target="- Read the logs.", op="insert_after", file="SKILL.md", **options
):
    note = {"evidence": "It guessed.", "hypothesis": "Order helps.", "dimension": "correctness", "summary": "Add order"}
    change = note | {"edit": {"file": file, "op": op, "target": target, "text": text}}
    return Reply(data={"diagnosis": "It guesses.", "changes": [change]}, **options)


class Bench:
    """A store with some judged runs, and proposers over it."""

    def __init__(self, store):
        self.store = store
        self.skill = SKILL
        self.evidence = (
            self.run(TASKS[0], 0, 0.3, met=False, correctness=1),
            self.run(TASKS[0], 1, 0.9, met=True, correctness=3),
            self.run(TASKS[1], 0, 0.7, met=False, correctness=3),
        )

    def run(self, task, number, quality, *, met=True, correctness=5, loaded=True, output="log text", command="cat log"):
        trial_id = f"{task.name}-{number}"
        steps = [
            TraceStep("tool", name="Bash", input=command, output=output),
            TraceStep("answer", output=f"Said {trial_id}"),
        ]
        self.store.put_trial(result := trial(*steps, trial_id=trial_id, skill_loaded=loaded))
        scores = {"correctness": correctness, "communication": 3, "efficiency": 5}
        judgment = Judgment(
            quality=quality,
            dimensions={name: DimensionScore(score=score, reason=f"Got {score}.") for name, score in scores.items()},
            findings=[FindingResult(finding=text, met=met, evidence="It guessed.") for text in task.expected_findings],
            checks=[CheckResult(type="command", value="make test", passed=met, detail="2 failed")],
        )
        return Score(Cell(Arm(SKILL), task.name, number), "scored", quality, {}, "", trial_id, result.record, judgment)

    def proposer(self, model=OPENAI, epoch="0", **settings):
        config = Config.model_validate({"skillopt": {"model": model, **settings}})
        guard = Guard(SkillTarget(), self.skill, searched_tasks(TASKS, config))
        route = route_to(config.skillopt, config.runner)
        self.books = books_for(run_record(config), self.store, "reflection")
        return ModelProposer(config, guard, EditScope(), books=self.books, route=route, epoch=epoch)

    @property
    def charges(self):
        """Of the latest proposer: what its result rests on, and what it paid."""
        return self.books.ledger.counted, self.books.account.spent_now

    def requests(self, count=1, **changes):
        return [
            replace(ProposalRequest(self.skill, self.evidence, cycle=1, slot=slot), **changes) for slot in range(count)
        ]

    def propose(self, script, count=1, **options):
        with serving(script) as self.server:
            return self.proposer(**options).propose(self.requests(count))

    def prompt(self, **options):
        self.propose(in_turn(editing()), **options)
        return self.server.requests[0].text


@pytest.fixture
def bench(tmp_path):
    with Store(tmp_path) as store:
        yield Bench(store)


@pytest.mark.parametrize("model", [OPENAI, CLI])
def test_a_proposal_is_an_edit_with_its_hypothesis(bench, model):
    (proposal,) = bench.propose(in_turn(editing()), model=model)
    assert proposal.candidate.text == TEXT.replace("logs.\n", "logs.\n- Start at the first error.\n")
    assert proposal.edits == (
        EditNote(
            summary="Add order",
            hypothesis="Order helps.",
            dimension="correctness",
            evidence="It guessed.",
            file="SKILL.md",
            diff=proposal.edits[0].diff,
        ),
    )
    assert " - Read the logs.\n+- Start at the first error.\n" in proposal.edits[0].diff
    assert proposal.diagnosis == "It guesses."
    counted, paid = bench.charges
    assert counted == paid > 0


@pytest.mark.parametrize(
    ("mean", "word"), [(1, "CRITICAL"), (2.49, "CRITICAL"), (2.5, "WEAK"), (3.99, "WEAK"), (4, "OK")]
)
def test_labels(mean, word):
    assert label(mean) == word


def test_a_users_own_dimension_maps_to_sections_by_its_words():
    assert related_sections(TEXT, "tidiness", Dimension(definition="Well formatted.")) == ["Output format"]


def test_the_prompt_holds_labels_findings_checks_sections_files_and_traces(bench):
    prompt = bench.prompt()
    assert quoted(prompt, "SKILL.md") == [TEXT]
    overview = quoted(prompt, "dimensions")[0].splitlines()
    assert [line.partition(":")[0] for line in overview[::2]] == [
        "CRITICAL correctness",
        "WEAK communication",
        "OK efficiency",
    ]
    assert overview[1].endswith(": Verify") and overview[3].endswith(": Output format")
    worst, other = quoted(prompt, "feedback on task")
    assert f"UNMET in 1 of 2 runs: {ENGLISH}\n  Judge: It guessed." in worst
    assert "FAILED CHECK in 1 of 2 runs: command make test (2 failed)" in worst
    assert "CRITICAL correctness 2.0: Got 1." in worst
    assert CHINESE in other
    assert quoted(prompt, "notes.md") == ["Storage owns the database."]
    assert quoted(prompt, "names of other files") == ["logo.png"]
    assert quoted(prompt, "final answer") == ["Said pool-0", "Said pool-1", "Said chinese-0"]
    assert "HELD-OUT" not in prompt


def test_traces_can_be_kept_out(bench):
    prompt = bench.prompt(pass_traces_to_reflection=False)
    assert "Said pool-0" not in prompt and "log text" not in prompt
    assert "UNMET" in prompt


def test_a_failed_agent_is_explained_and_a_skipped_run_is_left_out(bench):
    failed = replace(bench.evidence[0], status="agent_failed", quality=0.0, reason="max_turns", judgment=None)
    bench.evidence = (failed, Score(Cell(Arm(SKILL), "chinese", 5), "skipped", None, reason="rate_limit"))
    (feedback,) = quoted(bench.prompt(), "feedback on task")
    assert "AGENT FAILED in 1 of 1 runs: The agent reached runner.max_turns." in feedback


def test_with_no_scored_run_nothing_is_asked(bench):
    bench.evidence = (Score(Cell(Arm(SKILL), "pool", 0), "skipped", None),)
    (proposal,) = bench.propose(in_turn(editing()))
    assert (proposal.candidate, bench.server.count) == (None, 0)


def test_large_traces_and_files_stay_within_bounds(bench):
    bench.evidence = tuple(bench.run(task, 9, 0.2, met=False, output="x" * 5_000_000) for task in TASKS[:2])
    files = tuple(File(f"references/{number}.md", b"y" * 200_000) for number in range(50))
    bench.skill = replace(SKILL, files=files)
    prompt = bench.prompt()
    assert len(prompt.encode()) < EVIDENCE_BYTES + len(TEXT) + 2000
    assert ENGLISH in prompt and "Said pool-9" in prompt


def test_a_window_smaller_than_listed_gets_less_evidence(bench):
    bench.evidence = (bench.run(TASKS[0], 9, 0.2, met=False, output="x" * 500_000),)
    (proposal,) = bench.propose(
        lambda request: Reply("prompt is too long", status=400) if request.size > 50_000 else editing()
    )
    assert proposal.candidate and bench.server.count == 2


def test_rejected_edits_are_shown(bench):
    lost = EditNote(summary="Shorten everything", hypothesis="Less is more.")
    with serving(in_turn(editing())) as server:
        bench.proposer().propose(bench.requests(rejected=(lost,)))
    assert quoted(server.requests[0].text, "rejected edit") == ["Shorten everything\nHypothesis: Less is more."]


def assignments(bench, count):
    bench.propose(in_turn(editing()), count)
    return [request.text.rpartition("# Your assignment")[2] for request in bench.server.requests]


def test_the_slots_of_a_round_get_different_angles(bench):
    found = assignments(bench, 8)
    assert len(set(found)) == 8
    assert not any("description" in assignment for assignment in found)


@pytest.mark.parametrize(
    ("task", "loaded", "fault"), [(TASKS[0], False, "SKILL NOT LOADED"), (TASKS[2], True, "LOADED THOUGH UNWANTED")]
)
def test_wrong_loading_sets_one_slot_to_the_description(bench, task, loaded, fault):
    bench.evidence = (bench.run(task, 7, 0.0, loaded=loaded),)
    assert sum("changing the description" in assignment for assignment in assignments(bench, 3)) == 1
    assert f"{fault} in 1 of 1 runs" in bench.server.requests[0].text


def test_the_description_goes_to_the_slot_whose_own_tasks_show_the_need(bench):
    requests = bench.requests(4)
    requests[2] = replace(requests[2], evidence=(bench.run(TASKS[2], 0, 0.0, loaded=True),))
    with serving(in_turn(editing())) as server:
        bench.proposer().propose(requests)
    assert ["Write a poem" in each.text for each in server.requests if LOADING in each.text] == [True]


def test_a_round_is_reflected_on_at_once_and_answered_in_request_order(bench):
    def slow_first(request):
        first = "loses the most" in request.text
        return editing(f"- Rule {first}.", delay=1.0 if first else 0.5)

    proposals = bench.propose(slow_first, 2)
    assert ["Rule True" in proposal.candidate.text for proposal in proposals] == [True, False]
    assert bench.server.peak_in_flight == 2


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (editing(f"- {ENGLISH}."), "pastes an expected finding"),
        (editing(f"- 注意：{CHINESE}。"), "pastes an expected finding"),
        (editing("-  Read the   logs. ", op="replace"), "whitespace"),
        (editing("\n".join(f"- Rule {number}." for number in range(600))), "size cap"),
        (editing("name: triage\nallowed-tools: Bash", "name: triage", "replace"), "frontmatter"),
        (editing("- Today is !`date`."), "command"),
        (editing(target="- Not in the skill."), "is not in that file"),
        (Reply(data={"diagnosis": "All is well.", "changes": []}), "nothing to change"),
        (Reply('{"diagnosis": "It gue', stop="max_tokens"), "cut off"),
        (Reply("I cannot help with that.", stop="refusal"), "declined"),
        (Reply("I cannot help with that."), "required form"),
    ],
)
def test_what_is_not_worth_a_trial_is_refused_and_replays_the_same(bench, reply, why):
    (proposal,) = bench.propose(in_turn(reply))
    assert proposal.candidate is None
    assert why in proposal.refusal
    assert bench.server.count <= 2
    counted, paid = bench.charges
    assert counted == pytest.approx(paid) and paid > 0
    assert bench.propose(in_turn(editing())) == [proposal]
    assert (bench.server.count, bench.charges) == (0, (counted, 0))


def test_an_edit_that_does_not_apply_gets_one_repair(bench):
    (proposal,) = bench.propose(in_turn(editing(target="- Read logs!"), editing()))
    assert "first error" in proposal.candidate.text
    assert "'- Read logs!' is not in that file" in quoted(bench.server.requests[1].text, "what was wrong")[0]
    assert bench.books.account.spending.roles["reflection"].attempts == 2


def test_a_repeat_is_refused_in_the_same_round_and_later(bench):
    with serving(in_turn(editing())):
        proposer = bench.proposer()
        proposals = proposer.propose(bench.requests(2)) + proposer.propose(bench.requests(cycle=2))
    assert [proposal.refusal for proposal in proposals] == ["", *["it repeats an earlier candidate"] * 2]


def test_a_replay_asks_nothing_whatever_the_order_of_evidence_and_a_fresh_run_asks_again(bench):
    first = bench.propose(in_turn(editing()))
    bench.evidence = bench.evidence[::-1]
    assert bench.propose(in_turn(editing("- Other."))) == first
    assert bench.server.count == 0
    assert "- Other." in bench.propose(in_turn(editing("- Other.")), epoch="1")[0].candidate.text


@pytest.mark.parametrize("model", [OPENAI, CLI])
def test_a_401_stops_the_run_and_keeps_the_replies_that_were_paid_for(bench, model):
    def refuses_one(request):
        return editing() if "loses the most" in request.text else Reply("key revoked", status=401)

    with pytest.raises(InfrastructureError, match=r"credentials.*key revoked"):
        bench.propose(refuses_one, 2, model=model)
    assert all(proposal.candidate for proposal in bench.propose(in_turn(editing("- Other.")), 2, model=model))
    assert bench.server.count == 1


def test_an_outage_of_the_whole_round_stops_the_run_and_is_not_replayed(bench):
    with pytest.raises(InfrastructureError, match="could not be reached"):
        bench.propose(in_turn(Reply(status=503)), 2)
    assert bench.propose(in_turn(editing()))[0].candidate


def test_an_outage_of_one_slot_stops_the_run_and_only_that_is_asked_again(bench):
    with pytest.raises(InfrastructureError, match="could not be reached"):
        bench.propose(lambda request: editing() if "loses the most" in request.text else Reply(status=503), 2)
    assert all(proposal.candidate for proposal in bench.propose(in_turn(editing("- Other.")), 2))
    assert bench.server.count == 1


def test_a_question_that_the_api_rejects_while_it_answers_others_is_replayed(bench):
    first = bench.propose(lambda request: editing() if "loses the most" in request.text else Reply(status=400), 2)
    assert [bool(proposal.candidate) for proposal in first] == [True, False]
    assert bench.propose(in_turn(editing("- Other.")), 2) == first


def test_winners_are_combined_unless_they_clash_or_outgrow_the_cap(bench):
    def adding(line, text):
        return TEXT.replace(line, f"{line}\n{text}")

    def combine(*texts):
        merged = bench.proposer().combine(*(SKILL.edited({"SKILL.md": text}) for text in texts))
        return merged and merged.text

    both = combine(TEXT, adding("- Read the logs.", "- One."), adding("- Check the dates.", "- Two."))
    assert "- One." in both and "- Two." in both
    assert combine(TEXT, TEXT.replace("logs", "traces"), TEXT.replace("logs", "metrics")) is None
    assert combine(TEXT, adding("- Read the logs.", "a" * 5000), adding("- Check the dates.", "b" * 5000)) is None


def test_files_that_failing_runs_opened_are_shown_whole_and_can_be_mended(bench):
    texts = {
        f"references/{name}.md": f"{name} line\n" * 3000 + f"The {name} port is 1.\n" + "more\n" * 3000
        for name in ("wrong", "passed", "unread")
    }
    bench.skill = SKILL.edited(texts)
    bench.evidence = (
        bench.run(
            TASKS[0], 5, 0.3, met=False, command='{"file_path": "/workspace/.claude/skills/triage/references/wrong.md"}'
        ),
        bench.run(TASKS[1], 5, 0.9, command="cat references/passed.md"),
    )
    (proposal,) = bench.propose(in_turn(editing("port is 2.", "port is 1.", "replace", "references/wrong.md")))
    prompt = bench.server.requests[0].text
    assert [quoted(prompt, path) == [text] for path, text in texts.items()] == [True, False, False]
    assert list(proposal.candidate.changes_from(bench.skill)) == [proposal.edits[0].file] == ["references/wrong.md"]


@pytest.mark.parametrize(
    ("tool", "arguments", "output", "opened"),
    [
        ("Bash", '{"command": "cd references\\na.md; wc a.md"}', "", ["references/a.md"]),
        ("Bash", '{"command": "cat $DIR/references/*.md"}', "", ["references/a.md", "references/data.md"]),
        ("Grep", '{"pattern": "port"}', ".claude/skills/x/references/data.md:3:port 1", ["references/data.md"]),
        ("Read", '{"file_path": "/x/my notes.md"}', "", ["my notes.md"]),
        ("Read", '{"file_path": "/workspace/docs/a.md"}', "", []),
        ("Glob", '{"pattern": "references/*.md"}', "references/a.md", []),
    ],
)
def test_which_files_a_run_opened(tool, arguments, output, opened):
    paths = ["references/a.md", "references/data.md", "my notes.md"]
    assert opened_files([TraceStep("tool", tool, arguments, output)], paths) == opened


def test_met_findings_are_counted_and_not_quoted(bench):
    bench.evidence = (bench.run(TASKS[0], 5, 0.3, met=False), bench.run(TASKS[1], 5, 0.9))
    prompt = bench.prompt()
    assert ENGLISH in prompt and CHINESE not in prompt and "Met in every run: 1 finding." in prompt


def test_guidance_reaches_reflection_as_typed(bench):
    guidance = "[urgent] Keep: it 'short', \"formal\" #1\nand 简短 🙂."
    assert load_config(None, as_overrides(None, guidance)).skillopt.guidance == guidance
    assert f"must follow\n\n{guidance}\n" in bench.prompt(guidance=guidance)
    assert "guidance, which" not in bench.prompt()


def test_a_reply_that_copies_the_prompts_own_tag_is_refused(bench):
    (proposal,) = bench.propose(lambda request: editing(re.search(r"<quoted-.*?>", request.text)[0]))
    assert proposal.candidate is None and "quotation tag" in proposal.refusal
