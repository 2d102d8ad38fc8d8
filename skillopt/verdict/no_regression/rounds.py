"""Which runs the gate asks for, round by round."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from skillopt.measure.cells import SCREENING, Cell, Score, Stage, Trials
from skillopt.verdict.no_regression.evidence import Rule
from skillopt.verdict.no_regression.inquiry import Inquiry

STOPPED = "stopped"
_NEW_PER_SKILL = 2  # suspects in one round: their first pairs fill the default slots


@dataclass(frozen=True)
class FinishedTrials:
    """Stands for the trials of a gate that was stopped, to read those that it has."""

    scores: Mapping[Cell, Score]

    def run(self, cells: Sequence[Cell], stage: Stage) -> list[Score]:
        return [self.scores.get(cell) or Score(cell, "skipped", None, reason=STOPPED) for cell in cells]

    def affordable(self) -> int:
        return len(self.scores)

    def hold_back(self, trials: int) -> None:
        """Nothing is spent."""


def inquire(inquiries: Sequence[Inquiry], trials: Trials, screening_runs: int) -> None:
    """Takes each as far as it is worth."""
    cells = [cell for each in inquiries for cell in each.screening_cells(screening_runs)]
    scores = iter(trials.run(cells, SCREENING))
    for each in inquiries:
        each.add_screening(list(islice(scores, screening_runs)))
    rule = rule_of(inquiries, screening_runs)
    while due := list(_next_round(inquiries, rule, trials.affordable())):
        asked = [each.pair_cells(each.pairs_due(rule)) for each in due]
        scores = iter(trials.run([cell for cells in asked for cell in cells], Stage(0, "suspects")))
        for each, cells in zip(due, asked, strict=True):
            each.add_pairs(list(islice(scores, len(cells))))


def rule_of(inquiries: Sequence[Inquiry], screening_runs: int) -> Rule:
    return Rule(sum(each.is_suspect for each in inquiries), screening_runs)


def _next_round(inquiries: Sequence[Inquiry], rule: Rule, affordable: int) -> Iterator[Inquiry]:
    """Only as many as the budget could see through, since half of the evidence for each would confirm none."""
    for number, each in enumerate(sorted(_worth_pursuing(inquiries, rule), key=_promise, reverse=True)):
        affordable -= 2 * rule.pairs_to_confirm(each.evidence)
        if affordable < 0 and number:
            return
        yield each


def _worth_pursuing(inquiries: Sequence[Inquiry], rule: Rule) -> Iterator[Inquiry]:
    """One regression settles a skill, so its most promising suspect is finished before another is begun."""
    settled = {each.skill for each in inquiries if each.is_confirmed(rule)}
    by_skill = defaultdict(list)
    for each in sorted(inquiries, key=_promise, reverse=True):
        if each.skill not in settled and each.pairs_due(rule):
            by_skill[each.skill].append(each)
    for suspects in by_skill.values():
        yield from suspects[: 1 if suspects[0].evidence > 1 else _NEW_PER_SKILL]


def _promise(inquiry: Inquiry) -> tuple[float, int]:
    return inquiry.evidence, len(inquiry.tallies)
