"""Where a key goes when the shell and the CLI's settings both have a say."""

import json
import os
import subprocess

import pytest

from skillopt.agents.claude import user_settings
from skillopt.agents.claude.cli import QUIET_ENV, bundled_claude
from skillopt.agents.claude.credentials import find_credentials
from skillopt.core.errors import InputError
from skillopt.demo.server import ModelServer
from tests.support.trial import READY, cli_route, complete, write

GATEWAY = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}
PROXY = {"HTTPS_PROXY": "http://127.0.0.1:2"}
PERSONAL, PROJECT = "home/.claude/settings.json", "project/.claude/settings.local.json"


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """Writes an `env` block. The shell has a key and no address."""
    for name in ("ANTHROPIC_BASE_URL", "SKILLOPT_SCRIPTED"):
        monkeypatch.delenv(name)
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(user_settings, "MANAGED", tmp_path / "managed")
    return lambda env, path=PERSONAL: write(tmp_path, {path: json.dumps({"env": env})})


def test_a_call_goes_where_the_users_own_cli_goes(settings, monkeypatch):
    with (
        ModelServer(lambda _: READY) as in_shell,
        ModelServer(lambda request: READY if request.schema else "Hi") as gateway,
    ):
        monkeypatch.setenv("ANTHROPIC_BASE_URL", in_shell.url)
        settings({"ANTHROPIC_BASE_URL": gateway.url, "ANTHROPIC_API_KEY": "dummy-from-settings"})
        subprocess.run([bundled_claude(), "-p"], input=b"Hi", env=os.environ | QUIET_ENV, capture_output=True)
        complete(cli_route())
    assert in_shell.count == 0
    assert [request.headers["x-api-key"] for request in gateway.requests] == ["dummy-from-settings"] * 2


@pytest.mark.parametrize("path", [PERSONAL, "home/.claude.json", "managed/managed-settings.json"])
@pytest.mark.parametrize(
    ("env", "provider"), [(GATEWAY, "gateway"), (PROXY, "anthropic"), ({"CLAUDE_CODE_USE_BEDROCK": "1"}, "bedrock")]
)
def test_settings_apply_beside_a_key_in_the_shell(settings, path, env, provider):
    settings(env, path)
    found = find_credentials()
    assert (found.provider, "ANTHROPIC_API_KEY" in found.env) == (provider, provider != "bedrock")
    assert env.items() <= found.env.items()


def test_foundry_gets_its_own_key_and_no_other(settings):
    with ModelServer(lambda _: READY) as foundry:
        own = {"ANTHROPIC_FOUNDRY_BASE_URL": foundry.url, "ANTHROPIC_FOUNDRY_API_KEY": "dummy-foundry"}
        settings({"CLAUDE_CODE_USE_FOUNDRY": "1", **own})
        route = cli_route()
        assert route.credentials.env == {"CLAUDE_CODE_USE_FOUNDRY": "1", **own}
        complete(route)
    assert foundry.requests[0].headers["x-api-key"] == "dummy-foundry"


def test_a_provider_that_trials_cannot_use_is_refused(settings):
    settings({"CLAUDE_CODE_USE_ANTHROPIC_AWS": "1"})
    with pytest.raises(InputError, match="CLAUDE_CODE_USE_ANTHROPIC_AWS is set"):
        find_credentials()


@pytest.mark.parametrize("env", [GATEWAY, PROXY, {"CLAUDE_CODE_USE_BEDROCK": "1"}])
def test_a_projects_settings_are_neither_followed_nor_passed_over(settings, env):
    settings(env, PROJECT)
    with pytest.raises(InputError, match=f"set {next(iter(env))}, and a project's settings"):
        find_credentials()
    settings(env)
    assert env.items() <= find_credentials().env.items()


def test_an_api_base_gets_the_shells_key_and_only_the_settings_proxy(settings):
    settings({"ANTHROPIC_AUTH_TOKEN": "dummy-for-another-gateway", **GATEWAY, **PROXY})
    shell = {"ANTHROPIC_API_KEY": os.environ["ANTHROPIC_API_KEY"], "ANTHROPIC_BASE_URL": "http://127.0.0.1:3"}
    assert find_credentials("http://127.0.0.1:3").env == shell | PROXY


def test_a_rehearsal_stays_with_the_scripted_model(settings, monkeypatch):
    settings(GATEWAY)
    monkeypatch.setenv("SKILLOPT_SCRIPTED", "1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:3")
    assert find_credentials().env["ANTHROPIC_BASE_URL"] == "http://127.0.0.1:3"
