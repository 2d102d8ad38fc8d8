"""How often each expected finding was met, by side."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from skillopt.core.results import FindingRate, FindingSides
from skillopt.measure.cells import Score

_SIDES: dict[str, Literal["before", "after", "skill"]] = {"original": "before", "finalist": "after", "search": "skill"}


def finding_rates(scores: Iterable[Score], original_digest: str) -> list[FindingRate]:
    """A task has a verdict's two sides or, failing that, the original's other runs. Only judged runs count."""
    judged = [score for score in scores if score.findings]
    compared = {score.cell.task for score in judged if score.cell.purpose != "search"}
    outcomes: defaultdict[tuple[str, str, str], list[bool]] = defaultdict(list)
    for score in judged:
        cell = score.cell
        is_original = cell.arm.artifact is not None and cell.arm.artifact.digest == original_digest
        if cell.purpose != "search" or (is_original and cell.task not in compared):
            for text, met in score.findings.items():
                outcomes[cell.task, text, cell.purpose].append(met)
    return [
        FindingRate(task=task, text=text, met=sum(met), runs=len(met), side=_SIDES[purpose])
        for (task, text, purpose), met in outcomes.items()
    ]


def met_without_skill(rates: Sequence[FindingRate]) -> list[FindingSides]:
    """In every run without it. One that the skill then never meets is a loss, which the verdict tests."""
    return [each for each in _both_sides(rates) if each.met and 0 < each.runs_without == each.met_without]


def never_met(rates: Sequence[FindingRate]) -> list[FindingSides]:
    return [each for each in _both_sides(rates) if not (each.met or each.met_without)]


def _both_sides(rates: Sequence[FindingRate]) -> Iterator[FindingSides]:
    """Of an eval against no skill."""
    without = {(rate.task, rate.text): (rate.met, rate.runs) for rate in rates if rate.side == "before"}
    for rate in rates:
        if rate.side != "before":
            met, runs = without.get((rate.task, rate.text), (0, 0))
            yield FindingSides(**rate.model_dump(exclude={"side"}), met_without=met, runs_without=runs)
