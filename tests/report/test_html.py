"""What the report says. How it looks is tested in test_browser.py and test_reading.py."""

import re
import shutil
from html.parser import HTMLParser

import pytest

from skillopt.config.settings import Config, RunnerConfig
from skillopt.core.figures import Change, DimensionStats, Mixture, TaskStats
from skillopt.core.results import CompareResult, Costs, EvalResult, FindingRate, Usage
from skillopt.core.trace import TraceStep
from skillopt.report import conversations
from skillopt.report.html import write_report
from skillopt.report.page import trials
from skillopt.store.records import Provenance
from skillopt.store.store import Store
from tests.support import stored_run
from tests.support.project import RULE, Project
from tests.support.stored_run import (
    FINALIST,
    ORIGINAL,
    add_trial,
    conversation,
    finish_run,
    start_run,
    stored_optimization,
    totals,
    usage,
    verdict,
)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self._texts = source, [], []
        self.feed(source)
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        if self.tags[-1:] != ["style"]:
            self._texts.append(data)

    def section(self, name):
        return Page(re.search(f'<section[^>]* id="{name}">.*?</section>', self.source, re.DOTALL)[0])


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "store") as opened:
        yield opened


def report(store):
    write_report(store, "run1", store.root / "report.html")
    return Page((store.root / "report.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    config = Config(runner={"env": {"TOKEN": "hunter2"}}, mlflow={"tracking_uri": "http://me:hunter2@host"})
    with Store(tmp_path_factory.mktemp("store")) as store:
        stored_optimization(store, config=config)
        return report(store)


def test_from_0_4_to_0_9_in_2_runs_of_1234_tokens(page):
    assert "Change in quality +0.50 95% interval +0.40 to +0.60" in page.section("verdict").text
    assert "0.40 → 0.90 2 runs per task and side" in page.section("verdict").text
    assert "Runs measured 2 2" in page.section("usage").text
    assert "Tokens per use 1,234 1,234 +0%" in page.section("usage").text


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ("verdict", "better on the tasks that it was tuned on."),
        ("verdict", "Next Review the diff, then apply it."),
        ("findings", "Now always met: 1 Gives the time disk-full 0 of 2 2 of 2 Always met: 1 check contains: disk"),
        ("search", "2. Report. + + Be brief."),
        ("change", "- 2. Report. + 2. Find the first error."),
        ("change", "Hypothesis Dating it lifts correctness. Evidence No answer gave a time."),
        ("tasks", "disk-full 0.40 0.90 +0.50 +0.40 to +0.60 2 + 2 improved"),
        ("dimensions", "correctness 2.00 4.50 +2.50"),
        ("usage", "Lines in SKILL.md 9 10 +11%"),
        ("usage", "Loaded where needed 100% 100% +0 points"),
        ("search", "dollars spent"),
        ("search", "accepted frontier finalist"),
        ("search", "Ask for brevity"),
        ("trials", "rate_limit The API's rate limit was reached. skipped search 1 disk-full"),
        ("trials", 'Bash {"command": "cat app.log"} ERROR disk full answer The disk filled at 09:14.'),
        ("trials", "correctness 4.5/5 It names the cause."),
    ],
)
def test_each_part_is_there(page, section, expected):
    assert expected in page.section(section).text


def test_the_page_is_labelled_self_contained_and_free_of_secrets(page):
    assert "Scripted model." in page.text
    assert page.tags.count("svg") == 6
    assert not re.findall(r'(?:src|href)="(?!#|data:)', page.source)
    assert "hunter2" not in page.source


def test_a_verdict_without_them_shows_no_looks_or_warning(page):
    assert not re.search("looks|style only|holds across tasks|mixture", page.text)


