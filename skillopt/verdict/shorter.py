"""What the claim `shorter` asks of a verdict: a loss under the margin, and no finding left in doubt."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from skillopt.core.artifact import Artifact
from skillopt.core.figures import Saved, Saving
from skillopt.core.trials import TrialRecord
from skillopt.measure.cells import Score
from skillopt.measure.paired import Difference, Pair, paired_difference, pooled_variance, t_quantile
from skillopt.verdict.levels import ALPHA, Bar
from skillopt.verdict.sides import pairs_by_task

# A loss shows in the shorter version's runs alone, and rare ones are the hardest to rule out.
AFTER_RUNS = 2  # of that version, for each run of the original
LEAST_SLIP = 1 / 3  # of a run's score; a loss may come in rare slips of this size
CHARACTERS_PER_TOKEN = 4
MOST_PAIRS = 400


def runs_after(margin: float | None) -> int:
    """In one pair, which has one run of the earlier version."""
    return 1 if margin is None else AFTER_RUNS


def pair_trials(margin: float | None) -> int:
    return 1 + runs_after(margin)


def unseen_loss(runs: int, alpha: float, slip: float) -> float:
    """The mean loss that so many runs of the later version could all have missed."""
    return slip * -math.log(alpha / 2) / runs


def for_ruling_out_loss(found: Difference, pairs: Sequence[Pair], bar: Bar) -> Difference:
    """Near full marks most tasks show no noise by luck, so each is given at least the mean noise of all.

    The interval also reaches down to the loss that the runs could all have missed.
    """
    variance, df = pooled_variance(side for pair in pairs for side in pair)
    pooled = math.sqrt(variance * sum(1 / len(side) for pair in pairs for side in pair)) / len(pairs)
    freedom, runs = max(df, found.df), sum(len(after) for _, after in pairs)
    reach = unseen_loss(runs, bar.alpha, bar.slip) + found.gain
    # With nothing but full marks, the paired test would take every run for pass or fail.
    seen = 0.0 if all(score == 1 for pair in pairs for side in pair for score in side) else found.error
    return Difference(found.gain, max(seen, pooled, reach / t_quantile(freedom, 1 - bar.alpha / 2)), freedom)


def provable_margin(pairs: int, noise: float, alpha: float, slip: float, power: float = 0.8) -> float:
    """The smallest that a version which is just as good clears with that chance."""
    df, error = max(1, AFTER_RUNS * pairs // 2), noise * math.sqrt((1 + 1 / AFTER_RUNS) / pairs)
    by_noise = (t_quantile(df, 1 - alpha / 2) + t_quantile(df, power)) * error
    return max(by_noise, unseen_loss(AFTER_RUNS * pairs, alpha, slip))


def pairs_for(margin: float, noise: float, alpha: float, slip: float, power: float = 0.8) -> int:
    """At most MOST_PAIRS."""
    enough = (n for n in range(1, MOST_PAIRS) if provable_margin(n, noise, alpha, slip, power) < margin)
    return next(enough, MOST_PAIRS)


def with_checks_as_findings(score: Score) -> Score:
    return replace(score, findings=score.named_criteria)


def saving(before: Artifact, after: Artifact, scores: Sequence[Score]) -> Saving:
    def saved(amount: Callable[[TrialRecord], float | None]) -> Saved | None:
        by_task = pairs_by_task(scores, lambda score: amount(score.record) if score.record else None)
        if not (pairs := [(later, earlier) for earlier, later in by_task.values() if earlier and later]):
            return None
        found = paired_difference(pairs)
        low, high = found.interval(ALPHA, math.inf) if math.isfinite(found.error) else (None, None)
        return Saved(mean=found.gain, ci_low=low, ci_high=high)

    return Saving(
        entry_characters=(len(before.text), len(after.text)),
        all_characters=(len(before.whole_text), len(after.whole_text)),
        entry_tokens=(len(before.text) - len(after.text)) // CHARACTERS_PER_TOKEN,
        tokens=saved(lambda record: record.total_tokens),
        usd=saved(lambda record: record.cost_usd),
    )
