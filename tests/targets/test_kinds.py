"""Which target a path names, what it consists of, and which of its files may change."""

from pathlib import Path

import pytest

from skillopt.agents.routes import route_to
from skillopt.workflows.inputs import load_inputs
from skillopt.workflows.planning import forecast_optimize
from tests.support.user_files import SKILL, make_skill, refusal_of, write

EVALS = [{"name": "a", "prompt": "Why is it down?", "expected_findings": ["Names the disk"]}]
CHAT = ["runner.agent=chat", "runner.model=openai/gpt-4o"]


def load(path, *overrides, evals=EVALS, **options):
    return load_inputs(Path(path), evals=write("suite/evals.json", evals), overrides=overrides, **options)


def editable(inputs):
    return inputs.scope.editable_in(inputs.artifact)


@pytest.mark.parametrize(
    ("path", "text", "kind"),
    [
        ("triage/SKILL.md", SKILL, "skill"),
        ("v1.md", SKILL, "skill"),
        ("CLAUDE.md", "Use tabs.", "instructions"),
        ("repo/agents.md", "Use tabs.", "instructions"),
        (".claude/agents/team/x.md", SKILL, "subagent"),
        ("plugin/agents/x.md", "\ufeff" + SKILL.replace("\n", "\r\n"), "subagent"),
        ("support.md", "Be kind.", "prompt"),
        ("support.TXT", SKILL, "prompt"),
    ],
)
def test_the_path_tells_the_target_unless_it_is_set(path, text, kind):
    write(path, text)
    assert load(path).target.kind == kind
    assert load(path, "target=Prompt").target.kind == "prompt"


def test_what_cannot_be_a_target_names_the_fix():
    assert "--set target=prompt" in refusal_of(load, write("x.jinja", "Hi"))
    assert "needs frontmatter" in refusal_of(load, write("agents/x.md", "---\nname: ../up\ndescription: d\n---\nHi"))
    write("repo/CLAUDE.md", "Use tabs.")
    assert "did you mean repo/CLAUDE.md?" in refusal_of(load, "repo")


@pytest.fixture
def skill():
    folder = make_skill()
    for path in ("references/a.md", "references/B.MD", "LICENSE.md", "Changelog.md", "scripts/run.py", "sub/SKILL.md"):
        write(folder / path, "Text.\n")
    write(folder / "references/latin.md", b"caf\xe9")
    write(folder / "references/twin.md", "One file, two names.\n")
    (folder / "twin.md").symlink_to("references/twin.md")
    return folder


@pytest.mark.parametrize(
    ("setting", "files", "creates"),
    [
        ("skillopt.edit=", ["SKILL.md", "references/B.MD", "references/a.md", "sub/SKILL.md"], True),
        ("skillopt.edit=[SKILL.md]", ["SKILL.md"], False),
        ("skillopt.edit=scripts/*.py, references/a.md", ["references/a.md", "scripts/run.py"], True),
        ("skillopt.edit=*.md, !references/, !LICENSE.md, !/SKILL.md", ["Changelog.md", "sub/SKILL.md"], True),
        ("search.policy=classic", ["SKILL.md"], False),
    ],
)
def test_which_files_may_change(skill, setting, files, creates):
    inputs = load(skill, setting)
    assert (editable(inputs), inputs.scope.creates) == (files, creates)


def test_a_glob_that_matches_nothing_is_named(skill):
    assert "`refs/*.md` matches no file" in " ".join(load(skill, "skillopt.edit=SKILL.md, refs/*.md").warnings)
    assert "`!refs/` matches no file" in " ".join(load(skill, "skillopt.edit=*.md, !refs/").warnings)
    assert "nothing could be changed" in refusal_of(forecast_optimize, load(skill, "skillopt.edit=x.md"), None, None)


def test_a_lone_file_creates_nothing_among_its_neighbours():
    assert not load(write("notes/v1.md", SKILL)).scope.creates


def test_instructions_take_their_imports_and_nothing_else():
    write("repo/CLAUDE.md", "See @docs/style.md and @.env @suite.json @../up.md, `@README.md`\n@../up.md me@README.md")
    write("repo/docs/style.md", "Also @tabs.md and @../CLAUDE.md")
    for path in ("repo/docs/tabs.md", "repo/README.md", "repo/.env", "up.md"):
        write(path, "Text.")
    inputs = load_inputs(Path("repo/CLAUDE.md"), evals=write("repo/suite.json", EVALS))
    assert editable(inputs) == ["CLAUDE.md", "docs/style.md", "docs/tabs.md"]
    assert list(inputs.artifact.manifest.hashes) == editable(inputs)[1:]
    assert inputs.warnings[0].startswith("../up.md: imported from outside")


def test_instructions_keep_their_place_in_the_project():
    assert load(write("repo/api/CLAUDE.md", "Use tabs."), project_root=Path("repo")).place == "api/CLAUDE.md"
    assert load("repo/api/CLAUDE.md").place == "CLAUDE.md"


def test_an_agents_md_that_the_cli_would_not_read_is_refused():
    write("repo/CLAUDE.md", "Use tabs.")
    assert "`@AGENTS.md`" in refusal_of(load, write("repo/AGENTS.md", "Use spaces."), project_root=Path("repo"))
    write("repo/CLAUDE.md", "@AGENTS.md")
    assert load("repo/AGENTS.md", project_root=Path("repo")).place == "AGENTS.md"


@pytest.mark.parametrize(
    ("case", "overrides", "message"),
    [
        ({"should_trigger": True}, CHAT, "always gets it"),
        ({"should_trigger": False}, ["target=subagent"], "always loads"),
        ({"checks": [{"type": "command", "value": "true"}]}, CHAT, "no tools or workspace"),
        ({"checks": [{"type": "tool_used", "value": "Bash"}]}, CHAT, "no tools or workspace"),
        ({"files": [{"path": "a.bin", "content": "\0"}]}, CHAT, "no tools or workspace"),
        ({}, ["runner.agent=chat"], "needs a litellm name"),
    ],
)
def test_what_the_agent_cannot_do_is_refused_before_spending(case, overrides, message):
    assert message in refusal_of(load, make_skill(), *overrides, evals=[EVALS[0] | case])


def test_the_chat_agents_model_fills_the_roles_that_name_none():
    inputs = load(write("p.md", "Be kind."), *CHAT, "runner.api_base=http://127.0.0.1:1", "judge.model=claude-cli/opus")
    reflection, judge = inputs.config.skillopt, inputs.config.judge
    assert (reflection.model, reflection.api_base) == ("openai/gpt-4o", "http://127.0.0.1:1")
    assert route_to(judge, inputs.config.runner).credentials.env["ANTHROPIC_BASE_URL"] == "http://127.0.0.1:9"


def test_a_setting_that_the_agent_ignores_is_named():
    assert "does not use runner.temperature" in " ".join(load(make_skill(), "runner.temperature=0").warnings)
    assert "does not use runner.network" in " ".join(load(make_skill(), *CHAT, "runner.network=all").warnings)


def test_a_reference_is_not_taken_for_a_licence_or_a_changelog():
    paths = [f"references/{name}.md" for name in ("history", "license-keys", "notice-periods", "third-party-apis")]
    for path in (*paths, "LICENSE-MIT.md", "THIRD_PARTY_NOTICES.md", "node_modules/x/README.md", "x/LICENSE.md"):
        write(f"triage/{path}", "Text.")
    assert editable(load(make_skill())) == ["SKILL.md", *paths]