def test_findings_looks_and_mixtures_are_shown(store):
    run = stored_optimization(store)
    fell = stored_run.change("disk-full: Names the disk", 1.0, 0.0, "regressed")
    result = finish_run(store, run, findings=[fell], looks=2, generalizes=True, style_only=True)
    counts = {"Gives the time": (0, 2), "<u>Pages</u> the owner": (0, 1), "Names the disk": (2, 1)}
    result.findings = [
        FindingRate(task="disk-full", text=text, met=met, runs=2, side=side)
        for text, both in counts.items()
        for side, met in zip(("before", "after"), both, strict=True)
    ]
    result.findings.append(FindingRate(task="tuned", text="Is short", met=3, runs=4, side="skill"))
    for candidate in result.candidates[1:]:
        candidate.score, candidate.runs, candidate.task_means = None, 0, {}
    loser, best = (candidate.id for candidate in result.candidates[1:])
    result.mixtures = [Mixture(id="0123abcd", edits=[loser, best])]
    store.put(run.run_id, result)
    add_trial(store, run.run_id, "disk-full", candidate="0123abcd")

    page = report(store)

    assert re.search("holds across tasks .* Warning: style only.* over 2 looks", page.section("verdict").text)
    findings = page.section("findings").text
    assert re.search(
        "Met less often: 1 .* Names the disk regressed disk-full 2 of 2 1 of 2 Missed: 1 .* <u>Pages</u> the owner "
        "disk-full 0 of 2 1 of 2 Now always met: 1 .* Measured before, and not after: 1 .* Is short tuned 3 of 4 –",
        findings,
    )
    edits = f"Ask for brevity ({loser}); Add a step: find the first error ({best})"
    assert re.search(f"mixture 0123abcd run 1 .*The original with these edits: {re.escape(edits)}", page.text)
    assert f"{best} 1 {result.original} 1 – 0 accepted" in page.section("search").text


def test_what_users_and_models_wrote_stays_text(store):
    markup, name = "<script>alert(1)</script><marquee>", r"$\frac$ <u>磁盘</u>"
    run = stored_optimization(store, tasks=[name], steps=conversation(output=markup, answer=markup), skill_name=markup)
    finish_run(store, run, tasks=[name], finalist=ORIGINAL + markup, hypothesis=markup, summary=markup, notes=[markup])
    page = report(store)
    assert not {"script", "marquee", "u"} & set(page.tags)
    assert all(markup in page.section(part).text for part in ("verdict", "change", "trials"))
    assert page.section("tasks").text.count(name) == 3  # in both charts and the table


def test_missing_figures_show_as_missing(store):
    nothing = dict.fromkeys(("before", "after", "gain", "ci_low", "ci_high"))
    result = finish_run(store, start_run(store, scripted=False))
    unscored = Change(name="disk-full", n_before=0, n_after=0, status="unscored", **nothing)
    result.verdict = verdict(outcome="inconclusive", p_value=None, dimensions=[], **nothing)
    result.verdict.tasks = [unscored]
    result.after = Usage(
        runs=0, tokens=None, seconds=None, cost_usd=None, load_rate=None, skill_lines=1, skill_characters=1
    )
    result.cost_usd, result.costs = None, Costs(judge=None)
    store.put("run1", result)
    stored_run.add_iteration(store, "run1", 0)
    page = report(store)
    assert "disk-full – – – 0 + 0 unscored" in page.text
    assert "Cost of this test unknown" in page.text
    assert "trials run" in page.section("search").text
    assert not re.search(r"\b(None|nan|Scripted)\b", page.text)


def test_tuned_tasks_stand_apart_and_a_regression_among_them_is_not_hidden(store):
    result = finish_run(store, start_run(store), outcome="regressed", next_step="Read `skillopt diff`.")
    tuned = stored_run.change("tuned-one", 0.9, 0.4, "regressed").model_copy(update={"in_scope": False})
    result.verdict.tasks.append(tuned)
    store.put("run1", result)
    page = report(store)
    assert re.search("1 tuned task .* checked for regressions only", page.text)
    assert page.section("tasks").text.count("tuned-one") == 1
    assert '<details class="box" open>' in page.section("tasks").source
    assert "Read <code>skillopt diff</code>." in page.source


def test_a_search_that_found_nothing_shows_no_gain_and_no_diff(store):
    empty = {"runs_per_task": 0, "dimensions": [], "before": None, "after": None, "gain": 0, "summary": "No edit won."}
    finish_run(store, start_run(store), finalist=ORIGINAL, tasks=(), outcome="inconclusive", **empty)
    page = report(store)
    assert "inconclusive No edit won." in page.text
    assert "What changed" not in page.text
    assert "Change in quality" not in page.text


def test_an_unfinished_run_shows_its_trials_so_far(store):
    start_run(store)
    add_trial(store, "run1", "disk-full", status="agent_failed", reason="timeout")
    page = report(store)
    assert "has not finished" in page.text
    assert re.search("timeout The agent was still working .* agent failed search 1 disk-full", page.text)


