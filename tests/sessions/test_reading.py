"""What is found in saved sessions, and whose they are."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

from skillopt.agents.claude import session_files
from skillopt.agents.saved_sessions import SavedSessions
from skillopt.core.happenings import UserPrompt
from tests.sessions.rows import answer, attachment, rejection, result, save, slash, typed, user
from tests.support.user_files import refusal_of, write


def found(place=None, project=None):
    sessions = SavedSessions(place, project or Path.cwd())
    happenings = [each for file in sessions.files for each in sessions.read(file, counted=True)]
    counts = {name: number for name, number in asdict(sessions.counts).items() if number}
    return [each.text for each in happenings if isinstance(each, UserPrompt)], counts


def test_only_what_the_user_typed_is_a_prompt():
    notice = "<task-notification>done</task-notification>"
    save(
        typed("one"),
        user("one") | {"type": "api-request-blob"},
        {"type": "last-prompt", "lastPrompt": "one"},
        slash("kit:triage", "two"),
        user("Base directory for this skill: /x\n\nBody", isMeta=True),
        result("output"),
        rejection("use node"),
        user([{"type": "text", "text": "[Request interrupted by user]"}]),
        attachment("queued_command", prompt="three", commandMode="prompt"),
        attachment("queued_command", prompt=notice, commandMode="task-notification"),
        user("A task ended", origin={"kind": "task-notification"}),
        user("<bash-input>ls</bash-input>"),
        user("<command-name>/compact</command-name>"),
        user("<local-command-stdout>ok</local-command-stdout>"),
        user("The summary", isCompactSummary=True),
        user("To a subagent", isSidechain=True),
        typed('<pasted_content id="a">\nfour\n</pasted_content>'),
        user([{"type": "text", "text": "<ide_selection>x</ide_selection>"}, {"type": "text", "text": "five"}]),
    )
    prompts = ["one", "/kit:triage two", "three", "four", "five"]
    assert found() == (prompts, {"sessions": 1, "typed_prompts": 4, "queued_prompts": 1})


def test_odd_lines_are_counted_and_the_rest_is_read(monkeypatch):
    monkeypatch.setattr(session_files, "MAX_LINE_BYTES", 300_000)
    first = b"\xef\xbb\xbf" + json.dumps(typed("first", cwd=str(Path.cwd()))).encode() + b"\r\n"
    unknown = [{"type": "new-kind"}, {"type": ["user"]}, b"[1]\n", user(7), user([7]), user([{"type": "text"}])]
    unreadable = [b"{oops\n", b'{"type": "\xff"}\n', b"[" * 200_000 + b"\n", typed("x" * 700_000)]
    save(first, b"\n", *unknown, *unreadable, typed("half \ud83d"), typed("last", cwd=7), b'{"type": "us')
    counts = {"sessions": 1, "typed_prompts": 3, "unknown_rows": 6, "unreadable_lines": 4, "cut_lines": 1}
    assert found() == (["first", "half ?", "last"], counts)


def test_other_projects_are_not_read(project):
    (project / "clone/.git").mkdir(parents=True)
    for other in (f"{project}-old", project.parent, project / "clone", project / "../blog", "\0"):
        save(typed("theirs"), b"{not even counted\n", typed("later", cwd=str(project)), cwd=other)
    save(
        typed("ours"), typed("left", cwd="/srv"), answer("for the one made elsewhere"), typed("back"), cwd=project / "a"
    )
    counts = {"sessions": 1, "other_sessions": 5, "typed_prompts": 2, "rows_elsewhere": 2}
    assert found() == (["ours", "back"], counts)


def test_the_home_folder_does_not_stand_for_every_project_in_it(project):
    save(typed("in the shop"))
    save(typed("at home"), cwd=project.parent)
    assert found(project=project.parent)[0] == ["at home"]


@pytest.mark.parametrize("levels_up", range(4))
def test_any_level_of_the_clis_folders_may_be_named(levels_up):
    file = save(typed("ours"))
    write(file.with_suffix("") / "subagents/agent-1.jsonl", user("a subagent's", cwd=str(Path.cwd())))
    assert found([file, *file.parents][levels_up])[0] == ["ours"]


def test_the_config_folder_may_be_moved_and_a_miss_says_what_was_looked_for(project, monkeypatch):
    save(typed("ours"))
    moved = (Path.home() / ".claude").rename(Path.home() / "moved")
    assert "no saved sessions at" in refusal_of(found)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(moved))
    assert found()[0] == ["ours"]
    refusal = refusal_of(found, project=Path("/srv/blog"))
    assert all(str(part) in refusal for part in (moved, "/srv/blog", project, "--project-root"))
