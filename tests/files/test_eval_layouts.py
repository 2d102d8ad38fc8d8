"""Evals and their files where repositories keep them, and the answers that lie around them."""

import json
import subprocess
import tarfile
from pathlib import Path

import pytest

from skillopt.core.tasks import Check
from skillopt.workflows.arguments import Arguments
from skillopt.workflows.inputs import load_inputs
from skillopt.workflows.packing import project_bundle
from skillopt.workflows.pairing import read_pair
from tests.support.user_files import SKILL, make_skill, read, refusal_of, write

PROMPT = "Why has checkout been failing since noon?"
FIRST, SECOND = 'Names the "pool" of connections as the cause', "Quotes a line of the café's log as evidence"
CASE = {"name": "a", "prompt": PROMPT, "assertions": [FIRST, SECOND]}


def plugin_skill(plugin="ops", name="triage"):
    write("repo/.git/HEAD", "")
    write(f"repo/plugins/{plugin}/.claude-plugin/plugin.json", {"name": plugin})
    return write(f"repo/plugins/{plugin}/skills/{name}/SKILL.md", f"{SKILL}\nFor {plugin}.\n").parent


def paths(files):
    return [file.path for file in files]


def packed(inputs, scratch):
    with tarfile.open(project_bundle(inputs, inputs.answer_key, scratch / "bundles").archive) as archive:
        return archive.getnames()


LAYOUTS = (
    "tests/ops/triage/eval.yaml evals/triage/evals.json evals/triage.json Evals/Triage.yaml tests/triage/evals.json "
    "plugins/ops/evals/triage/evals.json plugins/ops/evals/evals.json eval/triage/cases.json test/triage.eval.yaml "
    "evaluations/ops/triage/evals.yml tests/evals/triage/a.yaml tests/skills/triage/evals/evals.json "
    "plugins/ops/skills/triage/tests/eval.yaml plugins/ops/skills/triage/eval/cases.json "
    "testing/triage/evals/evals.json plugins/ops/evals.json"
)


@pytest.mark.parametrize("place", LAYOUTS.split())
def test_evals_are_found_and_hidden_where_a_repository_keeps_them(place, tmp_path):
    skill = plugin_skill()
    write(f"repo/{place}", [CASE])
    inputs = load_inputs(skill, project_root=Path("repo"))
    assert ([task.prompt for task in inputs.tasks], inputs.artifact.files) == ([PROMPT], ())
    assert packed(inputs, tmp_path) == ["plugins/ops/.claude-plugin/plugin.json"]


def test_the_search_ends_at_the_repository_and_passes_over_unit_tests():
    skill = plugin_skill()
    write("evals/triage/evals.json", [CASE])
    write("repo/tests/triage/sample.json", [CASE])
    write("repo/tests/triage.json", {"query": "select 1"})
    assert "has no evals" in refusal_of(load_inputs, skill)


def test_without_a_repository_the_current_folder_is_the_root():
    write("evals/triage/evals.json", [CASE | {"files": ["data/a.log"]}])
    write("data/a.log", "boom")
    assert paths(load_inputs(write("skills/triage/SKILL.md", SKILL).parent).tasks[0].files) == ["data/a.log"]


def test_a_namesake_never_gets_the_others_evals():
    ours, theirs = plugin_skill("ops"), plugin_skill("desk")
    write("repo/tests/desk/triage/eval.yaml", [CASE | {"name": "theirs"}])
    assert "has no evals" in refusal_of(load_inputs, ours)
    write("repo/evals/triage/evals.json", [CASE])
    assert "may be meant for repo/plugins/desk/skills/triage" in refusal_of(load_inputs, ours)
    write(theirs / "evals/evals.json", [CASE | {"name": "theirs"}])
    assert [load_inputs(each).tasks[0].name for each in (ours, theirs)] == ["a", "theirs"]


def test_a_plugins_evals_are_not_given_to_each_of_its_skills():
    ours, theirs = plugin_skill(), plugin_skill(name="report")
    write("repo/plugins/ops/evals/evals.json", {"skill_name": "triage", "evals": [CASE]})
    assert load_inputs(ours).tasks and "has no evals" in refusal_of(load_inputs, theirs)


