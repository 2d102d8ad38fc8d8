"""A higher score that hides failures, a lost finding, luck on single tasks, or longer answers."""

import pytest

from tests.support.search import Script, compare_texts, suite


def compare(quality, names="abcd", runs=4):
    return compare_texts("old", "new", suite(names), runs=runs, trials=Script(quality))


def is_new(cell):
    return cell.candidate == "new"


@pytest.mark.parametrize(("runs", "outcome"), [(4, "inconclusive"), (8, "inconclusive"), (16, "improved")])
def test_a_small_gain_needs_enough_runs_to_show_a_rare_failure(runs, outcome):
    assert compare(lambda cell: 0.53 + 0.04 * is_new(cell), runs=runs).outcome == outcome


def test_a_failure_counts_for_more_than_the_same_score_without_one():
    def verdict(zero):
        return compare(
            lambda cell: zero if is_new(cell) and (cell.task, cell.run) == ("a", 0) else 0.5 + 0.23 * is_new(cell)
        )

    failed, scored = verdict("crash"), verdict(0.0)
    assert failed.gain == scored.gain
    assert (failed.outcome, scored.outcome) == ("inconclusive", "improved")
    assert failed.notes[0].startswith("The agent failed in 1 run after and 0 before")


@pytest.mark.parametrize(("gaining", "generalizes"), [("abcd", True), ("a", False)])
def test_the_first_sentence_says_whether_the_gain_holds_across_tasks(gaining, generalizes):
    verdict = compare(lambda cell: 0.3 + 0.6 * (is_new(cell) and cell.task in gaining), runs=8)
    assert (verdict.outcome, verdict.generalizes) == ("improved", generalizes)
    assert ("likely on others like them" in verdict.summary) == generalizes
    assert ("not shown to hold on other tasks" in verdict.summary) != generalizes


@pytest.mark.parametrize(("held_out", "generalizes"), [("xyz", True), ("", False)])
def test_a_gain_on_tuned_tasks_does_not_generalize(held_out, generalizes):
    script = Script(lambda cell: 0.5 + 0.3 * ("p" in cell.candidate.split()), "p")
    verdict = script.improve(suite("abcd", test=held_out), skillopt={"max_iterations": 1}).verdict
    assert (verdict.outcome, verdict.generalizes) == ("improved", generalizes)


@pytest.mark.parametrize(("length", "mends", "warns"), [(150, False, True), (100, False, False), (150, True, False)])
def test_a_gain_in_style_alone_with_longer_answers_is_warned_of(length, mends, warns):
    def quality(cell):
        new = is_new(cell)
        return 0.5 + 0.2 * new, {"communication": 3 + new}, {"names the cause": mends and new}, length if new else 100

    verdict = compare(quality)
    assert (verdict.outcome, verdict.style_only) == ("improved", warns)
    assert any("style dimensions alone, and the answers grew 50% longer" in note for note in verdict.notes) == warns
    assert (verdict.next_step == "Prefer B (after) to A (before).") != warns


@pytest.mark.parametrize(("rising", "warns"), [("communication", True), ("correctness", False)])
def test_without_findings_the_grade_for_correctness_is_no_style(rising, warns):
    def quality(cell):
        grades = {"communication": 3, "correctness": 3} | {rising: 3 + is_new(cell)}
        return 0.5 + 0.2 * is_new(cell), grades, {}, 100 + 50 * is_new(cell)

    assert compare(quality).style_only == warns


@pytest.mark.parametrize(("lost_until", "outcome"), [(99, "regressed"), (3, "improved")])
def test_a_lost_finding_blocks_a_higher_score_if_new_runs_confirm_it(lost_until, outcome):
    def quality(cell):
        is_lost = is_new(cell) and cell.task == "b" and cell.run < lost_until
        return 0.5 + 0.2 * is_new(cell), {}, {"warns of data loss": not is_lost, "names the cause": True}

    verdict = compare(quality, runs=3)
    assert verdict.outcome == outcome
    lost = [("b: warns of data loss", "regressed")] if outcome == "regressed" else []
    assert [(finding.name, finding.status) for finding in verdict.findings] == lost
    assert any("warns of data loss" in note for note in verdict.notes) == bool(lost)
