"""Real `ray job submit` on three nodes that share no disk."""

import json
import random
import shutil

import pytest

from skillopt.demo.example import SKILL_NAME, write_example
from skillopt.demo.run import OVERRIDES
from skillopt.demo.scripted.model import scripted_model
from skillopt.demo.server import ModelServer, Step
from skillopt.store.records import TrialEntry
from skillopt.store.store import Store
from skillopt.targets.kinds import find_target
from tests.support.cluster import API, SCRIPT, VOLUME, raised_cluster
from tests.support.faults import assert_counted_once, finish
from tests.support.project import SKILL, Project, has_sandbox, make_project, role, script, wait_until
from tests.support.trial import bash, write

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    with raised_cluster() as cluster:
        yield cluster


def nodes_used(store, run_id):
    with Store.existing(store) as opened:
        return {opened.trial_record(entry.trial_id).node for entry in opened.entries(run_id, TrialEntry)}


class DemoProject(Project):
    def __init__(self, root):
        super().__init__(root)
        write_example(root)

    @property
    def out(self):
        return self.root / f"{SKILL_NAME}_Optimized"


def test_the_demo_skill_is_optimized_as_on_one_machine_and_fetched(cluster, tmp_path):
    sandbox = "auto" if has_sandbox() else "none"
    settings = [*OVERRIDES, "search.seed=1", "search.width=2", "budget.max_trials=80", f"runner.sandbox={sandbox}"]
    command = ["skillopt-run", *(f"--set={setting}" for setting in settings)]
    submitted, local = DemoProject(tmp_path / "submitted"), DemoProject(tmp_path / "local")
    with cluster.model(scripted_model) as server:
        log = finish(cluster.submit(submitted, "demo", *command))
    cluster.assert_no_orphan()
    assert f"the store is {VOLUME}" in log
    assert "  skillopt fetch demo\n" in log
    assert cluster.path("head", f"{VOLUME}/mlflow.db").is_file()
    assert not cluster.path("worker1", VOLUME).exists()

    (key,) = {request.headers["x-api-key"] for request in server.requests}
    assert {sender for _, sender in server.answered} >= {cluster.address("worker1"), cluster.address("worker2")}
    assert_kept_secret(cluster, submitted, key, log)

    cluster.run(submitted, "env", "-u", "RAY_API_SERVER_ADDRESS", "skillopt", "fetch", "demo", "--address", API)
    with ModelServer(scripted_model) as server:
        local.env = server.environment()
        local.run(*command, "--set=mlflow.tracking_uri=none")
    result = submitted.benchmark()
    assert_counted_once(submitted, local)
    assert nodes_used(submitted.store, result["run_id"]) == {"worker1", "worker2"}
    assert result["verdict"]["gain"] > 0

    skill = submitted.root / SKILL_NAME / "SKILL.md"
    assert result["finalist"] in submitted.run("skillopt", "history").stdout
    assert "\n+" in submitted.run("skillopt", "diff").stdout
    submitted.run("skillopt", "apply", "--force")  # so few trials may not prove the gain
    assert find_target(skill)[0].read(skill)[0].id == result["finalist"] != result["original"]


def assert_kept_secret(cluster, project, key, log):
    """The workers used the key, which only the head was given. Nothing that Ray or we keep may hold it."""
    listings = [("job", "list")] + [
        ("list", what, "--detail", "--format=json") for what in ("jobs", "actors", "tasks", "runtime-envs")
    ]
    shown = [cluster.run(project, "ray", *listing) for listing in listings]
    assert "skillopt-run" in shown[0]
    assert "TrialActor" in shown[2]
    assert key not in log + "".join(shown)
    for node in ("head", "worker1", "worker2"):
        files = [path for path in cluster.path(node, "/tmp").rglob("*") if not path.is_symlink() and path.is_file()]
        assert any(path.name == "raylet.out" for path in files)
        assert not [path for path in files if key.encode() in path.read_bytes()]


def test_the_job_api_wants_the_token_and_fetch_explains_what_it_cannot_get(cluster, tmp_path):
    project = make_project(tmp_path)
    no_token = ["env", "-u", "RAY_AUTH_TOKEN_PATH"]
    assert "Ray's token" in cluster.run(project, *no_token, "skillopt", "fetch", "any", expect=3)
    assert "Ray's token" in cluster.run(project, "env", "RAY_AUTH_TOKEN=wrong", "skillopt", "fetch", "any", expect=3)
    assert "--address" in cluster.run(project, "skillopt", "fetch", "any", "--address=http://127.0.0.1:9", expect=3)
    assert "No SkillOpt run of job it's $HOME" in cluster.run(project, "skillopt", "fetch", "it's $HOME", expect=2)
    assert not project.store.exists()


