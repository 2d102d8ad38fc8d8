"""Usage limits, allowances and updates, with the real commands, Ray and the real CLI against a scripted model."""

import time
from datetime import datetime
from pathlib import Path

import pytest

from skillopt.agents.claude.cli import bundled_claude
from skillopt.demo.server import ModelServer, Step
from tests.support.limits import SUBSCRIPTION, usage_limit
from tests.support.project import make_project, script

pytestmark = pytest.mark.slow


def test_a_usage_limit_exits_3_with_the_reset_time_and_wait_sits_it_out(tmp_path):
    def limited_for_the_second_task(request):
        return usage_limit(resets_at) if "number 1" in request.text and time.time() < resets_at else script(request)

    def limited_once(request):
        server.script = script
        return usage_limit(time.time() + 2)

    resets_at = time.time() + 7200
    with ModelServer(limited_for_the_second_task) as server:
        project = make_project(tmp_path, server, settings={"optimization": {"runs_per_task": 1}})
        project.env |= SUBSCRIPTION
        stopped = project.run("skillopt", "eval", expect=3)
        assert f"It resets at {datetime.fromtimestamp(resets_at):%Y-%m-%d %H:%M}" in stopped.stderr
        assert sum("number 1" in request.text for request in server.requests) == 1

        server.script = limited_once
        result = project.json("skillopt", "eval", "--wait")
    assert result["trials"] == {"total": 2, "executed": 1, "reused": 1, "skipped": 0}


def test_an_agent_that_spends_its_allowance_is_named_with_the_fix(tmp_path):
    def dear_first_task(request):
        return Step(tool="Glob", input={"pattern": "*"}, input_tokens=100_000) if "number 0" in request.text else "Hi"

    with ModelServer(dear_first_task) as server:
        settings = {"optimization": {"runs_per_task": 1}, "budget": {"trial_usd": 0.1}}
        project = make_project(tmp_path, server, settings=settings)
        printed, result = project.run("skillopt", "eval").stdout, project.json("skillopt", "eval")
    [failure] = result["failures"]
    assert (failure["status"], failure["reason"], failure["trials"]) == ("agent_failed", "trial_budget", 1)
    assert "Raise budget.trial_usd" in failure["detail"] and failure["detail"] in printed


def test_a_run_keeps_its_cli_through_an_update_or_says_what_losing_it_costs(tmp_path):
    def install(version):
        program = tmp_path / "versions" / version
        program.parent.mkdir(exist_ok=True)
        tell_version = f'case "$*" in *--version) exec echo {version};; esac'
        program.write_text(f'#!/bin/sh\n{tell_version}\nexec {bundled_claude()} "$@"\n')
        program.chmod(0o755)
        link.unlink(missing_ok=True)
        link.symlink_to(program)
        return program

    def refuses_the_second_task(request):
        return Step("revoked", status=401) if "number 1" in request.text else script(request)

    link = tmp_path / "claude"
    with ModelServer(refuses_the_second_task) as server:
        settings = {"optimization": {"runs_per_task": 1}, "farm": {"slots": 1}}
        settings["runner"] = {"mounts": [str(Path(bundled_claude()).parent)]}
        project = make_project(tmp_path / "project", server, settings=settings)
        project.env["SKILLOPT_CLAUDE"] = str(link)
        old = install("9.0.1")
        project.run("skillopt", "eval", expect=3)
        server.script = script

        install("9.0.2")
        kept = project.json("skillopt", "eval")
        assert (kept["cli_version"], kept["trials"]["reused"], kept["warnings"]) == ("9.0.1", 1, [])

        old.unlink()
        anew = project.json("skillopt", "eval")
    assert (anew["cli_version"], anew["trials"]["reused"]) == ("9.0.2", 0)
    assert f"its 2 trials (${kept['cost_usd']:.4f}) cannot be reused" in anew["warnings"][0]
    assert len(anew["resolved_models"]["agent"]) == 1
