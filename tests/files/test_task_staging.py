"""A case's conversation, setup and verifiers."""

import os
import subprocess
from pathlib import Path

import pytest

from skillopt.core.tasks import Check, Conversation, Message
from skillopt.workflows.inputs import load_inputs
from tests.support.user_files import make_skill, read, refusal_of, write

ASKED = (Message("user", "Book it"), Message("assistant", "When?"))
SAID = [{"role": "user", "content": "Book it"}, {"role": "assistant", "content": "When?"}]


def inputs_with(**fields):
    return read([{"name": "a", "assertions": ["x"], **fields}], allow_missing_fixtures=True)


def checking(command, prompt="Fix it", **fields):
    return inputs_with(prompt=prompt, checks=[{"type": "command", "value": command}], **fields)


def paths(files):
    return sorted(file.path for file in files)


def run_in_workspace(files, scripts):
    """What it then holds."""
    Path("work").mkdir()
    for file in files:
        write(f"work/{file.path}", file.data).chmod(file.mode)
    for script in scripts:
        subprocess.run(["bash", "-ec", script], cwd="work", check=True, env=os.environ | {"TMPDIR": str(Path.cwd())})
    return sorted(path.relative_to("work").as_posix() for path in Path("work").rglob("*"))


@pytest.mark.parametrize(
    ("fields", "prompt", "conversation"),
    [
        ({"prompt": "A", "turns": ["B", {"user": "C"}]}, "A", Conversation(turns=("B", "C"))),
        ({"turns": ["A", "B\r\nC"]}, "A", Conversation(turns=("B\nC",))),
        ({"prompt": "A", "turns": ["A", "B"]}, "A", Conversation(turns=("B",))),
        ({"messages": [{"role": "user", "content": each} for each in "AB"]}, "A", Conversation(turns=("B",))),
        ({"messages": [*SAID, {"Role": "USER", "content": "Noon"}]}, "Noon", Conversation(ASKED)),
        (
            {"input": [*SAID, {"role": "user", "content": [{"type": "text", "text": "Noon"}]}]},
            "Noon",
            Conversation(ASKED),
        ),
        ({"conversation": [{"user": "Book it", "assistant": "When?"}, {"user": "Noon"}]}, "Noon", Conversation(ASKED)),
        ({"history": SAID, "prompt": "Noon", "turns": ["Thanks"]}, "Noon", Conversation(ASKED, ("Thanks",))),
        ({"history": [*SAID, {"role": "user", "content": "Noon"}]}, "Noon", Conversation(ASKED)),
        ({"messages": SAID, "user": "Noon"}, "Noon", Conversation(ASKED)),
        ({"prompt": "A", "user": "Wants noon"}, "A", Conversation(user="Wants noon")),
        (
            {"turns": ["A"], "user": {"knows": ["x", "y"], "wants": "z"}},
            "A",
            Conversation(user="knows: x\nknows: y\nwants: z"),
        ),
        ({"user": "A"}, "A", Conversation()),
        ({"prompt": ["A", "B"]}, "A\n\nB", Conversation()),
    ],
)
def test_a_conversation_is_not_joined_into_one_prompt(fields, prompt, conversation):
    inputs = inputs_with(**fields)
    assert (inputs.tasks[0].prompt, inputs.tasks[0].conversation, inputs.warnings) == (prompt, conversation, ())


def test_what_each_turn_expects_is_graded():
    turns = [
        {"prompt": "Book it", "expectations": ["Asks when"], "must_contain": ["?"]},
        {"role": "user", "content": "Noon", "must_contain": ["12:00"]},
        {"role": "assistant", "expect": "Confirms"},
    ]
    (task,) = inputs_with(turns=turns).tasks
    assert task.expected_findings == (
        "x",
        "In the reply to the user's turn 1: Asks when",
        "In the reply to the user's turn 1: has the text `?`",
        "In the reply to the user's turn 2: Confirms",
    )
    assert task.checks == (Check("contains", "12:00"),)


