"""`--out` on a folder that holds files of the user's."""

import json

import pytest

from skillopt.core.results import OptimizeResult
from skillopt.store.store import Store
from skillopt.workflows.inputs import load_inputs
from skillopt.workflows.output import require_writable, write_measurement
from skillopt.workflows.packing import project_bundle
from skillopt.workflows.result_files import copy_results
from tests.support.project import make_project, snapshot
from tests.support.stored_run import stored_optimization
from tests.support.user_files import refusal_of, write


@pytest.fixture(scope="module")
def measure(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("store")) as store:
        stored_optimization(store)
        yield lambda out: write_measurement(store.get(OptimizeResult, "run1"), out, store)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_users_files_are_kept_and_our_own_are_replaced(tmp_path, measure):
    write(tmp_path / "result.json", json.dumps({"format_version": 1, "run_id": "mine"}, indent=2))
    write(tmp_path / "report.html", "<title>Coverage report</title>")
    mine = snapshot(tmp_path)
    for _ in range(2):
        said = measure(tmp_path)
    assert mine.items() <= snapshot(tmp_path).items()
    assert names(tmp_path) == ["report.html", "result.json", "skillopt-report.html", "skillopt-result.json"]
    assert "skillopt-result.json" in said and "Your own result.json and report.html are kept" in said


def test_with_no_name_free_the_command_is_refused_before_it_spends(tmp_path):
    (tmp_path / "result.json").symlink_to("nowhere")
    (tmp_path / "skillopt-result.json").mkdir()
    assert "SkillOpt wrote neither" in refusal_of(require_writable, tmp_path)


def test_a_result_keeps_the_users_files_when_fetched_and_reaches_no_trial(tmp_path, measure):
    root, skill = write(tmp_path / "project/result.json", "mine").parent, make_project(tmp_path / "work").skill

    def what_trials_get():
        inputs = load_inputs(skill, project_root=root)
        return inputs.artifact.digest, project_bundle(inputs, inputs.answer_key, tmp_path / "bundles").digest

    before = what_trials_get()
    measure(tmp_path / "head")
    for folder in (root, skill):
        copy_results(tmp_path / "head", folder)
    assert names(root) == ["report.html", "result.json", "skillopt-result.json"]
    assert what_trials_get() == before
    write(root / "result.json", "edited")
    assert what_trials_get() != before
