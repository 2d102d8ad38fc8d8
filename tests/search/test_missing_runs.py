"""No claim that missing runs could overturn, and advice that fits the figures."""

import re
from dataclasses import replace
from functools import partial

import pytest

from benchmarks.search.missing import lost_runs
from benchmarks.search.summary import Sampler
from benchmarks.search.worlds import WORLDS
from skillopt.core.judgment import FindingResult, Judgment
from skillopt.core.trials import TrialRecord
from tests.support.search import Script, compare_texts, suite


class Priced(Script):
    """Each trial costs $0.30, and its one finding is met from a quality of `met_from`."""

    met_from, may_pass = 0.7, False

    def run(self, cells, stage):
        return [self._priced(score) for score in super().run(cells, stage)]

    def _priced(self, score):
        if score.quality is None:
            return replace(score, may_pass=self.may_pass)
        findings = [FindingResult(finding="It works.", met=score.quality >= self.met_from, evidence="")]
        record = TrialRecord(trial_id="", status="completed", cost_usd=0.25)
        return replace(score, record=record, judgment=Judgment(quality=score.quality, findings=findings, cost_usd=0.05))


def compare(old, new, names="abc", *, runs=4, budget=1000, may_pass=False):
    script = Priced(lambda cell: new(cell) if cell.candidate == "new" else old(cell), budget=budget)
    script.may_pass = may_pass
    return compare_texts("old", "new", suite(names), runs=runs, trials=script), script


def test_a_judge_that_loses_the_bad_answers_of_one_side_yields_no_claim():
    verdict, _ = compare(lambda _: 0.8, lambda cell: None if cell.run % 2 else 1.0, may_pass=True)
    assert (verdict.before, verdict.after, verdict.ci_low > 0) == (pytest.approx(0.8), 1, True)
    assert (verdict.outcome, verdict.undecided) == ("inconclusive", True)
    assert "improved" not in {task.status for task in verdict.tasks}
    assert "6 of the 24 runs got no score" in verdict.summary
    assert verdict.notes[0] == "After: 6 of 12 runs skipped (outage)."
    assert (
        verdict.next_step.startswith("Repeat the command")
        and "6 missing runs again, for about $1.80" in verdict.next_step
    )


def test_nor_is_a_regression_claimed_from_the_runs_that_are_left():
    verdict, _ = compare(lambda cell: None if cell.run % 2 else 1.0, lambda _: 0.8)
    assert (verdict.outcome, verdict.undecided) == ("inconclusive", True)
    assert "regressed" not in {task.status for task in verdict.tasks}


@pytest.mark.parametrize(("old", "new", "outcome"), [(0.2, 0.9, "improved"), (0.9, 0.2, "regressed")])
def test_an_outcome_that_no_score_could_overturn_stands(old, new, outcome):
    verdict, _ = compare(lambda _: old, lambda cell: None if (cell.task, cell.run) == ("a", 0) else new, runs=8)
    assert (verdict.outcome, verdict.undecided) == (outcome, False)
    assert "The outcome holds whatever the skipped runs would have scored." in verdict.notes


@pytest.mark.parametrize(
    ("later", "may_pass", "outcome"), [(0.8, True, "inconclusive"), (0.8, False, "improved"), (0.1, False, "regressed")]
)
def test_a_task_whose_missing_run_may_hide_a_drop_is_settled_by_that_run_or_by_new_ones(later, may_pass, outcome):
    def new(cell):
        return 1.0 if cell.task != "a" else None if cell.run == 0 else 0.8 if cell.run < 4 else later

    verdict, script = compare(lambda cell: 0.8 if cell.task == "a" else 0.3, new, "abcd", may_pass=may_pass)
    assert verdict.outcome == outcome
    assert len(script.grids) == (1 if may_pass else 2)


def test_tasks_that_the_budget_did_not_reach_leave_it_undecided_with_the_price_of_the_rest():
    verdict, _ = compare(lambda _: 0.5, lambda _: 0.5, "abcdefghijk", runs=2, budget=12)
    assert verdict.undecided and sum(task.status == "unscored" for task in verdict.tasks) == 5
    assert (
        "Add $12 to budget.max_usd " in verdict.next_step
        and "32 missing runs again, for about $9.60" in verdict.next_step
    )


@pytest.mark.parametrize(
    ("quality", "advice"),
    [
        (0.0, "points at the setup or the tasks"),
        (0.35, "room that this change did not use. .* That would cost about \\$7.20"),
        (0.75, "Every run met every finding .* harder tasks.* Each run of one would cost about \\$0.30"),
    ],
)
def test_advice_on_a_tie_fits_the_scores(quality, advice):
    verdict, _ = compare(lambda _: quality, lambda _: quality)
    assert re.search(advice, verdict.next_step)
    assert ("harder" in verdict.next_step.lower()) == (quality > 0.7)


@pytest.mark.parametrize(("quality", "advice"), [(0.75, "Every run met every finding"), (0.5, "Raise the budget")])
def test_a_search_that_finds_nothing_asks_for_more_money_only_if_there_is_room(quality, advice):
    found = Priced(lambda _: quality, map(str, range(100)), budget=40).improve(suite("abcd"))
    assert found.verdict.next_step.startswith(advice) and "would cost about $" in found.verdict.next_step


def test_more_runs_are_advised_with_their_price():
    verdict, _ = compare(lambda cell: 0.5 + 0.1 * (cell.run % 2), lambda cell: 0.53 + 0.1 * (cell.run % 2))
    assert verdict.next_step.startswith("`skillopt verdict --more 16` keeps these runs and adds about 48 trials")
    assert f"They would cost about ${2 * 3 * (verdict.runs_needed - 4) * 0.3:.2f}." in verdict.next_step


@pytest.mark.slow
def test_in_simulation_lost_low_scores_would_make_false_claims_and_do_not():
    rates = Sampler(0, 0).means(partial(lost_runs, replace(WORLDS["pass_fail"], p_low_lost=0.7)), 40)
    assert rates["ignoring_them"] > 0.2
    assert max(rates["comparison"], rates["whole_run"]) <= 0.05
