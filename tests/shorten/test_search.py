"""The search for a shorter version and its verdict, on scripted trials."""

import re
from dataclasses import replace

import pytest

from skillopt.core.tasks import Check
from skillopt.measure.cells import Arm
from skillopt.verdict.top_up import advised_top_up, top_up
from tests.support.shortening import FINDINGS, Bench, outcomes, skill_of, tasks_of

IDLE = skill_of("One", "Two")


def in_the_verdict(misses):
    """A fault of the shorter version that the search did not meet."""
    return lambda _, cell: misses(cell) if cell.purpose == "finalist" else ()


def test_idle_text_goes_and_needed_text_stays_with_the_finding_that_needs_it():
    bench = Bench(lambda text, cell: ["second"] * ("Mind Needed" not in text and cell.task == "b"), mapped={"Gap": ""})
    found = bench.shorten(skill_of("Idle", "Needed", "Gap", "Filler"))

    assert found.finalist.text == skill_of("Needed", "Gap").text
    assert (found.verdict.outcome, found.verdict.claim, found.verdict.margin) == ("improved", "shorter", 0.05)
    assert outcomes(found) == {"Idle": "deleted", "Needed": "needed", "Gap": "untested", "Filler": "deleted"}
    assert found.sections[1].detail == "Without it, b failed: second"
    assert [section.is_gap for section in found.sections] == [False, False, True, False]
    assert not set(bench.cells(in_verdict=True)) & set(bench.cells(in_verdict=False))


def test_of_two_sections_that_stand_in_for_each_other_one_goes():
    found = Bench(lambda text, _: ["first"] * ("Mind" not in text)).shorten(IDLE)
    assert sorted(outcomes(found).values()) == ["deleted", "needed"]
    assert found.verdict.outcome == "improved"


def test_a_needed_section_is_condensed_if_that_keeps_its_rule():
    rewrites = {"One": ("condense", "Mind One."), "Two": ("condense", "Take care.")}
    bench = Bench(lambda text, _: ["first"] * ("Mind One" not in text) + ["third"] * ("Mind Two" not in text))
    bench.rewrites = rewrites
    assert outcomes(bench.shorten(IDLE)) == {"One": "condensed", "Two": "needed"}


def test_a_finding_that_the_original_never_meets_blames_no_cut():
    found = Bench(lambda *_: ["first"]).shorten(skill_of("One", "Two", "Three"))
    assert set(outcomes(found).values()) == {"deleted"}


def test_held_out_tasks_run_only_in_the_verdict_and_text_that_only_they_test_stays():
    bench = Bench(mapped={"Two": "x"})
    found = bench.shorten(IDLE, tasks_of(test="xy"))
    assert {cell.task for cell in bench.cells(in_verdict=False)} <= set("abcd")
    assert {cell.task for cell in bench.cells(in_verdict=True)} == set("abcdxy")
    assert outcomes(found) == {"One": "deleted", "Two": "kept"}
    assert not found.sections[1].is_gap


def test_text_that_no_run_read_is_a_gap_and_not_idle():
    bench = Bench()
    bench.read = lambda paths: []
    found = bench.shorten(IDLE)
    assert (found.finalist, found.verdict.outcome) == (IDLE, "inconclusive")
    assert all(section.is_gap for section in found.sections)
    assert len(bench.scores) == 4


def test_with_nothing_to_cut_no_trial_is_paid_for():
    bench = Bench(mapped={"One": "", "Two": ""})
    assert "shorter.may_cut" in bench.shorten(IDLE).verdict.next_step
    assert not bench.scores


def test_a_baseline_that_is_all_skipped_ends_the_run():
    bench = Bench(lambda *_: "skip")
    assert "none of its first trials was scored" in bench.shorten(IDLE).verdict.summary
    assert len(bench.scores) == 4


@pytest.mark.parametrize("budget", [22, 45, 100])
def test_the_budget_is_kept(budget):
    bench = Bench(budget=budget)
    verdict = bench.shorten(skill_of(*"ABCDEFGH")).verdict
    assert len(bench.scores) <= budget and all(cell in bench.scores for _, cells in bench.grids for cell in cells)
    assert verdict.gain == 0