def test_old_outputs_beside_the_evals_stay_out_of_the_project(tmp_path):
    skill = plugin_skill()
    for name in ("triage", "report"):
        write(f"repo/evals/{name}/evals.json", [CASE | {"prompt": name}])
        write(f"repo/evals/{name}/baselines/1/output.md", "It was the pool.")
    write("repo/docs/run.json", {"expectations": [{"text": FIRST, "passed": True}]})
    write("repo/docs/guide.md", FIRST)
    inputs = load_inputs(skill, project_root=Path("repo"))
    assert packed(inputs, tmp_path) == ["docs/guide.md", "plugins/ops/.claude-plugin/plugin.json"]


SCENARIOS = """\
scenarios:
  - name: Slow build
    prompt: Why is the build slow?
    setup:
      copy_test_files: true
      files:
        - {path: logs/a.log, source: ../../../../tests/ops/triage/fixtures/a.log}
        - {path: App.proj, content: mine}
      commands: [touch built]
    assertions:
      - {type: output_matches, pattern: 'analy[sz]er'}
      - {type: output_not_contains, value: a.b}
      - {type: exit_success}
    expect_tools: [bash]
    rubric: [Names the analyzer]
    timeout: 120
"""


def test_scenarios_come_with_their_files_and_checks():
    skill = plugin_skill()
    for name in ("fixtures/a.log", "App.proj", "Main.cs", ".env"):
        write(f"repo/tests/ops/triage/{name}", "theirs")
    write("repo/tests/ops/triage/eval.yaml", SCENARIOS)
    (task,) = load_inputs(skill).tasks
    assert paths(task.files) == ["logs/a.log", "App.proj", "Main.cs", "fixtures/a.log"]
    assert (task.files[1].data, task.setup, task.expected_findings) == (
        b"mine",
        ("touch built",),
        ("Names the analyzer",),
    )
    assert task.checks == (
        Check("regex", "(?i)analy[sz]er"),
        Check("not_regex", r"(?i)a\.b"),
        Check("regex", r"\S"),
        Check("tool_used", "Bash"),
    )


@pytest.mark.parametrize(
    ("kind", "path", "value", "passes"),
    [
        ("file_contains", "**/*.proj", "it's $here", True),
        ("file_contains", "*.proj", "it's $here", False),
        ("file_contains", "**/*.proj", "skill", False),
        ("file_contains", "src/a b.proj", "-x", True),
        ("file_not_contains", "**/*.proj", "-x", False),
        ("file_not_contains", "**/*.proj", "other", True),
        ("file_not_exists", "**/*.proj", None, False),
        ("file_not_exists", "*.tmp", None, True),
    ],
)
def test_a_scenarios_file_assertion_is_a_command(kind, path, value, passes):
    write("work/src/a b.proj", "-x it's $here")
    write("work/.claude/skills/triage/sample.proj", "skill")
    scenario = {"prompt": "p", "assertions": [{"type": kind, "path": path, "value": value}]}
    (task,) = read({"scenarios": [scenario]}).tasks
    (check,) = task.checks
    ran = subprocess.run(["bash", "-c", check.value], cwd="work", capture_output=True, check=False)
    assert (check.type, ran.returncode == 0, ran.stderr, task.verifiers) == ("command", passes, b"", ())


def test_fixtures_come_from_the_repository_without_its_secrets_or_answers():
    skill, sibling = plugin_skill(), plugin_skill(name="report")
    for name in ("NOTES.md", "app/main.py", "app/.env", ".env"):
        write(f"repo/{name}", "x")
    write("repo/app/graded.json", [{"text": FIRST, "passed": False}])
    write(sibling / "evals/evals.json", [{"prompt": "p"}])
    named = {"a": ["NOTES.md", "app", "../report"], "b": [".env"], "c": ["app/graded.json"], "d": ["../gone/SKILL.md"]}
    write(skill / "evals/evals.json", [CASE | {"name": name, "files": files} for name, files in named.items()])
    inputs = load_inputs(skill, allow_missing_fixtures=True)
    assert [paths(task.files) for task in inputs.tasks] == [
        ["NOTES.md", "app/main.py", "plugins/ops/skills/report/SKILL.md"],
        *([[]] * 3),
    ]
    assert [(problem.task, problem.stops) for problem in inputs.problems] == [("b", True), ("c", True), ("d", True)]


def test_a_fixture_never_comes_from_beyond_the_repository_or_from_a_home_folder(monkeypatch):
    skill = plugin_skill()
    Path("repo/link.txt").symlink_to(write("private.txt", "secret").resolve())
    write("repo/notes.txt", "secret")
    write(skill / "evals/evals.json", [CASE | {"files": ["link.txt", "notes.txt"]}])
    assert paths(load_inputs(skill, allow_missing_fixtures=True).tasks[0].files) == ["notes.txt"]
    monkeypatch.setenv("HOME", str(Path("repo").resolve()))
    assert load_inputs(skill, allow_missing_fixtures=True).tasks[0].files == ()


