import json
from pathlib import Path

import pytest
import yaml

from skillopt.core.tasks import Check, Task
from skillopt.workflows.inputs import load_inputs
from tests.support.user_files import make_skill, read, refusal_of, write

CASE = {"name": "a", "prompt": "Why?", "expected_findings": ["One", "Two"]}
CLEAN = Task("a", "Why?", ("One", "Two"))
SHAPES = {
    "native": {"skill_name": "triage", "evals": [CASE]},
    "list": [CASE],
    "cases": {"version": "1", "cases": [CASE]},
    "checks": {"checks": [CASE]},
    "bare case": CASE,
    "any other list": {"skill": "triage", "quality_probes": [CASE]},
    "groups": {"suites": [{"name": "basics", "cases": [CASE]}]},
    "map of cases": {"evals": {"a": {"prompt": "Why?", "expected_findings": ["One", "Two"]}}},
    "skill-creator": {
        "evals": [{"id": "a", "prompt": "Why?", "expected_output": "One", "files": [], "expectations": ["Two"]}]
    },
    "question": [
        {"id": "a", "question": "Why?", "ground_truth": "One", "expected_behavior": ["Two"], "expected_script": None}
    ],
    "task": [{"id": 7, "name": "a", "task": "Why?", "case_set": "core", "assertions": ["One", "Two"]}],
    "objects": [
        {
            "id": "a",
            "prompt": "Why?",
            "assertions": [
                {"id": 1, "text": "One", "passed": None, "evidence": ""},
                {"name": "n", "description": "Two"},
            ],
        }
    ],
    "semantic": [
        {"id": "a", "prompt": "Why?", "assertions": [{"name": "n", "text": "One"}, {"type": "semantic", "text": "Two"}]}
    ],
    "nested": [{"id": "a", "input": {"prompt": "Why?"}, "expected": {"criteria": ["One", "Two"]}}],
    "messages": [{"id": "a", "messages": [{"role": "user", "content": "Why?"}], "rubric": ["One", "Two"]}],
    "letter case": {"Evals": [{"Name": " a", "PROMPT": "Why? ", "expectedFindings": ["One", "Two"]}]},
    "empty entries": {
        "evals": [None, {}, CASE | {"expected_findings": ["One", "", None, "Two"], "split": ""}, {"prompt": ""}]
    },
}


def task_with(**fields):
    return read([{"prompt": "Why?", **fields}]).tasks[0]


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_every_shape_gives_the_same_task_in_json_and_yaml(shape):
    windows = "\ufeff" + json.dumps(shape, indent=2).replace("\n", "\r\n")
    for path in (write("suite.json", windows), write("suite.yaml", yaml.safe_dump(shape, sort_keys=False))):
        inputs = load_inputs(make_skill(), evals=path)
        assert (inputs.tasks, inputs.warnings) == ((CLEAN,), ())


@pytest.mark.parametrize(
    ("assertion", "checks"),
    [
        ({"type": "contains", "value": 404}, [("contains", "404")]),
        ({"text": "Says so", "type": "contains_phrase", "phrase": "a.b"}, [("contains", "a.b")]),
        ({"text": "Says so", "type": "not_contains", "phrase": "x"}, [("not_contains", "x")]),
        ({"text": "Says so", "type": "contains_pattern", "pattern": "a|b"}, [("regex", "a|b")]),
        ({"text": "Says so", "type": "not_contains_pattern", "pattern": "a|b"}, [("not_regex", "a|b")]),
        ({"type": "MUST_CONTAIN", "value": ["a", "b"]}, [("contains", "a"), ("contains", "b")]),
        ({"type": "contains_any", "terms": ["a.", "b"]}, [("regex", r"a\.|b")]),
        ({"type": "not-icontains", "value": "a."}, [("not_regex", r"(?i)a\.")]),
        ({"type": "file_exists", "path": "out.md"}, [("file_exists", "out.md")]),
        ({"type": "tool_used", "value": "Grep"}, [("tool_used", "Grep")]),
        ({"type": "command", "value": "make test"}, [("command", "make test")]),
        ({"contains": "a"}, [("contains", "a")]),
    ],
)
def test_typed_assertions_become_checks(assertion, checks):
    task = task_with(assertions=[assertion])
    assert (task.checks, task.expected_findings) == (tuple(Check(*check) for check in checks), ())


