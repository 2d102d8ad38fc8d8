"""A plugin's skill, as its repository keeps it, through the real commands and the real CLI with a scripted model."""

import json
import re
from dataclasses import dataclass

import pytest
import yaml

from skillopt.demo.server import ModelServer, Step
from tests.support import documents
from tests.support.project import DIMENSIONS, Project, answer_probe, reflector, role, served_by
from tests.support.trial import bash, read, require, write

pytestmark = pytest.mark.slow

SKILL = "plugins/office/skills/invoice"
TEXT = """\
---
name: invoice
description: Prepares invoices. Use when asked for an invoice.
allowed-tools: Bash, Read, Agent, AskUserQuestion, WebFetch, mcp__ledger__post
---

- Say hello.
- Get the rate with `${CLAUDE_PLUGIN_ROOT}/scripts/rate.sh`.
- Stamp it with `sh plugins/office/skills/invoice/stamp.sh`.
- Follow [the terms](../../references/terms.md).
- Number it with `python3 ../refund/scripts/number.py`.
"""
FINDING = "The result is what the customer was promised"
LOAD = Step(tool="Skill", input={"skill": "office:invoice"})
HERE = "{skill}"  # the skill's folder, as the CLI tells it
LINES = [f"line {number} of the price list, which nobody reads" for number in range(1300)]


def contains(*values):
    return [{"type": "contains", "value": value} for value in values]


# Each case, with what the agent does. It then repeats what its tools said.
CASES = {
    "plugin": (
        {"checks": [*contains("Pay in 30 days", "INV-7"), {"type": "regex", "value": r"rate \d+%"}]},
        [
            LOAD,
            "rate",
            read(f"{HERE}/../../references/terms.md"),
            bash(f"cd {HERE}; python3 ../refund/scripts/number.py"),
        ],
    ),
    "from-root": ({"checks": contains("PAID")}, [LOAD, bash(f"sh {SKILL}/stamp.sh")]),
    "hidden": (
        {"expected_findings": [FINDING]},
        [LOAD, bash("grep -RlE 'was promise[d]|verifier-onl[y]|dotenv-secre[t]' . ~; echo searched")],
    ),
    "sibling": ({"should_trigger": True}, [Step(tool="Skill", input={"skill": "office:refund"})]),
    "late": ({"should_trigger": True}, [bash("ls"), bash("pwd"), bash("ls -a"), LOAD]),
    "by-read": ({"should_trigger": True}, [read(".claude/plugins/office/skills/invoice/SKILL.md")]),
    "staged": (
        {
            "setup": "echo 41 > count",
            "checks": [{"type": "command", "value": "python3 tests/office/invoice/verify.py"}],
        },
        [bash("expr $(cat count) + 1 > next; ls tests")],
    ),
    "dot-claude": (
        {"checks": [{"type": "file_exists", "value": ".claude/agents/clerk.md"}]},
        [Step(tool="Write", input={"file_path": ".claude/agents/clerk.md", "content": "Clerk."})],
    ),
    "documents": (
        {"files": ["sales.bin", "letter.bin", "deck.bin", "form.bin", "logo.bin"], "expected_findings": [FINDING]},
        [bash("for f in sales.xlsx letter.docx deck.pptx form.pdf logo.png; do cp ${f%.*}.bin $f; done")],
    ),
    "one-line": (
        {"files": ["prices.txt"], "expected_findings": [FINDING]},
        [bash(r"sed -i '651s/nobody/every\x62ody/' prices.txt")],
    ),
    "names-a-path": ({"prompt": "[names-a-path] Bill for docs/hours.md.", "checks": contains("Done")}, []),
}
DIALOGUE = [("user", "Bill them."), ("assistant", "Whom?"), ("user", "[dialogue] Ada.")]


def make_repository(root):
    cases = [{"name": name, "prompt": f"[{name}] Do it.", **case} for name, (case, _) in CASES.items()]
    messages = [{"role": who, "content": text} for who, text in DIALOGUE]
    cases.append({"name": "dialogue", "messages": messages, "checks": contains("Done")})
    cases.append({"name": "broken", "prompt": "Bill it.", "files": ["gone.csv"], "checks": contains("Done")})
    evals = {
        "eval.yaml": yaml.safe_dump({"evals": cases}),
        "verify.py": "assert open('next').read() == '42\\n'  # verifier-only",
        "prices.txt": "\n".join(LINES),
        "sales.bin": documents.workbook(),
        "letter.bin": documents.letter(),
        "deck.bin": documents.slides(),
        "form.bin": documents.pdf("Total due"),
        "logo.bin": documents.image(),
        "baseline.json": json.dumps([{"query": "[late] Do it.", "should_trigger": True, "trigger_rate": 1.0}]),
    }
    plugin = {
        ".claude-plugin/plugin.json": json.dumps({"name": "office"}),
        ".env": "TOKEN=dotenv-secret",
        "scripts/rate.sh": "#!/bin/sh\necho rate 19%",
        "references/terms.md": "Pay in 30 days.",
        "results/last.json": json.dumps({"text": FINDING, "passed": True}),
        "skills/invoice/SKILL.md": TEXT,
        "skills/invoice/stamp.sh": "echo PAID",
        "skills/refund/SKILL.md": "---\nname: refund\ndescription: Refunds and invoices.\n---\nRefund it.\n",
        "skills/refund/scripts/number.py": "print('INV-7')",
    }
    write(root, {".git/HEAD": "ref: refs/heads/main\n", "docs/hours.md": "Three hours."})
    write(root / "tests/office/invoice", evals)
    write(root / "plugins/office", plugin)
    (root / "plugins/office/scripts/rate.sh").chmod(0o755)