@pytest.mark.parametrize("vs_no_skill", [None, verdict(dimensions=[])])
def test_an_eval(store, vs_no_skill):
    start_run(store, kind="eval")
    add_trial(store, "run1", "disk-full")
    tasks = [
        TaskStats(name="disk-full", n=2, mean=0.75, std=0.1, ci95=0.14, lcb=0.61, blended=0.6),
        TaskStats(name="lost", n=0, mean=None, std=None, ci95=None, lcb=None, blended=None),
    ]
    figures = {"tasks": tasks, "dimensions": [DimensionStats(name="tone", mean=4, std=0)], "triggers": {"disk-full": 1}}
    store.put("run1", EvalResult(**totals("run1"), quality=0.75, usage=usage(), vs_no_skill=vs_no_skill, **figures))
    page = report(store)
    assert "lost – – 0 – disk-full 0.75 0.61 2 1 of 1" in page.text
    assert ("No skill → with skill 0.40 → 0.90" if vs_no_skill else "scores 0.75 out of 1 on 2 tasks") in page.text


def test_a_comparison(store):
    start_run(store, kind="compare", compared_text=FINALIST)
    store.put("run1", CompareResult(**totals("run1"), verdict=verdict(dimensions=[]), before=usage(), after=usage()))
    page = report(store)
    assert "A → B 0.40 → 0.90" in page.text
    assert "+ 2. Find the first error." in page.section("change").text
    assert "The search" not in page.text


def test_sides_without_names_go_by_their_paths_and_settings_and_old_advice_is_corrected(store):
    other = RunnerConfig(model="haiku", api_base="http://gateway/secret")
    provenance = Provenance(source="/a/SKILL.md", sides=["/a", "/b"], other_runner=other)
    start_run(store, kind="compare", compared_text=FINALIST, provenance=provenance)
    old = verdict(tasks=(), dimensions=[], outcome="regressed", next_step="Keep the earlier version, and read on.")
    store.put("run1", CompareResult(**totals("run1"), verdict=old, before=usage(), after=usage()))
    page = report(store)
    assert "A (before) /a, runner.model=sonnet" in page.text
    assert "B (after) /b, runner.model=haiku, its own runner.api_base" in page.text
    assert "Prefer A" in page.text
    assert not re.search("earlier version|secret", page.source)


def test_a_finding_is_lost_where_the_later_agent_always_failed(store):
    start_run(store, kind="compare")
    add_trial(store, "run1", "disk-full", purpose="original", quality=0.9)
    add_trial(store, "run1", "disk-full", purpose="finalist", status="agent_failed", reason="timeout")
    findings = report(store).section("findings").text
    assert re.search("Met less often: 2 .* Gives the time disk-full 1 of 1 agent failed", findings)


def test_an_edit_that_a_later_one_rewrote_says_so(store):
    result = finish_run(store, start_run(store), tasks=(), dimensions=[])
    last = result.hypotheses.pop()
    diffs = ("-2. Report.\n+2. Tell.\n", "-2. Tell.\n+2. Find the first error.\n+3. Report it with its time.\n")
    result.hypotheses += [last.model_copy(update={"edit": last.edit.model_copy(update={"diff": d})}) for d in diffs]
    store.put("run1", result)
    first, second = report(store).section("change").source.split('<li class="edit"')[1:]
    assert ["A later edit changed" in card for card in (first, second)] == [True, False]
    assert "1 - 2. Report. 2 + 2. Find the first error. 2 + 3. Report" in Page(second).text


def test_a_large_run_is_cut_to_size_and_keeps_the_verdicts_answers(store, monkeypatch):
    monkeypatch.setattr(trials, "MOST_TRIALS", 20)
    monkeypatch.setattr(conversations, "PAGE_CHARACTERS", 60_000)
    start_run(store)
    for run in range(30):
        add_trial(store, "run1", "disk-full", run, steps=conversation(output="x" * 200_000))
    many = [TraceStep("tool", "Read", "{}", "y" * 500)] * 1000
    add_trial(
        store, "run1", "disk-full", purpose="finalist", steps=[*many, TraceStep("answer", output="The last word.")]
    )
    page = report(store)
    assert len(page.source) < 120_000
    for expected in ("leaves out 11 trials", "characters left out", "steps left out", "The last word."):
        assert expected in page.text


def test_the_command_writes_the_report_of_a_real_run(finished_run, tmp_path):
    project = Project(shutil.copytree(finished_run.root, tmp_path / "copy"))
    result = project.benchmark()
    assert project.run("skillopt", "report", result["run_id"][:4], "--out", "a/b.html").stdout == "Report: a/b.html\n"
    source = (project.root / "a" / "b.html").read_text()
    assert source == (project.out / "report.html").read_text()
    page = Page(source)
    assert result["verdict"]["summary"] in page.text
    assert f"+ {RULE}" in page.section("change").text
    assert "Diagnosis The closing is missing." in page.section("change").text
    assert re.search('Written from.*?href="#run-', page.section("change").source, re.DOTALL)
    assert page.section("trials").text.count("answer Hello.") == result["trials"]["total"]
