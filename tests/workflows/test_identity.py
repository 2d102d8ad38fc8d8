from dataclasses import replace

import pytest

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.files import File
from skillopt.core.tasks import Check, Task
from skillopt.measure.cells import Arm, Cell
from skillopt.measure.keys import TrialContext, deciding_settings
from skillopt.measure.specs import TrialSpecs
from skillopt.store.records import RunRecord
from skillopt.store.store import Store
from skillopt.workflows.numbering import verdict_attempt

TASK = Task("t", "Do it.")
SKILL = Artifact("s", "text")
CONTEXT = TrialContext(("agent", "other agent"), "s", "0")
CELL = Cell(Arm(SKILL), "t", 0)


def key(task=TASK, context=CONTEXT, cell=CELL, run="run"):
    return TrialSpecs(context, run, [task], None, None).trial_id(cell)


@pytest.mark.parametrize(
    "change",
    [
        {"task": replace(TASK, prompt="Do that.")},
        {"task": replace(TASK, files=(File("in.txt", b"1"),))},
        {"task": replace(TASK, checks=(Check("command", "true"),))},
        {"task": replace(TASK, should_trigger=True)},
        {"cell": replace(CELL, arm=Arm(SKILL.edited({"reference.md": "1"})))},
        {"cell": replace(CELL, arm=Arm(SKILL, agent=1))},
        {"context": replace(CONTEXT, target="prompt")},
        {"context": replace(CONTEXT, agents=("another model",))},
        {"context": replace(CONTEXT, project="digest")},
        {"context": replace(CONTEXT, epoch="1")},
        {"cell": replace(CELL, arm=Arm(replace(SKILL, text="text ")))},
        {"cell": replace(CELL, run=1)},
        {"cell": replace(CELL, purpose="original")},
    ],
)
def test_what_can_change_a_result_changes_its_key(change):
    assert key(**change) != key()


def test_new_criteria_and_other_runs_reuse_a_search_trial():
    regraded = replace(TASK, expected_findings=("More.",), checks=(Check("contains", "x"),), split="test")
    assert key(task=regraded) == key(run="other") == key()


def test_no_verdict_shares_a_trial_with_another_or_between_its_arms():
    arms = [replace(CELL, purpose=purpose) for purpose in ("original", "finalist")]
    keys = {key(cell=cell, run=name) for cell in arms for name in ("one", "two")}
    assert len(keys) == 4


def test_only_what_a_search_wrote_counts_as_edited(tmp_path):
    def is_edited(artifact, searched):
        specs = TrialSpecs(CONTEXT, "run", [TASK], None, tmp_path, searched)
        return specs.spec(replace(CELL, arm=Arm(artifact)), "id")[0].edited

    other = replace(SKILL, text="other")
    assert (is_edited(other, SKILL), is_edited(SKILL, SKILL), is_edited(other, None)) == (True, False, False)


def test_where_and_how_fast_a_run_goes_does_not_make_it_another_run():
    moved = {"farm": {"slots": 3}, "mlflow": {"tracking_uri": "none"}, "judge": {"api_base": "http://127.0.0.1:1"}}
    assert deciding_settings(Config.model_validate(moved)) == deciding_settings(Config())
    assert deciding_settings(Config.model_validate({"search": {"seed": 1}})) != deciding_settings(Config())


def test_a_verdict_counts_against_later_ones_on_its_tasks_unless_it_was_a_rehearsal(finished_run, monkeypatch):
    with Store(finished_run.store) as store:
        run = store.get(RunRecord, finished_run.benchmark()["run_id"])
        assert run.attempt == 1
        assert verdict_attempt(store, run.skill_name, run.verdict_tasks) == 2
        assert verdict_attempt(store, run.skill_name, "other tasks") == 1
        monkeypatch.delenv("SKILLOPT_SCRIPTED")
        assert verdict_attempt(store, run.skill_name, run.verdict_tasks) == 1
