"""What a trial gets from around a skill, what it never gets, and what is said of the rest."""

import json
import shlex
from pathlib import Path

import pytest

from skillopt.core.surroundings import Plugin
from skillopt.surroundings import collection, gathering
from skillopt.workflows.inputs import load_inputs
from skillopt.workflows.surroundings import surroundings_of
from tests.support.user_files import write

PROMPT = "Why has checkout been failing since noon?"
FINDINGS = ["Names the pool of connections as the cause", "Quotes a line of the gateway's log as evidence"]
CASE = {"name": "a", "prompt": PROMPT, "assertions": FINDINGS}
ON_SHELF, IN_PLUGIN, PLACED = ".claude/skills", "plugins/ops/skills", ".claude/plugins/ops"


@pytest.fixture(autouse=True)
def in_a_repository(in_empty_folder):
    write(".git/HEAD", "")


def skill(shelf, name="triage", body="", header="", case=CASE):
    if shelf == IN_PLUGIN:
        write("plugins/ops/.claude-plugin/plugin.json", {"name": "ops", "lspServers": {"go": {}}, "version": "1.0.0"})
    write(f"{shelf}/{name}/SKILL.md", f"---\nname: {name}\ndescription: Does {name}.\n{header}\n---\n{body}\n")
    write(f"{shelf}/{name}/evals/evals.json", [case])
    return Path(shelf, name)


def around(folder, *settings, **options):
    return surroundings_of(load_inputs(folder, overrides=settings, **options), [])


def paths(found):
    return [file.path for file in found.files]


def causes(found):
    return [problem.cause for problem in found.problems]


def advised(found):
    """The settings that its fixes name."""
    return [shlex.split(problem.fix)[-1] for problem in found.problems]


def test_a_skill_that_stands_alone_has_none_and_so_keeps_its_stored_trials():
    write("README.md", "A project.")
    found = around(skill("skills", header="allowed-tools: Read, Bash(git:*)"))
    assert (found.digest, found.problems) == (None, ())


def test_a_plugin_comes_without_what_would_start_a_program():
    folder = skill(IN_PLUGIN, body="Run `${CLAUDE_PLUGIN_ROOT}/scripts/scan.sh`.")
    skill(IN_PLUGIN, "deploy")
    for name in ("scripts/scan.sh", "agents/auditor.md", ".mcp.json", "settings.json", ".env"):
        write(f"plugins/ops/{name}", "{}")
    write("plugins/other/notes.md", "Another plugin's.")
    found = around(folder)
    expected = (".claude-plugin/plugin.json", "agents/auditor.md", "scripts/scan.sh", "skills/deploy/SKILL.md")
    assert paths(found) == [f"{PLACED}/{name}" for name in expected]
    assert json.loads(found.files[0].data) == {"name": "ops", "version": "1.0.0"}
    assert (found.layout.plugin, found.problems) == (Plugin("ops", PLACED, f"{PLACED}/skills/triage"), ())
    assert around(folder, "runner.surroundings=false").digest is None


def test_hooks_are_named_since_trials_do_not_run_them():
    folder = skill(IN_PLUGIN, header="hooks:\n  Stop: []")
    write("plugins/ops/hooks/hooks.json", {"hooks": {"Stop": []}})
    assert [cause.partition(" has hooks")[0] for cause in causes(around(folder))] == ["the skill", "the skill's plugin"]


def test_a_marketplace_says_which_skills_of_a_shared_folder_belong_together():
    entry = {"name": "ops", "source": "./", "skills": ["./skills/triage", "./skills/deploy"]}
    write(".claude-plugin/marketplace.json", {"plugins": [entry]})
    folder, *_ = (skill("skills", name) for name in ("triage", "deploy", "paint"))
    write("docs/internal.md", "The project's own.")
    assert paths(around(folder)) == [f"{PLACED}/.claude-plugin/plugin.json", f"{PLACED}/skills/deploy/SKILL.md"]


def test_links_are_followed_from_file_to_file_and_from_a_script_to_its_imports():
    folder = skill(ON_SHELF, body="Read [the rules](../../../docs/rules.md). Run `python3 ../../../tools/scan.py`.")
    write("docs/rules.md", "See [terms](terms.md).")
    write("tools/scan.py", "import sys, pathlib\nsys.path.append(pathlib.Path(__file__).parents[1] / 'lib')\nimport db")
    for name in ("docs/terms.md", "docs/unrelated.md", "lib/db.py"):
        write(name, "x")
    found = around(folder)
    assert (paths(found), found.problems) == (["docs/rules.md", "docs/terms.md", "lib/db.py", "tools/scan.py"], ())
    write("docs/terms.md", "changed")
    assert around(folder).digest != found.digest


def test_a_sibling_is_found_by_the_path_that_its_owner_uses():
    folder = skill("skills", body="Run `skills/log-api/get.sh` or `~/.claude/skills/log-api/get.sh`.")
    write(skill("skills", "log-api") / "get.sh", "echo")
    found, placed = around(folder), ".claude/skills/log-api"
    assert paths(found) == [f"{placed}/SKILL.md", f"{placed}/get.sh"]
    assert dict(found.layout.links) == {"skills/log-api": placed, "~/.claude/skills/log-api": placed}


