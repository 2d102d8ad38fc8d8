import random
from dataclasses import replace
from itertools import count

import pytest

from skillopt.core.figures import StaticScore
from tests.support.search import ORIGINAL, Script, artifact, suite

ONE_ROUND = {"skillopt": {"max_iterations": 1}}


def additive(**effects):
    return lambda cell: 0.5 + sum(effects.get(word, 0) for word in cell.candidate.split())


def outcomes(result):
    return {hypothesis.edit.summary: hypothesis.status for hypothesis in result.hypotheses}


def test_each_trial_tests_several_edits_and_the_good_ones_are_kept():
    script = Script(additive(p=0.15, q=0.1, bad=-0.1), ["p", "bad", "q", "idle"])
    result = script.improve(suite("abcd", "ef", "xyz"), width=4, **ONE_ROUND)
    assert [len(requests) for requests in script.rounds] == [4]
    assert result.finalist == "original p q"
    assert sum(item.runs for item in result.hypotheses) > 1.5 * len(script.cells("mutant"))
    assert outcomes(result) == {"p": "supported", "q": "supported", "bad": "rejected", "idle": "rejected"}
    assert ["verdict is: improved" in item.detail for item in result.hypotheses] == [True, False, True, False]
    by_text = {candidate.text: candidate for candidate in result.candidates}
    finalist = by_text[result.finalist]
    assert finalist.parents == finalist.edits == [by_text["original p"].id, by_text["original q"].id]
    assert finalist.on_frontier


def test_every_version_that_ran_is_on_record_with_its_edits():
    script = Script(additive(p=0.15, q=0.1), "pqrs")
    result = script.improve(suite("abcd"), width=4, **ONE_ROUND)
    texts = {candidate.id: candidate.text for candidate in result.candidates}
    for mixture in result.mixtures:
        texts[mixture.id] = " ".join([ORIGINAL, *(texts[edit].split()[-1] for edit in mixture.edits)])
    assert result.mixtures
    assert all(texts[artifact(cell.candidate).id] == cell.candidate for cell in script.cells())


def test_an_edit_is_not_kept_on_hope_alone():
    result = Script(additive(), "pqrstuvw", budget=40).improve(suite("abcdefgh"), width=4)
    assert len(result.hypotheses) >= 6
    assert result.finalist == ORIGINAL


@pytest.mark.parametrize("findings", [1, 2, 4])
def test_edits_that_each_mend_one_task_are_kept_beside_tasks_that_pass(findings):
    def quality(cell):
        met = cell.task in "ad" or cell.task in cell.candidate.split()
        return 0.2 + 0.75 * met, {}, {f"finding {number}": met for number in range(findings)}

    for seed in range(4):
        script = Script(quality, ["b", "c", *"pqrstuvw"], budget=38)
        script.finding_worth = 0.75 / findings
        result = script.improve(suite("abcd"), width=2, search={"seed": seed})
        assert {"b", "c"} <= set(result.finalist.split())
        assert result.verdict.outcome == "improved"


def test_a_mended_finding_is_seen_through_a_noisy_score():
    def quality(cell):
        met = {"names the cause": "p" in cell.candidate.split(), "is polite": True}
        return 0.3 + 0.1 * sum(met.values()) + random.Random(f"{seed} {cell}").uniform(-0.3, 0.3), {}, met

    def is_kept(findings):
        script = Script(lambda cell: quality(cell)[: 2 + findings], "pqrs", budget=50)
        return "p" in script.improve(suite("ab"), width=4, **ONE_ROUND).finalist.split()

    kept = {True: 0, False: 0}
    for seed in range(15):  # noqa: B007
        for findings in kept:
            kept[findings] += is_kept(findings)
    assert kept[True] >= 14 > kept[False]


@pytest.mark.parametrize("clash", [False, True])
def test_winners_that_conflict_in_effect_or_in_text_stay_apart(clash):
    def quality(cell):
        return 0.3 if {"p", "q"} <= set(cell.candidate.split()) else additive(p=0.3, q=0.2)(cell)

    result = Script(quality, "pq", clash=clash).improve(suite("abcd"), width=2, **ONE_ROUND)
    assert (result.finalist, result.verdict.outcome) == ("original p", "improved")


def test_test_tasks_are_kept_for_the_verdict_and_val_tasks_from_reflection():
    script = Script(additive(p=0.1, q=0.1), "pqrs")
    verdict = script.improve(suite("abcd", "ef", "xyz"), width=2).verdict
    assert {cell.task for cell in script.cells() if cell.purpose == "search"} == set("abcdef")
    assert {s.cell.task for requests in script.rounds for request in requests for s in request.evidence} == set("abcd")
    assert {cell.task for cell in script.cells("verdict")} == set("xyz")
    assert verdict.scope == "held_out"
    assert verdict.summary.startswith("Better on 3 tasks that the search never saw")


def test_a_drop_on_a_tuned_task_is_confirmed_on_new_runs():
    def quality(cell):
        return 0.5 if cell.candidate == ORIGINAL else 0.2 if cell.task == "h" else 0.9

    script = Script(quality, "p")
    verdict = script.improve(suite("ab", "cdefgh", "xyz"), **ONE_ROUND).verdict
    assert verdict.ci_low > 0
    assert verdict.outcome == "regressed"
    assert [(task.name, task.in_scope) for task in verdict.tasks if task.status == "regressed"] == [("h", False)]


