"""`draft-tasks --from-sessions`. The model is scripted; test_real_cli.py reaches it through the real CLI."""

import io
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.main import get_command

from skillopt.cli.app import app
from skillopt.core.errors import InfrastructureError
from skillopt.core.secrets import Credentials
from skillopt.demo.scripted.recaller import recall
from skillopt.models.route import Completion, ModelError
from skillopt.workflows.drafting.sessions import sending
from skillopt.workflows.inputs import load_inputs
from tests.sessions.rows import (
    answer,
    attachment,
    call,
    edit,
    load,
    offer,
    read,
    rejection,
    result,
    save,
    slash,
    typed,
    user,
)
from tests.support.user_files import refusal_of, write

SKILL = Path("skills/triage")
DRAFTS = SKILL / "evals/evals.drafted.json"
PREVIEW = Path(".skillopt/sessions/preview.txt")
COMMAND = get_command(app)


class ScriptedRoute:
    """The scripted model without a CLI to start, which would take a second for each call."""

    model, credentials, assumed_window = "claude-cli/sonnet", Credentials("anthropic"), 200_000

    def __init__(self):
        self.sent, self.replies, self.usd, self.fails_from = [], [], 0.01, 99

    async def complete(self, system, prompt, schema, attempt):
        self.sent.append((system, prompt))
        if len(self.sent) >= self.fails_from:
            raise ModelError(self.model, "invalid_request")
        reply = self.replies.pop(0) if self.replies else recall(SimpleNamespace(text=prompt))
        return Completion(json.dumps(reply), self.usd)


@pytest.fixture
def route(monkeypatch):
    route = ScriptedRoute()
    monkeypatch.setattr(sending, "route_to", lambda *_: route)
    return route


@pytest.fixture
def draft(capsys):
    def run(*words):
        capsys.readouterr()
        COMMAND.main(["draft-tasks", str(SKILL), "--json", "--from-sessions", *words], standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    return run


def uses(number):
    return [row for n in range(number) for row in (typed(f"Explain outage {n}"), load(), answer("A leak"))]


def drafted():
    return [task for task in load_inputs(SKILL).tasks if task.model_written]


def assert_nowhere(secrets, *texts):
    written = "".join(path.read_text(errors="replace") for path in (*SKILL.rglob("*.json"), PREVIEW))
    assert [secret for secret in secrets if secret in written + str(texts)] == []


def test_the_option_works_with_and_without_a_value(draft):
    file = save(*uses(1))
    assert draft("--list")["counts"]["typed_prompts"] == 1
    COMMAND.main(["draft-tasks", str(SKILL), "--dry-run", "--from-sessions"], standalone_mode=False)
    moved = file.rename("moved.jsonl")
    assert draft(str(moved), "--list")["prompts"] == [
        {
            "session": draft(f"--from-sessions={moved}", "--list")["prompts"][0]["session"],
            "kind": "typed",
            "text": "Explain outage 0",
        }
    ]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--harder --from-sessions", "two ways"),
        ("--from-sessions --wait", "--wait has no effect without --harder"),
        ("--harder -y", "--yes has no effect without --from-sessions"),
        ("--dry-run", "--dry-run has no effect"),
        ("--from-sessions --list --count 3", "--count has no effect with --list"),
        ("--from-sessions=", "is empty"),
        (f"--from-sessions {SKILL}", "put the skill before the option"),
    ],
)
def test_options_that_cannot_work_are_refused(words, expected):
    assert expected in refusal_of(COMMAND.main, ["draft-tasks", *words.split()], standalone_mode=False)


def test_corrections_and_missed_triggers_come_first_and_the_unrelated_make_no_task(draft, route):
    save(typed("Explain outage A"), offer(), load(), answer("DNS"))
    save(typed("Explain outage B"), load(), answer("DNS"), typed("No, read the log first"), answer("Sorry"))
    save(typed("Explain outage C"), load(), call("Bash", command="reboot"), rejection("never reboot"))
    save(typed("Why are we down?"), offer(), answer("No idea"), slash("kit:triage"))
    save(typed("Find the cause of this incident"), offer(), answer("No idea"))
    save(typed("Write a limerick"), offer(), answer("There once was"))
    save(typed("Label these tickets"), load("other:triage"), answer("Done"))
    summary = draft("--yes")
    kinds = [request["kind"] for request in summary["requests"]]
    assert kinds == ["correction", "correction", "missed_trigger", "possible_missed_trigger", "use", "use", "other"]
    assert "tickets" not in str(route.sent)
    assert [task["kind"] for task in summary["tasks"]] == ["correction"] * 2 + ["missed_trigger"] * 2 + ["use"]
    tasks = {task.prompt: task for task in drafted()}
    assert "never reboot" in tasks["Explain outage C"].expected_findings[0]
    assert "read the log first" in tasks["Explain outage B"].expected_findings[0]
    triggers = [prompt for prompt, task in tasks.items() if task.is_trigger_case and task.should_trigger]
    assert triggers == ["Why are we down?", "Find the cause of this incident"]
    assert load_inputs(SKILL).warnings == ()

    calls = len(route.sent)
    assert draft("--yes")["requests"] == [] and len(route.sent) == calls