def case_of(request):
    return found[1] if (found := re.search(r"\[([\w-]+)\] ", request.text)) else None


def agent(request):
    steps = CASES.get(case_of(request), (None, []))[1]
    if len(request.tool_calls) >= len(steps):
        return "\n".join(["Done.", *(call.output for call in request.tool_calls)])
    step = steps[len(request.tool_calls)]
    if step == "rate":
        return bash(re.search(r"rate with `(.*?)`", request.text)[1])
    folder = re.search(r"Base directory for this skill: (.*)|$", request.text)[1] or ""
    return Step(tool=step.tool, input={key: value.replace(HERE, folder) for key, value in step.input.items()})


def judge(request):
    findings = [{"number": 1, "met": True, "evidence": "Scripted."}] * (FINDING in request.text)
    dimensions = [{"name": name, "score": 5, "reason": "Scripted."} for name in DIMENSIONS]
    return Step(data={"findings": findings, "dimensions": dimensions})


def script(request):
    return {"agent": agent, "judge": judge, "reflection": reflector, "probe": answer_probe}[role(request)](request)


@dataclass
class Evaluated:
    project: Project
    server: ModelServer
    result: dict
    stderr: str

    def score(self, case):
        return next(task["mean"] for task in self.result["tasks"] if task["name"] == case)

    def last(self, who, case):
        return [each for each in self.server.requests if (role(each), case_of(each)) == (who, case)][-1]


SETTINGS = [f"--set={each}" for each in ("optimization.runs_per_task=1", "mlflow.tracking_uri=none", "farm.slots=2")]


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    require("bubblewrap")
    make_repository(root := tmp_path_factory.mktemp("repository"))
    with ModelServer(script) as server:
        project = Project(root, served_by(server))
        ran = project.run("skillopt", "eval", SKILL, "--skip-broken", "--json", *SETTINGS)
        yield Evaluated(project, server, json.loads(ran.stdout), ran.stderr)


def test_a_skill_finds_its_plugins_script_a_linked_file_and_a_siblings_script(done):
    assert done.score("plugin") == 1


def test_a_path_from_the_repositorys_root_works_with_or_without_the_project(done):
    rooted = done.project.json("skillopt", "eval", SKILL, "--case=from-root", "--project-root=.", *SETTINGS)
    assert (done.score("from-root"), rooted["quality"]) == (1, 1)


def test_no_answer_saved_result_verifier_or_secret_comes_with_the_plugin(done):
    assert done.last("agent", "hidden").tool_calls[-1].output == "searched"


def test_declared_tools_are_offered_or_named_with_their_setting(done):
    offered = done.last("agent", "plugin").tools.keys()
    assert offered >= {"Agent", "AskUserQuestion"} and "WebFetch" not in offered
    assert re.search(r"WebFetch.*runner\.network", done.stderr) and re.search(
        r"ledger.*runner\.mcp_config", done.stderr
    )


def test_the_cases_are_those_of_the_repositorys_eval_file_and_no_saved_result(done):
    assert {task["name"] for task in done.result["tasks"]} == {*CASES, "dialogue"}


def test_a_broken_case_is_refused_with_the_flag_that_runs_the_rest(done):
    calls = done.server.count
    assert "--skip-broken" in done.project.run("skillopt", "eval", SKILL, expect=2).stderr
    assert done.server.count == calls
    ((task, cause, _),) = (each.values() for each in done.result["skipped_tasks"])
    assert (task, "gone.csv" in cause) == ("broken", True)


def test_check_names_the_flag_for_a_prompt_that_names_a_path_of_the_repository(done):
    def fixes(*flags):
        problems = done.project.json("skillopt", "check", SKILL, "--skip-broken", *flags)["problems"]
        return [each["fix"] for each in problems if each["task"] == "names-a-path"]

    assert ["--project-root" in fix for fix in fixes()] == [True]
    assert fixes("--project-root", ".") == []


def test_a_setup_runs_first_and_a_verifier_that_the_agent_never_sees_last(done):
    assert done.score("staged") == 1
    assert "No such file" in done.last("agent", "staged").tool_calls[0].output


def test_a_task_may_be_to_write_under_dot_claude(done):
    assert done.score("dot-claude") == 1


def test_a_skill_loads_late_or_by_being_read_but_not_when_a_sibling_takes_the_request(done):
    assert done.result["triggers"] == {"late": 1, "by-read": 1, "sibling": 0}


def test_reflection_is_told_which_sibling_took_the_request(done):
    limits = ("--set=budget.max_trials=20", "--set=search.width=1")
    done.project.run("skillopt", "run", SKILL, "--case", "sibling", *SETTINGS, *limits)
    assert "office:refund" in next(each.text for each in done.server.requests if role(each) == "reflection")


def test_messages_reach_the_agent_as_a_conversation(done):
    messages = [each for each in done.last("agent", "dialogue").messages if each["role"] != "system"]
    assert [(each["role"], text in str(each)) for each, (_, text) in zip(messages, DIALOGUE, strict=True)] == [
        (who, True) for who, _ in DIALOGUE
    ]


def test_the_judge_reads_documents_and_sees_images(done):
    request = done.last("judge", "documents")
    assert [
        text for text in ("North", "Notice of renewal", "Churn fell", "Total due") if text not in request.text
    ] == []
    assert request.images


def test_the_judge_gets_the_one_line_that_changed(done):
    text = done.last("judge", "one-line").text
    assert "+line 650 of the price list, which everybody reads" in text and LINES[600] not in text
