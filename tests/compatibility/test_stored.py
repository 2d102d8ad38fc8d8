"""What a release stored opens in this one.

Each `format_N*` folder is a project as a release left it after `eval` and `skillopt-run` against a scripted model;
`format_1` also after `compare` and `apply`, and `format_2` after `apply` and `rollback`. Add a folder for a new format;
never change an old one.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import skillopt
from skillopt.core.figures import EvaluationStats, IterationStats
from skillopt.core.judgment import Judgment
from skillopt.core.results import CompareResult, EvalResult, OptimizeResult
from skillopt.core.trace import to_steps
from skillopt.measure.weighting import findings_weight_of
from skillopt.reflect.replies import ReflectionRecord
from skillopt.report.stored import trial_entries
from skillopt.store.records import Epoch, Probe, RunRecord, SpendEntry, TaskRecord, TrialEntry, Waste
from skillopt.store.store import STORE_FORMAT, Store
from skillopt.workflows.versions.records import KeptText, Replacement
from tests.support.project import RULE, SIGN_OFF, SKILL, Project

DOCUMENTS = (CompareResult, EvalResult, Judgment, KeptText, OptimizeResult, Probe, ReflectionRecord, Replacement)
ENTRIES = (EvaluationStats, IterationStats, SpendEntry, TaskRecord, TrialEntry)
KINDS = {kind.stored_as: kind for kind in (RunRecord, Epoch, Waste, *DOCUMENTS, *ENTRIES)}
RELEASED_KINDS = (
    "CompareResult Epoch EvalResult EvaluationStats IterationStats Judgment KeptText OptimizeResult Probe "
    "ReflectionRecord Replacement RunRecord SpendEntry TaskRecord TrialEntry Waste"
)
CLI_VERSION = "2.1.358"  # that made the fixtures; a result's key holds it
FIXTURES = sorted(Path(__file__).parent.glob("format_*"))


@pytest.fixture(params=FIXTURES, ids=lambda folder: folder.name)
def project(request, tmp_path):
    project = Project(shutil.copytree(request.param, tmp_path / "project"))
    project.store.mkdir()
    shutil.copy(project.root / "store.db", project.store)
    return project


@pytest.fixture
def as_before_the_run(project, monkeypatch):
    """Nothing listens at the model's address, so a call to it fails the test."""
    monkeypatch.setattr("skillopt.agents.claude.agent.claude_version", lambda _: CLI_VERSION)
    monkeypatch.setattr("skillopt.agents.claude.preparation.choose_sandbox", lambda _: "bubblewrap")
    monkeypatch.chdir(project.root)
    (project.skill / "SKILL.md").write_text(SKILL)
    return project


def test_every_format_has_a_fixture_and_every_kind_its_released_name():
    assert {f"format_{number}" for number in range(1, STORE_FORMAT + 1)} <= {folder.name for folder in FIXTURES}
    assert sorted(KINDS) == RELEASED_KINDS.split()


def assert_whole(stored, loaded):
    """Later releases may add fields."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_whole(value, loaded[key])
    elif isinstance(stored, list):
        for pair in zip(stored, loaded, strict=True):
            assert_whole(*pair)
    else:
        assert loaded == stored


def test_every_record_comes_back_whole(project):
    with closing(sqlite3.connect(project.root / "store.db")) as raw, Store(project.store) as store:
        for kind, key, body in raw.execute("SELECT kind, key, body FROM documents"):
            assert_whole(json.loads(body), store.get(KINDS[kind], key).model_dump(mode="json"))
        for run, kind, key, body in raw.execute("SELECT run, kind, key, body FROM journal"):
            assert_whole(json.loads(body), store.entry(run, KINDS[kind], key).model_dump(mode="json"))
        trials = raw.execute("SELECT id, record FROM trials").fetchall()
        assert trials
        for trial_id, record in trials:
            trial = store.trial(trial_id)
            assert_whole(json.loads(record), trial.record.model_dump(mode="json"))
            assert to_steps(trial.trace)[-1].output.startswith("Hello.")


def test_benchmark_json_comes_back_whole(project):
    stored = json.loads((project.root / "benchmark.json").read_text())
    assert_whole(stored, OptimizeResult.model_validate(stored).model_dump(mode="json"))


@pytest.mark.slow
def test_its_change_can_be_reviewed_applied_and_undone(project):
    diff = project.run("skillopt", "diff")
    assert f"\n+{RULE}\n" in diff.stdout and not diff.stderr
    stored = project.root / "benchmark.json"
    assert all(
        f"+++ b/{path}" in diff.stdout for path in json.loads(stored.read_text())["candidates"][-1].get("files", ())
    )
    project.run("skillopt", "report", "--out", "report.html")
    assert SIGN_OFF in (project.root / "report.html").read_text()
    project.run("skillopt", "apply")
    assert RULE in (project.skill / "SKILL.md").read_text()
    project.run("skillopt", "rollback")
    assert (project.skill / "SKILL.md").read_text() == SKILL


def test_its_trials_and_judgments_are_not_paid_for_again(as_before_the_run):
    with Store(as_before_the_run.store) as store:
        (stored,) = store.all(EvalResult)

    rescored = skillopt.evaluate("greeter", progress=False)
    result = skillopt.evaluate("greeter", progress=False, overrides=["scoring.findings_weight=0"])

    assert (result.run_id, result.tasks) == (stored.run_id, stored.tasks)
    assert (result.trials.reused, result.spent_now_usd) == (4, 0)
    assert (rescored.run_id, rescored.trials.reused, rescored.spent_now_usd) == (stored.run_id, 4, 0)
    assert rescored.quality == pytest.approx(0.25 * stored.quality)  # the original meets no finding


def test_its_optimization_is_repeated_for_nothing(as_before_the_run):
    stored = OptimizeResult.model_validate_json((as_before_the_run.root / "benchmark.json").read_text())

    result = skillopt.optimize("greeter", progress=False)

    assert (result.run_id, result.verdict, result.candidates) == (stored.run_id, stored.verdict, stored.candidates)
    assert (result.trials.executed, result.spent_now_usd) == (0, 0)
    assert RULE in (as_before_the_run.out / "SKILL.md").read_text()
    with Store(as_before_the_run.store) as store:
        assert findings_weight_of(store, result.run_id) == 0
        for entry in trial_entries(store, result.run_id):
            assert entry.quality == store.get(Judgment, entry.judgment_key).composite


def test_opening_it_brings_it_to_the_present_format(project):
    with Store(project.store) as store:
        assert store.blob(store.put_blob(b"text")) == b"text"
    with closing(sqlite3.connect(project.store / "store.db")) as raw:
        assert raw.execute("PRAGMA user_version").fetchone() == (STORE_FORMAT,)