def test_files_are_recovered_as_they_first_appeared_and_the_rest_is_named(draft, route):
    save(
        typed("Hello"),
        read("notes.md", "from before"),
        typed("Explain the outage, see notes.md"),
        load(),
        read("app.log", "first"),
        edit("app.log", "second"),
        read("later.py", "a part", total=9),
        edit("later.py", "all of it"),
        edit("long.py", None),
        read("long.py", "after the edit"),
        edit("new.txt", None, type="create"),
        read("new.txt", "the agent's own"),
        read(SKILL / "reference.md", "the skill's own"),
        read(".env", "A=1"),
        read(".claude/settings.json", "{}"),
        read(".Git/config", "[core]"),
        read("../diary.txt", "private"),
        read("huge.csv", "x" * 200_000),
        call("Bash", command="wc -l data.csv > count.txt"),
    )
    assert draft("--yes")["requests"][0]["missing_files"] == {
        "long.py": "only a part was saved",
        ".env": "may hold secrets",
        ".claude/settings.json": "settings",
        ".Git/config": "settings",
        "~/diary.txt": "outside the project",
        "huge.csv": "too large",
        "data.csv": "its text was not saved",
    }
    files = {file.path: file.text for file in drafted()[0].files}
    assert files == {"app.log": "first", "later.py": "all of it", "notes.md": "from before"}
    assert "long.py (only a part was saved)" in DRAFTS.read_text() and "private" not in str(route.sent)


def test_no_secret_is_sent_or_written_and_the_preview_is_what_is_sent(draft, route, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "from-the-environment")
    key = "ghp" + "_" + "k" * 36
    save(typed("Unrelated, but my password is swordfish"), read(".env", "DOOR=open4sesame"))
    save(
        typed(f"Explain the outage at {Path.cwd()}/app.log with swordfish and {key}"),
        load(),
        call("Bash", command="cat .env"),
        result("PIN=plainword"),
        call("Bash", command="login from-the-environment"),
        result("." * 250 + f" {key} " + "." * 900),  # where it is cut
        read("app.log", "open4sesame\npassword: in-a-file"),
        read(f"{key}.txt", "named by a key"),
        rejection("use in-a-file"),
        attachment("queued_command", prompt="or swordfish"),
        answer(f"I used swordfish, from {Path.home()}/notes"),
    )
    shown = [draft("--list"), draft("--yes")]
    secrets = ["swordfish", "open4sesame", "ghp_", "plainword", "from-the-environment", "in-a-file"]
    assert_nowhere(secrets, shown, route.sent)
    assert_nowhere([str(Path.home())], route.sent)
    assert drafted()[0].prompt == "Explain the outage at app.log with [redacted] and [redacted]"
    assert route.sent and all(text in PREVIEW.read_text() for sent in route.sent for text in sent)
    assert PREVIEW.stat().st_mode & 0o777 == 0o600 and shown[1]["counts"]["secrets_redacted"] == 5


def test_nothing_is_sent_without_consent(draft, route, monkeypatch):
    save(*uses(1))
    assert draft("--dry-run", "--yes")["likely_usd"] > 0
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "pass --yes" in refusal_of(draft)
    monkeypatch.setattr("sys.stdin", SimpleNamespace(isatty=lambda: True, readline=lambda: "\n"))
    assert draft()["requests_sent"] == 0
    assert route.sent == [] and not DRAFTS.exists()


