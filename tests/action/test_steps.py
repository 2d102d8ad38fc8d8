"""The action's steps that do not run the gate."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.action.job import ROOT, STEPS, Job, step_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the action runs on Linux")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"github": {"event_name": "pull_request_target"}}, "does not run on pull_request_target"),
        ({"github": {"event_name": "push", "base_ref": ""}}, "Set the input base"),
        ({"inputs": {"comment": "yes"}}, "take true or false"),
        ({"inputs": {"name": "a,b"}}, "The input name"),
        ({"env": {"RUNNER_OS": "macOS"}}, "needs a Linux runner"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_installed(tmp_path, given, message):
    job = Job(tmp_path, tmp_path, **given).run()
    assert list(job.codes.values()) == [2, 0] and job.output("exit-code") == "2"
    assert message in job.summary and message in job.log


def test_inputs_become_arguments_word_for_word(tmp_path):
    inputs = {
        "paths": "my skills\r\n\n  --json \n",
        "cases": "*\n$(exit 1)",
        "settings": "a=b c",
        "skip-broken": "true",
    }
    job = Job(tmp_path, tmp_path, inputs)
    job.run_step(step_of("prepare"))
    assert (job.temp / "skillopt" / "arguments").read_text().split("\0") == [
        *("--base=refs/remotes/origin/main", "--skip-broken", "--set=a=b c", "--case=*", "--case=$(exit 1)"),
        *("--", "my skills", "--json", ""),
    ]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("uv") or sys.version_info[:2] != (3, 11), reason="needs uv and Python 3.11")
def test_the_work_tree_has_no_say_in_the_installation(tmp_path):
    """With the real uv, on a checkout that has no dependency to download."""
    checkout, work_tree = tmp_path / "checkout", tmp_path / "work"
    shutil.copytree(ROOT / "action", checkout / "action")
    (checkout / "pyproject.toml").write_text('[project]\nname = "small"\nversion = "1"\nrequires-python = ">=3.11"')
    (checkout / "small.py").touch()
    subprocess.run(["uv", "lock", "--offline", "--python", sys.executable], cwd=checkout, check=True)
    work_tree.mkdir()
    for name, text in {
        "uv.toml": 'required-version = "==0.0.1"',
        "pyproject.toml": "[",
        ".python-version": "2",
    }.items():
        (work_tree / name).write_text(text)
    job = Job(work_tree, tmp_path, github={"action_path": str(checkout)}, env={"UV_OFFLINE": "1"})
    job.values["steps.uv.outputs.uv-path"] = shutil.which("uv")
    job.run_step(step_of("install"))
    assert job.passed, job.log
    subprocess.run([job.temp / "skillopt/venv/bin/python", "-I", "-c", "import small"], check=True)
    assert len(list(work_tree.iterdir())) == 3


@pytest.mark.parametrize(
    ("runner", "limit", "has_profile", "changes"),
    [
        ("github-hosted", "", False, []),
        ("github-hosted", "1", False, ["sysctl"]),
        ("github-hosted", "1", True, ["sysctl", "tee", "apparmor_parser"]),
        ("self-hosted", "1", True, []),
    ],
)
def test_apparmor_is_loosened_only_where_it_must_and_may_be(tmp_path, runner, limit, has_profile, changes):
    """`sudo` only notes what it is asked."""
    sudo = f'case $1 in test) exit {int(not has_profile)};; tee) cat >/dev/null;; esac; echo "$1"'
    for name, script in {"sudo": sudo, "sysctl": f"echo {limit}", "bwrap": "", "socat": ""}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    job = Job(tmp_path, tmp_path, env={"PATH": f"{tmp_path}:{os.defpath}", "RUNNER_ENVIRONMENT": runner})
    job.run_step(step_of("sandbox"))
    assert job.passed and [line for line in job.log.splitlines() if " " not in line] == changes


class Comments(BaseHTTPRequestHandler):
    """GitHub's three calls for the comments of issue 7."""

    def do_GET(self):
        query = parse_qs(urlsplit(self.path).query)
        size, page = int(query["per_page"][0]), int(query["page"][0])
        self.reply("7/comments", self.server.comments[size * (page - 1) : size * page])

    def do_POST(self):
        self.server.comments.append({"id": len(self.server.comments), "user": {"type": "Bot"}} | self.body())
        self.reply("7/comments", {})

    def do_PATCH(self):
        number = int(self.path.rpartition("/")[2])
        self.server.comments[number] |= self.body()
        self.reply(f"comments/{number}", {})

    def body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def reply(self, path, content):
        is_right = urlsplit(self.path).path == f"/repos/our/skills/issues/{path}"
        self.send_response(200 if is_right and self.headers["Authorization"] == "Bearer dummy-github-token" else 403)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


def test_one_comment_is_kept_up_to_date(tmp_path):
    def comment(summary, touched="", **github):
        job = Job(tmp_path, tmp_path, github={"api_url": f"http://127.0.0.1:{server.server_port}"} | github)
        job.values |= {"steps.prepare.outputs.results": str(tmp_path), "steps.plan.outputs.touched": touched}
        (tmp_path / "summary.md").write_text(summary)
        job.run_step(STEPS[-1])
        assert job.passed, job.log
        return job.log, [each["body"] for each in server.comments[100:]]

    quoted = "<!-- SkillOpt gate: skillopt -->\nA person wrote this."
    with HTTPServer(("127.0.0.1", 0), Comments) as server:
        server.comments = [{"id": number, "user": {"type": "User"}, "body": quoted} for number in range(100)]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        assert comment("Nothing to run", touched="false") == ("", [])
        _, (first,) = comment("Regressed " * 10_000)
        _, (second,) = comment("Nothing to run", touched="false")
        warning, _ = comment("Passed", token="without-permission")
        server.shutdown()
    assert "Regressed" in first and len(first) < 65_536
    assert "Nothing to run" in second and second.endswith("(https://github.example/our/skills/actions/runs/1)")
    assert {each["body"] for each in server.comments[:100]} == {quoted}
    assert warning.startswith("::warning") and "pull-requests: write" in warning