@pytest.mark.parametrize(
    ("fields", "findings"),
    [
        (
            {"must_include": ["the date"], "trap": "Blames DNS"},
            ("Must include: the date", "Avoids this mistake: Blames DNS"),
        ),
        ({"evaluation_criteria": {"tone": "Calm"}}, ("tone: Calm",)),
        ({"expected": {"severity": 2, "owner": {"team": "db"}}}, ("severity: 2", "owner: team: db")),
        ({"expected_output": {"name": "db", "port": 1}}, ("db (port: 1)",)),
        ({"assertions": [{"type": "contains", "text": "Gives a fix"}]}, ("Gives a fix (type: contains)",)),
        (
            {"assertions": [{"type": "contains", "value": "x", "file": "a.md"}]},
            ("type: contains; value: x; file: a.md",),
        ),
        ({"checks": [{"type": "command", "pattern": "rm .*"}]}, ("type: command; pattern: rm .*",)),
        ({"checks": [{"type": "contains", "text": "x", "expected": False}]}, ("x (type: contains; expected: false)",)),
        ({"assertions": [{"type": "max_words", "value": 50}]}, ("type: max_words; value: 50",)),
        ({"assertions": [{"type": "negative", "text": "Restarts the host"}]}, ("Restarts the host (type: negative)",)),
        ({"assertions": [{"id": "cites-the-log"}]}, ("id: cites-the-log",)),
        ({"forbidden": [{"type": "contains", "value": "x"}]}, ("Avoids: type: contains; value: x",)),
        ({"fail_if": ["Guesses"]}, ("Avoids this mistake: Guesses",)),
        ({"commonMistakes": ["Guesses"]}, ("Avoids this mistake: Guesses",)),
        ({"rubric": {"pass": "Cites", "fail": "Guesses"}}, ("Pass: Cites", "Avoids this mistake: Guesses")),
        ({"failure_handling": "Retries once"}, ("Failure handling: Retries once",)),
        ({"assertions": [{"text": "Guesses", "severity": "forbidden"}]}, ("Guesses (severity: forbidden)",)),
    ],
)
def test_any_other_criterion_reaches_the_judge_whole(fields, findings):
    task = task_with(**fields)
    assert (task.expected_findings, task.checks) == (findings, ())


NEGATIVE_KEYS = (
    "forbidden forbidden_patterns negativeAssertions fail fail_if failure_conditions must_not_include must_not_contain"
    " not_expected unexpected unacceptable anti_patterns disallowed_output prohibited should_never red_flags bad_answer"
)


@pytest.mark.parametrize("key", NEGATIVE_KEYS.split())
@pytest.mark.parametrize("assertion", [{"type": "regex", "pattern": "DNS"}, {"type": "tool_used", "tool": "Skill"}])
def test_what_is_forbidden_never_becomes_a_check_that_requires_it(key, assertion):
    for fields in ({key: [assertion]}, {"assertions": {key: [assertion]}}, {"expected": {"output": {key: assertion}}}):
        task = task_with(**fields)
        assert (task.checks, task.should_trigger, len(task.expected_findings)) == ((), None, 1), fields


def test_a_label_that_forbids_is_not_lost_in_a_check():
    task = task_with(assertions=[{"type": "contains", "value": "DNS", "category": "must-not"}])
    assert (task.checks, task.expected_findings) == ((), ("type: contains; value: DNS; category: must-not",))
    task = task_with(assertions=[{"type": "not_contains", "value": "DNS", "category": "must-not"}])
    assert (task.checks, task.expected_findings) == ((Check("not_contains", "DNS"),), ())


def test_phrases_and_patterns_in_one_list():
    task = task_with(must_contain=["a.", {"regex": "b|c"}], must_not_contain=[{"regex": "d+"}])
    assert task.checks == (Check("contains", "a."), Check("regex", "b|c"), Check("not_regex", "d+"))


@pytest.mark.parametrize("key", ["baseline_behavior", "expected_failure_without_skill", "passed"])
def test_what_describes_another_run_is_named_and_not_graded(key):
    inputs = read([CASE | {key: "Guesses"}])
    assert inputs.tasks == (CLEAN,) and f"`{key}`" in inputs.warnings[0]


def test_yaml_keeps_a_finding_with_a_colon_and_scalars_as_typed():
    text = "- prompt: yes\n  id: 010\n  assertions:\n  - Names the host: db-3\n  - {type: contains, value: 1.10}\n"
    assert read(text, "evals.yml").tasks == (
        Task("010", "yes", ("Names the host: db-3",), (Check("contains", "1.10"),)),
    )