def test_what_a_conversation_cannot_use_is_named():
    said = [{"role": "system", "content": "Be kind"}, SAID[0] | {"expect": "y"}, SAID[1], *SAID]
    (warning,) = inputs_with(messages=said).warnings
    assert all(each in warning for each in ("system message", "closing assistant", "expect of a seeded message"))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"turns": ["B"] * 21}, "21 later turns, over the limit of 20"),
        ({"history": SAID * 101}, "limit of 200"),
        ({"user": "x" * 20_001}, "limit of 20,000"),
        ({"setup": ["true"] * 51}, "limit of 50"),
        ({"setup": "echo " + "x" * 100_000}, "at most 100,000 bytes"),
    ],
)
def test_limits(fields, message):
    assert message in refusal_of(inputs_with, prompt="A", **fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"setup": "git init\r\n"},
        {"setup": ["git init"]},
        {"setup": [{"run": "git init"}]},
        {"setup": {"commands": ["git init"]}},
        {"context": {"scaffold_script": "git init"}},
    ],
)
def test_setup_commands(fields):
    inputs = inputs_with(prompt="A", **fields)
    assert (inputs.tasks[0].setup, inputs.warnings) == (("git init",), ())


def test_a_setup_script_takes_what_lies_beside_it_and_leaves_nothing_behind():
    script = '#!/bin/bash\r\nHERE=$(dirname "$0")\r\n. "$HERE/../lib.sh"\r\ncp -r "$HERE/seed/." .\r\n'
    write("triage/evals/one/scaffold.sh", script)
    write("triage/evals/one/seed/app.py", "x")
    write("triage/evals/one/unrelated.txt", "x")
    write("triage/evals/lib.sh", "touch from-lib\n")
    write("triage/evals/one/case.yaml", "prompt: Fix it\ncontext: {scaffold_script: scaffold.sh}\n")
    (task,) = load_inputs(make_skill()).tasks
    assert task.briefing == "Fix it" and len(task.files) == 3
    assert run_in_workspace(task.files, task.setup) == ["app.py", "from-lib"]


def test_a_setup_command_may_name_files_among_the_evals():
    write("triage/evals/make.sh", 'touch "$1"\n')
    write("triage/evals/seed/a.txt", "x")
    (task,) = inputs_with(prompt="A", setup=["bash 'evals/make.sh' made", "cp -r evals/seed/. ."]).tasks
    assert run_in_workspace(task.files, task.setup) == ["a.txt", "made"]


def test_a_verifier_comes_with_what_it_needs_and_is_kept_from_the_agent():
    write("triage/evals/verify.py", "import helper\nassert open('evals/expected/a.txt').read() == helper.ANSWER\n")
    write("triage/evals/helper.py", "ANSWER = '42'  # as in evals.json\n")
    write("triage/evals/expected/a.txt", "42")
    write("triage/evals/other.txt", "")
    inputs = checking("python3 -B evals/verify.py out.txt")
    (task,) = inputs.tasks
    assert paths(task.verifiers) == ["evals/expected/a.txt", "evals/helper.py", "evals/verify.py"]
    assert (task.files, inputs.artifact.files, inputs.problems) == ((), (), ())
    run_in_workspace(task.verifiers, [task.checks[0].value])


@pytest.mark.parametrize(
    ("command", "verifiers", "shipped"),
    [
        ("python3 scripts/validate.py out.md", ["scripts/validate.py"], ["grade.sh", "scripts/validate.py"]),
        ("test -f a && ./grade.sh", ["grade.sh"], ["scripts/validate.py"]),
        ("bash -c 'cd evals; sh run.sh'", ["evals/run.sh"], ["grade.sh", "scripts/validate.py"]),
        ("diff out.txt evals/right.txt", ["evals/right.txt"], ["grade.sh", "scripts/validate.py"]),
        ("grep -q x README.md && python3 main.py", [], ["grade.sh", "scripts/validate.py"]),
    ],
)
def test_what_a_command_names(command, verifiers, shipped):
    for name in ("scripts/validate.py", "grade.sh", "evals/run.sh", "evals/right.txt", "evals/README.md"):
        write(f"triage/{name}", name)
    inputs = checking(command)
    assert (paths(inputs.tasks[0].verifiers), paths(inputs.artifact.files), inputs.problems) == (verifiers, shipped, ())


