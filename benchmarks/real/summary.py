"""The figures over all seeds, and the same as text."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any


@dataclass(frozen=True)
class Claim:
    """What one verdict said."""

    outcome: str
    gain: float
    low: float
    high: float
    trials: int  # of the whole command


@dataclass(frozen=True)
class SeedResult:
    seed: int
    claim: Claim
    true_gain: float
    true_gain_error: float
    finalist: str | None  # None: the search kept the original, so no verdict was run


def summarize_runs(results: Sequence[SeedResult]) -> dict[str, Any]:
    improved = [result for result in results if result.claim.outcome == "improved"]
    # A kept original has a gain of exactly 0, which would count as covered for free.
    tested = [result for result in results if result.finalist is not None]
    return {
        "runs": len(results),
        "improved": len(improved),
        "regressed": sum(result.claim.outcome == "regressed" for result in results),
        "false_improved": sum(result.true_gain <= 0 for result in improved),
        "intervals": len(tested),
        "intervals_covering_truth": sum(each.claim.low <= each.true_gain <= each.claim.high for each in tested),
        "mean_gain": _mean_gains(results),
        "mean_gain_when_improved": _mean_gains(improved),
    }


def summarize_self_comparisons(claims: Sequence[Claim]) -> dict[str, Any]:
    improved, regressed = (sum(claim.outcome == outcome for claim in claims) for outcome in ("improved", "regressed"))
    return {
        "comparisons": len(claims),
        "false_claims": improved + regressed,
        "improved": improved,
        "regressed": regressed,
    }


def _mean_gains(results: Sequence[SeedResult]) -> dict[str, float] | None:
    if not results:
        return None
    return {
        "claimed": fmean(result.claim.gain for result in results),
        "true": fmean(result.true_gain for result in results),
    }


def as_text(report: dict[str, Any]) -> str:
    runs, itself, original = report["summary"], report["self_comparison_summary"], report["original_quality"]
    edits = "a fixed pool, drawn blind" if report["edits_from_pool"] else report["settings"]["reflector"]
    lines = [
        f"Agent: {report['settings']['model']}. Edits: {edits}.",
        f"The original scores {original['value']:.3f} ± {original['error']:.3f} on the held-out tasks.",
        "",
        "Seed  Outcome       Claimed gain and interval  True gain ± standard error",
        *map(_row, report["seeds"]),
        "",
        f"Improved: {runs['improved']} of {runs['runs']}, of which {runs['false_improved']} had no true gain.",
        f"The interval covers the true gain: {runs['intervals_covering_truth']} of {runs['intervals']}.",
    ]
    for label, means in (("all runs", runs["mean_gain"]), ("improved runs", runs["mean_gain_when_improved"])):
        if means:
            lines.append(f"Mean gain of {label}: claimed {means['claimed']:+.3f}, true {means['true']:+.3f}.")
    lines.append(
        f"False claims in {itself['comparisons']} comparisons of the prompt with itself: {itself['false_claims']} "
        f"({itself['improved']} improved, {itself['regressed']} regressed)."
    )
    return "\n".join(lines)


def _row(result: dict[str, Any]) -> str:
    claim = result["claim"]
    start = f"{result['seed']:4}  {claim['outcome']:12}"
    if result["finalist"] is None:
        return f"{start}  kept the original"
    claimed = f"{claim['gain']:+.3f} ({claim['low']:+.3f} to {claim['high']:+.3f})"
    return f"{start}  {claimed}  {result['true_gain']:+.3f} ± {result['true_gain_error']:.3f}"
