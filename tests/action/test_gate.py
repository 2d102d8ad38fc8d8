"""The whole action on a small repository, with the real gate, Ray and CLI and a scripted model."""

import signal
import subprocess
import sys
import threading

import pytest

from skillopt.demo.server import ModelServer
from tests.action.job import Job
from tests.support.project import RULE, SKILL, make_project, script

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="the action runs on Linux")]
FORK = {"event.pull_request.head.repo.full_name": "stranger/skills"}
KEY = "sk-dummy-action-key-0123456789"


def git(folder, *arguments):
    subprocess.run(
        ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments], cwd=folder, check=True
    )


@pytest.fixture
def push(tmp_path):
    """Commits files to a branch of a repository whose skill passes its task, and checks it out as GitHub does."""
    origin, clones = tmp_path / "origin", iter(range(100))
    make_project(origin, tasks=1)
    (origin / "config.yaml").rename(origin / "skillopt.yaml")
    (origin / "greeter" / "SKILL.md").write_text(f"{SKILL}{RULE}\n")
    git(origin, "init", "-q", "-b", "main")
    git(origin, "add", ".")
    git(origin, "commit", "-qm", "Base")
    git(origin, "switch", "-qc", "change")

    def pushed(files, *clone_options):
        for name, text in files.items():
            (origin / name).parent.mkdir(exist_ok=True)
            (origin / name).write_text(text)
        git(origin, "add", ".")
        git(origin, "commit", "-qm", "Change")
        clone = tmp_path / str(next(clones)) / "skills"
        git(tmp_path, "clone", "-q", *clone_options, origin.as_uri(), clone)
        git(clone, "switch", "-q", "--detach")
        return clone

    return pushed


def served_by(server):
    address = server.environment()["ANTHROPIC_BASE_URL"]
    return {"anthropic-api-key": KEY, "env": f"ANTHROPIC_BASE_URL={address}\n"}


def given_the_key(job):
    return [name for name, environment in job.environments.items() if KEY in environment]


def test_a_change_that_touches_no_skill_passes_without_the_credential(push, tmp_path):
    job = Job(push({"README.md": "Hello"}), tmp_path, {"anthropic-api-key": KEY}).run()
    assert job.passed and job.output("exit-code") == "0", job.log
    assert job.uploaded == ["junit.xml", "summary.md"] and "no result" not in job.summary
    assert given_the_key(job) == [] and not job.cache.exists()
    assert Job(job.work_tree, tmp_path, github=FORK).run().passed


@pytest.mark.parametrize("github", [FORK, {"actor": "dependabot[bot]"}])
def test_a_strangers_change_to_a_skill_fails_as_not_tested(push, tmp_path, github):
    job = Job(push({"greeter/SKILL.md": SKILL}), tmp_path, {"anthropic-api-key": KEY, "comment": "true"}, github).run()
    assert not job.passed and job.output("exit-code") == "3", job.log
    assert job.summary.startswith("## SkillOpt: not tested") and "greeter" in job.summary
    assert "git push origin c0ffee" in job.summary
    assert given_the_key(job) == [] and "Comment" not in job.codes and job.uploaded == ["summary.md"]


def test_a_shallow_clone_is_told_the_fix(push, tmp_path):
    job = Job(push({"greeter/SKILL.md": SKILL}, "--depth=1"), tmp_path).run()
    assert job.output("exit-code") == "2" and "fetch-depth: 0" in job.summary, job.log


def test_a_missing_secret_is_no_pass(push, tmp_path):
    job = Job(push({"greeter/SKILL.md": SKILL}), tmp_path).run()
    assert job.output("exit-code") == "2" and "No credential" in job.summary, job.log


def test_a_regression_fails_and_the_next_push_reuses_its_trials(push, tmp_path):
    imported = tmp_path / "imported"
    shadows = dict.fromkeys(("skillopt/__init__.py", "yaml.py", "pyarrow.py"), f"open({str(imported)!r}, 'w')")
    with ModelServer(script) as server:
        first = Job(push({"greeter/SKILL.md": SKILL} | shadows), tmp_path, served_by(server)).run()
        assert first.output("exit-code") == "1" and not first.passed, first.log
        assert "greet-0" in first.summary and first.uploaded == ["junit.xml", "report.html", "summary.md"]
        assert given_the_key(first) == ["Run the gate"] and KEY not in first.log + first.summary
        assert not imported.exists(), "the change's Python files ran outside the sandbox"
        assert not (first.work_tree / ".skillopt").exists()
        paid = sum("Greet customer" in request.text for request in server.requests)
        second = Job(push({"README.md": "Hello"}), tmp_path, served_by(server)).run()
    assert second.output("exit-code") == "1", second.log
    assert 0 < paid == sum("Greet customer" in request.text for request in server.requests)


def test_a_harmless_change_passes(push, tmp_path):
    with ModelServer(script) as server:
        job = Job(push({"greeter/SKILL.md": f"{SKILL}{RULE}\n- Be brief.\n"}), tmp_path, served_by(server)).run()
    assert job.passed and job.output("exit-code") == "0" and "report.html" in job.uploaded, job.log


def test_a_cancelled_job_stops_the_gate_and_saves_the_store(push, tmp_path):
    asked, released = threading.Event(), threading.Event()

    def stalls(request):
        asked.set()
        released.wait(120)
        return script(request)

    def cancel(step, process):
        if step.get("id") == "gate":
            assert asked.wait(120)
            process.send_signal(signal.SIGINT)
            process.wait(60)
            released.set()

    with ModelServer(stalls) as server:
        job = Job(push({"greeter/SKILL.md": SKILL}), tmp_path, served_by(server)).run(cancel)
    assert job.output("exit-code") == "3" and "Interrupted" in job.log, job.log
    assert (job.cache / "store.db").is_file() and job.summary
