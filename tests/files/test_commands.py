"""`check` and `draft-tasks` as a user runs them. Drafting uses the real Claude CLI; only the model is scripted."""

import json
from pathlib import Path

import pytest

from skillopt.core.files import File
from skillopt.core.tasks import Task
from skillopt.demo.scripted.model import scripted_model
from skillopt.demo.server import ModelServer, Step
from skillopt.suite.drafting import DraftedTask, accept
from skillopt.workflows.inputs import load_inputs
from tests.support.project import Project, snapshot
from tests.support.user_files import make_skill, write

TOPICS = ("checkout errors", "slow search", "lost emails", "stuck exports")
EVALS = {
    "skill_name": "triage",
    "evals": [
        {
            "id": n,
            "prompt": f"Explain the {topic}.",
            "expected_output": f"The cause of the {topic}",
            "files": [],
            "expectations": ["Cites a log line"],
        }
        for n, topic in enumerate(TOPICS, 1)
    ],
}
DRAFTS = Path("triage/evals/evals.drafted.json")


def skillopt(*arguments, server=None, expect=0):
    return Project(Path.cwd(), server.environment() if server else {}).run("skillopt", *arguments, expect=expect)


def drafted(**fields):
    defaults = {
        "name": "New one",
        "kind": "typical",
        "drafted_from": "",
        "reuses_files": False,
        "prompt": "Why is login failing?",
        "files": [],
        "expected_findings": ["Finds it"],
    }
    return defaults | fields


def test_check_reports_the_tasks_and_changes_nothing():
    case = {
        "name": "a",
        "prompt": "Why?",
        "assertions": ["One", {"type": "regex", "value": "x"}],
        "files": ["gone.log", {"a.log": "x"}],
    }
    make_skill([case])
    before = snapshot(Path.cwd())
    found = json.loads(skillopt("check", "triage", "--json", "--set", "runner.env.TOKEN=hunter2").stdout)
    assert found["skill"]["name"] == "triage" and found["skill"]["description"].startswith("Finds the cause")
    assert found["tasks"] == [
        {
            "name": "a",
            "prompt": "Why?",
            "expected_findings": ["One"],
            "checks": [{"type": "regex", "value": "x"}],
            "files": ["a.log"],
            "split": "train",
            "should_trigger": None,
            "model_written": False,
        }
    ]
    assert "gone.log" in found["warnings"][0] and "hunter2" not in str(found)
    plain = skillopt("check", "triage")
    assert "1 finding, 1 check, 1 file" in plain.stdout and "skillopt draft-tasks triage" in plain.stdout
    assert "Ready   no" in plain.stdout and "the fixture gone.log" in plain.stdout
    assert snapshot(Path.cwd()) == before


def test_check_reads_a_skill_without_evals_and_refuses_an_empty_suite():
    make_skill()
    found = json.loads(skillopt("check", "triage", "--json").stdout)
    assert found["tasks"] == [] and "has no evals" in found["warnings"][0]
    make_skill([])
    result = skillopt("check", "triage", "--json", expect=2)
    assert result.stdout == "" and result.stderr.count("\n") == 1 and "holds no cases" in result.stderr


@pytest.mark.slow
def test_draft_tasks_grows_four_tasks_to_twenty_in_a_new_file():
    write("triage/evals/files/app.log", "boom")
    skill = make_skill(EVALS | {"evals": [EVALS["evals"][0] | {"files": ["evals/files/app.log"]}, *EVALS["evals"][1:]]})
    before = snapshot(Path.cwd())
    with ModelServer(scripted_model) as server:
        result = skillopt("draft-tasks", "triage", server=server)
        assert "Keep it short." in server.requests[0].text and "lost emails" in server.requests[0].text
        assert (
            "16 model-written tasks, 8 of them edge cases" in result.stdout and "skillopt-run triage" in result.stdout
        )
        assert [path for path, _ in snapshot(Path.cwd()).items() ^ before.items()] == [DRAFTS.absolute()]
        first = DRAFTS.read_bytes()
        assert "already has 20" in skillopt("draft-tasks", "triage", server=server).stdout
        skillopt("draft-tasks", "triage", "--count", "22", server=server)
    assert DRAFTS.read_bytes() == first and b"scripted model" in first

    inputs = load_inputs(skill)
    tasks = {task.name: task for task in inputs.tasks}
    drafts = [task for task in inputs.tasks if task.model_written]
    assert (len(drafts), len({task.prompt for task in inputs.tasks}), inputs.warnings) == (18, 22, ())
    assert {task.split for task in drafts} == {"train", "test"}
    for task in drafts:
        source = tasks[task.drafted_from]
        assert task.expected_findings and (task.split, task.files) == (source.split, source.files)
    assert inputs.artifact.files == ()


def test_draft_tasks_starts_from_no_evals():
    skill = make_skill()
    with ModelServer(scripted_model) as server:
        skillopt("draft-tasks", "triage", "--count", "3", server=server)
    assert [task.model_written for task in load_inputs(skill).tasks] == [True] * 3


@pytest.mark.parametrize(
    ("then", "options", "message"),
    [
        (Step("invalid x-api-key", status=401), [], "skillopt doctor"),
        (Step(data={"drafted_tasks": [drafted()]}), [], "no more usable new tasks"),
        (Step(), ["--set", "budget.max_usd=0.0001"], "budget.max_usd; raise it"),
    ],
    ids=["401", "repeats", "budget"],
)
def test_drafts_that_were_paid_for_survive_a_failure(then, options, message):
    skill = make_skill(EVALS)
    replies = iter([Step(data={"drafted_tasks": [drafted()]})])
    with ModelServer(lambda request: next(replies, then)) as server:
        result = skillopt("draft-tasks", "triage", *options, server=server, expect=3)
    assert message in result.stderr and str(DRAFTS) in result.stderr
    assert [task.name for task in load_inputs(skill).tasks if task.model_written] == ["new-one"]


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": " "},
        {"prompt": "explain the outage"},
        {"expected_findings": [""]},
        {"reuses_files": True, "drafted_from": "unknown"},
        {"reuses_files": True, "drafted_from": "logs", "files": [{"path": "a.log", "content": "other"}]},
        *(
            {"files": [{"path": path, "content": "x"}]}
            for path in ("../a", "/a", "", "a\\..\\..", ".claude/settings.json")
        ),
    ],
    ids=str,
)
def test_an_unusable_draft_is_dropped(fields):
    tasks = [Task("new-one", "Explain the outage."), Task("logs", "Read it.", files=(File("a.log", b"x"),))]
    assert accept(DraftedTask(**drafted()), tasks).name == "new-one-2"
    assert accept(DraftedTask(**drafted(**fields)), tasks) is None
