"""From a skill that passes its evals to a proven gain, with the real CLI and the demo's scripted model."""

import json

import pytest
import yaml

from skillopt.demo.scripted.model import scripted_model
from skillopt.demo.server import ModelServer
from tests.support.project import Project, has_sandbox, served_by

pytestmark = pytest.mark.slow

SKILL = "shop/skills/refunds"
# The scripted agent repeats the bullets of SKILL.md and nothing else, so it fails a task about any of the prose.
FILES = {
    "shop/.claude-plugin/plugin.json": '{"name": "shop"}',
    f"{SKILL}/SKILL.md": """\
---
name: refunds
description: Answers refund requests. Use when a buyer wants money back.
---

# Refunds

## Steps

- Apologize sincerely first.

## Special orders

Vouchers become store credit.

## Large sums

Managers approve anything costly.
""",
    f"{SKILL}/references/abroad.md": "# Abroad\n\nCustoms duties stay unpaid overseas.\n",
    f"{SKILL}/references/gifts.md": "# Gifts\n\nRecipients choose another present.\n",
    "shop/skills/shipping/SKILL.md": "---\nname: shipping\ndescription: Tracks parcels.\n---\n\nFind the parcel.\n",
}


def make_plugin(root, server):
    evals = [
        {"name": item, "prompt": f"Refund my {item}.", "expected_findings": ["Apologizes sincerely"]}
        for item in ("kettle", "lamp", "rug", "sofa")
    ]
    config = {
        "mlflow": {"tracking_uri": "none"},
        "farm": {"slots": 2},
        "runner": {"sandbox": "auto" if has_sandbox() else "none"},
        "scoring": {"findings_weight": 1},
        "search": {"width": 1},
    }
    own = {f"{SKILL}/evals/evals.json": json.dumps({"evals": evals}), "old.json": json.dumps({"evals": evals})}
    for path, text in (FILES | own | {"skillopt.yaml": yaml.safe_dump(config)}).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return Project(root, served_by(server))


def test_harder_tasks_let_a_run_prove_a_gain_that_the_old_tasks_cannot_show(tmp_path, monkeypatch):
    # What it forgets follows from the session's id, and so would differ with the CLI's version and the sandbox.
    monkeypatch.setattr("skillopt.demo.scripted.agent.OBEYS", 1.0)
    with ModelServer(scripted_model) as server:
        project = make_plugin(tmp_path, server)
        old_tasks, once = ("--evals", "old.json"), ("--set", "optimization.runs_per_task=1")
        project.run("skillopt", "draft-tasks", SKILL, "--harder", "--count", "7")
        kept = json.loads((tmp_path / SKILL / "evals/evals.drafted.json").read_text())["evals"]
        assert {"SKILL.md", "references/abroad.md"} <= {case["finding_support"][0]["source"] for case in kept}
        assert [case["should_trigger"] for case in kept if "should_trigger" in case] == [False]

        small = ("--set", "budget.max_trials=70")
        result = project.json("skillopt-run", SKILL, "--out", "better/refunds", *small)
        print(f"\nScripted model. With the {len(kept)} new tasks: {result['verdict']['summary']}")
        assert result["verdict"]["outcome"] == "improved"

        compared = project.json("skillopt", "compare", SKILL, "better/refunds", *old_tasks, *once)
        print(f"The same two versions on the old tasks: {compared['verdict']['summary']}")
        assert [compared["verdict"][key] for key in ("outcome", "before", "after")] == ["inconclusive", 1, 1]

        search_anyway = ("--set", "search.stop_at_ceiling=false")
        alone = project.json("skillopt-run", SKILL, "--out", "alone/refunds", *old_tasks, *small, *search_anyway)
        print(f"A search on the old tasks alone: {alone['verdict']['summary']}")
        assert (alone["verdict"]["outcome"], alone["verdict"]["gain"]) == ("inconclusive", 0)
