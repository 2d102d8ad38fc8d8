"""`--goal shorter` and the stop at the ceiling, in the real workflows with a stand-in for the farm and the models."""

import json
import re
import shlex

import pytest
from typer.testing import CliRunner

from skillopt.cli.app import app
from skillopt.config.file import load_config
from skillopt.core.errors import InputError
from skillopt.demo.scripted.reading import quoted
from skillopt.models.route import Completion
from tests.support import world as stand_in
from tests.support.world import HABITS, SETTINGS, SKILL, Faults, Killed, World

RULES = "".join(f"- Always {habit}.\n" for habit in HABITS)
FILLER = "\n## Why notes matter\n\nNotes <b>matter</b> a great deal, as everyone knows.\n"
GAP = "\n## Faxes\n\nA fax has a cover sheet.\n"
SHORTER = "search.goal=shorter"


class Editing(stand_in._Route):
    async def complete(self, system, prompt, schema, key):
        if schema["title"] in stand_in.ROLES:
            return await super().complete(system, prompt, schema, key)
        sections = list(enumerate(quoted(prompt, "section "), 1))
        kept = {"action": "keep", "text": "", "guidance_forbids_deleting": False}
        reply = {
            "mapped_sections": [
                {"section": n, "tasks": [1, 2, 3, 4] * ("fax" not in text), "is_about_safety": False}
                for n, text in sections
            ],
            "rewritten_sections": [{"section": n} | kept for n, _ in sections],
        }
        self.world.reply_in_hand = True
        reply = {name: reply[name] for name in schema["properties"]}
        return Completion(json.dumps(reply), self.world.charge(0.05, finished=(system, prompt)), "claude-sonnet-4-6")


@pytest.fixture
def world(monkeypatch, tmp_path):
    def answer(spec):
        return f"Note {spec.trial_id}: polish " + " ".join(f"did-{each}" for each in HABITS if each in spec.text)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skillopt.report.html.write_report", lambda *_: None)  # its charts take seconds
    monkeypatch.setattr(stand_in, "_Route", Editing)
    monkeypatch.setattr(stand_in, "_answer", answer)
    world = World(monkeypatch, tmp_path)
    (tmp_path / "writer/SKILL.md").write_text(SKILL + RULES + FILLER + GAP)
    return world


def command(world, *words):
    sets = [word for setting in SETTINGS for word in ("--set", setting)] * (words[0] == "run")
    done = CliRunner().invoke(app, [*words, *sets, "--store", str(world.store)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return " ".join(done.output.split())


def test_a_run_that_is_killed_and_repeated_pays_once_and_its_change_can_be_applied(world):
    with pytest.raises(Killed):
        world.run("optimize", SHORTER, faults=Faults(kill_at_write=120))
    assert world.finished
    world.lift()
    said = command(world, "run", "writer", "--goal", "shorter")

    assert max(world.finished.values()) == 1 and world.bill <= 20
    assert 'Deleted: "Why notes matter"' in said and 'no task tests: "Faxes"' in said and "Saved per use" in said
    command(world, "apply")
    assert (world.root / "writer/SKILL.md").read_text() == SKILL + RULES + GAP


def test_a_small_budget_is_warned_of_and_its_verdict_can_be_topped_up(world):
    small = ("--set", "budget.max_trials=40")
    said = command(world, "run", "writer", "--goal", "shorter", "--dry-run", *small)
    assert "unlikely to rule out a loss of 0.05" in said and not world.bill

    assert world.run("optimize", small[1], goal="shorter").verdict.outcome == "inconclusive"
    verdict = world.top_up(15).verdict
    assert (verdict.outcome, verdict.claim) == ("improved", "shorter")


def test_a_misspelt_section_is_refused_before_money_is_spent(world):
    with pytest.raises(InputError, match=r'shorter.keep: "Faxs" names no section.*"SKILL.md: Faxes"'):
        world.run("optimize", SHORTER, "shorter.keep=[Faxs]")
    assert not world.bill


@pytest.mark.parametrize("setting", ["shorter.keep=[SKILL.md: Why notes matter]", "shorter.keep=SKILL.md: Why*"])
def test_a_name_with_a_colon_needs_no_quotes(setting):
    assert [name[:13] for name in load_config(None, [setting]).shorter.keep] == ["SKILL.md: Why"]


def test_at_the_ceiling_a_run_stops_and_offers_three_priced_ways_on(world):
    result = world.run("optimize")
    assert result.at_ceiling and result.trials.total == 16 and not world.calls["reflection"]
    offered = dict(re.findall(r"(--[\w-]+)[ \w]*` \([^$)]*\$([\d.]+)\)", result.verdict.next_step))
    assert list(offered) == ["--harder", "--from-sessions", "--goal"]

    printed = command(world, "run", "writer").partition("run one of:")[2].replace("skillopt-run", "skillopt run")
    lines = [shlex.split(line) for line in printed.split(" skillopt ")[1:]]
    harder, sessions, shorter = (CliRunner().invoke(app, [*words, "--dry-run"]) for words in lines)
    assert (harder.exit_code, shorter.exit_code) == (0, 0) and "no saved sessions" in str(sessions.exception)

    before = world.bill
    world.run("optimize", SHORTER)
    assert world.bill - before == pytest.approx(float(offered["--goal"]), rel=0.4)
