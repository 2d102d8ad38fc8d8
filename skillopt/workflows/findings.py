"""How often each expected finding was met, by side."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from skillopt.core.results import FindingRate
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
