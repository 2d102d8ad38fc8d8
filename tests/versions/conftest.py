import sys
from pathlib import Path

import pytest

from skillopt.cli.app import main
from tests.support.stored_run import ORIGINAL


@pytest.fixture
def skillopt(tmp_path, monkeypatch, capsys):
    """Runs a command in a project that holds the original skill; returns all that it printed."""
    (tmp_path / "project" / "triage").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    Path("triage/SKILL.md").write_text(ORIGINAL)

    def run(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["skillopt", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        printed = "".join(capsys.readouterr())
        assert end.value.code == expect, printed
        return printed

    return run