SAVED = {
    "grading.json": json.dumps({"expectations": [{"text": SECOND, "passed": True}]}),
    "nested.jsonl": json.dumps({"reply": json.dumps({"text": FIRST, "passed": False})}),
    "copy.csv": f"{PROMPT},{FIRST}\r\n",
    "notes.md": f"- {FIRST.upper()}\n- {SECOND.replace(' of ', chr(10) + '  of ')}\n",
    "run.md": f"| {FIRST} | PASS |\n",
    "report.html": f"<li>{FIRST}</li><li>{SECOND}</li>".replace('"', "&quot;").replace("'", "&#x27;"),
    "wide.txt": f"{FIRST}\r\n{SECOND}".encode("utf-16"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_result_is_no_part_of_the_skill(name):
    write("triage/references/guide.md", f"{FIRST}.\nA build that is red has FAILED.\n")
    write("triage/README.md", f"Try: {PROMPT}")
    clean = read([CASE])
    write(f"triage/old/{name}", SAVED[name])
    inputs = read([CASE])
    assert paths(clean.artifact.files) == ["README.md", "references/guide.md"] and not clean.warnings
    assert inputs.artifact.digest == clean.artifact.digest and f"old/{name}" in inputs.left_out
    assert f"trials do not get them: old/{name}" in inputs.warnings[0]


def test_a_reference_that_the_skill_names_may_be_the_source_of_its_findings():
    skill = make_skill([CASE])
    write(skill / "checklist.md", SAVED["notes.md"])
    write(skill / "SKILL.md", f"{SKILL}\nFollow checklist.md.\n")
    assert paths(load_inputs(skill).artifact.files) == ["checklist.md"]


def test_both_sides_of_a_comparison_lose_their_saved_results():
    write("next/SKILL.md", f"{SKILL}\nBe brief.\n")
    write("next/grading.json", SAVED["grading.json"])
    assert read_pair(make_skill([CASE]), Path("next"), Arguments())[1].files == ()


@pytest.mark.parametrize("name", ["baseline.json", "last-trigger-run.json"])
def test_saved_results_beside_a_trigger_set_are_not_cases(name):
    queries = [{"query": f"Is service number {n} down again?", "should_trigger": n % 2 == 0} for n in range(12)]
    saved = {"results": [query | {"triggers": 3, "runs": 3, "trigger_rate": 1.0} for query in queries]}
    write(f"triage/evals/{name}", saved)
    inputs = read(queries, "trigger-eval.json")
    assert (len(inputs.tasks), inputs.warnings) == (12, ())
    assert inputs.is_saved_result(write("elsewhere.json", saved))


def test_an_eval_file_may_list_the_files_of_its_cases():
    skill = make_skill()
    write(skill / "eval.yaml", {"tasks": ["tasks/*.yaml"]})
    assert "`tasks` lists tasks/*.yaml, which matches no file" in refusal_of(load_inputs, skill)
    inputs = {"prompt": PROMPT, "files": [{"path": "a.log"}]}
    write(skill / "tasks/a.yaml", {"id": "a", "inputs": inputs, "expected": {"output_contains_any": ["pool", "db"]}})
    write(skill / "fixtures/a.log", "x")
    write(skill / "trigger_tests.yaml", {"should_not_trigger_prompts": [{"prompt": "Paint it."}]})
    found = load_inputs(skill)
    graded, trigger = found.tasks
    assert (graded.prompt, paths(graded.files), graded.expected_findings) == (PROMPT, ["a.log"], ())
    assert (graded.checks, trigger.should_trigger, found.artifact.files) == ((Check("regex", "pool|db"),), False, ())


def test_a_listed_file_of_cases_never_lies_outside_the_eval_files_folder():
    write("cases.json", [CASE])
    assert "matches no file" in refusal_of(read, {"tasks": ["../../cases.json"]})


def test_a_folder_of_evals_may_have_a_file_for_each_case():
    skill = make_skill({"scenarios": "./scenarios", "agents": ["other"]}, "tool.config.json")
    write(skill / "evals/scenarios/a.json", {"name": "a", "prompt": PROMPT, "judge": [{"check": FIRST, "weight": 1}]})
    assert [(task.prompt, task.expected_findings) for task in load_inputs(skill).tasks] == [(PROMPT, (FIRST,))]