def test_a_verifier_is_taken_out_of_every_task_and_never_replaces_the_agents_work():
    write("triage/evals/files/app.py", "broken")
    write("triage/evals/files/verify.py", "import app")
    command = "python3 evals/files/app.py && python3 evals/files/verify.py"
    case = {"prompt": "Fix it", "files": ["evals/files"]}
    checked, other = read([case | {"checks": [{"type": "command", "value": command}]}, case]).tasks
    assert paths(checked.files) == paths(other.files) == ["evals/files/app.py"]
    assert paths(checked.verifiers) == ["evals/files/verify.py"]


def test_only_a_grader_is_taken_from_the_project():
    for name in ("app.py", "tools/verify.py"):
        write(f"project/{name}", "import app")
    case = {"prompt": "Fix it", "checks": [{"type": "command", "value": "python3 app.py; python3 tools/verify.py"}]}
    inputs = read([case], project_root=Path("project"))
    assert paths(inputs.tasks[0].verifiers) == ["tools/verify.py"]
    assert Path("project/tools/verify.py").resolve() in inputs.answer_key


@pytest.mark.parametrize(
    ("root", "verifier", "key"),
    [
        ("triage", "tests/verify.py", "want.txt"),
        ("triage", "tests/verify.py", "data/q1 total.txt"),
        ("triage", "verify.py", "golden/total.txt"),
        ("project", "tests/verify.py", "want.txt"),
        ("project", "tools/verify.py", "golden/total.txt"),
    ],
)
def test_what_a_verifier_compares_with_is_hidden_too(root, verifier, key):
    write(f"{root}/{verifier}", f"open(f'{{HERE}}/{key}')")
    wanted = write((Path(root, verifier).parent / key).as_posix(), "42")
    case = {"prompt": "Add it up", "checks": [{"type": "command", "value": f"python3 {verifier}"}]}
    inputs = read([case], project_root=Path("project") if root == "project" else None)
    assert paths(inputs.tasks[0].verifiers) == sorted([verifier, (Path(verifier).parent / key).as_posix()])
    assert wanted.resolve() in inputs.answer_key and inputs.artifact.files == ()


def test_a_pytest_file_comes_with_its_conftest():
    for name in ("conftest.py", "checks/conftest.py", "checks/test_total.py"):
        write(f"triage/evals/{name}", "")
    (task,) = checking("python3 -m pytest evals/checks/test_total.py").tasks
    assert paths(task.verifiers) == ["evals/checks/conftest.py", "evals/checks/test_total.py", "evals/conftest.py"]


def test_a_verifier_that_was_saved_on_windows_runs():
    write("triage/evals/verify.sh", "\ufeff#!/bin/sh\r\nset -e\r\ntouch ran\r\n")
    (task,) = checking("./evals/verify.sh").tasks
    assert "ran" in run_in_workspace(task.verifiers, [task.checks[0].value])


def test_a_setup_script_takes_a_file_whose_name_has_a_space():
    write("triage/evals/seed.sh", 'cp "$(dirname "$0")/files/q1 data.csv" in.csv\n')
    write("triage/evals/files/q1 data.csv", "x")
    (task,) = inputs_with(prompt="A", setup="bash evals/seed.sh").tasks
    assert run_in_workspace(task.files, task.setup) == ["in.csv"]


def test_a_task_has_one_problem_that_names_all_that_it_lacks():
    inputs = checking("python3 evals/verify.py", files=["gone.log"], scaffold_script="setup.sh")
    (problem,) = inputs.problems
    assert (problem.task, problem.stops, inputs.warnings) == ("a", True, (str(problem),))
    assert all(each in problem.cause for each in ("gone.log", "evals/verify.py", "setup.sh"))
    assert checking("python3 validate.py", prompt="Write validate.py.").problems == ()
