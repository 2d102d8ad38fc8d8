"""How the gate decides, on simulated runs."""

import itertools
import random

import pytest

from benchmarks.gate.replay import Dealt, Fault, Replay
from skillopt.core.artifact import Artifact
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Score
from skillopt.verdict.no_regression.evidence import FALSE_ALARMS, Rule, pair_evidence
from skillopt.verdict.no_regression.inquiry import FINISHES, MEETS_RUBRIC, Inquiry
from skillopt.verdict.no_regression.rounds import inquire, rule_of

BEFORE, AFTER = Arm(Artifact("skill", "before")), Arm(Artifact("skill", "after"))


class Scripted:
    """`outcome` gives a cell's findings, a rubric's score, or the status of a run that has neither."""

    def __init__(self, outcome, cap=1000):
        self.outcome, self.cap, self.cells = outcome, cap, []

    def run(self, cells, stage):
        return [self.score(cell) for cell in cells]

    def score(self, cell):
        if not self.affordable():
            return Score(cell, "skipped", None, reason="budget")
        self.cells.append(cell)
        match self.outcome(cell):
            case str(status):
                return Score(cell, status, None if status == "skipped" else 0.0, reason="timeout")
            case float(quality):
                return Score(cell, "scored", quality)
            case findings:
                return Score(cell, "scored", 1.0, findings=findings)

    def affordable(self):
        return self.cap - len(self.cells)


def gate(outcome, *, skills=1, tasks=4, cap=1000, before=BEFORE):
    names = [(str(skill), f"{skill}/{task}") for skill in range(skills) for task in range(tasks)]
    inquiries = [Inquiry(skill, Task(name, "", ("a", "b")), before, AFTER) for skill, name in names]
    trials = Scripted(outcome, cap)
    inquire(inquiries, trials, 1)
    rule = rule_of(inquiries, 1)
    found = {each.task.name: (each.standing(rule), each.at_fault(rule)) for each in inquiries}
    return {name: each for name, each in found.items() if each[0] != "passed"}, len(trials.cells)


def on_first_task(after, before=lambda run: {"a": True, "b": True}):
    def outcome(cell):
        return (after if cell.arm == AFTER else before)(cell.run) if cell.task == "0/0" else {"a": True, "b": True}

    return outcome


def misses_b(_run):
    return {"a": True, "b": False}


@pytest.mark.parametrize("rate", [step / 20 for step in range(21)])
def test_evidence_does_not_grow_on_average_where_both_sides_are_alike(rate):
    chance = {True: rate, False: 1 - rate}
    pairs = itertools.product((True, False), repeat=2)
    assert sum(chance[before] * chance[after] * pair_evidence(before, after) for before, after in pairs) <= 1 + 1e-12


@pytest.mark.parametrize(
    ("outcome", "standing", "trials"),
    [
        (on_first_task(misses_b), ("regressed", ["b"]), 10),
        (on_first_task(lambda run: {"a": True, "b": run > 0}), ("cleared", ["b"]), 8),
        (on_first_task(misses_b, misses_b), ("failing", ["b"]), 8),
        (on_first_task(lambda run: {"a": True, "b": run % 2 == 1}), ("suspect", ["b"]), 14),
        (on_first_task(lambda run: "agent_failed"), ("regressed", [FINISHES]), 10),
        (on_first_task(lambda run: misses_b(run) if run else "agent_failed"), ("regressed", ["b"]), 12),
        (on_first_task(lambda run: 0.4, lambda run: 0.9), ("regressed", [MEETS_RUBRIC]), 10),
        (on_first_task(misses_b, lambda run: "agent_failed"), ("not_run", ["b"]), 8),
        (on_first_task(misses_b, lambda run: misses_b(run) if run else "agent_failed"), ("failing", ["b"]), 8),
        (on_first_task(lambda run: "skipped"), ("not_run", []), 4),
        (on_first_task(misses_b, lambda run: "skipped"), ("not_run", ["b"]), 8),
        (on_first_task(lambda run: "agent_failed", lambda run: "agent_failed"), ("not_run", [FINISHES]), 8),
    ],
)
def test_only_a_suspect_gets_more_runs(outcome, standing, trials):
    assert gate(outcome) == ({"0/0": standing}, trials)


def test_a_new_skill_is_screened_and_no_more():
    assert gate(on_first_task(misses_b), before=None) == ({"0/0": ("failing", ["b"])}, 4)


@pytest.mark.parametrize("cap", [2, 4, 9])
def test_a_cap_that_cuts_the_screening_or_a_suspect_leaves_it_unfinished(cap):
    assert gate(on_first_task(misses_b), cap=cap)[0]["0/0"][0] == "not_run"


def test_where_everything_breaks_a_small_cap_still_confirms_some_and_a_skill_is_confirmed_once():
    def broken(cell):
        return {"a": True, "b": cell.arm == BEFORE}

    standings = [standing for standing, _ in gate(broken, skills=10, cap=60)[0].values()]
    assert standings.count("regressed") == 1
    found, trials = gate(broken)
    assert (sorted(standing for standing, _ in found.values()), trials) == (
        ["regressed", "suspect", "unexamined", "unexamined"],
        16,
    )


@pytest.mark.parametrize(("skills", "tasks"), [(1, 1), (5, 2)])
def test_false_alarms_stay_under_the_bound_where_every_finding_is_a_coin_toss(skills, tasks):
    rng = random.Random(1)

    def toss(_cell):
        return dict.fromkeys("ab", rng.random() < 0.5)

    gates = [gate(toss, skills=skills, tasks=tasks)[0].values() for _ in range(500)]
    alarms = sum(any(standing == "regressed" for standing, _ in each) for each in gates)
    assert 0 < alarms <= FALSE_ALARMS * len(gates)


@pytest.mark.parametrize(("miss_rate", "runs"), [(0.6, 1), (0.85, 1), (0.6, 3)])
def test_the_stated_chance_to_catch_is_the_one_that_the_gate_has(miss_rate, runs):
    rng, flawless, draws = random.Random(2), [{"task": [True]}] * 2, 1000
    gates = (Replay([Dealt(flawless, rng, Fault("task", 0, miss_rate))], 1000).gate(runs) for _ in range(draws))
    assert sum(map(bool, gates)) / draws == pytest.approx(Rule(1, runs).chance_to_catch(miss_rate), abs=0.04)
