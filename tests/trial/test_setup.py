import json
import shutil

import pytest

from skillopt.agents.claude.cli import find_claude
from skillopt.agents.claude.credentials import credential_env, find_credentials
from skillopt.agents.kinds import prepare_agent
from skillopt.config.settings import Config
from skillopt.core.errors import InputError
from skillopt.core.secrets import redact
from skillopt.measure.keys import agent_key
from tests.support.trial import require, write


def prepare(**runner):
    return prepare_agent(Config.model_validate({"runner": {"sandbox": "none"} | runner}), [])


def program(folder, name, script):
    path = write(folder, {name: f"#!/bin/sh\n{script}\n"}) / name
    path.chmod(0o755)
    return path


@pytest.fixture
def no_credentials(tmp_path, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.setenv("HOME", str(tmp_path))
    return monkeypatch


def test_a_claude_on_path_comes_before_the_bundled_one(tmp_path, monkeypatch):
    installed = program(tmp_path, "claude", "")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "_bundled" in find_claude("claude -p")[0]
    monkeypatch.delenv("SKILLOPT_CLAUDE")
    assert find_claude("claude -p 'a b'") == [str(installed), "-p", "a b"]


@pytest.mark.parametrize(
    ("runner", "message"),
    [
        ({"command": "no-such-agent -p"}, "no-such-agent"),
        ({"command": "claude -p --output-format=json"}, "--output-format"),
        ({"command": "false"}, "gave no version"),
        ({"mounts": ["/no/such/folder"]}, "does not exist"),
        ({"mounts": ["/"]}, "has its own"),
        ({"env": {"NOT_SET": None}}, "NOT_SET, which is not set"),
        ({"env": {"A=B": "1"}}, "not the name of a variable"),
        ({"mcp_config": __file__}, "cannot read"),
    ],
)
def test_settings_that_cannot_work_are_refused(runner, message):
    with pytest.raises(InputError, match=message):
        prepare(**runner)


def test_the_answer_key_cannot_be_mounted(tmp_path):
    with pytest.raises(InputError, match="holds answers"):
        prepare_agent(Config.model_validate({"runner": {"mounts": [tmp_path]}}), [tmp_path])


def test_only_a_list_of_domains_needs_socat(monkeypatch):
    require("bubblewrap")
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **more: None if name == "socat" else which(name, **more))
    assert prepare(sandbox="auto").conditions.sandbox == "bubblewrap"
    with pytest.raises(InputError, match="apt install socat"):
        prepare(sandbox="auto", network=["example.test"])


def test_without_a_working_sandbox_the_fix_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"apt install bubblewrap.*runner\.sandbox: none"):
        prepare(sandbox="auto")
    program(tmp_path, "bwrap", "echo 'setting up uid map: Permission denied' >&2; exit 1")
    with pytest.raises(InputError, match=r"uid map.*user namespaces.*runner\.sandbox: none"):
        prepare(sandbox="auto")


def test_a_denied_inner_sandbox_is_told_from_a_denied_outer_one(tmp_path, monkeypatch):
    require("bubblewrap")
    with pytest.raises(InputError, match=r"no bash.*runner\.env\.PATH, end it with `:\$PATH`"):
        prepare(sandbox="auto", env={"PATH": "~/.local/bin"})
    # Here the kernel denies it, as AppArmor does on Ubuntu.
    program(tmp_path, "bwrap", f'exec {shutil.which("bwrap")} --disable-userns "$@"')
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with pytest.raises(InputError, match=r"bubblewrap works here.*AppArmor profile bwrap-userns-restrict"):
        prepare(sandbox="auto")


def test_the_agents_key_follows_what_can_change_a_result(monkeypatch):
    first = agent_key(prepare(), Config())
    monkeypatch.setenv("ANTHROPIC_API_KEY", "another-dummy-key")
    assert agent_key(prepare(api_base="http://127.0.0.1:1"), Config()) == first
    changed = [prepare(model="haiku"), prepare(max_turns=3), prepare(invoke="force")]
    monkeypatch.delenv("SKILLOPT_SCRIPTED")
    assert len({first, agent_key(prepare(), Config()), *(agent_key(setup, Config()) for setup in changed)}) == 5
    assert "another-dummy-key" not in repr(changed)


@pytest.mark.parametrize(
    ("provider", "env"),
    [
        ("anthropic", {"ANTHROPIC_API_KEY": "dummy"}),
        ("anthropic", {"CLAUDE_CODE_OAUTH_TOKEN": "dummy", "https_proxy": "http://127.0.0.1:1"}),
        ("gateway", {"ANTHROPIC_AUTH_TOKEN": "dummy", "ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}),
        ("vertex", {"CLAUDE_CODE_USE_VERTEX": "1", "CLOUD_ML_REGION": "r", "ANTHROPIC_VERTEX_PROJECT_ID": "p"}),
        ("bedrock", {"CLAUDE_CODE_USE_BEDROCK": "true", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_REGION": "r"}),
        ("foundry", {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_RESOURCE": "r", "AZURE_CLIENT_ID": "c"}),
    ],
)
def test_only_the_chosen_providers_variables_are_taken(no_credentials, provider, env):
    for name, value in ({"AWS_SECRET_ACCESS_KEY": "other", "GITHUB_TOKEN": "other"} | env).items():
        no_credentials.setenv(name, value)
    found = find_credentials()
    assert (found.provider, found.env) == (provider, env)


def test_an_interactive_login_is_not_enough(tmp_path, no_credentials):
    write(tmp_path, {".claude/.credentials.json": "{}"})
    with pytest.raises(InputError, match="claude setup-token"):
        prepare()


def test_a_provider_from_the_users_settings_brings_its_file(tmp_path, no_credentials):
    account = json.dumps(
        {"type": "authorized_user", "refresh_token": "dummy-refresh", "private_key": f"x\n{'K' * 64}\n"}
    )
    settings = json.dumps({"env": {"CLAUDE_CODE_USE_VERTEX": 1}})
    write(tmp_path, {".claude/settings.json": settings, ".config/gcloud/application_default_credentials.json": account})
    found = find_credentials()
    copy = tmp_path / credential_env(found, tmp_path / "private")["GOOGLE_APPLICATION_CREDENTIALS"]
    assert (copy.read_text(), copy.stat().st_mode & 0o777) == (account, 0o600)
    assert redact(f"authorized_user dummy-refresh {'K' * 64}", found) == "authorized_user [redacted] [redacted]"


def test_secrets_within_headers_and_addresses_are_redacted(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "Authorization: Bearer dummy-header-token")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:dummy-password@127.0.0.1:1")
    assert redact("dummy-header-token dummy-password", find_credentials()) == "[redacted] [redacted]"
