import random
from dataclasses import replace

import pytest
from pytest import approx

from skillopt.verdict.levels import level
from skillopt.verdict.verdict import comparison_runs
from tests.support.search import Script, compare_texts, suite


def compare(quality, names="abc", *, runs=4, budget=1000, attempt=1):
    script = Script(quality, budget=budget)
    return compare_texts("old", "new", suite(names), runs=runs, trials=script, attempt=attempt), script


def table(old, new, names="abc"):
    return lambda cell: (new if cell.candidate == "new" else old)[names.index(cell.task)]


def statuses(changes):
    return {change.name: change.status for change in changes}


def test_a_skill_compared_with_itself_gets_two_sets_of_runs_and_no_gain():
    outcomes = []
    for seed in range(200):
        script = Script(lambda cell, rng=random.Random(seed): rng.random())  # noqa: B008
        outcomes.append(compare_texts("same", "same", suite("abcd"), runs=4, trials=script).outcome)
        first = script.grids[0][1]
        assert len(set(first)) == 32
        assert sum(cell.purpose == "original" for cell in first) == 16
    assert outcomes.count("improved") <= 10
    assert outcomes.count("regressed") <= 10


def test_a_uniform_gain_is_improved():
    verdict, script = compare(table((0.5, 0.6, 0.7), (0.6, 0.7, 0.8)))
    assert verdict.outcome == "improved"
    assert (verdict.before, verdict.after, verdict.gain) == approx((0.6, 0.7, 0.1))
    assert 0 < verdict.ci_low < 0.1 < verdict.ci_high
    assert verdict.summary.startswith(
        "Better on these 3 tasks, and likely on others like them: quality went from 0.60 to 0.70 (+0.100, 95% interval"
    )
    assert len(script.cells()) == 24


@pytest.mark.parametrize("runs", [1, 2, 4, 16])
def test_a_higher_mean_does_not_hide_a_broken_task(runs):
    verdict, _ = compare(table((1, 0.4, 0.4), (0, 1, 1)), runs=runs)
    assert verdict.gain > 0
    assert verdict.outcome == "regressed"
    assert statuses(verdict.tasks)["a"] == "regressed"
    assert verdict.summary.startswith("Worse on a;")


def test_with_no_budget_to_confirm_it_the_broken_task_is_a_named_suspect():
    verdict, _ = compare(table((1, 0.4, 0.4), (0, 1, 1)), runs=2, budget=12)
    assert verdict.outcome == "inconclusive"
    assert statuses(verdict.tasks)["a"] == "suspect"
    assert verdict.notes[0].endswith("chance: a.")


def test_an_unscored_task_rules_out_improved():
    verdict, _ = compare(table((1, 0.4, 0.4), (None, 1, 1)))
    assert verdict.ci_low > 0
    assert verdict.outcome == "inconclusive"
    assert (verdict.tasks[0].status, verdict.tasks[0].before, verdict.tasks[0].after) == ("unscored", 1, None)
    assert "a could not be scored" in verdict.summary


def test_an_agent_failure_scores_zero():
    verdict, _ = compare(table((0.8, 0.4, 0.4), ("crash", 1, 1)))
    assert (verdict.outcome, verdict.tasks[0].after) == ("regressed", 0)


def test_an_unlucky_drop_is_cleared_by_new_runs():
    def quality(cell):
        if cell.candidate == "old":
            return 0.6
        return 0.9 if cell.task != "a" else (0.3, 0.6, 0.45)[cell.run] if cell.run < 3 else 0.6

    verdict, script = compare(quality, runs=3)
    second = script.grids[1][1]
    assert {cell.task for cell in second} == {"a"}
    assert min(cell.run for cell in second) == 3
    assert (verdict.outcome, verdict.tasks[0].status) == ("improved", "unchanged")
    assert verdict.gain == approx(0.15)  # from the runs that were fixed beforehand


def test_a_task_is_called_improved_on_few_runs_only_when_the_whole_is():
    whole, _ = compare(table((0.2, 0.2, 0.5), (0.9, 0.9, 0.55)), runs=3)
    assert statuses(whole.tasks) == {"a": "improved", "b": "improved", "c": "unchanged"}
    alone, _ = compare(table((0.2, 0.2, 0.5), (0.9, 0.2, 0.5)), runs=2)
    assert (alone.outcome, alone.tasks[0].status) == ("inconclusive", "unchanged")


