"""One version of the CLI for a whole run. Each installed version here is a script in front of the real CLI."""

import os
import uuid
from contextlib import closing
from dataclasses import replace

import pytest

from skillopt.agents.claude.cli import bundled_claude
from skillopt.agents.kinds import prepare_agent
from skillopt.config.settings import Config
from skillopt.core.errors import InputError
from skillopt.measure.keys import agent_key
from skillopt.models.route import ModelError
from skillopt.trial.spec import TrialSpec
from tests.support.model import serving
from tests.support.trial import READY, bundled_version, cli_route, complete, require, wrapper, write


def prepare(**runner):
    return prepare_agent(Config.model_validate({"runner": {"sandbox": "none"} | runner}), [])


class Machine:
    """Installs as the CLI's updater does: a file for each version, and a link on PATH."""

    def __init__(self, folder):
        self.folder, self.link = folder, folder / "bin/claude"
        self.link.parent.mkdir()

    def install(self, version, name=None):
        script = f'echo {version} >> {self.folder}/ran; exec "$REAL" "$@"'
        program = wrapper(self.folder / "versions" / (name or version), script, version)
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(program)
        return program

    @property
    def ran(self):
        return (self.folder / "ran").read_text().split() if (self.folder / "ran").exists() else []

    def trial(self, agent):
        assert agent.arrive() == ""
        with closing(agent.open(self.folder / "runner")) as runner:
            return runner.run(TrialSpec(uuid.uuid4().hex, "Hello.", "greet", None), {}, lambda: False).record


@pytest.fixture
def machine(tmp_path):
    with serving(lambda request: READY if request.schema else "Hi"):
        del os.environ["SKILLOPT_CLAUDE"]
        os.environ["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
        yield Machine(tmp_path)


def test_a_run_keeps_its_cli_through_an_update_and_stops_when_it_is_gone(machine):
    first = machine.install("9.0.1")
    agent, route = prepare(), cli_route()
    machine.install("9.0.2")
    assert (machine.trial(agent).status, agent.program) == ("completed", str(first))
    complete(route)

    machine.install("9.0.10", name="9.0.1")
    record = machine.trial(agent)
    with pytest.raises(ModelError) as caught:
        complete(route)
    assert (record.status, record.reason, caught.value.reason) == ("fatal", "cli_changed", "cli_changed")
    assert "9.0.10" in record.detail
    assert machine.ran == ["9.0.1", "9.0.1"]


def test_an_update_behind_an_unchanged_wrapper_is_noticed(machine):
    inner = machine.install("9.0.1", name="current")
    outer = write(machine.folder, {"outer": f'#!/bin/sh\nexec {inner} "$@"'}) / "outer"
    outer.chmod(0o755)
    agent = prepare(command=str(outer))
    with closing(agent.open(machine.folder / "runner")) as runner:
        machine.install("9.0.2", name="current")
        record = runner.run(TrialSpec(uuid.uuid4().hex, "Hello.", "greet", None), {}, lambda: False).record
    assert record.reason == "cli_changed"


def test_a_resumed_run_finds_the_version_that_it_began_with(machine):
    first = machine.install("9.0.1")
    began = prepare()
    machine.install("9.0.2")
    resumed = prepare().at_version("9.0.1", began.program)
    assert agent_key(resumed, Config()) == agent_key(began, Config()) != agent_key(prepare(), Config())
    assert resumed.cli.argv()[0] == resumed.program == str(first)
    first.unlink()
    assert prepare().at_version("9.0.1", began.program) is None
    assert prepare().at_version(bundled_version(), "/moved/claude").program == bundled_claude()


def test_another_node_uses_its_own_copy_and_keeps_it(machine):
    own = machine.install("9.0.1")
    agent = prepare()
    sent = replace(agent, cli=replace(agent.cli, program="/on/the/driver/claude", stamp=("driver", 1, 1, 1)))
    assert sent.arrive() == ""
    machine.install("9.0.2")
    assert sent.cli.argv()[0] == str(own)
    own.unlink()
    assert "is version 9.0.2, but the driver's is 9.0.1" in sent.arrive()


def test_a_version_managers_link_is_not_followed(machine):
    script = '#!/bin/sh\ncase "$0" in */claude) echo 9.0.1;; *) echo 2026.1.0;; esac'
    manager = write(machine.folder, {"manager": script}) / "manager"
    manager.chmod(0o755)
    machine.link.symlink_to(manager)
    assert (prepare().program, prepare().conditions.version) == (str(machine.link), "9.0.1")


def test_an_old_cli_runs_only_by_choice_and_never_where_it_would_show_the_key(machine):
    old = machine.install("2.1.150")
    assert prepare().program == cli_route().cli.program == bundled_claude()
    os.environ["SKILLOPT_CLAUDE"] = str(old)
    assert prepare().conditions.version == "2.1.150"
    require("builtin")
    with pytest.raises(InputError, match=r"version 2\.1\.150.*hide your credentials"):
        prepare(sandbox="builtin")
