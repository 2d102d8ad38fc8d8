"""Expected values are worked out by hand, in the comments."""

import pytest
from pytest import approx

from skillopt.config.settings import DEFAULT_DIMENSIONS, Config
from skillopt.core.artifact import Artifact
from skillopt.core.figures import StaticScore
from skillopt.core.formulas import blended, ci95, composite, quality
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Cell, Score, Stage
from skillopt.measure.statistics import evaluation_stats
from skillopt.search.static import static_score

TEXT = Artifact("s", "text")


def static_of(original, candidate, tasks):
    return static_score(Artifact("s", original), Artifact("s", candidate), tasks)


def test_composite_is_the_weighted_share_of_the_top_score():
    weights = {name: dimension.weight for name, dimension in DEFAULT_DIMENSIONS.items()}
    scores = dict(zip(weights, (5, 4, 3, 2, 1, 5), strict=True))
    assert composite(scores, weights) == approx(41 / 55)  # 15 + 12 + 6 + 2 + 1 + 5, over 11 x 5


def test_a_dimension_without_weight_need_not_be_scored():
    assert composite({"a": 4, "safety": 5}, {"a": 2, "autonomy": 0}) == approx(0.8)


@pytest.mark.parametrize(
    ("judged", "passed", "expected"), [(0.8, 0.4, 0.7), (0.8, None, 0.8), (None, 0.0, 0.0), (0.8, 0.0, 0.6)]
)
def test_quality_blends_what_there_is(judged, passed, expected):
    assert quality(judged, passed, checks_weight=0.25) == approx(expected)


def test_ci95_uses_the_sample_deviation_and_is_zero_for_one_run():
    assert ci95([0.8, 1.0]) == approx(0.196)  # s = 0.1414, over root 2, is 0.1
    assert ci95([0.8]) == ci95([0.1, 0.1, 0.1]) == 0


def test_blended_stays_within_bounds():
    assert blended(0.704, 0.8, 0.03, 0.75, 0.25) == approx(0.698)  # 0.528 + 0.2 - 0.03
    assert blended(-0.4, 0.5, 0.15, 0.75, 0.25) == 0
    assert blended(1, 1, 0, 1, 1) == 1


@pytest.mark.parametrize(
    ("original", "candidate", "parts"),
    [
        ("a\n" * 10, "a\n" * 10, (1, 0.5, 1)),
        ("a\n" * 10, "a\n" * 8, (1, 0.7, 1)),
        ("a\n" * 10, "a\n" * 2, (1, 1, 1)),
        ("a\n" * 500, "a\n" * 1000, (0.5, 0, 1)),
        ("```\nls\n```\n\n```\ncd\n```\n", "```\nls\n```\n\n```\nrm\n```\n", (1, 0.5, 0.5)),
    ],
)
def test_static_is_the_mean_of_conciseness_reduction_and_code_kept(original, candidate, parts):
    assert static_of(original, candidate, []).static == approx(sum(parts) / 3)


def test_only_new_task_specific_terms_are_penalised():
    tasks = [Task("t", "Why did orders-db fail? Read app.log.", ("INC4821 was a PoolTimeout",))]
    original = "Read app.log first."
    assert static_of(original, f"{original} Say why things fail.", tasks).overfit == 0
    assert static_of(original, f"{original} Blame Orders-DB, as in INC4821.", tasks).overfit == approx(0.02)


def test_the_penalty_has_a_ceiling():
    terms = " ".join(f"host{number}" for number in range(20))
    assert static_of("a", terms, [Task("t", terms)]).overfit == 0.15


def stats(policy):
    runs = [("a", 0.8, 4), ("a", 1.0, 5), ("b", 0.8, 3), ("b", 0.8, 4), ("b", None, None), ("c", None, None)]
    scores = [
        Score(Cell(Arm(TEXT), task, run), "scored" if value else "skipped", value, {"depth": depth} if depth else {})
        for run, (task, value, depth) in enumerate(runs)
    ]
    return evaluation_stats(
        scores,
        stage=Stage(1, "mutant"),
        candidate=TEXT,
        static=StaticScore(static=0.8, overfit=0.03),
        config=Config.model_validate({"search": {"policy": policy}}),
    )


def test_classic_statistics_leave_skips_out():
    found = stats("classic")
    a, b, c = found.tasks
    assert (a.n, a.mean, a.std, a.ci95, a.lcb, a.blended) == approx((2, 0.9, 0.141421356, 0.196, 0.704, 0.698))
    assert (b.n, b.lcb, b.blended) == approx((2, 0.8, 0.77))
    assert (c.n, c.mean, c.lcb) == (0, None, None)
    assert (found.quality_lcb_mean, found.blended_mean, found.trials_skipped) == approx((0.752, 0.734, 2))
    assert (found.dimensions[0].mean, found.dimensions[0].std) == approx((4, (2 / 3) ** 0.5))
    assert found.candidate == TEXT.id


def test_pooled_bounds_rank_better_runs_higher():
    a, b, _ = stats("race").tasks
    margin = 4.302653 * 0.1 / 2**0.5  # t with 2 degrees of freedom; variances 0.02 and 0 pool to 0.01
    assert (a.lcb, b.lcb) == approx((0.9 - margin, 0.8 - margin))
