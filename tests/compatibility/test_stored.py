"""What a release stored opens in this one.

Each `format_N` folder is a project as a release left it after `eval`, `compare`, `skillopt-run` and `apply` against a
scripted model. Add a folder for a new format; never change an old one.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import skillopt
from skillopt.judge.values import Judgment
from skillopt.results import CompareResult, EvalResult, OptimizeResult
from skillopt.scoring.values import EvaluationStats, IterationStats
from skillopt.search.proposer import ReflectionRecord
from skillopt.store.store import STORE_FORMAT, Store
from skillopt.store.values import Probe, RunRecord, SpendEntry, TaskRecord, TrialEntry
from skillopt.trial.trace import to_steps
from skillopt.versions.values import KeptText, Replacement
from tests.support.project import RULE, SIGN_OFF, SKILL, Project

DOCUMENTS = (CompareResult, EvalResult, Judgment, KeptText, OptimizeResult, Probe, ReflectionRecord, Replacement)
ENTRIES = (EvaluationStats, IterationStats, SpendEntry, TaskRecord, TrialEntry)
KINDS = {kind.__name__: kind for kind in (RunRecord, *DOCUMENTS, *ENTRIES)}
CLI_VERSIONS = {1: "2.1.358"}  # by format; a result's key holds it


@pytest.fixture(params=range(1, STORE_FORMAT + 1))
def stored_format(request):
    return request.param


@pytest.fixture
def project(stored_format, tmp_path):
    project = Project(shutil.copytree(Path(__file__).with_name(f"format_{stored_format}"), tmp_path / "project"))
    project.store.mkdir()
    shutil.copy(project.root / "store.db", project.store)
    return project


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


def test_its_change_can_be_reviewed_and_undone(project):
    assert f"\n+{RULE}\n" in project.run("skillopt", "diff").stdout
    project.run("skillopt", "report", "--out", "report.html")
    assert SIGN_OFF in (project.root / "report.html").read_text()
    project.run("skillopt", "rollback")
    assert (project.skill / "SKILL.md").read_text() == SKILL


def test_its_trials_and_judgments_are_not_paid_for_again(project, stored_format, monkeypatch):
    monkeypatch.setattr("skillopt.trial.setup.claude_version", lambda _: CLI_VERSIONS[stored_format])
    monkeypatch.setattr("skillopt.trial.setup.choose_sandbox", lambda _: "bubblewrap")
    monkeypatch.chdir(project.root)
    (project.skill / "SKILL.md").write_text(SKILL)
    with Store(project.store) as store:
        (stored,) = store.all(EvalResult)

    result = skillopt.evaluate("greeter", progress=False)

    assert (result.run_id, result.tasks) == (stored.run_id, stored.tasks)
    assert (result.trials.reused, result.spent_now_usd) == (4, 0)
