"""diff, apply and rollback of a finalist that changes a reference and a script and creates a file."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from skillopt.core.artifact import Artifact
from skillopt.store.store import Store
from skillopt.store.transfer import copy_run
from skillopt.workflows.inputs import load_inputs
from skillopt.workflows.versions.records import KeptText
from tests.support.stored_run import FINALIST, ORIGINAL, finish_run, start_run_on
from tests.support.user_files import write

FOLDER = Path("triage")
FILES = {
    "references/logs.md": (b"\xef\xbb\xbfLogs are in /var.\r\nno last line end", 0o440),
    "references/teams.md": (b"Storage owns the database.\n", 0o644),
    "scripts/scan.sh": (b"#!/bin/sh\ngrep WARN\n", 0o750),
    "logo.png": (b"\x89PNG\0", 0o600),
}
CHANGES = {
    "references/logs.md": "\ufeffLogs are in /srv.\r\nno last line end",
    "scripts/scan.sh": "#!/bin/sh\ngrep ERROR\n",
    "guides/deep/order.md": "First things first.\n",
}
KILLED_APPLY = """
import os, pathlib, signal, sys
from skillopt.cli.app import main
name, left = sys.argv[1], int(sys.argv[2])
real = getattr(os, name)
def dying(*arguments, **options):
    global left
    if (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments, **options)
