"""What a command does when its output has nowhere to go, or holds text that would steer a terminal."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from rich.table import Table
from rich.text import Text

from skillopt.core.console import plain_console
from skillopt.core.text import printable
from tests.support.project import make_project

STEERING = "a\x1b[2J\x1b]0;title\x07\x9b1m\u202eb"
SPELLED_OUT = r"a\x1b[2J\x1b]0;title\x07\u009b1m\u202eb"
COMMAND = """
import os, sys, typer
from skillopt.cli.app import app, main
@app.command()
def work(code: int):
    print("x" * 100_000)
    os.write(2, b"went on\\n")
    raise typer.Exit(code) if code >= 0 else KeyError("a bug")
main()
"""


def work(code, redirection="", **options):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", sys.executable, "-c", COMMAND, "work", "--", str(code)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)


def test_with_a_closed_stdout_the_work_goes_on_and_keeps_its_exit_code():
    reader, writer = os.pipe()
    os.close(reader)
    done = [work(0, ">&-"), work(1, stdout=writer)]
    os.close(writer)
    assert [each.returncode for each in done] == [0, 1]
    assert {each.stderr for each in done} == {"went on\nstdout is closed, so not all of the output was printed.\n"}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_a_full_disk_lost_exits_3():
    done = work(0, ">/dev/full")
    assert done.returncode == 3 and "No space left" in done.stderr and "Traceback" not in done.stderr


def test_a_bug_is_not_taken_for_a_failed_gate():
    done = work(-1, ">/dev/null")
    assert done.returncode == 3 and "a bug" in done.stderr


def test_escape_codes_in_a_tasks_name_are_spelled_out_on_both_streams(tmp_path):
    project = make_project(tmp_path, judged=True)
    (project.skill / "evals/evals.json").write_text(json.dumps([{"name": STEERING, "prompt": "Greet."}]))
    done = project.run("skillopt", "check")
    assert SPELLED_OUT in done.stdout and SPELLED_OUT in done.stderr and "\x1b" not in done.stdout + done.stderr


def test_the_console_spells_them_out_and_keeps_its_own_colours(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    table = Table("task", box=None)
    table.add_row(STEERING)
    for shown in (STEERING, table, Text(STEERING.replace("\x07", ""))):
        plain_console().print(shown, style="bold")
        printed = capsys.readouterr().out
        assert r"a\x1b[2J" in printed and "\x1b[1m" in printed and "\x1b[2J" not in printed and "\x9b" not in printed


def test_json_means_the_same_afterwards():
    value = [STEERING, "\\\x7f"]
    assert json.loads(printable(json.dumps(value, ensure_ascii=False))) == value
