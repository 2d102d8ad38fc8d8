"""What a job does with its paths, and the trip of its result from the head to the user, without Ray in between."""

import base64
import io
import json
import os
import tarfile
from pathlib import Path

import pytest

from skillopt.config.settings import RunnerConfig
from skillopt.core.errors import InfrastructureError, InputError
from skillopt.core.judgment import Judgment
from skillopt.core.results import OptimizeResult
from skillopt.farm.ray_job import announce_result, durable_paths, keep_upload_on_head
from skillopt.store.records import RunRecord, TrialEntry
from skillopt.store.store import Store
from skillopt.workflows import job_archive as parcel
from skillopt.workflows.fetch import receive
from tests.support.stored_run import FINALIST, ORIGINAL, add_trial, start_run, stored_optimization


def enter_job(monkeypatch, job_id="job1"):
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", json.dumps({"metadata": {"job_submission_id": job_id}}))


@pytest.fixture
def volume(tmp_path, monkeypatch):
    upload = tmp_path / "_ray_pkg_0123"
    upload.mkdir()
    monkeypatch.chdir(upload)
    monkeypatch.setenv("SKILLOPT_STORE", str(tmp_path / "volume"))
    enter_job(monkeypatch)
    return tmp_path / "volume"


def test_outside_a_job_nothing_moves(capsys):
    assert durable_paths(Path("here"), None) == (Path("here"), None)
    announce_result(Path("out"))
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("given", ["mine", "./mine", "../../mine", "{cwd}/mine"])
def test_paths_in_the_upload_move_to_the_volume(volume, given):
    path = Path(given.format(cwd=Path.cwd()))
    assert durable_paths(path, path) == (volume / "mine", volume / "jobs/job1/out/mine")
    assert not any(Path.cwd().iterdir())


def test_other_absolute_paths_stay(volume, tmp_path):
    assert durable_paths(tmp_path / "a", tmp_path / "b") == (tmp_path / "a", tmp_path / "b")


def test_jobs_share_the_store_and_keep_their_results_apart(volume, monkeypatch):
    first = durable_paths(None, None)
    enter_job(monkeypatch, "../../second job")
    second = durable_paths(volume, None)
    assert first[0] == second[0] == volume
    assert first[1] != second[1]
    assert second[1].resolve().is_relative_to(volume / "jobs")


@pytest.mark.parametrize("named", [None, "relative"])
def test_without_a_volume_the_home_directory_serves(volume, monkeypatch, tmp_path, capsys, named):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SKILLOPT_STORE", named or "")
    store, _ = durable_paths(Path(named) if named else None, None)
    assert store == tmp_path / "home" / ".skillopt" / (named or "")
    assert "set SKILLOPT_STORE" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("runner", "also", "sent"),
    [
        ({}, {"env_vars": {"A": "b"}}, False),
        ({"mounts": ["/usr/share"]}, {}, False),
        ({"mounts": ["tools"]}, {}, True),
        ({"mcp_config": "mcp.json"}, {}, True),
        ({"command": "./wrapper.sh -p"}, {}, True),
        ({}, {"pip": ["./vendored"]}, True),
    ],
)
def test_the_upload_goes_to_workers_only_if_they_may_need_it(volume, monkeypatch, runner, also, sent):
    upload = {"working_dir": "gcs://_ray_pkg_0123.zip"}
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", json.dumps({"runtime_env": upload | also}))
    keep_upload_on_head([RunnerConfig(**runner)])
    assert json.loads(os.environ["RAY_JOB_CONFIG_JSON_ENV_VAR"]) == {"runtime_env": upload | also if sent else also}


@pytest.fixture
def log(volume, tmp_path, monkeypatch):
    """Of the helper job, after an optimization. The current folder is then the user's."""
    store_dir, out = durable_paths(None, None)
    with Store(store_dir) as store:
        stored_optimization(store, "other")
        stored_optimization(store, skill_dir=Path.cwd() / "skills" / "triage")
        result = store.get(OptimizeResult, "run1")
    (out / "scripts").mkdir(parents=True)
    (out / "benchmark.json").write_text(result.model_dump_json())
    (out / "SKILL.md").write_text(FINALIST)
    (out / "scripts" / "scan.sh").touch(mode=0o755)
    announce_result(out)
    lines = list(parcel.pack("job1"))
    (tmp_path / "user" / "skills" / "triage").mkdir(parents=True)
    (tmp_path / "user" / "skills" / "triage" / "SKILL.md").write_text(ORIGINAL)
    monkeypatch.chdir(tmp_path / "user")
    return "\n".join(["Running entrypoint for job", *lines, ""])


