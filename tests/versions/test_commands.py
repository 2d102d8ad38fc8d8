"""history, diff, apply and rollback, on stores filled by hand."""

import contextlib
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from skillopt.store.store import Store
from tests.support.stored_run import FINALIST, LOSER, ORIGINAL, finish_run, start_run, version_id

SKILL = Path("triage/SKILL.md")
MINE = FINALIST + "\nMy own note.\n"


def optimized(run_id="run1", folder="triage", original=ORIGINAL, record=None, **result):
    with Store(Path(".skillopt")) as store:
        fields = {"store_root": str(store.root), "skill_name": Path(folder).name} | (record or {})
        run = start_run(store, run_id, skill_dir=Path(folder).resolve(), original=original, **fields)
        finish_run(store, run, **result)


def test_history_lists_every_version_with_scores_and_hypotheses(skillopt):
    optimized()
    found = json.loads(skillopt("history", "--json"))
    assert found["current"] == version_id(ORIGINAL)
    assert [(each["id"], each["status"], each["score"]) for each in found["versions"]] == [
        (version_id(ORIGINAL), "original", 0.4),
        (version_id(LOSER), "rejected", 0.3),
        (version_id(FINALIST), "finalist", 0.9),
    ]
    assert found["versions"][2]["verdict"]["gain"] == 0.5
    assert found["versions"][2]["hypotheses"][0]["edit"]["hypothesis"] == "Dating it lifts correctness."
    printed = skillopt("history")
    for expected in (f"* {version_id(ORIGINAL)}", "score 0.90 in 2 runs", "Dating it lifts", "+0.50", "scripted"):
        assert expected in printed


def test_history_prints_markup_and_escape_sequences_as_text(skillopt):
    optimized(hypothesis="[red]a[/blue] \x1b[2J")
    assert r"[red]a[/blue] \x1b[2J" in skillopt("history")


@pytest.mark.parametrize(
    ("arguments", "before", "after"),
    [
        ([], ORIGINAL, FINALIST),
        ([version_id(LOSER)[:4].upper()], ORIGINAL, LOSER),
        (["triage", version_id(FINALIST), version_id(LOSER)[:4]], FINALIST, LOSER),
        (["finalist", "current"], FINALIST, MINE),
    ],
    ids=["default", "one", "two", "words"],
)
def test_diff_compares_any_two(skillopt, arguments, before, after):
    optimized()
    SKILL.write_text(MINE)
    header = f"--- a/SKILL.md\t{version_id(before)}\n+++ b/SKILL.md\t{version_id(after)}\n@@"
    assert skillopt("diff", *arguments).startswith(header)


ODD = "\ufeff" + ORIGINAL.replace("\n", "\r\n") + "a\x0cb\u2028磁盘 and no last newline"


def test_git_can_apply_the_diff(skillopt):
    SKILL.write_bytes(ODD.encode())
    optimized(original=ODD, finalist=ODD + "!")
    subprocess.run(["git", "apply"], input=skillopt("diff").encode(), cwd="triage", check=True)
    assert SKILL.read_bytes() == f"{ODD}!".encode()


def test_apply_then_rollback_restores_bytes_and_mode_through_a_link(skillopt):
    real = Path("dotfiles.md").resolve()
    real.write_bytes(ODD.encode())
    real.chmod(0o440)
    SKILL.unlink()
    SKILL.symlink_to(real)
    optimized(original=ODD, finalist=ODD + "!", scope="held_out", summary="Better on 4 unseen tasks.")

    printed = skillopt("apply")
    assert "Better on 4 unseen tasks." in printed
    assert (real.read_bytes(), real.stat().st_mode & 0o777, SKILL.is_symlink()) == (f"{ODD}!".encode(), 0o440, True)
    assert "already" in skillopt("apply")
    skillopt("rollback")
    assert (real.read_bytes(), real.stat().st_mode & 0o777, SKILL.is_symlink()) == (ODD.encode(), 0o440, True)
    assert "Nothing is left to undo" in skillopt("rollback", expect=2)


@pytest.mark.parametrize(
    ("outcome", "arguments", "text"),
    [("inconclusive", [], FINALIST), ("regressed", [], FINALIST), ("improved", [version_id(LOSER)], LOSER)],
    ids=["inconclusive", "regressed", "never tested"],
)
def test_an_unproven_version_needs_force(skillopt, outcome, arguments, text):
    optimized(outcome=outcome)
    refusal = skillopt("apply", *arguments, expect=1)
    assert "unproven" in refusal
    assert "--force" in refusal
    assert SKILL.read_text() == ORIGINAL
    assert "Forced: Version" in skillopt("apply", *arguments, "--force")
    assert SKILL.read_text() == text


def test_a_later_verdict_on_the_same_text_counts(skillopt):
    optimized()
    optimized("run2", outcome="regressed")
    assert "regressed" in skillopt("apply", version_id(FINALIST), expect=1)


