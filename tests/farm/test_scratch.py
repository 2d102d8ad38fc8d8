import subprocess
import sys

from skillopt.farm.scratch import PREFIX, Scratch


def test_a_shared_folder_goes_with_its_last_user(tmp_path):
    first, second = Scratch(tmp_path, "node"), Scratch(tmp_path, "node")
    (first.path / "bundle").write_text("kept")
    first.release()
    assert (second.path / "bundle").read_text() == "kept"
    second.release()
    assert not list(tmp_path.iterdir())


def test_only_the_owner_can_look_inside(tmp_path):
    assert Scratch(tmp_path, "node").path.stat().st_mode & 0o777 == 0o700


def test_a_sweep_removes_what_a_killed_process_left_and_nothing_else(tmp_path):
    killed = (
        "import os, pathlib, sys; from skillopt.farm.scratch import Scratch;"
        "folder = Scratch(pathlib.Path(sys.argv[1]), 'killed').path / 'locked';"
        "(folder / 'inner').mkdir(parents=True); folder.chmod(0); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path], check=False)
    assert (tmp_path / f"{PREFIX}killed").is_dir()
    (tmp_path / "other" / "file").mkdir(parents=True)
    (tmp_path / f"{PREFIX}link").symlink_to(tmp_path / "other")
    living, sweeper = Scratch(tmp_path, "living"), Scratch(tmp_path, "sweeper")

    sweeper.sweep()

    assert set(tmp_path.iterdir()) == {living.path, sweeper.path, tmp_path / "other", tmp_path / f"{PREFIX}link"}
    assert (tmp_path / "other" / "file").exists()
