"""Files, conversations and unscored findings in the report and in MLflow's spans."""

import base64
import re

import pytest

from skillopt.core.judgment import FindingResult, Judgment
from skillopt.core.trace import TraceStep
from skillopt.report import downloads
from skillopt.report.html import write_report
from skillopt.report.mirror.spans import trial_spans
from skillopt.store.store import Store
from skillopt.store.transfer import copy_run
from skillopt.trial.deliverables import KEPT_FILE_BYTES
from tests.support import documents
from tests.support.model import trial
from tests.support.stored_run import add_trial, start_run

PAGE = b"<script>document.title = 'ran'</script>"
TALK = [
    TraceStep("history", "user", output="FIRST"),
    TraceStep("history", "assistant", output="SECOND"),
    TraceStep("prompt", input="THIRD"),
    TraceStep("text", output="FOURTH"),
    TraceStep("user", "simulated", output="FIFTH"),
    TraceStep("answer", output="SIXTH"),
]


def kept(name, data, kind="file"):
    return TraceStep(kind, name, "created" * (kind == "file"), data=base64.b64encode(data).decode())


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "store") as opened:
        start_run(opened, kind="eval")
        yield opened


def report(store):
    write_report(store, "run1", store.root / "report.html")
    return (store.root / "report.html").read_text()


def saved_by(page):
    return [base64.b64decode(data) for data in re.findall(r'href="data:application/octet-stream;base64,(.*?)"', page)]


def test_files_can_be_saved_from_the_report_of_a_fetched_run(store, tmp_path):
    add_trial(store, "run1", "t", steps=[kept('a"><b>.html', PAGE), kept("c.png", documents.image(), "picture")])
    with Store(tmp_path / "fetched") as fetched:
        copy_run(store, fetched, "run1")
        page = report(fetched)
    assert saved_by(page) == [PAGE]
    assert 'src="data:image/png;base64,' in page and "<script" not in page and "<b>.html" not in page


def test_a_full_page_keeps_the_files_of_the_verdicts_first_runs(store, monkeypatch):
    monkeypatch.setattr(downloads, "PAGE_FILE_BYTES", 40)
    for purpose in ("search", "original", "finalist"):
        for run in range(2):
            add_trial(store, "run1", "t", run, purpose=purpose, steps=[kept("a", f"{purpose:12}{run}".encode())])
    page = report(store)
    assert [data.split() for data in saved_by(page)] == [[b"original", b"0"], [b"finalist", b"0"]]
    assert page.count("it leaves out this trial's files") == 4


def test_the_report_shows_a_conversation_in_order_and_an_unscored_finding_as_such(store):
    trial_id = add_trial(store, "run1", "t", steps=TALK)
    finding = FindingResult(finding="Red", met=False, evidence="", unscored=True)
    store.put(f"judged-{trial_id}", Judgment(quality=1, findings=[finding]))
    page = report(store)
    assert re.findall(r"<pre[^>]*>([A-Z]+)</pre>", page) == [step.input or step.output for step in TALK]
    assert ">unscored</span> Red" in page and ">unmet<" not in page


def test_mlflow_gets_the_conversation_and_no_picture():
    root, *others = trial_spans("a" * 32, "t", trial(*TALK, kept("c.png", b"x", "picture")), None, {})
    said = [(message["role"], message["content"]) for message in root.inputs["messages"]]
    assert said == list(zip(["user", "assistant"] * 3, ["FIRST", "SECOND", "THIRD", "FOURTH", "FIFTH"], strict=False))
    assert [span.name for span in others] == ["history user", "history assistant", "text", "user simulated"]


@pytest.mark.slow
def test_a_browser_saves_each_file_and_runs_none(browser, store):
    files = {"page.html": PAGE, "logo.svg": b"<svg>" + PAGE + b"</svg>", "large.bin": bytes(KEPT_FILE_BYTES)}
    steps = [*(kept(*file) for file in files.items()), kept("c.png", documents.image(), "picture")]
    add_trial(store, "run1", "t", steps=steps)
    report(store)
    page = browser.new_page()
    page.goto((store.root / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for name, data in files.items():
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        assert (download.value.suggested_filename, download.value.path().read_bytes()) == (name, data)
    assert page.title().endswith("SkillOpt report")
    assert page.locator(".produced img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 64
