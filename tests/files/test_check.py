"""`skillopt check` of a skill, a plugin and a repository, and the same warnings from a dry run."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from skillopt.cli.app import app
from tests.support.user_files import SKILL, refusal_of, write

OPS = "plugins/ops/skills"


def skillopt(*arguments, expect=0):
    result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert result.exit_code == expect
    return result


def check(*arguments, expect=0):
    return json.loads(skillopt("check", "--json", *arguments, expect=expect).stdout)


def case(name, **more):
    return {"name": name, "prompt": f"Why is {name} down?", "assertions": [f"Names the cause for {name}"], **more}


def skill(folder, body="", evals=None):
    write(f"{folder}/SKILL.md", SKILL.replace("triage", Path(folder).name) + body)
    if evals is not None:
        write(f"{folder}/evals/evals.json", evals)
    return folder


def outcomes(survey):
    return {Path(each["path"]).name: (each["ready"], len(each["tasks"])) for each in survey["skills"]}


@pytest.fixture(autouse=True)
def repository(in_empty_folder):
    write(".git/HEAD", "")
    write("plugins/ops/.claude-plugin/plugin.json", {"name": "ops"})
    skill(f"{OPS}/triage", "Follow `docs/policy.md`.\n")
    write("docs/policy.md", "Be brief.")
    write("tests/ops/triage/eval.yaml", {"scenarios": [case("web"), case("db")]})
    skill(f"{OPS}/deploy", evals=[case("api"), case("cdn", files=["gone.log"])])
    skill("skills/paint")


def test_a_skill_is_ready_with_the_problems_that_do_not_stop_a_run():
    found = check(f"{OPS}/triage")
    assert found["ready"] and [(each["task"], each["fix"], each["stops"]) for each in found["problems"]] == [
        (None, "pass --project-root .", False)
    ]
    environment = found["environment"]
    assert environment["plugin"] == "ops" and "Bash" in environment["tools"]
    assert ".claude/plugins/ops/skills/deploy/SKILL.md" in environment["files"]
    assert check(f"{OPS}/triage", "--project-root", ".")["problems"] == []


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (f"{OPS}/deploy", "--skip-broken"),
        ("skills/paint", "draft-tasks"),
        (f"{OPS}/triage --set budget.max_trials=2", "budget.max_trials="),
    ],
)
def test_a_skill_is_not_ready_when_a_run_would_be_refused(arguments, said):
    found = check(*arguments.split())
    assert not found["ready"] and found["problems"][0]["stops"] and said in found["problems"][0]["fix"]
    assert said in refusal_of(skillopt, "run", "--dry-run", *arguments.split())


@pytest.mark.parametrize(("flags", "problems"), [("--skip-broken", ["cdn"]), ("--case a*", [])])
def test_a_broken_task_can_be_left_out(flags, problems):
    found = check(f"{OPS}/deploy", *flags.split())
    assert found["ready"] and [task["name"] for task in found["tasks"]] == ["api"]
    assert [each["task"] for each in found["problems"]] == problems


def test_a_repository_lists_each_skill_as_its_own_check_would():
    skill("tests/ops/triage/fixtures/sample")
    skill("skills/paint/assets/template")
    skill("skills/paint_Optimized")
    skill("node_modules/other")
    Path(".claude/skills").mkdir(parents=True)
    Path(".claude/skills/triage").symlink_to(f"../../{OPS}/triage")
    Path(".other/skills/paint").mkdir(parents=True)
    Path(".other/skills/paint/SKILL.md").symlink_to("../../../skills/paint/SKILL.md")
    found = check()
    assert outcomes(found) == {"deploy": (False, 2), "triage": (True, 2), "paint": (False, 0)}
    totals = {"skills": 3, "with_evals": 2, "without_evals": 1, "unreadable": 0, "ready": 1, "tasks": 4}
    assert found["totals"] == totals
    assert found["skills"][1] == {"path": f"{OPS}/triage", **check(f"{OPS}/triage")}
    assert (found["ready"], found["warnings"], check("--skip-broken")["ready"]) == (False, [], True)


def test_paths_and_cases_choose_among_the_skills():
    assert list(outcomes(check("plugins/ops"))) == ["deploy", "triage"]
    assert list(outcomes(check("skills/paint", f"{OPS}/triage"))) == ["paint", "triage"]
    assert outcomes(check("--case", "db")) == {"triage": (True, 1)}
    assert "matches no task of any skill" in refusal_of(check, "--case", "nothing")
    assert "the tasks of one skill" in refusal_of(check, "--evals", "tests/ops/triage/eval.yaml")


def test_an_unreadable_skill_fails_the_command_and_hides_no_other():
    skill("skills/audit", evals='{"evals": [')
    found = check(expect=2)
    assert (outcomes(found)["audit"], outcomes(found)["triage"], found["warnings"]) == ((False, 0), (True, 2), [])
    unreadable = next(each for each in found["skills"] if each["path"] == "skills/audit")
    assert "skills/audit/evals/evals.json" in unreadable["problems"][0]["cause"]
    assert unreadable.keys() == found["skills"][0].keys()


def test_evals_that_no_skill_gets_are_named():
    write("qa/evals.json", [case("x")])
    write("plugins/ops/evals/first/prompt.txt", "In a layout of some other tool.")
    unmatched, unread = check()["warnings"]
    assert "qa/evals.json" in unmatched and "no cases were read from plugins/ops/evals" in unread


def test_the_text_gives_each_fix_once_and_what_stops_a_run_first():
    skill("skills/audit", "Follow `docs/policy.md`.\n", [case("x")])
    text = skillopt("check").stdout
    assert text.count("pass --project-root .") == 1 and "triage, audit: the skill names docs/policy.md" in text
    assert text.index("Stops   deploy: ") < text.index("Lacks ")
    assert "Ready to run: 2, of which 2 would lack something" in text and "writes evals for skills/paint" in text


@pytest.mark.parametrize("command", ["run", "eval", f"compare {OPS}/triage"])
def test_a_dry_run_warns_of_what_trials_would_lack(command):
    def warnings(*flags):
        return json.loads(skillopt(*command.split(), f"{OPS}/triage", "--dry-run", "--json", *flags).stdout)["warnings"]

    assert ["docs/policy.md" in each for each in warnings() if "--project-root" in each] == [True]
    assert not any("docs/policy.md" in each for each in warnings("--project-root", "."))
