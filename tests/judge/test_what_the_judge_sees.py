"""Deliverables, conversations and findings that cannot be seen."""

import base64
import io
import sys
from dataclasses import replace

import pytest
from PIL import Image

from skillopt.agents.routes import route_to
from skillopt.config.settings import Config
from skillopt.core.files import File
from skillopt.core.judgment import FindingResult, Judgment
from skillopt.core.tasks import Conversation, Message, Task
from skillopt.core.trace import TraceStep, to_steps, to_table
from skillopt.demo.scripted.reading import quoted, quotes
from skillopt.demo.server import Step, sequence
from skillopt.judge.agreement import Pair, on_findings
from skillopt.judge.judge import LONGEST_PROMPT_BYTES, MOST_PICTURES, Judge
from skillopt.judge.rubric import submission
from skillopt.models.model import run_calls
from skillopt.reflect.feedback import Run, TaskRuns, task_feedback
from skillopt.store.records import TaskRecord
from tests.support import documents
from tests.support.model import ANTHROPIC, CLI, OPENAI, grades, in_turn, serving, trial
from tests.support.trial import bash, bench

TASK = Task("report", "Write it up.", ("The chart is red",))
ANSWER = TraceStep("answer", output="Done.")
CHART = [
    TraceStep("file", "chart.png", "created", "[PNG image]"),
    TraceStep("picture", "chart.png", data=base64.b64encode(documents.image()).decode()),
]


def judge(model=OPENAI):
    config = Config.model_validate({"judge": {"model": model}})
    return Judge(config, route_to(config.judge, config.runner))


def cannot_see():
    reply = grades(False)
    reply.data["findings"][0]["unscored"] = True
    return reply


