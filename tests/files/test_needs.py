"""What `check` can tell, from reading alone, that a trial would lack."""

import json

import pytest

from skillopt.core.files import File
from skillopt.core.surroundings import Surroundings
from skillopt.targets.needs import Needs
from skillopt.targets.shell import commands
from skillopt.workflows.inputs import load_inputs
from skillopt.workflows.needs import unmet_needs
from tests.support.trial import write

SKILL = """\
---
name: mail
description: Sends mail.
allowed-tools: Read, Bash(postal-tool send:*)
---
Run `scripts/send.py`, then `gh issue close`. A `draft folder` is no command.

```bash
brew install stamp-tool
stamp-tool --all | sort
```

```js
const pdf = require("absent-pdf/lib"), fs = require("fs");
import React from "react";
```
"""
SCRIPT = """\
import os, json
import absent_mailer
from address_book import find
try:
    import optional_colours
except ImportError:
    pass
"""
SHARED = "from urllib.request import urlopen\nurlopen(os.environ['MAIL_TOKEN'])\n"


@pytest.mark.parametrize(
    ("script", "programs"),
    [
        ("A=1 env B=2 one --x | two && ./local.sh; if three; then cd x; fi", ["one", "two", "three"]),
        ("$ one \\\r\n  argument # no comment\r\nx=$(two 'a; b | c')", ["one", "two"]),
        ("cat <<'END' > f\nnot a command\nEND\none || fallback", ["cat", "one"]),
        ("mine() {\n  one <some file>\n}\nmine\ncommand -v two\nkey = value", ["one", "two"]),
    ],
)
def test_the_programs_of_a_script(script, programs):
    assert [words[0] for words in commands(script)] == programs


def test_each_lack_is_named_until_its_fix_is_applied(tmp_path, monkeypatch):
    cases = [{"name": "a", "prompt": "Send it.", "setup": "make-inbox now", "expected_findings": ["It is sent."]}]
    files = {"SKILL.md": SKILL, "scripts/send.py": SCRIPT, "evals/evals.json": json.dumps({"evals": cases})}
    folder = write(tmp_path / "mail", files)
    around = Surroundings((File(".claude/skills/book/address_book.py", SHARED.encode()),))

    def found(*settings):
        return [(each.task, str(each)) for each in unmet_needs(load_inputs(folder, overrides=settings), around)]

    problems = found()
    assert [task for task, _ in problems] == [None] * 5 + ["a"]
    expected = [
        "postal-tool, stamp-tool;",
        ": absent_mailer;",
        ": absent-pdf;",
        ": MAIL_TOKEN;",
        "address_book.py, gh;",
    ]
    for (_, text), names in zip(problems, [*expected, ": make-inbox;"], strict=True):
        assert names in text

    for name in ("gh", "postal-tool", "stamp-tool", "make-inbox"):
        (write(tmp_path / "bin", {name: "#!/bin/sh\n"}) / name).chmod(0o755)
    monkeypatch.setenv("MAIL_TOKEN", "secret-value")
    fixes = (f"runner.env.PATH={tmp_path}/bin:$PATH", "runner.env.MAIL_TOKEN=", "runner.network=all")
    assert [text for _, text in found(*fixes)] == [text for _, text in problems[1:3]]
    assert found(*fixes, "runner.setup=pip install absent-mailer") == []


@pytest.mark.parametrize(
    ("text", "programs"),
    [
        ("```\n$ dotnet build\nBuild succeeded\n```", {"dotnet"}),
        ("```powershell\nkubectl get pods | select name\n```", {"kubectl"}),
        ("```bash\nsw_vers\nsysteminfo | findstr OS\nuname -m\n```", {"uname"}),
    ],
)
def test_the_programs_of_a_block_of_commands(text, programs):
    needs = Needs()
    needs.read_entry(text)
    assert needs.programs == programs


def test_a_script_needs_its_interpreter_and_only_the_variables_of_its_environment():
    needs = Needs()
    needs.read_script(File("scripts/scan.ps1", b"Get-Item ."))
    needs.read_script(File("scripts/get.js", b"const TOKEN = process.env.MAIL_TOKEN; log(`${TOKEN}`)"))
    needs.read_step('OUT=x; cp -r "$HARNESS_DIR/data" "$OUT/" "$HOME/"')
    assert (needs.programs, needs.variables) == ({"pwsh", "node", "cp"}, {"MAIL_TOKEN", "HARNESS_DIR"})


def test_well_known_commands_count_in_a_reference_that_the_skill_names(tmp_path):
    files = {
        "SKILL.md": "---\nname: mail\ndescription: Sends mail.\n---\nSee references/find.md.",
        "references/find.md": "```bash\ngh search code x\nabsent-tool --rare\n```",
        "README.md": "```bash\nnpx skills add mail\n```",
    }
    problems = unmet_needs(load_inputs(write(tmp_path / "mail", files), allow_no_tasks=True), Surroundings())
    assert {problem.cause.rpartition(": ")[2] for problem in problems} == {"gh"}


def test_what_a_verifier_imports_is_needed_unless_the_agent_is_to_write_it(tmp_path):
    case = {"name": "a", "prompt": "Write totals.py.", "checks": [{"type": "command", "value": "python3 evals/v.py"}]}
    files = {"evals/evals.json": json.dumps([case]), "evals/v.py": "import absent_diff\nimport totals\nimport aid"}
    folder = write(tmp_path / "sums", files | {"evals/aid.py": "", "SKILL.md": "Add it up."})
    (problem,) = unmet_needs(load_inputs(folder), Surroundings())
    assert (problem.task, problem.cause.rpartition(": ")[2]) == ("a", "absent_diff")
