"""The proposals of a round are dealt different missed findings."""

import re

from skillopt.core.judgment import FindingResult, Judgment
from skillopt.core.tasks import Task
from skillopt.reflect.assignments import assign
from skillopt.reflect.feedback import Run, TaskRuns, task_feedback


def task_runs(name, **marks):
    """For each finding, a mark per run: + for met, - for missed and ? for unscored."""
    runs = []
    for number, column in enumerate(zip(*marks.values(), strict=True)):
        findings = [
            FindingResult(finding=text, met=mark == "+", evidence="", unscored=mark == "?")
            for text, mark in zip(marks, column, strict=True)
        ]
        runs.append(Run(f"{name}-{number}", 0.5, True, "", Judgment(quality=0.5, findings=findings)))
    return TaskRuns(Task(name, "Do it.", tuple(marks)), tuple(runs))


def dealt(tasks, proposals):
    """What each assignment points to in the feedback that goes with it."""
    found = []
    for assignment in assign([tasks] * proposals, cycle=1):
        place = re.search(r"task (\d+), and from finding (\d+) ", assignment.text)
        unmet = re.findall(r"UNMET.*: (.*)", task_feedback(1, tasks[assignment.lead]).text)
        assert not place or int(place[1]) == assignment.lead + 1
        found.append(unmet[int(place[2]) - 1] if place else None)
    return found


def test_each_miss_is_dealt_once_and_the_worst_is_left_to_the_first_proposal():
    tasks = [
        task_runs("a", fine="++", hidden="??", rare="+-", cause="--", owner="--"),
        task_runs("b", cause="--", time="--"),
    ]
    assert dealt(tasks, 6) == [None, "time", "owner", "rare", None, None]


def test_without_a_miss_proposals_start_from_different_tasks():
    tasks = [task_runs(name, fine="++") for name in "abc"]
    assert dealt(tasks, 3) == [None] * 3
    assert [assignment.lead for assignment in assign([tasks] * 3, cycle=1)] == [0, 1, 2]
