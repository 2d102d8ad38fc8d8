"""A change cannot loosen the sandbox, raise the cap or bring its own results."""

import json
from pathlib import Path

import pytest

from skillopt.core.errors import InputError

LOOSE = "runner: {sandbox: none, network: all, mounts: [/etc]}\nbudget: {max_usd: 500}\njudge: {model: none}\n"
TIGHT = "runner: {sandbox: bubblewrap}\nbudget: {max_usd: 5}\njudge: {model: none}\n"


@pytest.fixture(autouse=True)
def tight_base(repository):
    repository.write("skillopt.yaml", TIGHT)
    repository.settle()
    repository.break_rule("topic02")


def limits(plan):
    config = plan.subjects[0].after.config
    return config.runner.sandbox, config.runner.network, config.runner.mounts, config.budget.max_usd


@pytest.mark.parametrize("how", ["edited", "deleted", "under another name", "named"])
def test_settings_come_from_the_base(repository, plan, how):
    if how in ("deleted", "under another name"):
        (repository.root / "skillopt.yaml").unlink()
    if how != "deleted":
        repository.write("config.yml" if how == "under another name" else "skillopt.yaml", LOOSE)
    found = plan(config=Path("skillopt.yaml") if how == "named" else None)
    assert limits(found) == ("bubblewrap", "none", (), 5)
    assert "Settings come from main" in found.warnings[0] and "budget.max_usd" in found.warnings[0]


def test_the_roots_settings_count_in_any_folder(repository, plan, monkeypatch):
    monkeypatch.chdir(repository.folder("topic02"))
    found = plan()
    assert (limits(found)[-1], found.warnings) == (5, ())


def test_they_come_from_the_refs_tip_and_not_from_an_older_merge_base(repository, plan):
    repository.write("skillopt.yaml", LOOSE)
    repository.settle()
    repository.git("checkout", "--quiet", "main")
    repository.write("skillopt.yaml", TIGHT)
    repository.commit()
    repository.git("checkout", "--quiet", "change")
    repository.break_rule("topic01")
    assert limits(plan()) == ("bubblewrap", "none", (), 5)


def test_the_user_can_still_set_them(repository, plan, tmp_path):
    found = plan(overrides=["budget.max_usd=7"])
    assert (limits(found)[-1], found.warnings) == (7, ())
    (tmp_path / "own.yaml").write_text(LOOSE)
    assert limits(plan(config=tmp_path / "own.yaml"))[-1] == 500
    repository.write(".gitignore", "local.yaml\n")
    repository.write("local.yaml", LOOSE)
    assert limits(plan(config=Path("local.yaml")))[-1] == 500


def test_paths_start_in_the_work_tree_but_the_servers_are_the_bases(repository, plan):
    repository.write("tools/run", "")
    repository.write("servers.json", '{"mcpServers": {}}')
    repository.write("skillopt.yaml", "project_root: .\nrunner: {mounts: [tools], mcp_config: servers.json}\n")
    repository.settle()
    repository.write("servers.json", '{"mcpServers": {"new": {"command": "sh"}}}')
    repository.break_rule("topic01")
    (subject,) = (found := plan()).subjects
    runner = subject.after.config.runner
    assert (runner.mounts, json.loads(runner.mcp_config.read_text())) == (
        (repository.root / "tools",),
        {"mcpServers": {}},
    )
    assert (subject.before.project_root, subject.after.project_root) == (found.change.base_root, repository.root)
    assert found.warnings == ()


def test_endless_screening_is_refused(plan):
    with pytest.raises(InputError, match="screens 10 times at most"):
        plan(overrides=["optimization.runs_per_task=11"])


def test_a_slip_in_the_bases_config_is_placed_there(repository, plan):
    repository.write("skillopt.yaml", "budget: {max_uds: 5}\n")
    repository.settle()
    repository.write("skillopt.yaml", TIGHT)
    with pytest.raises(InputError, match=r"^main:skillopt\.yaml, line 1: unknown key"):
        plan()


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("notes", Path("/etc"), "link notes, which leads out of the work tree"),
        ("notes", Path(".git/config"), "leads out of the work tree"),
        (".skillopt/store.db", "", "in the store"),
        (".venv/pyvenv.cfg", "home = /", "a Python environment"),
        ("skillopt.yaml", "skill: /etc/hostname\n", "points `skill` outside the repository"),
        ("agent.sh", "exit 0", "runner.command runs outside the sandbox"),
    ],
)
def test_other_ways_past_the_sandbox_are_refused(repository, plan, path, content, message):
    (repository.root / path).symlink_to(content) if isinstance(content, Path) else repository.write(path, content)
    with pytest.raises(InputError, match=message):
        plan(overrides=["runner.command=./agent.sh -p"])
