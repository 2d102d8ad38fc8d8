"""The runs of one look: a grid over every task, and more of those that seem to have dropped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from skillopt.core.failures import OVER_BUDGET
from skillopt.core.figures import Look
from skillopt.core.tasks import Task
from skillopt.measure.cells import Arm, Cell, Score, Stage, Trials
from skillopt.verdict.gate import Subject
from skillopt.verdict.levels import Bar, bar_for
from skillopt.verdict.missing import can_be_made_up, filled, missing
from skillopt.verdict.reading import Reading, read
from skillopt.verdict.shorter import runs_after, with_checks_as_findings
from skillopt.verdict.sides import PURPOSES

SECOND_LOOK_RUNS = (5, 8)  # fewest that are worth sharing between suspects, and most
MOST_SUSPECTS = 4


@dataclass(frozen=True)
class Design:
    """All that is settled before a look's first run. A pair is a task's turn on both sides."""

    arms: tuple[Arm, Arm]
    tasks: Sequence[Task]
    pairs: int  # dealt to the tasks in turn, those of earlier looks included
    spare_pairs: Callable[[], int]  # what is left once those have run
    test: int
    most_pairs: int = 0  # to which the grid grows with the spare pairs that no suspect needs
    earlier: Sequence[Look] = ()
    tuned: Sequence[Subject] = ()  # what the search saw of other tasks: it can raise a suspicion, never confirm one
    steady_runs: int = 0
    cycle: int = 0
    margin: float | None = None  # the loss to rule out; None: the claim is a gain
    slip: float = 1.0  # see Bar

    def looks(self, pairs: int) -> list[Look]:
        return [*self.earlier, Look(pairs=pairs, test=self.test)]

    def bar(self, pairs: int) -> Bar:
        found = bar_for(self.looks(pairs), self.steady_runs)
        return replace(found, margin=self.margin, slip=self.slip)


@dataclass(frozen=True)
class Looks:
    sizes: list[Look]
    grid: list[Score]
    scores: list[Score]  # with the second look's
    seen: Reading  # from the runs that have a score
    worst: Reading  # with every missing run against the change
    best: Reading
    is_thorough: bool  # each task has a score on both sides, and each that is a suspect at worst had its second look

    @property
    def undecided(self) -> bool:
        """The missing runs could change the outcome."""
        agree = self.seen.outcome == self.worst.outcome == self.best.outcome
        return not (agree and (self.is_thorough or self.seen.outcome == "regressed"))


def take_looks(design: Design, trials: Trials) -> Looks:
    return _look_for_gain(design, trials) if design.margin is None else _look_for_loss(design, trials)


def _look_for_gain(design: Design, trials: Trials) -> Looks:
    judged, stage = _judged(design), Stage(design.cycle, "verdict")
    grid = trials.run(_grid(design, range(design.pairs)), stage)
    gaps, spare, bar = missing(grid), design.spare_pairs(), bar_for(design.looks(design.pairs))

    suspects = due = _worth_a_look(read(grid, (), bar).suspects(design.tuned), spare)
    if gaps:
        due = _worth_a_look(read(filled(grid, judged, favour="original"), (), bar).suspects(design.tuned), spare)
    is_unfinished = any(map(can_be_made_up, gaps))
    looked_at = suspects if is_unfinished else due  # making a run up is cheaper than a second look
    again = _second_look(design, looked_at, spare)
    rest = range(design.pairs, min(design.most_pairs, design.pairs + (0 if gaps else spare - len(again) // 2)))
    cells = list(dict.fromkeys([*again, *_grid(design, rest)]))
    scores = dict(zip(cells, trials.run(cells, stage) if cells else (), strict=True))
    # These take what the budget leaves, so a run that it does not reach is not missing.
    second, added = (
        [scores[cell] for cell in wanted if scores[cell].reason != OVER_BUDGET]
        for wanted in (again, _grid(design, rest))
    )
    return _read(design, [*grid, *added], second, design.pairs + len(added) // 2, set(due) <= set(looked_at))


def _look_for_loss(design: Design, trials: Trials) -> Looks:
    """A finding that is in doubt blocks the claim, so its task gets a pair at a time until that is settled."""

    def run(cells: Sequence[Cell]) -> list[Score]:
        return list(map(with_checks_as_findings, trials.run(cells, Stage(design.cycle, "verdict"))))

    grid, second = run(_grid(design, range(design.pairs))), list[Score]()
    spare, bar = design.spare_pairs(), design.bar(design.pairs)
    for turn in range(SECOND_LOOK_RUNS[1]):
        reading = read(grid, second, bar)
        if reading.regressed or missing(grid) or not (doubted := reading.doubted_tasks[:spare]):
            break
        spare -= len(doubted)
        second += [score for score in run(_further(design, doubted, turn)) if score.reason != OVER_BUDGET]
    return _read(design, grid, second, design.pairs, True)


def _read(design: Design, grid: list[Score], second: list[Score], pairs: int, has_looked_again: bool) -> Looks:
    judged, sizes, bar = _judged(design), design.looks(pairs), design.bar(pairs)
    seen = worst = best = read(grid, second, bar)
    if missing(grid) or missing(second):
        worst, best = (
            read(filled(grid, judged, favour=side), filled(second, judged, favour=side), bar) for side in PURPOSES
        )
    everything = list({score.cell: score for score in (*grid, *second)}.values())
    is_thorough = has_looked_again and len(seen.pairs) == len(design.tasks)
    return Looks(sizes, grid, everything, seen, worst, best, is_thorough)


def _judged(design: Design) -> set[str]:
    return {task.name for task in design.tasks if not task.is_trigger_case}


def _grid(design: Design, pairs: range) -> list[Cell]:
    places = (divmod(number, len(design.tasks)) for number in pairs)
    return [cell for run, at in places for cell in _pair(design, design.tasks[at].name, run, run + at)]


def _pair(design: Design, task: str, run: int, turn: int) -> list[Cell]:
    """The sides take turns to go first, so that drift or the end of the budget hits both alike."""
    (before, after), repeats = design.arms, runs_after(design.margin)
    cells = [Cell(before, task, run, "original")]
    cells += [Cell(after, task, run * repeats + repeat, "finalist") for repeat in range(repeats)]
    return cells[::-1] if turn % 2 else cells


def _worth_a_look(suspects: Sequence[str], spare_pairs: int) -> Sequence[str]:
    count = max(1, min(MOST_SUSPECTS, spare_pairs // SECOND_LOOK_RUNS[0])) if spare_pairs >= 3 else 0
    return suspects[:count]


def _second_look(design: Design, names: Sequence[str], spare_pairs: int) -> list[Cell]:
    runs = min(SECOND_LOOK_RUNS[1], spare_pairs // len(names)) if names else 0
    return [cell for run in range(runs) for cell in _further(design, names, run)]


def _further(design: Design, names: Sequence[str], run: int) -> list[Cell]:
    """A pair of each task; `run` counts from the end of the grid."""
    had = {task.name: len(range(at, design.pairs, len(design.tasks))) for at, task in enumerate(design.tasks)}
    return [cell for at, name in enumerate(names) for cell in _pair(design, name, had.get(name, 0) + run, run + at)]