def test_what_is_not_read_is_named():
    (warning,) = read({"global_rules": ["Be kind"], "evals": [CASE | {"setup": "A repo", "tags": ["x"]}]}).warnings
    assert "`global_rules`, `setup`" in warning and "tags" not in warning
    assert "did you mean `assertions`?" in read([CASE | {"asertions": ["x"]}]).warnings[0]


def test_lists_beside_the_cases_are_not_taken_for_cases():
    inputs = read({"evals": [CASE], "checks": [{"pattern": "x"}], "examples": ["x"], "rubric": [{"question": "Kind?"}]})
    assert inputs.tasks == (CLEAN,) and "`checks`, `examples`, `rubric`" in inputs.warnings[0]


def test_a_case_with_examples_of_its_own_is_one_case():
    assert read([CASE | {"examples": [{"input": "1"}, {"input": "2"}]}]).tasks == (CLEAN,)


def test_a_case_routed_to_another_skill_should_not_load_ours():
    suite = {"skill_name": "triage", "evals": [{"question": "A poem", "expected_skill": "poet"}]}
    assert read(suite).tasks[0].should_trigger is False


def test_names():
    cases = [{"id": 0, "prompt": "p"}, {"prompt": "Why is it so slow?"}, {"id": 0, "prompt": "q"}]
    write("triage/evals/triggers.json", [{"id": 0, "query": "r", "should_trigger": True}])
    inputs = read(cases)
    assert [task.name[:13] for task in inputs.tasks] == ["0", "why-is-it-so-", "0-2", "triggers-0"]
    assert "run as 0-2" in inputs.warnings[0]


@pytest.mark.parametrize(
    "triggers",
    [
        [{"query": "Down!", "should_trigger": True}, {"query": "A poem", "should_trigger": "False"}],
        [{"query": "Down!", "should_use_skill": True}, {"query": "A poem", "triggers": False}],
        [{"query": "Down!", "expected": "trigger"}, {"query": "A poem", "expected": "no-trigger"}],
        {"should_trigger": ["Down!"], "should_not_trigger": ["A poem"]},
        {"triggers": {"should_trigger": ["Down!"], "should_not_trigger": ["A poem"]}},
        {"positive": [{"prompt": "Down!"}], "negative": [{"prompt": "A poem"}]},
        [{"question": "Down!", "expected_skill": "triage"}, {"question": "A poem", "expected_skill": "poet"}],
        [{"question": "Down!", "expected_skill": "renamed"}, {"question": "A poem", "expected_skill": None}],
    ],
)
def test_a_trigger_set_is_found_beside_the_evals(triggers):
    write("triage/evals/eval_set.json", triggers)
    found = [(task.prompt, task.should_trigger, task.is_trigger_case) for task in read([CASE]).tasks]
    assert found == [("Why?", None, False), ("Down!", True, True), ("A poem", False, True)]
    assert load_inputs(Path("triage"), evals=Path("triage/evals/evals.json")).tasks == (CLEAN,)


def test_other_files_in_the_evals_folder():
    write("triage/evals/sample.json", {"query": "a fixture"})
    write("triage/evals/broken.json", "{")
    write("triage/evals/old.yaml", [CASE])
    inputs = read([CASE])
    assert inputs.tasks == (CLEAN,)
    assert len(inputs.warnings) == 1 and "old.yaml holds cases too" in inputs.warnings[0]
    write("triage/evals/evals.yaml", [CASE])
    assert "both evals.json and evals.yaml" in refusal_of(load_inputs, Path("triage"))


