"""From sessions that the real CLI saved under a throwaway home to trials of the tasks. The model is scripted."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from skillopt.agents.claude.cli import QUIET_ENV, bundled_claude
from skillopt.demo.scripted.model import scripted_model
from skillopt.demo.server import ModelServer, Step, sequence
from skillopt.workflows.inputs import load_inputs
from tests.support.project import Project, has_sandbox, served_by, snapshot
from tests.support.user_files import write

pytestmark = pytest.mark.slow

KEY = "sk-" + "ant-api03-" + "quokka" * 5
SECRETS = ["quokka", "swordfish", "open4sesame"]


def save_session(plugin, prompt, *steps, flags=()):
    with ModelServer(sequence(*steps, "It was DNS; I used swordfish and open4sesame.")) as server:
        command = [bundled_claude(), f"--plugin-dir={plugin}", "--allowedTools=Read,Skill,Bash", *flags, "-p", prompt]
        env = os.environ | server.environment() | QUIET_ENV
        subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)


def answer_on_a_terminal(user, *command):
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", 0) as keys, os.fdopen(terminal) as stdin:
        keys.write(b"y\n")
        return "".join(user.start(*command, stdin=stdin).communicate())


def found_in(content, words):
    return [word for word in words if word.encode() in content]


def test_saved_sessions_become_tasks_that_run_and_no_secret_reaches_a_model_or_a_file(project, tmp_path, monkeypatch):
    home, skill = project.parent, project / "skills/triage"
    shop, alike = home / "web.shop", home / "web-shop"  # the CLI keeps the sessions of both in one folder
    write(shop / "app.log", f"pool exhausted\nDB_PASSWORD=swordfish\n{KEY}\n")
    write(shop / ".env.production", "DOOR=open4sesame\n")
    alike.mkdir()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "claude"))
    load = Step(tool="Skill", input={"skill": "kit:triage"})
    read = Step(tool="Read", input={"file_path": str(shop / "app.log")})
    show = Step(tool="Bash", input={"command": "cat .env.production"})

    monkeypatch.chdir(shop)
    save_session(project, f"Explain the outage. My key: {KEY}", load, read, show)
    save_session(project, "No, that is wrong: quote the log", flags=["--continue"])
    save_session(project, "Why are we down?")
    save_session(project, "/kit:triage", flags=["--continue"])
    monkeypatch.chdir(alike)
    save_session(project, "Explain the incident next door", load)
    private = [*SECRETS, "next door"]
    (saved,) = (home / "claude/projects").iterdir()
    assert found_in(b"".join(map(Path.read_bytes, saved.glob("*.jsonl"))), private) == private

    before, command = snapshot(tmp_path), ("skillopt", "draft-tasks", skill, "--from-sessions")
    with ModelServer(scripted_model) as server:
        shown = Project(shop, {"ANTHROPIC_API_KEY": ""}).run(*command, "--dry-run").stdout
        assert "4 typed, 0 queued" in shown and "0 unknown rows" in shown and "1 from other projects" in shown
        user = Project(shop, served_by(server))
        shown += answer_on_a_terminal(user, *command)
        assert "Send this to" in shown and "(1 correction, 1 missed trigger)" in shown, shown
        (question,) = server.requests
        assert question.user_texts[-1].strip() in (user.store / "sessions/preview.txt").read_text()

        corrected, missed = (task for task in load_inputs(skill).tasks if task.model_written)
        assert corrected.files[0].text == "pool exhausted\nDB_PASSWORD=[redacted]\n[redacted]\n"
        assert (missed.prompt, missed.should_trigger) == ("Why are we down?", True)
        sandbox = f"runner.sandbox={'auto' if has_sandbox() else 'none'}"
        trials = user.run("skillopt", "eval", skill, "--set", sandbox, "--set", "optimization.runs_per_task=1")

    requests = json.dumps([each.body for each in server.requests])
    assert any(corrected.prompt in each.text and not each.schema for each in server.requests)
    assert found_in((requests + shown + trials.stdout + trials.stderr).encode(), private) == []
    written = {path: state[0] for path, state in snapshot(tmp_path).items() if state != before.get(path)}
    # The store holds the task, so a secret in it would be found too.
    assert any(corrected.prompt.encode() in content for path, content in written.items() if path.suffix == ".db")
    assert [path for path, content in written.items() if found_in(content, private)] == []
