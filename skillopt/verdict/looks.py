"""The runs of a verdict: a first look at every task, and a second at those that seem to have dropped."""

from collections.abc import Sequence
from dataclasses import dataclass

from skillopt.core.failures import OVER_BUDGET
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Cell, Score, Stage, Trials
from skillopt.verdict.gate import Subject
from skillopt.verdict.missing import can_be_made_up, filled, missing
from skillopt.verdict.reading import PURPOSES, Reading, read

SECOND_LOOK_RUNS = (5, 8)  # fewest that are worth sharing between suspects, and most
MOST_SUSPECTS = 4


@dataclass(frozen=True)
class Looks:
    scores: list[Score]
    seen: Reading  # from the runs that have a score
    worst: Reading  # with every missing run against the change
    best: Reading
    is_thorough: bool  # each task has a score on both sides, and each that is a suspect at worst had its second look

    @property
    def undecided(self) -> bool:
        """The missing runs could change the outcome."""
        agree = self.seen.outcome == self.worst.outcome == self.best.outcome
        return not (agree and (self.is_thorough or self.seen.outcome == "regressed"))


def take_looks(
    arms: tuple[Arm, Arm],
    tasks: Sequence[Task],
    runs: int,
    tuned: Sequence[Subject],
    trials: Trials,
    stage: Stage,
    alpha: float,
) -> Looks:
    judged = {task.name for task in tasks if not task.is_trigger_case}
    first = trials.run(_cells(arms, [task.name for task in tasks], range(runs)), stage)
    gaps, spare_pairs = missing(first), trials.affordable() // 2

    suspects = due = _worth_a_look(read(first, (), alpha).suspects(tuned), spare_pairs)
    if gaps:
        due = _worth_a_look(read(filled(first, judged, favour="original"), (), alpha).suspects(tuned), spare_pairs)
    looked_at = suspects if any(map(can_be_made_up, gaps)) else due  # making a run up is cheaper than a second look
    second = _second_look(arms, looked_at, range(runs, runs + spare_pairs), trials, stage)

    seen = worst = best = read(first, second, alpha)
    if gaps or missing(second):
        worst, best = (
            read(filled(first, judged, favour=side), filled(second, judged, favour=side), alpha) for side in PURPOSES
        )
    return Looks([*first, *second], seen, worst, best, set(due) <= set(looked_at) and len(seen.pairs) == len(tasks))


def _cells(arms: tuple[Arm, Arm], tasks: Sequence[str], runs: range) -> list[Cell]:
    """Interleaved, and taking turns to go first, so that drift or the end of the budget hits both alike."""
    both = list(zip(arms, PURPOSES, strict=True))
    return [
        Cell(arm, task, run, purpose)
        for run in runs
        for position, task in enumerate(tasks)
        for arm, purpose in (both[::-1] if (run + position) % 2 else both)
    ]


def _worth_a_look(suspects: Sequence[Subject], spare_pairs: int) -> list[str]:
    count = max(1, min(MOST_SUSPECTS, spare_pairs // SECOND_LOOK_RUNS[0])) if spare_pairs >= 3 else 0
    return [subject.name for subject in suspects[:count]]


def _second_look(
    arms: tuple[Arm, Arm], names: Sequence[str], spare: range, trials: Trials, stage: Stage
) -> list[Score]:
    """It takes what the budget leaves, so a run that the budget does not reach is not missing."""
    if not names:
        return []
    scores = trials.run(_cells(arms, names, spare[: min(SECOND_LOOK_RUNS[1], len(spare) // len(names))]), stage)
    return [score for score in scores if score.reason != OVER_BUDGET]
