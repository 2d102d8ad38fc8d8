"""How often each expected finding was met, and which skill took each trigger prompt, by side."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from skillopt.core.results import FindingRate, FindingSides, Routing
from skillopt.core.tasks import Task
from skillopt.core.trials import TrialRecord
from skillopt.measure.cells import Score

_SIDES: dict[str, Literal["before", "after", "skill"]] = {"original": "before", "finalist": "after", "search": "skill"}


def finding_rates(scores: Iterable[Score], original_digest: str) -> list[FindingRate]:
    """Only judged runs count."""
    outcomes: defaultdict[tuple[str, str, str], list[bool]] = defaultdict(list)
    for score in _of_sides([score for score in scores if score.findings], original_digest):
        for text, met in score.findings.items():
            outcomes[score.cell.task, text, score.cell.purpose].append(met)
    return [
        FindingRate(task=task, text=text, met=sum(met), runs=len(met), side=_SIDES[purpose])
        for (task, text, purpose), met in outcomes.items()
    ]


def routing(scores: Iterable[Score], tasks: Mapping[str, Task], original_digest: str) -> list[Routing]:
    runs: defaultdict[tuple[str, str, str], list[TrialRecord]] = defaultdict(list)
    for score in _of_sides([score for score in scores if score.status == "scored"], original_digest):
        cell = score.cell
        if score.record and cell.arm.artifact and tasks[cell.task].should_trigger is not None:
            runs[cell.task, cell.purpose, cell.arm.artifact.name].append(score.record)
    return [
        Routing(
            task=task,
            prompt=tasks[task].prompt,
            skill=skill,
            should_load=bool(tasks[task].should_trigger),
            side=_SIDES[purpose],
            runs=len(records),
            loaded=sum(record.skill_loaded for record in records),
            others=Counter(name for record in records for name in dict.fromkeys(record.other_skills)),
            untaken=sum(not (record.skill_loaded or record.other_skills) for record in records),
        )
        for (task, purpose, skill), records in runs.items()
    ]


def _of_sides(scores: Sequence[Score], original_digest: str) -> Iterator[Score]:
    """A task has a verdict's two sides or, failing that, the original's other runs."""
    compared = {score.cell.task for score in scores if score.cell.purpose != "search"}
    for score in scores:
        cell = score.cell
        is_original = cell.arm.artifact is not None and cell.arm.artifact.digest == original_digest
        if cell.purpose != "search" or (is_original and cell.task not in compared):
            yield score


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
