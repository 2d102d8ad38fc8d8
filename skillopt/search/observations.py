"""A search's scores as arrays. A task's score is split into parts: each finding that was ever missed, and the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from skillopt.core.formulas import mean
from skillopt.measure.cells import Score
from skillopt.search.priors import Floats

Edits = frozenset[int]  # numbered in the order of their proposal
AMPLE_ROOM = 0.3  # the share of its marks that a part must lack for any gain to fit; assumed before its first run
MOST_FINDINGS = 8  # of one task that get a part of their own


@dataclass(frozen=True)
class Observation:
    edits: Edits
    score: Score


@dataclass(frozen=True)
class Part:
    task: str
    finding: str | None  # None: the rest of the score
    share: float  # of the task's score


class Observations:
    """Every array is by part, and then by run; parts with fewer runs are padded."""

    def __init__(self, by_task: Mapping[str, Sequence[Observation]], edit_count: int) -> None:
        split = [each for task, seen in by_task.items() for each in _split(task, [run.score for run in seen])]
        self.parts = [part for part, _ in split]
        most_runs = max(1, *map(len, by_task.values()))
        self.values: Floats = np.zeros((len(split), most_runs))
        self.is_run: Floats = np.zeros((len(split), most_runs))
        for row, (_, values) in enumerate(split):
            self.values[row, : len(values)], self.is_run[row, : len(values)] = values, 1
        held = {task: indicators([run.edits for run in seen], edit_count, most_runs) for task, seen in by_task.items()}
        self.held: Floats = np.array([held[part.task] for part in self.parts])  # and then by edit
        self.shares: Floats = np.array([part.share for part in self.parts])
        self.is_finding = np.array([part.finding is not None for part in self.parts])
        lacking = ((1 - self.values / self.shares[:, None]) * self.is_run).sum(axis=1).clip(0) + AMPLE_ROOM
        self.room: Floats = (lacking / (self.is_run.sum(axis=1) + 1) / AMPLE_ROOM).clip(0, 1)  # to gain, from 0 to 1
        self.in_task: Floats = np.array([[part.task == task for part in self.parts] for task in by_task], dtype=float)


def indicators(sets: Sequence[Edits], edit_count: int, rows: int = 0) -> Floats:
    found = np.zeros((rows or len(sets), edit_count))
    found[[row for row, edits in enumerate(sets) for _ in edits], [edit for edits in sets for edit in edits]] = 1
    return found


def _split(task: str, scores: Sequence[Score]) -> list[tuple[Part, list[float]]]:
    missed = list(dict.fromkeys(text for score in scores for text, met in score.findings.items() if not met))
    worth = min((score.finding_worth for score in scores if score.findings), default=0.0)
    rest, parts = [score.quality or 0.0 for score in scores], []
    for text in missed[:MOST_FINDINGS] if worth else ():
        usual = mean([score.findings[text] for score in scores if text in score.findings])
        values = [worth * score.findings.get(text, usual * (score.status == "scored")) for score in scores]
        rest = [total - value for total, value in zip(rest, values, strict=True)]
        parts.append((Part(task, text, worth), values))
    return [*parts, (Part(task, None, max(0.05, 1 - worth * len(parts))), rest)]
