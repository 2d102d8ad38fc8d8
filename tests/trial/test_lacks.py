"""Which failures in a trace are the environment's, and which the agent's or the task's."""

import json

import pytest

from skillopt.core.files import File
from skillopt.core.tasks import Task
from skillopt.core.trace import TraceStep
from skillopt.measure.lacks import LackFinder

FILES = {
    "SKILL.md": """\
Run `python scripts/fill.py FORM`, `node scripts/draw.js` and `scripts/all.sh`. Convert with `pandoc in.md`.
Get the rates with `curl https://rates.test/today`. For tables:

```python
import tabulate
```
""",
    "scripts/fill.py": "import pypdf, helper\nos.environ['FORM_TOKEN']\nopen('data/fonts.json')\nrun(['qpdf'])",
    "scripts/helper.py": "",
    "scripts/draw.js": "require('sharp')",
    "scripts/all.sh": "jq . x\nshellcheck x || true",
}
FILL = "python3 /workspace/.claude/skills/forms/scripts/fill.py a.pdf"
NO_PYPDF = "Traceback (most recent call last):\nModuleNotFoundError: No module named 'pypdf'"


def no_module(name):
    return f"ModuleNotFoundError: No module named '{name}'"


def shell(command, output="", failed=True):
    return TraceStep("tool", "Bash", json.dumps({"command": command}), output, is_error=failed)


def worked(command, output="ok"):
    return shell(command, output, failed=False)


def lacks(*steps, task=None):
    finder = LackFinder(File(path, text.encode()) for path, text in FILES.items())
    return [(lack.kind, lack.name) for lack in finder.lacks(steps, task or Task("t", "Fill it in."))]


@pytest.mark.parametrize(
    ("step", "lack"),
    [
        (shell(FILL, NO_PYPDF), ("Python module", "pypdf")),
        (shell("cd scripts;python3 -u fill.py", NO_PYPDF), ("Python module", "pypdf")),
        (
            shell('X=1 timeout 60 python3 \\\n "${CLAUDE_SKILL_DIR}/scripts/fill.py"', NO_PYPDF),
            ("Python module", "pypdf"),
        ),
        (worked(f"{FILL} 2>&1 | tail -5", NO_PYPDF), ("Python module", "pypdf")),
        (shell(f"# it's time\n{FILL} # isn't it", NO_PYPDF), ("Python module", "pypdf")),
        (shell(FILL, "Please run: pip install pypdf"), ("Python module", "pypdf")),
        (shell("python3 <<E\nimport tabulate\nE", no_module("tabulate")), ("Python module", "tabulate")),
        (shell("node scripts/draw.js", "Error: Cannot find module 'sharp'"), ("Node module", "sharp")),
        (shell("pandoc a.md", "bash: line 1: pandoc: command not found"), ("program", "pandoc")),
        (shell("bun scripts/draw.js", "bash: line 1: bun: command not found"), ("program", "bun")),
        (
            shell(
                "node scripts/draw.js", "Exit code 127\n/opt/bin/node: line 4: /opt/js/node: No such file or directory"
            ),
            ("file", "/opt/js/node"),
        ),
        (worked("scripts/all.sh", "all.sh: line 1: jq: command not found"), ("program", "jq")),
        (shell(FILL, "subprocess.py\n[Errno 2] No such file or directory: 'qpdf'"), ("program", "qpdf")),
        (shell(FILL, "[Errno 2] No such file or directory: 'data/fonts.json'"), ("file", "data/fonts.json")),
        (
            shell(FILL, "ImportError: libqpdf.so.29: cannot open shared object file: No such file"),
            ("library", "libqpdf.so.29"),
        ),
        (shell(FILL, "KeyError: 'FORM_TOKEN'"), ("variable", "FORM_TOKEN")),
        (shell("curl https://rates.test/today", "curl: (6) Could not resolve host"), ("network", "network")),
    ],
)
def test_what_the_skills_own_command_lacks_is_found(step, lack):
    assert lacks(step) == [lack]


@pytest.mark.parametrize(
    "steps",
    [
        [shell("python scripts/fill.py", "bash: python: command not found"), worked(FILL)],
        [shell("python x.py", "bash: python: command not found"), shell("python3 x.py", "SyntaxError")],
        [shell("zsh scripts/all.sh", "bash: zsh: command not found"), worked("bash scripts/all.sh")],
        [shell("/opt/node scripts/draw.js", "Exit code 127\nbash: /opt/node: No such file or directory")],
        [shell("tree", "bash: tree: command not found")],
        [shell("pandoc --version", "bash: pandoc: command not found")],
        [worked("pandoc a.md || cat a.md", "bash: pandoc: command not found")],
        [shell("python3 mine.py", no_module("numpy"))],
        [shell("python3 -c 'import tabulate'", no_module("tabulate"))],
        [shell(FILL, no_module("helper"))],
        [shell(FILL, "[Errno 2] No such file or directory: 'a.pdf'")],
        [shell("python3 scripts/fill.py", "can't open file 'scripts/fill.py': [Errno 2] No such file or directory")],
        [worked(FILL, f"{NO_PYPDF}; using the slow way")],
        [worked("scripts/all.sh", "all.sh: line 2: shellcheck: command not found")],
        [worked("cat build.log", NO_PYPDF)],
        [shell("curl https://elsewhere.test", "curl: (6) Could not resolve host")],
        [shell(FILL, NO_PYPDF), worked("pip install pypdf"), worked(FILL)],
    ],
)
def test_the_agents_own_mistakes_and_what_it_cured_are_no_lack(steps):
    assert lacks(*steps) == []


@pytest.mark.parametrize(
    "way_round",
    [
        [worked("python3 -c 'print(1)'")],
        [worked("python3 scripts/fill.py --help")],
        [worked("echo > pypdf.py"), worked(FILL)],
        [TraceStep("tool", "Edit", json.dumps({"file_path": "scripts/fill.py"})), worked(FILL)],
    ],
)
def test_working_round_a_lack_does_not_cure_it(way_round):
    assert lacks(shell(FILL, NO_PYPDF), *way_round) == [("Python module", "pypdf")]


def test_what_the_task_itself_leaves_out_is_no_lack():
    missing = shell(FILL, "[Errno 2] No such file or directory: 'data/fonts.json'")
    assert lacks(missing, task=Task("t", "Say what happens without fonts.json.")) == []
    assert lacks(shell(FILL, NO_PYPDF), task=Task("t", "Mend it.", files=(File("src/pypdf.py", b""),))) == []


@pytest.mark.parametrize(
    ("command", "output", "found"),
    [
        ("python3 verify.py", no_module("sheetdiff"), [("Python module", "sheetdiff")]),
        ("python3 -m pytest", "/usr/bin/python3: No module named pytest", [("Python module", "pytest")]),
        ("xmllint out.xml", "bash: line 1: xmllint: command not found", [("program", "xmllint")]),
        ("python3 verify.py", no_module("totals"), []),  # the agent was to write it
        ("python3 verify.py", no_module("numpy"), []),  # the agent's code wants it
        ("python3 -m shop.cart", no_module("shop.cart"), []),
        ("cat out/a.txt", "cat: out/a.txt: No such file or directory", []),
    ],
)
def test_a_check_that_cannot_run_is_no_fault_of_the_skill(command, output, found):
    task = Task("t", "Write totals.py.", verifiers=(File("verify.py", b"import sheetdiff, totals"),))
    assert lacks(TraceStep("check", "command", command, output, is_error=True), task=task) == found
