"""A !`command` that fails keeps the skill from loading."""

import pytest

from skillopt.demo.server import Step, sequence
from tests.support.trial import LOAD, SKILL, bench, trial

BROKEN = SKILL + "!`cat notes.txt`\n"


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"invoke": "force"}, "notes.txt: No such file"),
        ({}, "notes.txt: No such file"),
        pytest.param({"invoke": "force", "tools": ("Skill",)}, "permission check failed", marks=pytest.mark.slow),
    ],
)
def test_a_failing_command_is_a_fault_of_the_setup(tmp_path, settings, error):
    done = trial(tmp_path, sequence(LOAD, Step(hang=True)), spec={"skill": BROKEN + "!`touch a`"}, **settings)
    assert (done.ending, done.record.skill_loaded, done.of("answer")) == (("fatal", "skill_command"), False, [])
    assert error in done.record.detail


def test_an_edit_that_breaks_a_command_loses_only_its_own_trial(tmp_path):
    done = trial(tmp_path, sequence("Hi"), spec={"skill": BROKEN, "edited": True}, invoke="force")
    assert done.ending == ("agent_failed", "skill_command")


@pytest.mark.slow
def test_the_agent_may_correct_the_arguments_that_it_gave_a_command(tmp_path):
    wrong, right = (Step(tool="Skill", input={"skill": "greet", "args": path}) for path in ("missing", ".claude"))
    skill = SKILL + "!`ls $ARGUMENTS`\n"
    with bench(tmp_path, sequence(wrong, right, "Hi")) as opened:
        corrected = opened.run(skill=skill)
        opened.server.script = sequence(wrong, "Hi")
        gave_up = opened.run(skill=skill)
    assert (corrected.ending, corrected.record.skill_loaded) == (("completed", ""), True)
    assert gave_up.ending == ("fatal", "skill_command")
