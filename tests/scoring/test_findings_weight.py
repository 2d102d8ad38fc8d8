"""Findings met enter the score, and stored judgments take another weight for free."""

import re

import pytest

from skillopt.config.file import load_config
from skillopt.config.settings import Config
from skillopt.core.errors import InputError
from skillopt.core.judgment import CheckResult, FindingResult, Judgment, Weights
from skillopt.core.trace import final_answer
from skillopt.measure.grid import Grid
from skillopt.measure.weighting import Weighting
from skillopt.report.html import write_report
from skillopt.report.stored import trial_entries
from skillopt.store.records import RunRecord, without_secrets
from skillopt.store.store import Store
from tests.support.world import World

UNWEIGHTED = "scoring.findings_weight=0"
SMALL = ("budget.max_trials=60", "optimization.runs_per_task=2")


@pytest.fixture
def world(monkeypatch, tmp_path):
    return World(monkeypatch, tmp_path)


@pytest.mark.parametrize(
    ("settings", "weight"),
    [
        ([], 0.75),
        (["search.policy=classic"], 0),
        (["quality_dimensions={tone: 1}"], 0),
        (["quality_dimensions.correctness.weight=5"], 0),
        ([UNWEIGHTED], 0),
        (["search.policy=classic", "scoring.findings_weight=0.75"], 0.75),
        (["quality_dimensions={tone: 1}", "scoring.findings_weight=0.4"], 0.4),
    ],
)
def test_the_weight_in_force_is_the_same_once_the_config_is_stored(settings, weight):
    config = load_config(None, settings)
    stored = Config.model_validate_json(without_secrets(config).model_dump_json())
    assert (config.findings_weight, stored.findings_weight) == (weight, weight)


def test_the_weight_is_a_share():
    with pytest.raises(InputError, match=r"scoring\.findings_weight"):
        load_config(None, ["scoring.findings_weight=75"])


def judgment(marks, *, passed=(), texts="abcdef", composite=1.0):
    """A mark is + for met, - for missed and ? for unscored."""
    findings = [
        FindingResult(finding=text, met=mark == "+", evidence="", unscored=mark == "?")
        for text, mark in zip(texts, marks, strict=False)
    ]
    checks = [CheckResult(type="contains", value="x", passed=each) for each in passed]
    return Judgment(quality=0.123, composite=composite, findings=findings, checks=checks)


@pytest.mark.parametrize(
    ("judged", "quality", "worth"),
    [
        (judgment("------"), 0.25, 0.125),
        (judgment("++-", composite=0.6), 0.65, 0.25),
        (judgment("+-??", composite=0.6), 0.525, 0.375),
        (judgment("??", composite=0.6), 0.6, 0),
        (judgment("", composite=0.6), 0.6, 0),
        (judgment("+-", passed=[True]), 0.8 * 0.625 + 0.2, 0.3),
        (judgment("", passed=[False], composite=None), 0.123, 0),
    ],
)
def test_findings_blend_with_the_composite_and_then_with_the_checks(judged, quality, worth):
    weights = Weights(findings=0.75, checks=0.2)
    assert (judged.rescored(weights).quality, judged.finding_worth(weights)) == pytest.approx((quality, worth))


def test_findings_with_one_text_stay_apart_and_keep_their_names_when_one_is_unscored():
    texts = ["a", "a", "a (2)"]
    assert judgment("+-+", texts=texts).scored_findings == {"a": True, "a (2)": False, "a (2) (2)": True}
    assert judgment("?-+", texts=texts).scored_findings == {"a (2)": False, "a (2) (2)": True}


def test_a_score_holds_its_findings_and_in_a_verdict_the_length_of_its_answer(world, monkeypatch):
    seen, run = [], Grid.run
    monkeypatch.setattr(Grid, "run", lambda *given: seen.append(run(*given)) or seen[-1])
    for _ in ("paid", "stored"):
        world.run("evaluate")
        world.run("evaluate", vs_no_skill=True)

    scores = [score for grid in seen for score in grid]
    assert {score.cell.purpose for score in scores} == {"search", "original", "finalist"}
    with Store(world.store) as store:
        for score in scores:
            answer = final_answer(store.trial(score.trial_id).trace)
            ((text, met),) = score.findings.items()
            assert met == (f"did-{text.split()[-1]}" in answer)
            assert score.quality == score.judgment.quality == 0.25 * score.judgment.composite + 0.75 * met
            assert score.finding_worth == 0.75
            assert score.answer_chars == (None if score.cell.purpose == "search" else len(answer))


def journalled(world, result):
    with Store(world.store) as store:
        return [entry.quality for entry in trial_entries(store, result.run_id)]


def test_an_eval_is_rescored_for_nothing_there_and_back_and_its_journal_and_report_follow(world):
    first = world.run("evaluate", UNWEIGHTED)
    bill, qualities = world.bill, journalled(world, first)

    for settings, is_as_first in (([], False), ([UNWEIGHTED], True), ([], False)):
        result = world.run("evaluate", *settings)
        now = journalled(world, result)
        assert (result.run_id, result.trials.executed, world.bill) == (first.run_id, 0, bill)
        assert (result.tasks == first.tasks, now == qualities) == (is_as_first, is_as_first)
        assert sum(now) / 8 == pytest.approx(result.quality)

    with Store(world.store) as store:
        write_report(store, result.run_id, world.root / "report.html")
    shown = re.findall(r'class="trial">\s*<summary><b>([\d.]+)</b>', (world.root / "report.html").read_text())
    assert sorted(shown) == sorted(f"{quality:.2f}" for quality in now)


def test_a_comparison_is_rescored_for_nothing(world):
    world.write_skill("better", "greet", "thank", "sign")
    first = world.run("compare", UNWEIGHTED, *SMALL, after="better")
    bill = world.bill

    second = world.run("compare", *SMALL, after="better")

    assert (second.run_id, world.bill) == (first.run_id, bill)
    assert second.verdict.gain > first.verdict.gain > 0


def as_an_earlier_release_left_it(world):
    with Store(world.store) as store:
        store._execute("DELETE FROM journal WHERE kind = ?", (Weighting.stored_as,))
        for run in store.all(RunRecord):
            store.put(
                run.run_id, run.model_copy(update={"config": load_config(run.config, ["scoring.findings_weight="])})
            )


@pytest.mark.parametrize("is_old", [pytest.param(False, marks=pytest.mark.slow), True])
def test_a_search_keeps_its_weight_and_only_a_comparison_at_that_weight_retests_it(world, is_old):
    first = world.run("optimize", UNWEIGHTED, *SMALL)
    bill, qualities = world.bill, journalled(world, first)
    if is_old:
        as_an_earlier_release_left_it(world)

    again = world.run("optimize", *SMALL)

    assert (again.run_id, again.verdict, world.bill) == (first.run_id, first.verdict, bill)
    assert journalled(world, again) == qualities

    assert first.finalist != first.original
    world.write_skill("finalist")
    (world.root / "finalist/SKILL.md").write_text(first.candidate(first.finalist).text)
    other = world.run("compare", *SMALL, after="finalist")
    assert other.proof.retests is None
    assert any("scoring.findings_weight (0.75, against 0)" in warning for warning in other.warnings)
    assert world.run("compare", UNWEIGHTED, *SMALL, after="finalist").proof.retests == first.run_id