def test_a_sure_drop_within_the_threshold_does_not_block():
    verdict, _ = compare(table((0.8, 0.4, 0.4), (0.7, 0.9, 0.9)), runs=16)
    assert (verdict.outcome, verdict.tasks[0].status) == ("improved", "unchanged")


def test_small_drops_everywhere_are_worse_overall():
    verdict, _ = compare(table((0.8, 0.6, 0.4), (0.75, 0.55, 0.35)))
    assert verdict.outcome == "regressed"
    assert verdict.summary.startswith("Worse on these 3 tasks")


@pytest.mark.parametrize(("safety", "outcome"), [(3, "regressed"), (4, "improved")])
def test_a_dimension_blocks_when_it_drops_by_over_a_point(safety, outcome):
    verdict, _ = compare(table([(0.6, {"depth": 2, "safety": 5})] * 3, [(0.8, {"depth": 5, "safety": safety})] * 3))
    assert verdict.outcome == outcome
    assert verdict.dimensions[0].status == "improved"
    assert ("safety" in verdict.summary) == (outcome == "regressed")


def test_a_repeat_is_held_to_a_stricter_stated_level():
    def quality(cell):
        return 0.5 + 0.1 * (cell.run % 2) + 0.09 * (cell.candidate == "new")

    first, second = (compare(quality, attempt=attempt)[0] for attempt in (1, 2))
    assert (first.outcome, second.outcome) == ("improved", "inconclusive")
    assert "98.75% interval" in second.summary
    assert "verdict 2" in second.notes[0]
    assert second.next_step.startswith("`skillopt verdict --more USD` keeps these runs")
    assert compare(quality, attempt=2, runs=second.runs_needed)[0].outcome == "improved"
    assert sum(level(attempt) / 2 for attempt in range(1, 1000)) < 0.05


def test_a_repeat_does_not_loosen_the_gate():
    def quality(cell):
        return 0.5 + 0.1 * (cell.run % 2) - 0.055 * (cell.candidate == "new")

    assert compare(quality, attempt=5)[0].outcome == "regressed"


@pytest.mark.parametrize("budget", range(14))
def test_the_budget_may_end_anywhere(budget):
    verdict, script = compare(table((0.5,) * 3, (0.7,) * 3), budget=budget)
    assert abs(sum(1 if cell.purpose == "original" else -1 for cell in script.scores)) <= 1
    assert (verdict.gain is None) == (budget < 2)
    assert verdict.outcome != "improved" or budget >= 6
    assert "Infinity" not in verdict.model_dump_json() and verdict.next_step


def test_model_written_tasks_are_counted():
    first, second = suite("ab")
    tasks = [first, replace(second, model_written=True)]
    verdict = compare_texts("old", "new", tasks, runs=2, trials=Script(lambda cell: 0.5))
    assert verdict.model_written_tasks == 1
    assert verdict.notes == ["Written by a model: 1 of the 2 tasks."]


@pytest.mark.parametrize(
    ("tasks", "affordable", "runs"), [(4, 5000, 8), (4, 40, 4), (8, 125, 4), (20, 125, 2), (9, 5, 1)]
)
def test_default_runs_fit_the_budget(tasks, affordable, runs):
    assert comparison_runs(tasks, affordable) == runs


def test_one_run_a_side_supports_no_claim_about_a_task():
    trials = Script(lambda cell: 0.8 if cell.candidate == "new" else 0.5)
    verdict = compare_texts("old", "new", suite("abcdefgh"), runs=1, trials=trials)
    assert verdict.outcome == "improved"
    assert {(task.status, task.ci_low) for task in verdict.tasks} == {("unchanged", None)}


def test_tasks_drafted_from_one_another_are_said_to_cover_less_ground():
    first, *others = suite("abc")
    tasks = [first, *(replace(task, model_written=True, drafted_from=first.name) for task in others)]
    verdict = compare_texts("old", "new", tasks, runs=2, trials=Script(lambda _: 0.5))
    assert "All 3 stem from 1 task, so they cover less ground." in verdict.notes
