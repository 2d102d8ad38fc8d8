"""`findings[]` in each kind of result, and what the terminal says of it."""

import pytest

from skillopt.core.artifact import Artifact
from skillopt.core.results import CompareResult, FindingRate
from skillopt.measure.cells import Arm, Cell, Score
from skillopt.report.terminal import print_compare, print_eval, print_optimize
from skillopt.workflows.findings import finding_rates
from tests.support.stored_run import totals, usage, verdict
from tests.support.world import World

ORIGINAL, EDITED = Artifact("writer", "Write."), Artifact("writer", "Write well.")


@pytest.fixture
def world(monkeypatch, tmp_path):
    return World(monkeypatch, tmp_path)


def score(artifact, task, purpose, run=0, **findings):
    return Score(Cell(Arm(artifact), task, run, purpose), "scored", 0.5, findings=findings)


def rates(*scores):
    return [(each.task, each.side, each.met, each.runs) for each in finding_rates(scores, ORIGINAL.digest)]


def test_a_task_has_the_two_sides_of_the_verdict_or_else_the_originals_search_runs():
    assert rates(
        score(ORIGINAL, "tested", "search", greets=True),
        score(ORIGINAL, "tuned", "search", greets=True),
        score(EDITED, "tuned", "search", greets=False),
        score(ORIGINAL, "tested", "original", greets=False),
        score(EDITED, "tested", "finalist", greets=True),
    ) == [("tuned", "skill", 1, 1), ("tested", "before", 0, 1), ("tested", "after", 1, 1)]


def test_a_run_whose_agent_failed_or_that_was_skipped_is_not_counted():
    failed = Score(Cell(Arm(ORIGINAL), "a", 1), "agent_failed", 0.0, reason="timeout")
    skipped = Score(Cell(Arm(ORIGINAL), "a", 2), "skipped", None, reason="budget")
    assert rates(score(ORIGINAL, "a", "search", greets=True), failed, skipped) == [("a", "skill", 1, 1)]
    assert rates(failed) == []


def test_an_eval_names_the_findings_that_it_missed(world, capsys):
    result = world.run("evaluate", "scoring.findings_weight=1")
    print_eval(result)

    assert [(each.task, each.side, each.met / each.runs) for each in result.findings] == [
        (task.name, "skill", task.mean) for task in result.tasks
    ]
    assert "Findings missed most:\n  met in 0 of 2  note-" in capsys.readouterr().out


def test_an_eval_against_no_skill_has_both_sides(world, capsys):
    world.write_skill("better", "greet", "thank", "sign")
    (world.root / "better/SKILL.md").replace(world.root / "writer/SKILL.md")
    result = world.run("evaluate", "scoring.findings_weight=1", vs_no_skill=True)
    print_eval(result)

    assert {(each.task, each.side): each.met / each.runs for each in result.findings} == {
        (task.name, side): getattr(task, side) for task in result.vs_no_skill.tasks for side in ("before", "after")
    }
    assert "  met in 0 of 2 -> 2 of 2  note-" in capsys.readouterr().out


def test_a_run_whose_finalist_is_the_original_has_the_originals_findings(world, capsys):
    result = world.run("optimize", "skillopt.max_iterations=0", "budget.max_trials=60")
    print_optimize(result)

    assert result.finalist == result.original
    assert {each.side for each in result.findings} == {"skill"}
    assert "Findings missed most:" in capsys.readouterr().out


@pytest.mark.slow
def test_a_run_with_a_verdict_has_two_sides_and_no_third(world):
    result = world.run("optimize", "budget.max_trials=60")
    assert sorted((each.task, each.side, each.runs) for each in result.findings) == [
        (task.name, side, getattr(task, f"n_{side}"))
        for task in sorted(result.verdict.tasks, key=lambda task: task.name)
        for side in ("after", "before")
    ]


def test_the_terminal_shows_a_loss_before_any_number_of_gains(capsys):
    counts = {**{f"gain {number}": (0, 4) for number in range(6)}, "same": (2, 2), "a\nloss": (4, 3)}
    findings = [
        FindingRate(task="t", text=text, met=met, runs=4, side=side)
        for text, both in counts.items()
        for side, met in zip(("before", "after"), both, strict=True)
    ]
    print_compare(CompareResult(**totals("run1"), verdict=verdict(), before=usage(), after=usage(), findings=findings))

    said = capsys.readouterr().out
    assert "Findings that changed (5 of 7; the report has more):\n  met in 4 of 4 -> 3 of 4  t: a loss\n" in said
    assert said.count("0 of 4 -> 4 of 4") == 4
