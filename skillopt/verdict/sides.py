"""A verdict's runs, sorted by task and side."""

from collections.abc import Callable, Iterable
from typing import Literal

from skillopt.measure.cells import Score

PURPOSES: tuple[Literal["original", "finalist"], ...] = ("original", "finalist")


def pairs_by_task(
    scores: Iterable[Score], value: Callable[[Score], float | None]
) -> dict[str, tuple[list[float], list[float]]]:
    """Each task's values before and after, without those that are None."""
    pairs: dict[str, tuple[list[float], list[float]]] = {}
    for score in scores:
        sides = pairs.setdefault(score.cell.task, ([], []))
        if (found := value(score)) is not None:
            sides[PURPOSES.index(score.cell.purpose)].append(float(found))
    return pairs