def shown(*steps, task=TASK):
    return submission(task, steps, LONGEST_PROMPT_BYTES, MOST_PICTURES)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A trial with the real CLI that writes one file of each kind, and changes one line of a 60 kB input."""
    folder = tmp_path_factory.mktemp("made")
    stock = File("stock.csv", b"".join(b"item-%04d,in stock,bay 7\n" % number for number in range(2500)))
    command = f"{sys.executable} {documents.__file__} && sed -i.old '/item-1250/s/in stock/sold/' stock.csv; rm *.old"
    with bench(folder, sequence(bash(command), "Done.")) as opened:
        return opened.run(task_files=opened.files(stock)).steps


@pytest.mark.parametrize("model", [CLI, OPENAI, ANTHROPIC])
def test_the_judge_reads_or_sees_each_kind_of_deliverable(made, model):
    with serving(in_turn(grades(True))) as server:
        run_calls(judge(model).score(TASK, trial(*made)))
    (request,) = server.requests
    expected = {
        "created: letter.docx": ["Notice of renewal", "ends [inserted: in March]", "Rent | 950", "Confidential"],
        "created: sales.xlsx": ["A1: North | B1: 120", "D1: =SUM(B1:C1) -> 200 {0.00, bold}", "Notes\nC7: Excludes"],
        "created: deck.pptx": ["Churn fell", "In a group", "Churn: 7.0 | 4.0", "Notes: Pause here"],
        "created: invoice.pdf": ["Total due: 418", "payer: Acme"],
        "changed: stock.csv": ["\n-item-1250,in stock,bay 7\n+item-1250,sold,bay 7\n"],
    }
    for label, texts in expected.items():
        (text,) = quoted(request.text, f"file {label}")
        assert [each for each in texts if each not in text] == []
    assert "item-0001" not in request.text
    (captions,) = quoted(request.text, "what the pictures show")
    middles = [Image.open(io.BytesIO(data)).resize((1, 1)).getpixel((0, 0)) for data in request.images]
    colours = dict(zip((line.partition(": ")[2] for line in captions.splitlines()), middles, strict=True))
    assert colours["chart.png"] == (255, 0, 0)
    assert colours["deck.pptx embedded image1.png"] == (0, 128, 0)
    assert colours["scan.pdf page 1"] == pytest.approx((0, 0, 255), abs=5)


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        (CLI, Step("Bad request.", status=400)),
        (CLI, Step("messages.0.content.1.image.source.base64.data: Could not process image", status=400)),
        ("openai/house-model", Step("Bad request.", status=400)),
        ("openai/house-model", Step("image input is not supported", status=500)),
        ("openai/house-model", Step("No endpoints found that support image input", status=404)),
        ("openai/gpt-3.5-turbo", Step("It is listed without vision, and must get none.", status=401)),
    ],
)
def test_a_model_that_takes_no_pictures_leaves_their_findings_unscored(model, refusal):
    with serving(lambda request: refusal if request.images else cannot_see()) as server:
        judgment = run_calls(judge(model).score_once(TASK, trial(ANSWER, *CHART), ()))
    assert [(each.met, each.unscored) for each in judgment.findings] == [(False, True)]
    assert "You cannot see its pictures" in server.requests[-1].text


def test_pictures_are_limited_in_number_and_counted_in_the_price():
    frames = [replace(step, name=f"{number}.png") for number in range(12) for step in CHART]
    put = shown(ANSWER, *frames, task=replace(TASK, expected_findings=("9.png is red",)))
    assert len(put.pictures) == MOST_PICTURES and put.is_partial and "Picture 1: 9.png" in put.prompt
    with serving(in_turn(grades(True))):
        without, with_one = (judge().most_usd(TASK, trial(ANSWER, *steps)) for steps in (CHART[:1], CHART))
    assert with_one - without == pytest.approx(2200 * 2.5e-6, rel=0.05)


@pytest.mark.parametrize(
    ("step", "is_accepted"),
    [
        (TraceStep("file", "a.md", "created", "all of it"), False),
        (TraceStep("file", "a.bin", "created", "[not read]", partial=True), True),
        (TraceStep("file", "old.docx", "created", "[binary, 795 bytes]"), True),
        (TraceStep("tool", "Bash", "cat log", "x" * 200_000), True),
    ],
)
def test_a_finding_is_unscored_only_if_something_was_hidden(step, is_accepted):
    with serving(in_turn(cannot_see())) as server:
        (finding,) = run_calls(judge().score(TASK, trial(step, ANSWER))).findings
    assert (finding.met, finding.unscored) == (False, is_accepted)
    assert ("score the dimensions as if it were not listed" in server.requests[0].text) == is_accepted


def test_an_unscored_finding_is_no_miss_for_reflection_and_no_disagreement():
    def judged(**first):
        findings = [
            FindingResult(finding="Red", evidence="", **first),
            FindingResult(finding="B", met=True, evidence=""),
        ]
        return Judgment.model_validate_json(Judgment(quality=1, findings=findings).model_dump_json())

    unscored = judged(met=False, unscored=True)
    run = Run("a", 1, True, "", unscored)
    feedback = task_feedback(1, TaskRuns(TASK, (run,))).text
    assert not run.missed and "Red" not in feedback and "Met in every run: 1 finding." in feedback
    assert on_findings([Pair("t", "a", unscored, judged(met=True))]) == 1


def test_a_file_that_a_finding_names_stays_whole_among_hundreds():
    crowd = [TraceStep("file", f"pages/{number:03}.md", "created", f"{number} " * 4000) for number in range(200)]
    log = TraceStep("file", "run.log", "created", "line\n" * 12_000)
    report = TraceStep("file", "out/report.txt", "created", "The report. " * 800)
    calls = [TraceStep("tool", "Bash", "make", "x" * 5000)] * 200
    put = shown(*calls, ANSWER, log, *crowd, report, task=replace(TASK, expected_findings=("177.md is right",)))
    assert quoted(put.prompt, "file created: pages/177.md") == [crowd[177].output]
    assert quoted(put.prompt, "file created: out/report.txt") == [report.output]
    assert quoted(put.prompt, "not shown") and put.is_partial
    assert len(put.prompt.encode()) <= LONGEST_PROMPT_BYTES


def test_what_the_agent_said_on_the_way_outlasts_its_tool_calls():
    calls = [TraceStep("tool", "Bash", "make", "x" * 900)] * 1000
    review = TraceStep("text", output="The review. " * 900)
    put = shown(*calls, review, TraceStep("text", "subagent", output="Aside"), *calls, ANSWER)
    assert quoted(put.prompt, "agent's remark") == [review.output]
    assert "counts as if it stood in the final answer" in put.prompt


def test_a_conversation_is_shown_in_order():
    put = shown(
        TraceStep("history", "user", output="Hello"),
        TraceStep("history", "assistant", output="Hi"),
        TraceStep("prompt", input="Write it up."),
        TraceStep("text", output="Done."),
        TraceStep("user", "simulated", output="Shorter."),
        ANSWER,
    )
    assert quotes(put.prompt)[2:] == [
        ("before the task, the user said", "Hello"),
        ("before the task, the assistant said", "Hi"),
        ("user's message: the task", "Write it up."),
        ("agent's remark", "Done."),
        ("user's message", "Shorter."),
        ("final answer", "Done."),
    ]


@pytest.mark.parametrize(
    ("conversation", "words"),
    [
        (Conversation(history=(Message("user", "Hi"),)), "it got no further message"),
        (Conversation(turns=("Go on.",)), "fixed beforehand"),
        (Conversation(turns=("Go on.",), user="Knows the date."), "A user was there to answer"),
    ],
)
def test_the_judge_is_told_who_could_answer_also_when_a_stored_task_is_judged_again(conversation, words):
    stored = TaskRecord.of(replace(TASK, conversation=conversation)).model_dump_json()
    assert words in shown(ANSWER, task=TaskRecord.model_validate_json(stored).as_task()).prompt


def test_a_trace_of_an_earlier_release_is_read_and_priced():
    earlier = replace(trial(), trace=to_table([ANSWER]).drop_columns(["partial", "data"]))
    assert to_steps(earlier.trace) == [ANSWER]
    with serving(in_turn(grades(True))):
        assert judge().most_usd(TASK, earlier) > 0