setattr(os, name, dying)
sys.argv = ["skillopt", sys.argv[3]]
main()
"""


def tree(folder=FOLDER):
    return {
        path.relative_to(folder).as_posix(): (path.is_dir() or path.read_bytes(), path.stat().st_mode)
        for path in folder.rglob("*")
    }


@pytest.fixture
def before(skillopt):
    for path, (data, mode) in FILES.items():
        write(FOLDER / path, data).chmod(mode)
    write(FOLDER / "evals/evals.json", [{"prompt": "Why is it down?"}])
    with Store(Path(".skillopt")) as store:
        run = start_run_on(store, load_inputs(FOLDER, overrides=["skillopt.edit=*.md, scripts/*"]))
        finish_run(store, run, files=CHANGES)
    return tree()


def assert_is_the_finalist(before):
    now = tree()
    expected = {path: data for path, (data, _) in before.items()} | {"guides": True, "guides/deep": True}
    expected |= {path: text.encode() for path, text in (CHANGES | {"SKILL.md": FINALIST}).items()}
    assert {path: data for path, (data, _) in now.items()} == expected
    assert all(now[path][1] == mode for path, (_, mode) in before.items())


def test_apply_then_rollback_restores_every_byte_and_mode(skillopt, before):
    assert "references/logs.md" in skillopt("apply")
    assert_is_the_finalist(before)
    history = json.loads(skillopt("history", "--json"))
    finalist = next(version for version in history["versions"] if version["status"] == "finalist")
    assert (history["current"], finalist["files"]) == (finalist["id"], ["SKILL.md", *CHANGES])
    assert "already" in skillopt("apply")
    skillopt("rollback")
    assert tree() == before


def test_any_version_can_be_restored_by_name(skillopt, before):
    skillopt("apply")
    skillopt("rollback", "original")
    assert tree() == before
    skillopt("rollback")
    assert_is_the_finalist(before)


def test_git_can_apply_the_diff_of_all_files(skillopt, before):
    copy = shutil.copytree(FOLDER, Path("copy"))
    subprocess.run(["git", "apply"], input=skillopt("diff").encode(), cwd=copy, check=True)
    assert {path: (copy / path).read_bytes().decode() for path in CHANGES} == CHANGES
    assert (copy / "SKILL.md").read_text() == FINALIST


def test_the_report_shows_each_file(skillopt, before):
    skillopt("report", "--out", "page.html")
    page = Path("page.html").read_text()
    assert all(f"<b>{path}</b>" in page for path in CHANGES)
    assert "(created)" in page and "grep ERROR" in page and "teams.md" not in page


@pytest.mark.parametrize("path", ["references/teams.md", "references/new.md", "logo.png", "guides/deep/order.md"])
def test_a_change_to_any_file_makes_the_verdict_one_about_other_files(skillopt, before, path):
    write(FOLDER / path, "Mine.")
    mine = tree()
    assert f"({path})" in skillopt("apply", expect=1)
    skillopt("apply", "--force")
    skillopt("rollback")
    assert tree() == mine


def test_a_stray_file_is_no_change(skillopt, before):
    write(FOLDER / "change.patch", skillopt("diff"))
    write(FOLDER / "evals/notes.md", "On the answers.")
    assert "Forced" not in skillopt("apply")


def test_rollback_leaves_the_files_that_apply_did_not_touch(skillopt, before):
    skillopt("apply")
    write(FOLDER / "references/teams.md", "Mine.")
    write(FOLDER / "guides/mine.txt", "Mine too.")
    assert "Your own edits" not in skillopt("rollback")
    assert (FOLDER / "SKILL.md").read_text() == ORIGINAL
    assert [(FOLDER / path).read_text() for path in ("references/teams.md", "guides/mine.txt")] == [
        "Mine.",
        "Mine too.",
    ]


@pytest.mark.parametrize(("call", "succeeding"), [("fsync", 0), ("fsync", 3), ("replace", 1), ("replace", 3)])
def test_an_error_at_any_file_changes_none(skillopt, before, monkeypatch, call, succeeding):
    real, calls = getattr(os, call), []

    def failing_once(*arguments):
        calls.append(arguments)
        if len(calls) == succeeding + 1:
            raise OSError(28, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(os, call, failing_once)
    assert "No space left" in skillopt("apply", expect=2)
    assert tree() == before
    assert "Nothing is left to undo" in skillopt("rollback", expect=2)


def kill_apply(call, after, command="apply"):
    assert subprocess.run([sys.executable, "-c", KILLED_APPLY, call, str(after), command]).returncode == -signal.SIGKILL


@pytest.mark.parametrize(
    ("call", "after", "command"),
    [("fsync", 1, ["history"]), ("replace", 0, ["check", "triage"]), ("replace", 3, ["eval", "triage", "--dry-run"])],
)
def test_the_next_command_completes_an_apply_that_was_killed(skillopt, before, call, after, command):
    kill_apply(call, after)
    assert (FOLDER / "SKILL.md").read_text() == ORIGINAL
    assert "interrupted change is now complete" in skillopt(*command)
    assert_is_the_finalist(before)
    assert "interrupted" not in skillopt("rollback")
    assert tree() == before


def test_a_file_edited_after_the_kill_is_not_overwritten(skillopt, before):
    kill_apply("replace", 1)
    write(FOLDER / "SKILL.md", "Mine.")
    assert "apart from SKILL.md" in skillopt("history")
    assert (FOLDER / "SKILL.md").read_text() == "Mine."
    assert not list(FOLDER.rglob(".skillopt*"))


def test_the_file_that_was_tuned_is_the_one_replaced(skillopt):
    write(FOLDER / "draft.md", draft := ORIGINAL + "A draft.\n")
    write(FOLDER / "evals/evals.json", [{"prompt": "Why is it down?"}])
    with Store(Path(".skillopt")) as store:
        finish_run(store, start_run_on(store, load_inputs(FOLDER / "draft.md")))
    assert skillopt("diff").startswith("--- a/draft.md")
    assert "but none on" in skillopt("apply", "triage", "--force", expect=2)
    skillopt("apply")
    assert [(FOLDER / name).read_text() for name in ("SKILL.md", "draft.md")] == [ORIGINAL, FINALIST]
    skillopt("rollback")
    assert (FOLDER / "draft.md").read_text() == draft


def test_a_fetched_run_brings_its_files(skillopt, before):
    with Store(Path(".skillopt")) as source, Store(Path("fetched")) as target:
        copy_run(source, target, "run1")
    assert skillopt("diff", "--store", "fetched") == skillopt("diff")


def kept_as(printed):
    return re.search(r"kept as version (\w+)", printed)[1]


def test_own_edits_to_any_file_can_be_seen_and_brought_back(skillopt, before):
    skillopt("apply")
    write(FOLDER / "SKILL.md", "Mine.\n")
    write(FOLDER / "references/teams.md", "Mine too.\n")
    mine = tree()
    assert "+Mine too." in skillopt("diff", "finalist", "current")
    printed = skillopt("rollback")
    assert "not as in that version: references/teams.md" in printed
    write(FOLDER / "references/teams.md", "Mine again.\n")
    skillopt("rollback", kept_as(printed))
    assert tree() == mine


def test_force_says_beforehand_which_of_your_files_it_changes(skillopt, before):
    write(FOLDER / "references/teams.md", "Mine.")
    assert re.search(r"in place of your own edits.*references/teams.md", skillopt("apply", expect=1))


def test_a_file_of_yours_at_a_path_that_we_once_created_is_not_removed(skillopt, before):
    skillopt("apply")
    skillopt("rollback")
    mine = write(FOLDER / "guides/deep/order.md", "Mine.")
    assert "guides/deep/order.md" in skillopt("rollback", "original")
    assert mine.read_text() == "Mine."


def test_nothing_is_written_through_a_link_that_now_leads_outside(skillopt, before):
    skillopt("apply")
    (FOLDER / "references/logs.md").unlink()
    (FOLDER / "references/logs.md").symlink_to(shared := write("shared.md", "Shared.").resolve())
    assert "leads out of its folder" in skillopt("rollback", expect=2)
    assert (shared.read_text(), (FOLDER / "SKILL.md").read_text()) == ("Shared.", FINALIST)


def test_a_huge_stray_file_does_not_block_a_rollback(skillopt, before):
    skillopt("apply")
    os.truncate(write(FOLDER / "run.log", ""), 600_000_000)
    skillopt("rollback")
    (FOLDER / "run.log").unlink()
    assert tree() == before


def test_repeating_a_killed_rollback_undoes_one_change(skillopt, before):
    skillopt("apply")
    skillopt("rollback", "original")
    kill_apply("replace", 1, "rollback")
    skillopt("rollback")
    assert_is_the_finalist(before)


def run_on_instructions(path, run_id, **result):
    with Store(Path(".skillopt")) as store:
        inputs = load_inputs(Path(path), evals=write("evals.json", [{"prompt": "Add a test."}]))
        finish_run(store, start_run_on(store, inputs, run_id), **result)


def test_an_edited_file_that_is_no_longer_imported_is_kept_too(skillopt):
    style = write("style.md", "Tabs.")
    run_on_instructions(
        write("CLAUDE.md", "@style.md"), "run1", finalist="See @style.md", files={"style.md": "Spaces."}
    )
    skillopt("apply")
    write("CLAUDE.md", "No import.")
    write(style, "Mine.")
    skillopt("rollback", kept_as(skillopt("rollback")))
    assert style.read_text() == "Mine."


def test_two_files_named_claude_md_have_a_history_each(skillopt):
    root, api = write("CLAUDE.md", "Root rules."), write("api/CLAUDE.md", "API rules.")
    run_on_instructions(root, "run1", finalist="Better root rules.")
    assert "but none on" in skillopt("rollback", api, "original", expect=2)
    run_on_instructions(api, "run2", finalist="Better API rules.")
    api.parent.rename("service")
    skillopt("apply", root)
    skillopt("apply", "service/CLAUDE.md")
    assert (root.read_text(), Path("service/CLAUDE.md").read_text()) == ("Better root rules.", "Better API rules.")


def test_an_id_that_format_1_gave_to_own_edits_outlives_a_run_on_them(skillopt, before):
    with Store(Path(".skillopt")) as store:
        store.put("key", KeptText(path="triage/SKILL.md", text=ORIGINAL, kept_at=0))
    skillopt("apply")
    skillopt("rollback", Artifact("triage", ORIGINAL).id)
    assert tree() == before
