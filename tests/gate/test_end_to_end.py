"""`skillopt gate` with Ray, the real CLI and a scripted model."""

import json
from xml.etree.ElementTree import parse

import pytest

from skillopt.demo.server import ModelServer, Step
from tests.support.repository import PLUGIN, SHARED, make_repository, script, skill_text

GATE = ("skillopt", "gate", "--base", "main")
pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    with ModelServer(script) as running:
        yield running


def standings(result):
    return {f"{task['skill']}/{task['name']}": task["standing"] for task in result["tasks"]}


def test_among_30_skills_one_broken_reference_runs_only_its_skill_and_fails(tmp_path, server):
    repository = make_repository(tmp_path / "desk", server, skills=30, judged=True)
    repository.write("README.md", "New words.")
    assert (repository.json(*GATE)["skills"], server.count, repository.store.exists()) == ([], 0, False)

    repository.break_rule("topic07")
    repository.write("regex.py", "raise SystemExit('Ray imported a module of the change')")
    files = ("--markdown", "out/gate.md", "--junit", "out/gate.xml", "--report", "out/gate.html")
    result = repository.json(*GATE, *files, expect=1)
    assert standings(result) == {"topic07/first": "passed", "topic07/second": "regressed"}
    assert (result["verdict"]["claim"], result["trials"]["executed"]) == ("no_regression", 8)
    assert all("about topic07." in each.text for each in server.requests if "letter about" in each.text)
    out = repository.root / "out"
    assert '"Says order number" was met in 0 of 4 runs, against 3 of 3' in (out / "gate.md").read_text()
    assert parse(out / "gate.xml").find(".//testcase[failure]").get("name") == "second"
    assert "nothing else" in (out / "gate.html").read_text()

    calls = server.count
    repository.write(f"{PLUGIN}/CHANGELOG.md", "A later push.")
    assert "as in the last gate" in repository.json(*GATE, "--dry-run")["summary"]
    assert (repository.json(*GATE, *files, expect=1)["trials"]["reused"], server.count) == (8, calls)
    assert "no top-up" in repository.run("skillopt", "verdict", "--more", "5", expect=2).stderr
    assert "no commit trunk" in repository.run(*GATE[:3], "trunk", *files, expect=2).stderr
    assert (out / "gate.md").read_text().startswith("## Skill gate: did not finish")
    assert parse(out / "gate.xml").getroot().get("errors") == "1"


def test_a_shared_file_is_tested_under_one_cap_that_never_passes_what_it_cut(tmp_path, server):
    repository = make_repository(tmp_path / "desk", server)
    repository.write(SHARED, "- Always say: bye\n")
    assert "budget.max_trials=4" in repository.run(*GATE, "--set", "budget.max_trials=3", expect=2).stderr
    assert server.count == 0
    cut = repository.json(*GATE, "--set", "budget.max_trials=6", expect=3)
    assert (cut["status"], cut["trials"]["executed"], cut["verdict"]["undecided"]) == ("incomplete", 6, True)
    assert "budget.max_trials" in cut["verdict"]["next_step"]
    result = repository.json(*GATE, expect=1)
    assert [name for name, each in standings(result).items() if each == "regressed"] == [
        "topic00/first",
        "topic01/first",
    ]
    assert result["trials"]["reused"] == 6


def test_a_renamed_and_a_new_skill_pass_until_one_takes_a_siblings_prompt(tmp_path, server):
    repository = make_repository(tmp_path / "desk", server)
    repository.set_cases("topic01", {"name": "asks", "prompt": "Write a letter about topic01.", "should_trigger": True})
    repository.settle()
    repository.git("mv", f"{PLUGIN}/skills/topic02", f"{PLUGIN}/skills/returns")
    repository.git("mv", "evals/topic02", "evals/returns")
    for path in (repository.folder("returns") / "SKILL.md", "evals/returns/evals.json"):
        repository.replace(path, "topic02", "returns")
    repository.add_skill("waivers")
    result = repository.json(*GATE)
    assert [skill["change"] for skill in result["skills"]] == ["renamed", "neighbour", "new"]
    assert list(standings(result).values()) == ["passed"] * 5

    repository.write(repository.folder("waivers") / "SKILL.md", skill_text("waivers", topic="waivers or topic01"))
    repository.run(*GATE, repository.folder("topic01"), "--markdown", "gate.md", expect=1)
    assert "did not load in 4 of the change's 4 runs; the agent loaded" in (repository.root / "gate.md").read_text()
    assert "| topic01 | topic01 3/3 | desk:waivers 4/4 |" in (repository.root / "gate.md").read_text().replace(
        "\u2060", ""
    )


def test_a_stop_in_the_middle_keeps_what_was_found_and_a_skill_that_cannot_load_regresses(tmp_path):
    refusing = []

    def spend_limit(request):
        if refusing and len({each.session_id for each in server.requests}) > 1:
            return Step("You have reached your specified API usage limits.", status=400)
        return script(request)

    with ModelServer(spend_limit) as server:
        repository = make_repository(tmp_path / "desk", server)
        repository.break_rule("topic02")
        refusing.append(True)
        stopped = repository.json(*GATE, "--set", "farm.slots=1", expect=3)
        assert standings(stopped) == {"topic02/first": "passed", "topic02/second": "not_run"}
        assert stopped["trials"]["executed"] == 1
        assert "limit" in stopped["verdict"]["next_step"]
        refusing.clear()
        repository.settle()
        repository.replace(repository.folder("topic02") / "SKILL.md", "answer.", "answer. !`exit 1`")
        result = repository.json(*GATE, "--case", "first", expect=1)
        assert [miss["text"] for miss in result["tasks"][0]["misses"]] == ["The agent finishes the task"]


def test_a_comparison_with_a_ref_is_named_and_can_be_topped_up(tmp_path, server):
    repository, skill = make_repository(tmp_path / "desk", server), f"{PLUGIN}/skills/topic02"
    repository.replace(f"{skill}/references/rules.md", "thank you\n", "thank you\n- Be brief.\n")
    few = ("--case", "first", "--set", "optimization.runs_per_task=2")
    result = repository.json("skillopt", "compare", f"main:{skill}", skill, *few, "--out", tmp_path / "out")
    assert result["proof"]["before"] != result["proof"]["after"]
    assert f"main:{skill}" in (tmp_path / "out/report.html").read_text()
    more = json.loads(repository.run("skillopt", "verdict", "--more", "0.05", "--json").stdout)
    assert more["verdict"]["looks"] == 2
