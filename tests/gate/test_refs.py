"""`skillopt compare REF:PATH PATH`."""

from pathlib import Path

import pytest

from skillopt.core.errors import InputError
from skillopt.workflows.arguments import Arguments
from skillopt.workflows.pairing import read_pair
from tests.support.repository import PLUGIN, SHARED, case

SKILL = f"{PLUGIN}/skills/topic00"


def has_rule(before, after):
    inputs, second = read_pair(Path(before), Path(after), Arguments())
    return [b"order number" in artifact.files[0].data for artifact in (inputs.artifact, second)], inputs


def test_either_side_or_both_may_come_from_git_and_the_tasks_are_the_work_trees(repository, monkeypatch):
    repository.break_rule("topic00")
    repository.set_cases("topic00", case("only", "topic00", "hello"))
    repository.commit()
    for before, after in ((f"main:{SKILL}", SKILL), (f"HEAD~1:{SKILL}/SKILL.md", f"change:{SKILL}")):
        rules, inputs = has_rule(before, after)
        assert (rules, [task.name for task in inputs.tasks]) == ([True, False], ["only"])
    assert has_rule(SKILL, f"main:{SKILL}")[0] == [False, True]
    monkeypatch.chdir(repository.root / SKILL)
    assert has_rule("main:.", ".")[0] == has_rule(f"main:{SKILL}", ".")[0] == [True, False]
    assert repository.git("status", "--porcelain") == ""


def test_a_shared_file_that_differs_is_pointed_out(repository):
    repository.write(SHARED, "Other words.")
    assert f"today's {SHARED}" in has_rule(f"main:{SKILL}", SKILL)[1].warnings[-1]


def test_a_wrong_ref_or_path_is_named(repository):
    with pytest.raises(InputError, match="no commit trunk"):
        has_rule(f"trunk:{SKILL}", SKILL)
    with pytest.raises(InputError, match="main has no skills/gone"):
        has_rule("main:skills/gone", SKILL)