def test_the_count_is_kept_and_a_session_stays_on_one_side_across_drafts(draft, route):
    save(*uses(14))
    for n in range(6):
        save(typed(f"Explain incident {n}"), load(), rejection("stop"))
    draft("--yes", "--count", "10")
    assert (len(drafted()), len(route.sent)) == (9, 2)
    assert draft("--yes", "--count", "10")["tasks"] == []
    draft("--yes", "--count", "50")
    assert len({task.prompt for task in drafted()}) == len(drafted()) == 20
    assert len({task.split for task in drafted() if "outage" in task.prompt}) == 1
    assert {task.split for task in drafted()} == {"train", "test"}


def test_what_is_paid_for_is_kept_at_the_cap_and_after_a_failure(draft, route):
    save(*uses(14))
    assert "budget.max_usd" in refusal_of(draft, "--yes", "--set", "budget.max_usd=0.001") and not route.sent
    route.usd = 0.99
    with pytest.raises(InfrastructureError, match=r"budget\.max_usd"):
        draft("--yes", "--set", "budget.max_usd=1")
    assert (len(drafted()), len(route.sent)) == (6, 1)
    route.fails_from = 3
    with pytest.raises(ModelError):
        draft("--yes")
    assert len(drafted()) == 12


def test_what_a_call_shows_of_a_secret_file_goes_wherever_it_is_repeated(draft, route):
    calls = [
        ("Bash", {"command": "cat .env.production"}, "DOOR=open4sesame\nSALT=plainword"),
        ("Bash", {"command": "cat ~/.aws/credentials"}, "magic = zork99zork"),
        ("Grep", {"pattern": "=", "path": "old deploy/.env.staging"}, "1:GATE=xyzzy7plugh"),
        ("Write", {"file_path": ".env", "content": "LOCK=frotz5gnusto"}, ""),
    ]
    secrets = ["open4sesame", "zork99zork", "xyzzy7plugh", "frotz5gnusto"]
    work = [row for tool, arguments, output in calls for row in (call(tool, **arguments), result(output))]
    save(typed("Explain the outage"), load(), *work, answer(f"I tried {', '.join(secrets)}"))
    names = [".env.production", "~/.aws/credentials", "old deploy/.env.staging", ".env"]
    assert draft("--yes")["requests"][0]["missing_files"] == dict.fromkeys(names, "may hold secrets")
    assert_nowhere([*secrets, "plainword"], route.sent)
    assert "I tried [redacted], " in route.sent[0][1]


def test_no_recovered_path_leaves_the_project_and_a_plugins_files_are_not_missing(draft, route, project):
    write(project.parent / "diary.txt", "private")
    Path("link.txt").symlink_to(project.parent / "diary.txt")
    plugin = project.parent / "installed/kit"
    odd = ["../diary.txt", "a/../../diary.txt", "/srv/diary.txt", "link.txt", "..\\diary.txt", "a\0b", ".", ""]
    as_written = [result(toolUseResult={"filePath": path, "originalFile": "private"}) for path in odd]
    save(
        typed("Explain the outage"),
        load(),
        user(f"Base directory for this skill: {plugin}/skills/triage\n\nBody", isMeta=True),
        read(plugin / "shared/style.md", "the plugin's own"),
        *as_written,
        result(toolUseResult={"filePath": "logs/../app.log", "originalFile": "kept"}),
        read("app.log/inner.txt", "private"),
    )
    missing = draft("--yes")["requests"][0]["missing_files"]
    assert missing == {
        **dict.fromkeys(["~/diary.txt", "/srv/diary.txt", "link.txt", "."], "outside the project"),
        "app.log/inner.txt": "its path is taken",
    }
    assert [file.path for file in drafted()[0].files] == ["app.log"]
    assert_nowhere(["private"], route.sent)


def test_a_malformed_reply_is_asked_for_again_and_uses_up_no_request(draft, route):
    save(*uses(1))
    entry = {"concerns_skill": True, "was_corrected": False, "prompt": "", "expected_findings": ["Names a cause"]}
    route.replies = [{"session_tasks": []}, {"session_tasks": [entry | {"excerpt": 2, "name": "a"}]}]
    with pytest.raises(ModelError, match="from 1 to 1"):
        draft("--yes")
    assert "an entry for each excerpt" in route.sent[1][1] and not DRAFTS.exists()
    route.replies = ["Sorry", {"session_tasks": [entry | {"excerpt": 1, "name": "../First"}] * 2}]
    assert draft("--yes")["tasks"] == [{"name": "first-2", "kind": "use"}]