def test_a_file_that_the_upload_dropped_is_explained(cluster, tmp_path):
    project = make_project(tmp_path)
    (tmp_path / ".gitignore").write_text("evals/\n")
    assert "RAY_RUNTIME_ENV_IGNORE_GITIGNORE=1" in finish(cluster.submit(project, "dropped", "skillopt-run"), expect=1)
    project.env["RAY_RUNTIME_ENV_IGNORE_GITIGNORE"] = "1"
    assert "Dry run" in finish(cluster.submit(project, "whole", "skillopt-run", "--dry-run"))


def test_a_fetched_verdict_is_topped_up_where_it_was_submitted(cluster, tmp_path):
    project = make_project(tmp_path, settings={"optimization": {"runs_per_task": 1}})
    (tmp_path / "reworded.md").write_text(SKILL + "- Take your time.\n")
    with cluster.model(script):
        finish(cluster.submit(project, "open", "skillopt", "compare", "greeter", "reworded.md", "--store", "open"))
    cluster.run(project, "skillopt", "fetch", "open")
    first = project.json("skillopt", "verdict")

    with ModelServer(script) as server:
        project.env = server.environment()
        result = project.json("skillopt", "verdict", "--more", round(first["cost_usd"] * 3, 2))

    assert (first["verdict"]["looks"], result["verdict"]["looks"]) == (1, 2)
    assert result["trials"]["reused"] == first["trials"]["total"] < result["trials"]["total"]


def uses_plugin_and_build(request):
    steps = [Step(tool="Skill", input={"skill": "desk:greeter"}), bash("sh .claude/plugins/desk/say.sh; cat ~/built")]
    return steps[request.turn] if request.turn < len(steps) else "Done."


def test_each_node_gets_a_project_once_has_the_plugin_and_builds_once(cluster, tmp_path):
    settings = {
        "skill": "desk/skills/greeter",
        "farm": {"slots": 4},
        "runner": {"setup": "echo $RANDOM$RANDOM >~/built"},
    }
    project, size = make_project(tmp_path, tasks=6, settings=settings), 30_000_000
    write(tmp_path / "desk", {".claude-plugin/plugin.json": '{"name": "desk"}', "say.sh": "echo plugin"})
    write(project.skill, {"SKILL.md": SKILL + "- Run `sh ${CLAUDE_PLUGIN_ROOT}/say.sh`.\n"})
    shutil.move(project.skill, tmp_path / settings["skill"])
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "data.bin").write_bytes(random.Random(0).randbytes(size))
    before = {node: cluster.bytes_received(node) for node in ("worker1", "worker2")}
    with cluster.model(uses_plugin_and_build) as server:
        server.hold = lambda request, sender: role(request) == "agent"
        job = cluster.submit(project, "once", "skillopt", "eval", "--project-root", "app", "--store", "once")
        server.await_held(4, job)  # so both nodes have run two trials
        server.release()
        finish(job)
    for node, earlier in before.items():
        assert size < cluster.bytes_received(node) - earlier < 1.5 * size
        (built,) = cluster.path(node, "/tmp/home/.cache/skillopt/environments").glob("*/home/built")
        ended = (each for each, sender in server.answered if sender == cluster.address(node) and each.turn == 2)
        assert {each.tool_calls[-1].output for each in ended} == {f"plugin\n{built.read_text().strip()}"}


def demand(cluster, project):
    return cluster.run(project, SCRIPT, "on", "head", "ray", "status").partition("Pending Demands")[2]


def test_a_node_that_joins_mid_run_gets_work(cluster, tmp_path):
    project = make_project(tmp_path, tasks=6, settings={"farm": {"slots": None}})
    with cluster.model(script) as server:
        old = {cluster.address("worker1"), cluster.address("worker2")}
        server.hold = lambda request, sender: sender in old
        job = cluster.submit(project, "grow", "skillopt", "eval", "--store", "grow", "--out", "results")
        server.await_held(4, job)
        wait_until(lambda: "{'slot': 1.0}" in demand(cluster, project), "the autoscaler to see waiting trials")
        server.hold = lambda request, sender: True
        cluster.operate("add", "late")
        server.await_held(6, job)
        server.release()
        finish(job)
    cluster.run(project, "ray", "job", "delete", "grow")  # a new head would not know the job either
    cluster.run(project, "skillopt", "fetch", "grow", "--out", "results")
    result = json.loads((tmp_path / "results" / "result.json").read_text())
    assert result["trials"] == {"total": 12, "executed": 12, "reused": 0, "skipped": 0}
    assert nodes_used(project.store, result["run_id"]) == {"worker1", "worker2", "late"}
    cluster.assert_no_orphan()
    cluster.operate("kill", "late")
