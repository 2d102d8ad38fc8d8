"""Runs that have no score. Nothing is assumed of why, so each could have had any."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from skillopt.core.failures import OVER_BUDGET
from skillopt.measure.cells import Score
from skillopt.verdict.gate import Status

_LOWEST_GRADE, _HIGHEST_GRADE = 1.0, 5.0


def missing(scores: Sequence[Score]) -> list[Score]:
    return [score for score in scores if score.quality is None]


def can_be_made_up(score: Score) -> bool:
    return score.may_pass or score.reason == OVER_BUDGET


def filled(scores: Sequence[Score], judged: Collection[str], *, favour: str) -> list[Score]:
    """With full marks for each missing run of the side in `favour`, and none for the other's.

    `judged` names the tasks that have dimensions.
    """
    names = dict.fromkeys(name for score in scores for name in score.dimensions)
    findings: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for score in scores:
        findings[score.cell.task].update(score.findings)

    def fill(score: Score) -> Score:
        wins = score.cell.purpose == favour
        grades = dict.fromkeys(names if score.cell.task in judged else (), _HIGHEST_GRADE if wins else _LOWEST_GRADE)
        met = dict.fromkeys(findings[score.cell.task], wins)
        return replace(score, quality=float(wins), dimensions=grades, findings=met)

    return [fill(score) if score.quality is None else score for score in scores]


def sure_status(seen: Status, worst: Status, best: Status) -> Status:
    """No claim about one task, dimension or finding that the missing runs could overturn."""
    if seen == "improved" and worst != "improved":
        return "unchanged"
    return "suspect" if seen == "regressed" and best != "regressed" else seen
