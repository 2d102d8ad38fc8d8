"""How often each expected finding was met, by side."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from skillopt.core.results import FindingRate
from skillopt.measure.cells import Score

_SIDES: dict[str, Literal["before", "after", "skill"]] = {"original": "before", "finalist": "after", "search": "skill"}


def finding_rates(scores: Iterable[Score], original_digest: str) -> list[FindingRate]:
    """Of a search's own runs, only the original's count."""
    outcomes: defaultdict[tuple[str, str, str], list[bool]] = defaultdict(list)
    for score in scores:
        cell = score.cell
        if cell.purpose != "search" or (cell.arm.artifact and cell.arm.artifact.digest == original_digest):
            for text, met in score.findings.items():
                outcomes[cell.task, text, cell.purpose].append(met)
    return [
        FindingRate(task=task, text=text, met=sum(met), runs=len(met), side=_SIDES[purpose])
        for (task, text, purpose), met in outcomes.items()
    ]
