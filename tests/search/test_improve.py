"""What holds under either policy."""

import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.search.experiments import improved_in
from benchmarks.search.simulation import ORIGINAL, Simulation
from benchmarks.search.worlds import World
from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.errors import InfrastructureError
from skillopt.search.improve import Outlook, improve, plan
from skillopt.search.protocols import Proposal
from tests.support.search import Script, suite
from tests.support.user_files import refusal

either_policy = pytest.mark.parametrize("policy", ["race", "classic"])


def better_with_each_word(cell):
    return min(0.95, 0.3 + 0.1 * len(cell.candidate.split()))


@either_policy
@pytest.mark.parametrize("error", [InfrastructureError("the key was refused"), KeyboardInterrupt(), KeyError("a bug")])
@pytest.mark.parametrize("hook", ["propose", "run", "evaluated", "iterated"])
def test_errors_stop_the_run_at_once(policy, error, hook):
    script, calls = Script(better_with_each_word, "pqrs"), []
    working = getattr(script, hook)

    def failing(*arguments):
        if script.rounds:
            calls.append(arguments)
            raise error
        return working(*arguments)

    setattr(script, hook, failing)
    with pytest.raises(type(error)) as caught:
        script.improve(suite("abcd"), search={"policy": policy})
    assert caught.value is error
    assert len(calls) == 1


@either_policy
def test_a_whitespace_edit_gets_no_trial_and_a_random_judge_no_gain(policy):
    class Reformatter(Script):
        def propose(self, requests):
            reason = refusal(ORIGINAL.text, ORIGINAL.text, spaced := f"{ORIGINAL.text}  \n\n", [])
            return [Proposal(None, refusal=reason) if reason else Proposal(Artifact("skill", spaced)) for _ in requests]

    rng = random.Random(0)
    script = Reformatter(lambda cell: rng.random())
    result = script.improve(suite("abcd"), width=4, search={"policy": policy})
    assert {cell.candidate for cell in script.cells()} == {ORIGINAL.text}
    assert {hypothesis.status for hypothesis in result.hypotheses} == {"refused"}
    assert (result.verdict.outcome, result.verdict.gain) == ("inconclusive", 0)


