import shutil
import subprocess
import sys

from skillopt.farm.scratch import PREFIX, Scratch
from tests.support.project import wait_until


def test_a_shared_folder_goes_with_its_last_user(tmp_path):
    first, second = Scratch(tmp_path, "node"), Scratch(tmp_path, "node")
    (first.path / "bundle").write_text("kept")
    first.release()
    assert (second.path / "bundle").read_text() == "kept"
    second.release()
    assert not list(tmp_path.iterdir())


def test_only_the_owner_can_look_inside(tmp_path):
    assert Scratch(tmp_path, "node").path.stat().st_mode & 0o777 == 0o700


def test_the_folder_of_a_process_goes_when_its_whole_group_is_killed(tmp_path):
    program = (
        "import os, pathlib, sys; from skillopt.farm.scratch import Scratch;"
        "scratch = Scratch(pathlib.Path(sys.argv[1]), 'killed'); (scratch.path / 'locked/inner').mkdir(parents=True);"
        "(scratch.path / 'locked').chmod(0); os.killpg(0, 9)"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path], start_new_session=True).returncode == -9
    wait_until(lambda: not list(tmp_path.iterdir()), "the folder to go", seconds=60)


def test_a_sweep_removes_what_nobody_holds_and_nothing_else(tmp_path):
    (tmp_path / f"{PREFIX}before-a-reboot" / "inner").mkdir(parents=True)
    (tmp_path / "other" / "file").mkdir(parents=True)
    (tmp_path / f"{PREFIX}link").symlink_to(tmp_path / "other")
    living, sweeper = Scratch(tmp_path, "living"), Scratch(tmp_path, "sweeper")

    sweeper.sweep()

    kept = {living.path, sweeper.path, tmp_path / "other", tmp_path / f"{PREFIX}link"}
    wait_until(lambda: set(tmp_path.iterdir()) == kept, "the sweep", seconds=60)
    assert (tmp_path / "other" / "file").exists()


def test_nothing_waits_for_a_removal_that_takes_long(tmp_path, monkeypatch):
    slow_rm, gate, parent = tmp_path / "rm", tmp_path / "gate", tmp_path / "tmp"
    slow_rm.write_text(f'#!/bin/sh\nwhile [ -e "{gate}" ]; do sleep 0.05; done; exec {shutil.which("rm")} "$@"\n')
    slow_rm.chmod(0o755)
    gate.touch()
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr("skillopt.farm.scratch._RELEASE_WAIT_S", 0.01)
    old = parent / f"{PREFIX}node"
    (old / "copy").mkdir(parents=True)
    try:
        sweeper = Scratch(parent, "next")
        sweeper.sweep()
        wait_until(lambda: not old.exists(), "the removal to begin", seconds=60)
        namesake = Scratch(parent, "node")
        assert not list(namesake.path.iterdir()) and list(parent.glob("*/copy"))
        sweeper.release()
        namesake.release()
    finally:
        gate.unlink()
    wait_until(lambda: not list(parent.iterdir()), "all to go", seconds=60)