def test_flawless_runs_prove_nothing_while_they_are_few_and_a_top_up_settles_it():
    bench = Bench(budget=30)
    found = bench.shorten(IDLE)
    assert found.verdict.outcome == "inconclusive" and "is not ruled out" in found.verdict.summary

    bench.budget += (more := 3 * advised_top_up(found.verdict))
    arms = Arm(IDLE), Arm(found.finalist)
    verdict = top_up(found.verdict, *arms, tasks_of(), more=more, test=2, trials=bench, setting="search")
    assert (verdict.outcome, verdict.claim) == ("improved", "shorter")


def test_a_larger_margin_needs_fewer_runs():
    assert Bench(budget=30).shorten(IDLE, verdict={"margin": 0.2}).verdict.outcome == "improved"


def test_a_broken_finding_is_a_regression_though_the_loss_is_within_the_margin():
    bench = Bench(in_the_verdict(lambda cell: ["first"] * (cell.task == "a")))
    verdict = bench.shorten(IDLE, verdict={"margin": 0.3}).verdict
    assert verdict.outcome == "regressed" and verdict.ci_low > -0.3
    assert "shorter.keep" in verdict.next_step


@pytest.mark.parametrize("fault", ["crash", "skip"])
def test_runs_of_the_shorter_version_that_fail_or_go_missing_block_the_claim(fault):
    bench = Bench(in_the_verdict(lambda cell: fault if cell.run % 4 == 1 else ()))
    assert bench.shorten(IDLE).verdict.outcome != "improved"


def test_a_crash_in_the_search_calls_for_more_runs_in_the_verdict():
    crashes = iter([(), (), (), (), "crash"])
    verdict = Bench(lambda *_: next(crashes, ())).shorten(IDLE).verdict
    assert (verdict.outcome, verdict.slip, verdict.gain) == ("inconclusive", 1, 0)


def test_a_needed_section_moves_to_a_file_if_the_agent_finds_it_there():
    bench = Bench(lambda text, _: ["first"] * ("Mind One" not in text), rewrites={"One": ("move", "When it is one")})
    assert bench.shorten(IDLE).finalist.components == {
        "SKILL.md": "# Skill\n\n## One\n\nWhen it is one, read `references/one.md`.\n",
        "references/one.md": skill_of("One").text.removeprefix("# Skill\n\n"),
    }


def test_tasks_that_only_pass_or_fail_take_more_runs():
    tasks = [replace(task, checks=(Check(type="contains", value="x"),)) for task in tasks_of()]
    few, many = (Bench(budget=n).shorten(IDLE, tasks, judge={"model": "none"}).verdict for n in (100, 150))
    assert (few.outcome, many.outcome, many.slip) == ("inconclusive", "improved", 1)


def test_text_that_the_user_gave_up_goes_though_no_run_opens_its_file():
    bench = Bench(mapped={"Old.": "", "Older.": ""})
    bench.read = lambda paths: ["SKILL.md"]
    original = IDLE.edited({"history.md": "# History\n\nOld.\n\nOlder.\n"})
    assert (
        bench.shorten(original, shorter={"may_cut": ["history.md"]}).finalist.components["history.md"] == "# History\n"
    )


@pytest.mark.parametrize("budget", [24, 30, 40])
def test_a_section_is_called_needed_only_for_a_miss_that_a_run_without_it_had(budget):
    def misses(text, _):
        return [finding for finding, title in zip(FINDINGS, "ABCD", strict=True) if f"Mind {title}" not in text]

    bench = Bench(misses, budget=budget)
    for section in bench.shorten(skill_of(*"ABCDEFGHIJKL")).sections:
        if section.outcome == "needed":
            task, finding = re.search(r"(\w+) failed: (\w+)", section.detail).groups()
            missed = [cell for cell, score in bench.scores.items() if cell.task == task and not score.findings[finding]]
            assert any(f"Mind {section.name[-1]}" not in cell.arm.artifact.text for cell in missed)


def test_the_runs_that_a_verdict_says_it_lacks_are_enough_and_not_many_more():
    bench = Bench(budget=36)
    found = bench.shorten(IDLE)
    lacking = 3 * 4 * found.verdict.runs_needed - len(bench.cells(in_verdict=True))
    bench.budget = len(bench.scores) + lacking
    arms = Arm(IDLE), Arm(found.finalist)
    verdict = top_up(found.verdict, *arms, tasks_of(), more=lacking, test=2, trials=bench, setting="search")
    assert verdict.outcome == "improved" and verdict.ci_low < -0.035
