"""Each target with the real CLI or the chat agent, and a scripted model."""

import json
import shutil
from pathlib import Path

import pytest

from skillopt.core.files import File
from skillopt.demo.server import ModelServer, sequence
from tests.support.project import RULE, SIGN_OFF, Project, has_sandbox, role, script, served_by, snapshot
from tests.support.trial import bash, bench, write

BODY = "# Notes\r\n\r\n- Say hello.\r\n"
SUBAGENT = f"---\r\nname: writer\r\ndescription: Writes notes.\r\n---\r\n{BODY}"
CHAT = ("runner.agent=chat", "runner.model=openai/gpt-4o")


@pytest.mark.parametrize(
    ("target", "place", "text", "sent_as"),
    [
        ("instructions", "CLAUDE.md", BODY, "text"),
        ("instructions", "AGENTS.md", BODY, "text"),
        ("subagent", "", SUBAGENT.replace("writer", "greet"), "system"),
        ("prompt", "", BODY, "system"),
    ],
)
def test_the_cli_gets_the_version_under_test_and_the_next_trial_does_not(tmp_path, target, place, text, sent_as):
    with bench(tmp_path, sequence(bash("git status --short"), "Done.")) as opened:
        given = opened.run("Write.", skill=text, target=target, place=place)
        first, count = opened.server.requests[0], opened.server.count
        without = opened.run("Write.", skill=None, target=target, place=place)
    assert "- Say hello." in getattr(first, sent_as)
    assert "Say hello" not in json.dumps(opened.server.requests[count].body)
    assert (given.ending, given.record.skill_loaded, without.record.skill_loaded) == (("completed", ""), True, False)
    assert not given.of("file") and ".md" not in given.outputs[0] and ".claude" not in given.outputs[0]


def test_imports_replace_the_projects_own_copies(tmp_path):
    root = write(tmp_path / "repo", {"CLAUDE.md": "OLD-ENTRY", "docs/style.md": "OLD-IMPORT", "app.py": "pass"})
    with bench(tmp_path, sequence(bash("git log -p; git diff"), "Done.")) as opened:
        files = (opened.files(File("docs/style.md", b"NEW-IMPORT")),)
        opened.run(
            skill="@docs/style.md", target="instructions", place="CLAUDE.md", files=files, project=opened.project(root)
        )
    sent = json.dumps(opened.server.requests[-1].body)
    assert "NEW-IMPORT" in sent and "app.py" in sent and "OLD-" not in sent


def signing_off(request):
    if role(request) == "agent":
        return "Hello." + f" {SIGN_OFF}." * (RULE in request.system + request.text)
    return script(request)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "text", "settings", "out"),
    [
        ("prompts/support.txt", BODY, CHAT, "prompts/support_Optimized"),
        ("prompts/support.txt", BODY, (), "prompts/support_Optimized"),
        ("CLAUDE.md", BODY, ("project_root=.",), ".skillopt/out/CLAUDE_Optimized"),
        ("AGENTS.md", BODY, (), ".skillopt/out/AGENTS_Optimized"),
        (".claude/agents/w.md", SUBAGENT, (), ".skillopt/out/w_Optimized"),
    ],
    ids=["prompt on chat", "prompt", "CLAUDE.md", "AGENTS.md", "subagent"],
)
def test_run_diff_apply_and_rollback(tmp_path, path, text, settings, out):
    cases = [{"prompt": f"Write note {n}.", "checks": [{"type": "contains", "value": SIGN_OFF}]} for n in range(2)]
    file = write(tmp_path, {path: text, "evals/evals.json": json.dumps(cases)}) / path
    file.chmod(0o640)
    before = snapshot(tmp_path)
    common = ("judge.model=none", "mlflow.tracking_uri=none", "budget.max_trials=24", "search.width=1", "farm.slots=2")
    sandbox = () if settings == CHAT or has_sandbox() else ("runner.sandbox=none",)
    overrides = [word for setting in (*common, *settings, *sandbox) for word in ("--set", setting)]
    with ModelServer(signing_off) as server:
        project = Project(tmp_path, served_by(server))
        if settings == CHAT:  # it needs neither the CLI, nor its credential, nor a sandbox on PATH
            bin_only = str(Path(shutil.which("skillopt")).parent)
            project.env |= {"SKILLOPT_CLAUDE": "/nowhere", "ANTHROPIC_API_KEY": "", "PATH": bin_only}
        result = project.json("skillopt-run", path, "--evals", "evals", *overrides)

    assert (result["verdict"]["outcome"], result["verdict"]["gain"]) == ("improved", 1)
    tuned = text.replace("hello.\r\n", f"hello.\r\n{RULE}\r\n").encode()
    assert (tmp_path / out / file.name).read_bytes() == tuned
    assert f"+++ b/{file.name}\t{result['finalist']}" in project.run("skillopt", "diff").stdout
    project.run("skillopt", "apply")
    assert file.read_bytes() == tuned
    project.run("skillopt", "rollback")
    assert before.items() <= snapshot(tmp_path).items()