def test_among_many_siblings_only_those_that_it_names_come_whole(monkeypatch):
    folder = skill(ON_SHELF, body="Then use the deploy skill.")
    for name in ("deploy", "paint"):
        write(skill(ON_SHELF, name) / "notes.md", "x")
    whole = paths(around(folder))
    monkeypatch.setattr(gathering, "MAX_WHOLE_SIBLINGS", 1)
    assert set(whole) - set(paths(around(folder))) == {".claude/skills/paint/notes.md"}


def test_links_are_not_followed_from_the_readme_or_a_sibling_that_the_skill_does_not_name():
    folder = skill(ON_SHELF, body="Then use the deploy skill. See [the project](../../../README.md).")
    write("README.md", "All of [the docs](docs/).")
    skill(ON_SHELF, "deploy", body="See [a](../../../docs/deploy.md) and [b](../paint/SKILL.md).")
    skill(ON_SHELF, "paint", body="See [c](../../../docs/paint.md).")
    write("docs/deploy.md", "x")
    write("docs/paint.md", "x")
    assert [path for path in paths(around(folder)) if path.startswith("docs/")] == ["docs/deploy.md"]


def test_an_agent_that_it_hands_work_to_comes_with_the_tool():
    folder = skill(ON_SHELF, body="Delegate the search to the log-reader agent.")
    for name in ("log-reader", "painter"):
        write(f".claude/agents/{name}.md", f"---\nname: {name}\n---\n")
    found = around(folder)
    assert (paths(found), found.layout.tools) == ([".claude/agents/log-reader.md"], ("Agent",))


def test_no_answer_secret_or_other_version_of_the_skill_is_gathered():
    folder = skill(IN_PLUGIN, body="See [notes](../../notes/) and [cases](../deploy/evals/evals.json).")
    skill(IN_PLUGIN, "deploy", case={"prompt": "Deploy.", "assertions": ["Deploys"]})
    write("plugins/ops/notes/kept.md", "Harmless.")
    write("plugins/ops/.gitignore", "*.log\n.gitignore")
    hidden = {
        "notes/renamed.txt": [CASE],
        "notes/last-run.json": {"results": [{"text": FINDINGS[0], "passed": True}]},
        "notes/review.md": "\n".join(FINDINGS),
        "notes/debug.log": "ignored",
        "notes/.env.local": "TOKEN=1",
        "notes/.ssh/id": "key",
        "tests/deploy/eval.yaml": "scenarios: []",
        "tests/deploy/golden.txt": "an answer",
        "skills/triage_Optimized/SKILL.md": "A result.",
        "skills/triage-workspace/out.md": "An old output.",
        "old/SKILL.md": (folder / "SKILL.md").read_text(),
    }
    for name, content in hidden.items():
        write(f"plugins/ops/{name}", content)
    Path("plugins/ops/notes/alias.json").symlink_to("../skills/triage/evals/evals.json")
    found = around(folder)
    expected = (".claude-plugin/plugin.json", "notes/kept.md", "skills/deploy/SKILL.md")
    assert paths(found) == [f"{PLACED}/{name}" for name in expected]
    assert ["../deploy/evals/evals.json, which trials do not get" in cause for cause in causes(found)] == [True]


def test_a_symbolic_link_is_followed_within_the_repository_and_never_out_of_it(tmp_path):
    folder, outside = skill(ON_SHELF), write(tmp_path / "private/notes.md", "Not the project's.")
    (folder / "shared.md").symlink_to(write("docs/shared.md", "x").absolute())
    (folder / "mine.md").symlink_to(outside)
    (skill(ON_SHELF, "deploy") / "theirs").symlink_to(outside.parent)
    found = around(folder)
    assert paths(found) == [".claude/skills/deploy/SKILL.md", "docs/shared.md"]
    assert found.layout.links == ((".claude/skills/triage/shared.md", "docs/shared.md"),)
    assert ["mine.md, outside the skill's repository" in cause for cause in causes(found)] == [True]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("Read [this](references/gone.md).", "references/gone.md, which does not exist"),
        ("Read [this](../../../../beyond.md).", "outside the skill's repository"),
        ("Read [this](../../../build/map.md).", ".gitignore keeps from trials"),
        ("Load `../../../.env`.", "may hold secrets"),
        ("Run `${CLAUDE_PLUGIN_ROOT}/scan.sh`.", "lies in no plugin"),
    ],
)
def test_a_reference_that_cannot_be_given_is_named(body, said):
    for name, text in {"../beyond.md": "x", "build/map.md": "x", ".env": "A=1", ".gitignore": "build/"}.items():
        write(name, text)
    found = around(skill(ON_SHELF, body=body))
    assert ([said in cause for cause in causes(found)], found.files) == ([True], ())