def test_a_run_that_found_nothing_has_nothing_to_apply(skillopt):
    optimized(finalist=ORIGINAL, outcome="inconclusive")
    assert "nothing better" in skillopt("apply", "--force", expect=1)
    assert "No difference" in skillopt("diff")


def test_a_changed_skill_needs_force_and_the_change_is_kept(skillopt):
    optimized()
    SKILL.write_text(MINE)
    assert "has changed since run run1 (SKILL.md)" in skillopt("apply", expect=1)
    assert SKILL.read_text() == MINE
    assert f"kept as version {version_id(MINE)}" in skillopt("apply", "--force")
    skillopt("rollback")
    assert SKILL.read_text() == MINE


def test_a_changed_reference_file_is_named(skillopt):
    optimized(record={"skill_files": {"notes.md": hashlib.sha256(b"old").hexdigest()}})
    Path("triage/notes.md").write_text("new")
    assert "(notes.md)" in skillopt("apply", expect=1)
    Path("triage/notes.md").write_text("old")
    skillopt("apply")


def test_rollback_keeps_later_edits_even_if_the_project_moves(skillopt, monkeypatch, tmp_path):
    optimized()
    skillopt("apply")
    SKILL.write_text(MINE)
    assert f"Your own edits are kept as version {version_id(MINE)}" in skillopt("rollback")
    assert SKILL.read_text() == ORIGINAL
    monkeypatch.chdir(shutil.move(Path.cwd(), tmp_path / "moved"))
    assert f"{version_id(MINE)}  own edit" in skillopt("history")
    skillopt("rollback", version_id(MINE))
    assert SKILL.read_text() == MINE


def test_rollback_walks_back_one_change_at_a_time(skillopt):
    optimized()
    skillopt("apply")
    optimized("run2", original=FINALIST, finalist=MINE)
    skillopt("apply")
    skillopt("rollback", version_id(LOSER))
    for expected in (MINE, FINALIST, ORIGINAL):
        skillopt("rollback")
        assert SKILL.read_text() == expected


def test_a_failed_write_leaves_the_skill_as_it_was(skillopt, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    optimized()
    monkeypatch.setattr(os, "fsync", full_disk)
    assert "No space left" in skillopt("apply", expect=2)
    assert [(path, path.read_text()) for path in SKILL.parent.iterdir()] == [(SKILL, ORIGINAL)]


@pytest.mark.parametrize("other", ["review", "team/triage"])
def test_several_skills_in_one_store_are_kept_apart(skillopt, other):
    Path(other).mkdir(parents=True)
    Path(other, "SKILL.md").write_text(ORIGINAL)
    optimized()
    optimized("run2", other, finalist=MINE)
    skillopt("apply")
    skillopt("apply", "triage")
    assert (SKILL.read_text(), Path(other, "SKILL.md").read_text()) == (FINALIST, MINE)
    skillopt("rollback")
    assert (SKILL.read_text(), Path(other, "SKILL.md").read_text()) == (ORIGINAL, MINE)


def test_a_copied_project_changes_its_own_skill(skillopt, tmp_path):
    optimized()
    with contextlib.chdir(shutil.copytree(Path.cwd(), tmp_path / "copy")):
        skillopt("apply")
        assert SKILL.read_text() == FINALIST
    assert SKILL.read_text() == ORIGINAL


def test_a_run_from_another_machine_asks_for_the_folder(skillopt):
    optimized(folder="/elsewhere/triage")
    assert "+2. Find the first error." in skillopt("diff")
    assert "Add its folder" in skillopt("apply", expect=2)
    skillopt("apply", "triage")
    assert SKILL.read_text() == FINALIST
    skillopt("rollback")
    assert SKILL.read_text() == ORIGINAL


def test_a_submitted_jobs_copy_of_the_skill_is_not_the_target(skillopt, tmp_path):
    upload = shutil.copytree("triage", tmp_path / "_ray_pkg_12ab" / "triage")
    optimized(folder=upload)
    skillopt("apply")
    assert (SKILL.read_text(), (upload / "SKILL.md").read_text()) == (FINALIST, ORIGINAL)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["history", "--store", "nowhere"], "no store here"),
        (["history", "."], "has no SKILL.md"),
        (["history", "other"], "holds no run of other, only of triage"),
        (["diff", "0000"], "No version starts with '0000'"),
        (["diff", "trage"], "neither a skill's folder, a file nor a version"),
        (["apply", "original", "finalist"], "Too many arguments"),
        (["report", "zz"], "No run starts with 'zz'"),
        (["report", "run"], "could be any of the runs run1, run2"),
        (["report", "--out", "triage/SKILL.md"], "cannot be written"),
    ],
)
def test_bad_input_names_the_cause(skillopt, arguments, message):
    optimized()
    optimized("run2")
    shutil.copytree("triage", "other")
    assert message in skillopt(*arguments, expect=2)
    assert SKILL.read_text() == ORIGINAL
