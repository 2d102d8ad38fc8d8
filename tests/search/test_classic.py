import random

import gepa
import pytest
from gepa.core.adapter import EvaluationBatch
from pytest import approx

from skillopt.core.figures import StaticScore
from tests.support.search import ORIGINAL, Script, suite

CLASSIC = {"search": {"policy": "classic"}}
ONCE = CLASSIC | {"skillopt": {"max_iterations": 1}}


def noise(text, task, run):
    return random.Random(f"{text} {task} {run}").uniform(0.4, 0.7) + 0.02 * len(text.split())


class Published:
    """The published loop, written straight onto GEPA with all of its default strategies."""

    def __init__(self):
        self.asked, self.edits = [], 0

    def evaluate(self, batch, candidate, capture_traces=False):
        scores = []
        for task in batch:
            first = self.asked.count((candidate["text"], task))
            self.asked += [(candidate["text"], task)] * 2
            one, two = (noise(candidate["text"], task, run) for run in (first, first + 1))
            scores.append(0.75 * ((one + two) / 2 - 1.96 * abs(one - two) / 2) + 0.25 * 0.8)
        return EvaluationBatch(scores, scores, batch)

    def make_reflective_dataset(self, candidate, eval_batch, components):
        return {"text": [{}]}

    def propose_new_texts(self, candidate, dataset, components):
        self.edits += 1
        return {"text": f"{candidate['text']} e{self.edits}"}

    def log(self, message):
        pass


@pytest.mark.parametrize("seed", range(5))
def test_it_decides_as_plain_gepa_does(seed):
    published = Published()
    expected = gepa.optimize(
        {"text": ORIGINAL},
        list("abcdef"),
        list("xyz"),
        adapter=published,
        logger=published,
        reflection_minibatch_size=2,
        stop_callbacks=lambda state: state.i + 1 >= 12,
        seed=seed,
    )
    script = Script(lambda cell: noise(cell.candidate, cell.task, cell.run), (f"e{n}" for n in range(1, 99)))
    result = script.improve(
        suite("abcdef", test="xyz"), search={"policy": "classic", "seed": seed}, skillopt={"max_iterations": 12}
    )
    kept = [candidate for candidate in result.candidates if candidate.status != "rejected"]
    assert 1 < len(kept) < 13
    assert [candidate.text for candidate in kept] == [candidate["text"] for candidate in expected.candidates]
    assert [candidate.score for candidate in kept] == approx(expected.val_aggregate_scores)
    frontier = set().union(*expected.per_val_instance_best_candidates.values())
    assert {index for index, candidate in enumerate(kept) if candidate.on_frontier} == frontier
    assert result.finalist == expected.best_candidate["text"]
    assert sorted((c.candidate, c.task) for c in script.cells() if c.purpose == "search") == sorted(published.asked)


def test_defaults_and_what_is_reported():
    script = Script(lambda cell: 0.4 + 0.1 * len(cell.candidate.split()), "pqrs")
    result = script.improve(suite("abcd", test="xyz"), **CLASSIC)
    steps = (("parent", 4), ("mutant", 4), ("validation", 6))
    grids = [(0, "baseline", 6)] + [(cycle, *step) for cycle in (1, 2, 3) for step in steps]
    assert [(stage.cycle, stage.role, len(cells)) for stage, cells in script.grids[:-1]] == grids
    assert [(stats.cycle, stats.role) for stats in script.evaluations] == [grid[:2] for grid in grids]
    assert script.iterations[1].model_dump() == approx(
        {
            "iteration": 1,
            "base_program_full_valset_score": 0.575,
            "best_score_on_valset": 0.65,
            "total_metric_calls": 20,
            "valset_pareto_front_agg": 0.65,
            "linear_pareto_front_program_idx": 1,
            "subsample_score": 1.15,
            "new_subsample_score": 1.3,
            "selected_program_candidate": 0,
        }
    )
    assert [stats.iteration for stats in script.iterations] == [0, 1, 2, 3]
    assert (result.finalist, result.verdict.outcome) == ("original p q r", "improved")
    assert result.verdict.scope == "these_tasks"
    assert result.verdict.summary.startswith("Better on the 7 tasks that it was tuned on")


def test_a_tie_is_rejected():
    result = Script(lambda cell: 0.5, "p").improve(suite("ab", test="x"), **ONCE)
    assert (result.finalist, result.hypotheses[0].status) == (ORIGINAL, "rejected")


def test_the_static_score_can_pay_for_lost_quality():
    script = Script(
        lambda cell: 0.6 if cell.candidate == ORIGINAL else 0.55,
        ["shorter"],
        static=lambda text: StaticScore(static=0.8 if text == ORIGINAL else 1.0, overfit=0),
    )
    result = script.improve(suite("ab", test="x"), **ONCE)
    assert (result.finalist, result.verdict.outcome) == ("original shorter", "regressed")


def test_agent_failures_are_left_out_of_the_search_but_not_the_verdict():
    script = Script(lambda cell: 0.6 if cell.candidate == ORIGINAL else "crash" if cell.task in "ax" else 0.7, "p")
    result = script.improve(suite("ab", test="xy"), **ONCE)
    assert result.finalist == "original p"
    assert [stats.trials_skipped for stats in script.evaluations] == [0, 0, 2, 2]
    assert result.verdict.outcome == "regressed"


def test_a_validation_that_the_budget_cuts_short_crowns_nobody():
    def quality(cell):
        if cell.task == "x" and cell.candidate != ORIGINAL:
            script.budget = 0
        return 0.6 if cell.candidate == ORIGINAL else 0.9

    script = Script(quality, "p")
    result = script.improve(suite("ab", test="xy"), **ONCE)
    assert (result.finalist, result.hypotheses[0].status) == (ORIGINAL, "untested")
