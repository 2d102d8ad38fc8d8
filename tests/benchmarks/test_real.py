"""The real-model benchmark, without a real model."""

import json
import math
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.real import truth
from benchmarks.real.pool import POOL, draw
from benchmarks.real.summary import Claim, SeedResult, as_text, summarize_runs, summarize_self_comparisons
from benchmarks.real.tasks import HELD_OUT, ORIGINAL, TASKS
from skillopt.core.artifact import Artifact
from skillopt.demo.server import DUMMY_KEY, ModelServer
from skillopt.targets.edits import Edit, apply_edits
from skillopt.targets.merge import merge
from skillopt.targets.scope import EditScope

EDITS = {edit.name: edit for edit in POOL}


def edited(name, text=ORIGINAL):
    edit = Edit.model_validate(EDITS[name].change()["edit"])
    return apply_edits(Artifact("replies", text, entry="replies.md"), [edit], EditScope()).text


def seed_result(outcome, gain, true_gain, finalist="edited"):
    margin = 0.1 if finalist else 0.0
    return SeedResult(0, Claim(outcome, gain, gain - margin, gain + margin, 100), true_gain, 0.01, finalist)


def run_benchmark(*arguments):
    command = [sys.executable, "-m", "benchmarks.real", "--model", "scripted", *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_every_edit_gives_another_prompt():
    assert len({ORIGINAL, *map(edited, EDITS)}) == len(POOL) + 1


def test_an_edit_is_offered_once_and_only_where_it_applies():
    for first in EDITS:
        parent = edited(first)
        offered = [name for name, edit in EDITS.items() if edit.applies_to(parent)]
        assert first not in offered
        assert len({parent, *(edited(name, parent) for name in offered)}) == len(offered) + 1


@pytest.mark.parametrize("names", [("dear", "dear-customer"), ("dear", "hi-there"), ("sorry", "no-tone")])
def test_edits_of_one_line_clash(names):
    assert merge(ORIGINAL, *map(edited, names)) is None


@pytest.mark.parametrize("names", [("dear-customer", "hello"), ("sorry", "never-sorry")])
def test_edits_that_contradict_each_other_merge_as_text(names):
    merged = merge(ORIGINAL, *map(edited, names))
    assert all(EDITS[name].text in merged for name in names)


def test_the_draw_is_even_and_follows_the_seed():
    def draws(seed):
        return [draw(seed, f"request {number}", ORIGINAL).name for number in range(200 * len(POOL))]

    counts = Counter(draws(0))
    assert all(150 < counts[name] < 250 for name in EDITS)
    assert draws(0) == draws(0) != draws(1)


def test_the_true_gain_counts_only_the_named_tasks_and_the_spread_between_runs():
    before = {"a": truth.TaskSample(0.2, 0.4, 16), "b": truth.TaskSample(0.6, 0.2, 4), "c": truth.TaskSample(0, 1, 2)}
    after = {"a": truth.TaskSample(0.5, 0.3, 9), "b": truth.TaskSample(0.7, 0.0, 9), "c": truth.TaskSample(1, 1, 2)}
    gain = truth.gain(before, after, ["a", "b"])
    assert (gain.value, gain.error) == pytest.approx((0.2, math.sqrt(0.03) / 2))


def test_the_summary_counts_false_claims_and_leaves_kept_originals_out_of_coverage():
    summary = summarize_runs(
        [
            seed_result("improved", 0.3, 0.25),
            seed_result("improved", 0.2, -0.05),
            seed_result("regressed", -0.2, -0.15),
            seed_result("inconclusive", 0.05, 0.3),
            seed_result("inconclusive", 0.0, 0.0, finalist=None),
        ]
    )
    assert summary == {
        "runs": 5,
        "improved": 2,
        "regressed": 1,
        "false_improved": 1,
        "intervals": 4,
        "intervals_covering_truth": 2,
        "mean_gain": pytest.approx({"claimed": 0.07, "true": 0.07}),
        "mean_gain_when_improved": pytest.approx({"claimed": 0.25, "true": 0.1}),
    }


def test_either_direction_is_a_false_claim_about_a_prompt_and_itself():
    claims = [Claim(outcome, 0, 0, 0, 48) for outcome in ("improved", "regressed", "regressed", "inconclusive")]
    assert summarize_self_comparisons(claims) == {"comparisons": 4, "false_claims": 3, "improved": 1, "regressed": 2}


@pytest.mark.slow
def test_a_whole_run_against_a_scripted_agent():
    """The agent greets as the checks want once its prompt has any edit, so the true gain is known exactly."""

    def agent(request):
        return "Hello." if request.system.strip() == ORIGINAL.strip() else "Dear customer."

    sizes = ["--seeds", 1, "--trials", 80, "--truth-runs", 2, "--self-comparisons", 0, "--slots", 2]
    with ModelServer(agent) as server:
        done = run_benchmark("--api-base", f"{server.url}/v1", "--json", *sizes)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)

    (result,) = report["seeds"]
    one_check = sum(1 / len(task["checks"]) for task in HELD_OUT) / len(HELD_OUT)
    assert (result["claim"]["gain"], result["true_gain"]) == pytest.approx((one_check, one_check))
    assert report["summary"]["improved"] == 1
    assert "Edits: a fixed pool" in as_text(report)

    prompts = {task["prompt"] for task in TASKS}
    trials = [request for request in server.requests if request.text in prompts]
    # The truth has runs of its own: 6 of each task for the original and 2 for the finalist.
    assert len(trials) == result["claim"]["trials"] + 8 * len(HELD_OUT)
    sent = {(each.body["max_tokens"], each.body["temperature"], each.body.get("seed")) for each in trials}
    assert sent == {(16, 0.7, None)}
    assert {request.headers["authorization"] for request in trials} == {f"Bearer {DUMMY_KEY}"}
