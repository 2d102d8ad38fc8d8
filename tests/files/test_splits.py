import random

import pytest

from skillopt.core.files import File
from skillopt.core.tasks import Task
from skillopt.suite.splits import assign_splits, split_warnings


def suite(count, prefix="task", **fields):
    return [Task(f"{prefix}-{n}", f"{prefix} {n}", **fields) for n in range(count)]


def splits(tasks, **explicit):
    return {task.name: task.split for task in assign_splits(tasks, explicit)}


def test_a_small_suite_holds_nothing_out():
    assert set(splits(suite(11)).values()) == {"train"}


@pytest.mark.parametrize("count", [12, 13, 20, 57])
def test_a_quarter_to_a_half_is_held_out_whatever_the_order(count):
    for seed in range(30):
        tasks = suite(count, f"s{seed}")
        found = splits(tasks)
        assert count / 4 <= list(found.values()).count("test") <= count / 2
        assert splits(random.Random(seed).sample(tasks, count)) == found


def test_a_new_task_moves_at_most_one_old_one_and_usually_none():
    moves = []
    for seed in range(40):
        tasks = suite(30, f"s{seed}")
        for count in range(20, 30):
            moves.append(len(splits(tasks[:count]).items() - splits(tasks[: count + 1]).items()))
    assert max(moves) <= 1 and sum(moves) < len(moves) / 8


def test_each_kind_of_trigger_case_is_on_both_sides():
    for seed in range(30):
        tasks = (
            suite(8, f"s{seed}")
            + suite(2, f"yes{seed}", should_trigger=True)
            + suite(2, f"no{seed}", should_trigger=False)
        )
        assert len({(task.should_trigger, task.split) for task in assign_splits(tasks, {})}) == 6


def test_a_drafted_task_goes_with_its_source():
    drafts = [Task(f"draft-{n}", f"draft {n}", drafted_from=f"task-{n % 4}") for n in range(15)]
    tasks = [Task("second-hand", "p", drafted_from="draft-1"), *suite(4), *drafts]
    for found in (splits(tasks), splits(tasks, **{"task-1": "test"})):
        assert set(found.values()) == {"train", "test"}
        assert all(found[task.name] == found[task.drafted_from] for task in tasks if task.drafted_from)


def test_explicit_splits_are_final_and_the_rest_train():
    found = splits(suite(20), **{"task-0": "test", "task-1": "val"})
    assert list(found.values()) == ["test", "val"] + ["train"] * 18


def test_tasks_drafted_from_each_other_stay_together():
    found = splits([*suite(12), Task("a", "p", drafted_from="b"), Task("b", "q", drafted_from="a")])
    assert found["a"] == found["b"]


def test_equal_prompts_stay_on_one_side():
    for seed in range(20):
        tasks = suite(12, f"s{seed}")
        twins = [Task(f"twin-{task.name}", f" {task.prompt.upper()}", should_trigger=True) for task in tasks]
        for found in (splits(tasks + twins), splits(tasks + twins, **{twins[0].name: "test"})):
            assert set(found.values()) == {"train", "test"}
            assert all(found[task.name] == found[f"twin-{task.name}"] for task in tasks)


def test_one_prompt_about_different_files_is_split_as_different_tasks():
    tasks = [Task(f"task-{n}", "Review this", files=(File("a.py", b"%d" % n),)) for n in range(12)]
    assert splits(tasks) == splits(suite(12))


def test_explicit_splits_that_part_equal_prompts_are_kept_with_a_warning():
    tasks = assign_splits([Task("a", "p"), Task("b", "p")], {"a": "train", "b": "test"})
    (warning,) = split_warnings(tasks)
    assert [task.split for task in tasks] == ["train", "test"] and "a and b; give them the same `split`" in warning
