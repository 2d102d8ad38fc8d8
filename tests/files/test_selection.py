"""--case and --skip-broken, up to the point where trials start."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from skillopt.cli.app import app
from skillopt.workflows.inputs import load_inputs
from tests.support.user_files import make_skill, read, refusal_of, write


def cases(count, broken=()):
    return [
        {
            "name": f"t{n}",
            "prompt": f"Why is service number {n} down?",
            "assertions": [f"Names the cause of outage {n}"],
            "files": [f"gone-{n}.log"] * (n in broken),
        }
        for n in range(count)
    ]


def test_broken_cases_are_refused_with_the_flag_that_runs_the_rest():
    assert "To run the other 4 of 6 tasks, pass --skip-broken" in refusal_of(read, cases(6, {1, 4}))
    inputs = read(cases(6, {1, 4}), skip_broken=True)
    assert [task.name for task in inputs.tasks] == ["t0", "t2", "t3", "t5"]
    assert [(each.task, f"gone-{each.task[1]}.log" in each.cause) for each in inputs.skipped_tasks] == [
        ("t1", True),
        ("t4", True),
    ]
    assert "No task is left" in refusal_of(read, cases(1, {0}), skip_broken=True)


def test_each_fix_of_a_missing_fixture_works():
    (problem,) = read(cases(1, {0}), allow_missing_fixtures=True).problems
    assert "--project-root" in problem.fix and '"content"' in problem.fix
    assert load_inputs(Path("triage"), project_root=write("app/gone-0.log", "x").parent).tasks[0].files
    assert read([cases(1)[0] | {"files": [{"path": "gone-0.log", "content": "x"}]}]).tasks[0].files


def test_chosen_tasks_keep_their_splits_and_the_others_answers_stay_hidden():
    suite = cases(14, {3})
    write("triage/copy.json", suite[2])
    whole = {task.name: task for task in read(suite, allow_missing_fixtures=True).tasks}
    inputs = read(suite, cases=["T1*", "t5"])
    assert inputs.tasks == tuple(whole[name] for name in ("t1", "t5", "t10", "t11", "t12", "t13"))
    assert {task.split for task in inputs.tasks} == {"train", "test"}
    assert (inputs.problems, inputs.skipped_tasks, inputs.artifact.files) == ((), [], ())


def test_a_glob_that_matches_nothing_is_refused():
    assert "--case x* matches no task; the tasks are t0, t1" in refusal_of(read, cases(2), cases=["t0", "x*"])


@pytest.mark.parametrize("command", ["run triage", "eval triage", "compare triage triage"])
def test_a_dry_run_takes_both_flags(command):
    make_skill(cases(6, {1, 4}))
    flags = ["--dry-run", "--json", "--skip-broken", "--case", "t[0-3]"]
    forecast = json.loads(CliRunner().invoke(app, [*command.split(), *flags], catch_exceptions=False).stdout)
    assert (sum(forecast["tasks"].values()), [each["task"] for each in forecast["skipped_tasks"]]) == (3, ["t1"])