def test_the_result_lands_where_a_local_run_would_put_it(log, volume):
    fetched = receive(log, None, Path(".skillopt"))
    out = Path("skills/triage_Optimized").resolve()
    assert (fetched.out_dir, fetched.notes) == (out, [])
    assert (out / "SKILL.md").read_text() == FINALIST
    assert (out / "scripts" / "scan.sh").stat().st_mode & 0o100
    assert json.loads((out / "benchmark.json").read_text())["out_dir"] == str(out)
    with Store.existing(Path(".skillopt")) as local, Store.existing(volume) as remote:
        assert [(run.run_id, run.skill_dir) for run in local.all(RunRecord)] == [("run1", str(out.parent / "triage"))]
        entries = local.entries("run1", TrialEntry)
        assert entries == remote.entries("run1", TrialEntry)
        assert local.trial(entries[0].trial_id) == remote.trial(entries[0].trial_id)
        assert len(local.all(Judgment)) == 4


def test_fetching_again_keeps_the_users_edits_and_adds_nothing_twice(log):
    out = receive(log, None, Path(".skillopt")).out_dir
    (out / "SKILL.md").write_text("edited")
    receive(log, None, Path(".skillopt"))
    assert [path.read_text() for path in Path(".skillopt/replaced").glob("*/SKILL.md")] == ["edited"]
    with Store.existing(Path(".skillopt")) as local:
        assert len(local.entries("run1", TrialEntry)) == 5


def test_a_folder_of_the_users_is_not_replaced(log):
    with pytest.raises(InputError, match="Pass another --out"):
        receive(log, Path("skills"), Path(".skillopt"))
    assert Path("skills/triage/SKILL.md").read_text() == ORIGINAL


def test_a_local_run_of_the_same_inputs_is_not_mixed_with_the_jobs(log):
    with Store(Path(".skillopt")) as local:
        start_run(local, "run1", started_at=1.0)
    with pytest.raises(InputError, match="its own run run1"):
        receive(log, None, Path(".skillopt"))
    assert not Path("skills/triage_Optimized").exists()


def test_a_local_trial_of_the_same_id_stays_and_gets_no_foreign_judgment(log, tmp_path):
    with Store(tmp_path / "scratch") as scratch, Store(Path(".skillopt")) as local:
        trial_id = add_trial(scratch, "run1", "disk-full", 0, purpose="original", role="verdict")
        own = scratch.trial(trial_id)
        own.record.duration_s = 99
        local.put_trial(own)
        receive(log, None, Path(".skillopt"))
        assert trial_id in [entry.trial_id for entry in local.entries("run1", TrialEntry)]
        assert local.trial_record(trial_id).duration_s == 99
        assert local.get(Judgment, f"judged-{trial_id}") is None


def test_a_cut_off_log_writes_nothing(log):
    with pytest.raises(InfrastructureError, match="cannot be unpacked"):
        receive(log[: len(log) // 2], None, Path(".skillopt"))
    assert [path.name for path in Path().iterdir()] == ["skills"]


@pytest.mark.parametrize(("name", "link"), [("../outside", ""), ("out/link", "../../outside")])
def test_nothing_is_unpacked_outside_its_folder(tmp_path, name, link):
    member, archive = tarfile.TarInfo(name), io.BytesIO()
    member.type, member.linkname = (tarfile.SYMTYPE if link else tarfile.REGTYPE), link
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.addfile(member, io.BytesIO())
    with pytest.raises(InfrastructureError, match="outside the destination"):
        receive(f"skillopt-parcel:{base64.b64encode(archive.getvalue()).decode()}", None, tmp_path)


def test_a_result_past_the_limit_is_refused_at_both_ends(log, monkeypatch):
    monkeypatch.setattr(parcel, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="from the head yourself"):
        list(parcel.pack("job1"))
    with pytest.raises(InputError, match="from the head yourself"):
        receive(log, None, Path(".skillopt"))