def test_a_drop_that_only_the_search_saw_is_no_regression():
    def quality(cell):
        return 0.5 if cell.candidate == ORIGINAL else 0.2 if (cell.task, cell.purpose) == ("h", "search") else 0.9

    script = Script(quality, "p")
    assert script.improve(suite("ab", "cdefgh", "xyz"), **ONE_ROUND).verdict.outcome == "improved"
    assert "h" in {cell.task for cell in script.cells("verdict")}


def test_an_edit_that_helps_its_tasks_and_hurts_the_rest_is_rejected():
    script = Script(lambda cell: 0.5 if cell.candidate == ORIGINAL else 0.7 if cell.task in "ab" else 0.2, "p")
    result = script.improve(suite("ab", "cdef", "xyz"), **ONE_ROUND)
    assert (result.finalist, outcomes(result)) == (ORIGINAL, {"p": "rejected"})


def test_rejected_edits_reach_later_reflections():
    script = Script(additive(bad=-0.2, good=0.2), ["bad", "good", "more"])
    script.improve(suite("ab"), skillopt={"max_iterations": 3})
    assert [[note.summary for note in request.rejected] for (request,) in script.rounds] == [[], ["bad"], ["bad"]]
    assert script.rounds[2][0].parent == "original good"


@pytest.mark.parametrize(("plain", "finalist"), [(0.7, "original neat"), (0.73, "original plain")])
def test_the_static_score_breaks_ties_but_pays_for_nothing(plain, finalist):
    script = Script(
        lambda cell: {"original": 0.4, "plain": plain, "neat": 0.7}[cell.candidate.split()[-1]],
        ["plain", "neat"],
        static=lambda text: StaticScore(static=1.0 if "neat" in text else 0.1, overfit=0),
        clash=True,
    )
    assert script.improve(suite("ab"), width=2, **ONE_ROUND).finalist == finalist


def test_runs_per_task_multiplies_the_trials_and_the_minibatch_is_clamped():
    def mixed(runs):
        script = Script(additive(), "p")
        settings = {"max_iterations": 1, "reflection_minibatch_size": 5}
        script.improve(suite("ab"), optimization={"runs_per_task": runs}, skillopt=settings)
        assert {score.cell.task for score in script.rounds[0][0].evidence} == set("ab")
        return len(script.cells("baseline")), len(script.cells("mutant"))

    assert (mixed(1), mixed(3)) == ((2, 4), (6, 12))


def test_reflection_hears_of_the_edits_under_test_that_its_parent_lacks():
    script = Script(additive(p=0.3, q=0.2), "pqrs", clash=True)
    script.improve(suite("ab"), width=2, skillopt={"max_iterations": 2})
    for request in script.rounds[1]:
        assert {note.summary for note in request.under_test} == {"p", "q"} - set(request.parent.split())


def test_trigger_cases_get_minibatches_of_their_own():
    tasks = suite("abc") + [replace(task, should_trigger=True) for task in suite("stu")]
    script = Script(additive(), map(str, count()))
    script.improve(tasks, width=4, skillopt={"max_iterations": 3})
    kinds = {frozenset(s.cell.task in "stu" for s in r.evidence) for requests in script.rounds for r in requests}
    assert kinds == {frozenset([True]), frozenset([False])}


def test_a_parents_runs_are_reused():
    script = Script(additive(bad=-0.2, worse=-0.3), ["bad", "worse"])
    script.improve(suite("ab"), skillopt={"max_iterations": 2})
    assert len(script.rounds) == 2
    assert script.cells("parent") == []


@pytest.mark.parametrize(
    ("quality", "ideas", "reason", "most_trials"),
    [
        (1.0, map(str, count()), "full marks", 16),
        (0.5, [], "no usable edit", 8),
        (0.5, map(str, count()), "none of many edits", 120),
        (None, map(str, count()), "none of its first trials", 8),
    ],
)
def test_it_stops_by_itself_when_trials_are_cheap(quality, ideas, reason, most_trials):
    script = Script(lambda cell: quality, ideas, budget=10**7)
    result = script.improve(suite("abcd"), width=4)
    assert reason in result.verdict.summary
    assert len(script.scores) <= most_trials
    assert (result.finalist, result.verdict.outcome, script.cells("verdict")) == (ORIGINAL, "inconclusive", [])


def test_flawless_runs_are_not_reflected_on():
    script = Script(lambda cell: float(cell.task != "f" or "fix" in cell.candidate), ["fix"])
    result = script.improve(suite("abcdefghij"), width=4)
    assert all(any(s.quality < 1 for s in request.evidence) for requests in script.rounds for request in requests)
    assert (result.finalist, result.verdict.outcome) == ("original fix", "improved")


def test_skips_are_counted_and_never_scored():
    script = Script(lambda cell: None if cell.run % 2 else additive(p=0.2)(cell), "p")
    result = script.improve(suite("ab"), optimization={"runs_per_task": 2}, **ONE_ROUND)
    assert script.evaluations[0].trials_skipped == 2
    assert result.candidates[1].task_means == pytest.approx({"a": 0.7, "b": 0.7})


def test_a_repeated_or_empty_proposal_costs_no_trial():
    rng = random.Random(0)
    script = Script(lambda cell: rng.random(), [" ", "p", "p"])
    result = script.improve(suite("ab"), width=3, **ONE_ROUND)
    assert [item.status == "refused" for item in result.hypotheses] == [True, False, True]
    assert {cell.candidate for cell in script.cells()} == {ORIGINAL, "original p"}