def test_plugin_eval_case_folders():
    graders = {
        "a": "---\ntype: llm\nweight: 2\n---\n\nNames the cause.\n",
        "b": "---\ntype: regex\npattern: 'db-(?<n>\\d)'\nflags: gi\n---\nThe host is named.\n",
        "c": "---\r\ntype: regex\r\nmatch: not_contains\r\ntarget: last_message\r\n---\r\nsorry\r\n",
        "d": '---\ntype: tool_used\ntool: Skill\ninput_match: \'"skill":"(?:ops:)?triage"\'\n---\n',
        "e": "---\ntype: file_exists\npath: '**/report.md'\n---\n",
        "f": "---\ntype: tool_used\ntool: Write\nmin: 0\nmax: 0\n---\n",
        "g": "---\ntype: tool_order\nbefore: Read\nafter: Edit\n---\n",
    }
    for name, text in graders.items():
        write(f"triage/evals/db/outage/graders/{name}.md", text)
    write("triage/evals/db/outage/prompt.md", "---\nmax_turns: 10\nallowed_tools: [Read]\n---\n\nWhy?\n")
    write("triage/evals/db/outage/case.yaml", "context: {add_dirs: [logs], scaffold_script: setup.sh}\n")
    write("triage/evals/db/outage/setup.sh", "git init\r\n")
    write("triage/evals/db/outage/logs/app.log", "boom")
    write(
        "triage/evals/poem/case.yaml",
        "execution: {prompt: A poem}\ngraders:\n- {type: tool_used, tool: Skill, min: 0, max: 0}\n",
    )
    inputs = load_inputs(make_skill())
    outage, poem = inputs.tasks
    assert (outage.name, outage.prompt, outage.should_trigger) == ("outage", "Why?", True)
    assert outage.checks == (
        Check("regex", r"(?i)db-(?<n>\d)"),
        Check("not_regex", "sorry"),
        Check("file_exists", "**/report.md"),
    )
    assert outage.expected_findings == (
        "Names the cause.",
        "type: tool_used; tool: Write; min: 0; max: 0",
        "type: tool_order; before: Read; after: Edit",
    )
    assert [file.path for file in outage.files] == ["logs/app.log"]
    assert poem == Task("poem", "A poem", should_trigger=False)
    assert outage.setup == ("git init\n",) and "tool_order, tool_used" in inputs.warnings[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([CASE, {"id": "b", "assertions": ["x"]}], "evals.json, case 2 (b) has no prompt"),
        ([{"promt": "Why?"}], "did you mean `prompt` for `promt`?"),
        ({"promt": "Why?", "assertions": ["x"]}, "holds no cases"),
        ([], "holds no cases"),
        ({"evals": []}, "holds no cases"),
        ("", "holds no cases"),
        ([CASE | {"split": "tset"}], "unknown split `tset`"),
        ([CASE | {"should_trigger": "maybe"}], "write true or false"),
        ([CASE | {"checks": [{"type": "contans", "value": "x"}]}], "did you mean `contains`?"),
        ([CASE | {"checks": [{"type": "regex", "value": "("}]}], "not a valid regular expression"),
        ([CASE | {"checks": [{"type": "contains", "value": ""}]}], "has no `value`"),
        ('[{"prompt": "a",}]', "line 1, column 17: not valid JSON"),
        ('[{"prompt": "a", "prompt": "b"}]', "`prompt` is given twice"),
        ('[{"prompt": "\\ud83d"}]', "surrogate"),
        ('[{"prompt": "é"}]'.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_mistake_is_named(content, message):
    assert message in refusal_of(read, content)


BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
LIMITS = {
    "size": ("evals.json", lambda: b" " * 10_000_001, "limit of 10 MB"),
    "tasks": ("evals.json", lambda: [{"prompt": "p"}] * 5001, "limit of 5,000"),
    "values": ("evals.json", lambda: [None] * 500_001, "limit of 500,000 values"),
    "repeats": ("evals.json", lambda: [CASE | {"checks": [{"type": "regex", "value": "(a{999}){999}"}]}], "100,000"),
    "json nesting": ("evals.json", lambda: "[" * 50 + "]" * 50, "limit of 40 levels"),
    "endless json nesting": ("evals.json", lambda: "[" * 500_000, "limit of 40 levels"),
    "yaml nesting": ("evals.yaml", lambda: "[" * 500_000, "limit of 40 levels"),
    "aliases": ("evals.yaml", lambda: BOMB, "counting each YAML alias in full"),
    "alias loop": ("evals.yaml", lambda: "&a [*a]", "names no finished anchor"),
}


@pytest.mark.parametrize(("name", "content", "message"), LIMITS.values(), ids=LIMITS)
def test_limits(name, content, message):
    assert message in refusal_of(read, content(), name)


def test_ordinary_yaml_aliases_work():
    text = "- &first {name: a, prompt: Why?, expected_findings: [One, Two]}\n- {<<: *first, name: b}\n"
    assert read(text, "evals.yaml").tasks == (CLEAN, Task("b", "Why?", ("One", "Two")))