@either_policy
def test_nothing_is_printed_or_written(policy, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = set(tmp_path.iterdir())
    Script(better_with_each_word, "pq").improve(suite("abcd"), search={"policy": policy})
    assert capfd.readouterr() == ("", "")
    assert set(tmp_path.iterdir()) == before


@either_policy
@pytest.mark.parametrize(
    "tasks", [suite("a"), suite("abcd"), suite("abcdefgh", "ijklmnop", "qrstuvwx"), suite(test="ab")]
)
def test_the_planned_minimum_covers_a_proposal_and_a_verdict(policy, tasks):
    config = Config.model_validate({"search": {"policy": policy}})
    minimum = plan(tasks, config, width=4, affordable=100, outlook=Outlook()).minimum_trials
    script = Script(better_with_each_word, "pqrs", budget=minimum)
    verdict = script.improve(tasks, width=4, search={"policy": policy}).verdict
    assert verdict.outcome == "improved"
    assert len(script.cells()) <= minimum


@pytest.mark.parametrize(("tasks", "budget"), [(4, 40), (4, 80), (8, 130)])
def test_a_run_spends_its_budget_as_planned(tasks, budget):
    world = World(splits=(tasks, 0, 0), rules=3, needs=1, effect=0.35, base=(0.35, 0.55), noise=(0.2, 0.2), p_good=0.7)
    run, found = improved_in(world, 0, budget, reflection_price=0.5)
    planned = plan(run.tasks, Config(), width=4, affordable=budget, outlook=Outlook(noise=0.2))
    assert 0.95 * budget <= run.spent <= budget
    assert planned.search_trials + planned.verdict_trials + planned.edits / 2 == pytest.approx(budget, abs=1)
    assert planned.verdict_trials == pytest.approx(0.4 * budget, abs=1)
    assert 2 * found.verdict.look_sizes[0].pairs >= 0.75 * planned.verdict_trials
    assert run.reflections == pytest.approx(planned.edits, rel=0.35)
    assert run.reflections >= 6


def test_full_marks_are_planned_as_a_short_run():
    planned = plan(suite("abcd"), Config(), width=4, affordable=100, outlook=Outlook(quality=1.0))
    script = Script(lambda cell: 1.0, "pq", budget=100)
    script.improve(suite("abcd"), width=4)
    assert (planned.search_trials, planned.verdict_trials, planned.edits) == (len(script.scores), 0, 0)


def test_the_verdicts_share_follows_the_budget_when_prices_turn_out_higher():
    def quality(cell):
        if cell.candidate != ORIGINAL:
            script.budget = 90
        return better_with_each_word(cell)

    script = Script(quality, map(str, range(99)), budget=240)
    assert script.improve(suite("abcd"), width=2).verdict.outcome == "improved"
    assert len(script.rounds) > 1
    assert script.held == 0


@either_policy
@pytest.mark.parametrize("budget", [0, 9])
def test_it_says_when_the_budget_allowed_no_edit(policy, budget):
    verdict = (
        Script(better_with_each_word, "p", budget=budget).improve(suite("abcd"), search={"policy": policy}).verdict
    )
    assert verdict.summary == "The original stands: the budget ran out before any edit could be tried."


def test_a_suite_too_large_for_the_budget_is_sampled_and_says_so():
    tasks = suite("abcd", test=[f"held{number}" for number in range(100)])
    verdict = Script(better_with_each_word, "pq", budget=100).improve(tasks, width=2).verdict
    count = sum(task.in_scope for task in verdict.tasks)
    assert verdict.summary.startswith(f"Better on {count} tasks")
    assert f"did not cover {100 - count} other tasks" in verdict.notes[0]


worlds = st.builds(
    World,
    splits=st.tuples(st.integers(0, 6), st.integers(0, 3), st.integers(0, 4)).filter(any),
    base=st.sampled_from([(0.45, 0.65), (0.9, 1.1), (0.0, 0.1)]),
    noise=st.sampled_from([(0, 0), (0.01, 0.5)]),
    p_good=st.sampled_from([0.0, 0.7]),
    pass_fail=st.booleans(),
    conflict=st.sampled_from([0.0, 0.3]),
    **{name: st.sampled_from([0.0, 0.0, 0.3, 0.9]) for name in ("p_crash", "p_skip", "p_refusal", "p_clash")},
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(worlds, st.sampled_from(["race", "classic"]), st.integers(0, 160), st.integers(1, 8), st.integers(0, 99))
def test_any_run_ends_with_a_consistent_record(world, policy, budget, width, seed):
    run = Simulation(world, seed, budget)
    config = Config.model_validate({"search": {"policy": policy, "seed": seed}})
    result = improve(ORIGINAL, run.tasks, config, width=width, attempt=1, trials=run, proposer=run, observer=run)
    verdict, by_id = result.verdict, {candidate.id: candidate for candidate in result.candidates}
    assert verdict.summary and verdict.next_step
    assert type(verdict).model_validate_json(verdict.model_dump_json()) == verdict
    assert verdict.outcome != "improved" or verdict.ci_low > 0
    assert verdict.gain is None or verdict.ci_low <= verdict.gain <= verdict.ci_high
    assert [c.status for c in result.candidates if c.id == result.finalist.id] in (["original"], ["accepted"])
    assert all(parent in by_id for candidate in result.candidates for parent in candidate.parents)
    assert len(result.hypotheses) == run.reflections
    assert not {"pending", "testing"} & {hypothesis.status for hypothesis in result.hypotheses}


REPLAY = """
import random
from tests.support.search import Script, suite
for policy in ("race", "classic"):
    script = Script(lambda cell: random.Random(repr(cell)).choice([0.4, 0.6, 1.0]), map(str, range(99)), budget=250)
    result = script.improve(suite("abcdef", "ghi", "xyz"), width=4, search={"policy": policy})
    print(result, script.grids, script.rounds)
"""


def test_a_new_process_makes_the_same_calls():
    def output(hash_seed):
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output([sys.executable, "-c", REPLAY], env=env, cwd=Path(__file__).parents[2])

    assert output("1") == output("2") != b""
