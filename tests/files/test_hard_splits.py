"""Tasks that were picked for failing must serve both the search and the verdict."""

import random
from dataclasses import replace

import pytest

from skillopt.core.tasks import Task
from skillopt.suite.splits import assign_splits


def suite(count, prefix, **fields):
    return [Task(f"{prefix}-{n}", f"{prefix} {n}", **fields) for n in range(count)]


def splits(usual, hard, **explicit):
    return {task.name: task.split for task in assign_splits([*usual, *hard], explicit, {task.name for task in hard})}


@pytest.mark.parametrize("usual_count", [4, 10, 20])
def test_both_sides_get_hard_tasks_and_each_stays_with_its_source(usual_count):
    for seed in range(40):
        usual, luck = suite(usual_count, f"usual{seed}"), random.Random(seed)
        new = suite(max(2, 10 - usual_count), f"new{seed}")
        derived = [replace(task, drafted_from=luck.choice(usual).name) for task in suite(2, f"derived{seed}")]
        found = splits(usual, [*new, *derived])

        assert {found[task.name] for task in (*new, *derived)} == {"train", "test"}
        assert all(found[task.name] == found[task.drafted_from] for task in derived)


def test_a_small_suite_whose_hard_tasks_all_come_from_two_of_its_own_is_split_between_those():
    for seed in range(40):
        usual = suite(4, f"usual{seed}")
        hard = [replace(task, drafted_from=usual[n % 2].name) for n, task in enumerate(suite(8, "hard"))]
        found = splits(usual, hard)

        assert {found[task.name] for task in hard} == {"train", "test"}


def test_hard_tasks_move_no_task_that_had_a_side():
    for seed in range(40):
        usual = suite(12, f"usual{seed}")
        hard = [replace(task, drafted_from=usual[0].name) for task in suite(9, "hard")] + suite(2, "new")

        assert splits(usual, []).items() <= splits(usual, hard).items()


def test_with_the_users_own_splits_hard_tasks_are_held_out_only_if_some_task_is():
    usual, hard = suite(4, "usual"), suite(4, "hard")
    with_test, without = splits(usual, hard, **{"usual-0": "test"}), splits(usual, hard, **{"usual-0": "val"})

    assert [with_test[task.name] for task in usual] == ["test", "train", "train", "train"]
    assert {with_test[task.name] for task in hard} == {"train", "test"}
    assert {without[task.name] for task in hard} == {"train"}
    assert splits(usual, hard, **dict.fromkeys([task.name for task in hard], "test"))["hard-1"] == "test"