def test_examples_and_placeholders_are_no_problem():
    body = (
        "Link it as [ticket](<ticketUrl>) or [docs](https://example.com/a.md), and save to `out/<name>.md`.\n"
        "Never use WebSearch. Forbid `WebFetch` to helpers. An MCP server is a program. **If MCP fails**, say so.\n"
        "```ts\nimport { db } from '../lib/db';\n```"
    )
    assert around(skill(ON_SHELF, body=body)).problems == ()


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 2), ("MAX_BYTES", 200)])
def test_past_a_limit_a_sibling_still_competes_and_what_is_lost_is_named(limit, value, monkeypatch):
    folder, sibling = skill(ON_SHELF), skill(ON_SHELF, "deploy")
    for name in ("a", "b"):
        write(sibling / f"data/{name}.csv", "x" * 100)
    monkeypatch.setattr(collection, limit, value)
    found = around(folder)
    assert paths(found) == [".claude/skills/deploy/SKILL.md"]
    assert ["will not get all of .claude/skills/deploy" in cause for cause in causes(found)] == [True]
    write(".gitignore", "data/")
    assert around(folder).problems == ()


def test_the_project_root_is_named_when_a_prompt_or_the_skill_needs_the_repository():
    case = CASE | {"prompt": "Audit samples/shop, update README.md and write out/report.md."}
    folder = skill("skills", body="Follow `docs/policy.md`.", case=case)
    for name in ("samples/shop/app.yaml", "docs/policy.md", "README.md"):
        write(name, "x")
    found = around(folder)
    assert [(each.task, each.cause.partition(", which")[0], each.fix) for each in found.problems] == [
        (None, "the skill names docs/policy.md", "pass --project-root ."),
        ("a", "task a names samples/shop", "pass --project-root ."),
    ]
    assert around(folder, project_root=Path()).problems == ()


@pytest.mark.parametrize("written", ['"{}"', "`{}`", "escaped"])
def test_a_path_may_have_a_space(written):
    def named(path):
        return path.replace(" ", "\\ ") if written == "escaped" else written.format(path)

    write("docs/cost centres.md", "x")
    write("team tools/skills/triage/go.py", "")
    body = f"Run {named('team tools/skills/triage/go.py')} and read {named('docs/cost centres.md')} first."
    found = around(skill("team tools/skills", body=body))
    assert dict(found.layout.links) == {"team tools/skills/triage": f"{ON_SHELF}/triage"}
    assert [cause.partition(", which")[0] for cause in causes(found)] == ["the skill names docs/cost centres.md"]


@pytest.mark.parametrize("tools", ["Read Task AskUserQuestion", "Task, AskUserQuestion", "\n- Task\n- AskUserQuestion"])
def test_declared_tools_are_offered_unless_the_user_has_listed_their_own(tools):
    folder = skill(ON_SHELF, header=f"allowed-tools: {tools}")
    assert (around(folder).layout.tools, around(folder).problems) == (("Agent", "AskUserQuestion"), ())
    listed = around(folder, "runner.tools=Read,Skill")
    assert (listed.layout.tools, advised(listed)) == ((), ["runner.tools=Read,Skill,Agent,AskUserQuestion"])


@pytest.mark.parametrize(
    ("tool", "setting"),
    [("WebSearch", "runner.network=all"), ("WebFetch(domain:docs.example.com)", "runner.network=docs.example.com")],
)
def test_a_web_tool_is_offered_once_the_network_allows_it(tool, setting):
    folder = skill(ON_SHELF, header=f"allowed-tools: {tool}")
    assert (around(folder).layout.tools, advised(around(folder))) == ((), [setting])
    assert (around(folder, setting).layout.tools, around(folder, setting).problems) == ((tool,), ())


def test_one_setting_supplies_all_the_tools_that_the_header_the_text_and_the_checks_need():
    case = CASE | {"checks": [{"type": "tool_used", "value": "TodoWrite"}]}
    folder = skill(ON_SHELF, header="allowed-tools: LSP", body="Ask with AskUserQuestion.", case=case)
    settings = advised(around(folder))
    assert len(settings) == 3 and len(set(settings)) == 1
    assert around(folder, settings[0]).problems == ()


@pytest.mark.parametrize(
    "text",
    [
        {"header": "allowed-tools: mcp__Tickets__search"},
        {"body": "Call mcp__Tickets__search."},
        {"body": "Find it using the Tickets MCP server."},
        {"body": "Attempt MCP first. Otherwise say: Tickets MCP failed."},
    ],
)
def test_an_mcp_server_is_named_with_its_setting(text):
    folder = skill(ON_SHELF, **text)
    (problem,) = around(folder).problems
    assert problem.cause.endswith("do not start: Tickets") and "runner.mcp_config" in problem.fix
    servers = write("servers.json", {"mcpServers": {"Tickets": {"command": "tickets"}}})
    assert around(folder, f"runner.mcp_config={servers}").problems == ()


def test_a_plugins_own_server_is_named_once_with_the_file_that_defines_it():
    folder = skill(IN_PLUGIN, body="Use the Tickets MCP server.")
    write("plugins/ops/.mcp.json", {"mcpServers": {"tickets": {"command": "x"}, "mail": {"command": "y"}}})
    (problem,) = around(folder).problems
    assert problem.cause.endswith("do not start: tickets") and "plugins/ops/.mcp.json" in problem.fix
