"""What each new task is written for: a gap in the suite, or a near miss."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import cycle, islice, zip_longest

from skillopt.core.tasks import Task
from skillopt.reflect.coverage import Coverage
from skillopt.targets.sections import FileSection
from skillopt.workflows.drafting.harder.records import MissedFinding

_TURNS = ("gap", "miss", "gap", "variation", "gap", "miss")  # a turn with nothing left passes to the next kind


@dataclass(frozen=True)
class Aim:
    name: str
    sections: tuple[FileSection, ...]  # the gap, or those that the task exercises
    task: Task | None = None  # the one to vary; None for a gap
    miss: MissedFinding | None = None


class Aims:
    """Hands out each gap and each missed finding once, and variations without end."""

    def __init__(self, coverage: Sequence[Coverage], tasks: Sequence[Task], aimed_at_before: Collection[str]) -> None:
        graded, varied = [task for task in tasks if not task.is_trigger_case], Counter(t.drafted_from for t in tasks)
        gaps = (Aim(f"the untested section {section.name}", (section,)) for section in gaps_in(coverage))
        self._gaps = deque(sorted(gaps, key=lambda aim: aim.name in aimed_at_before))
        self._to_vary = cycle(sorted(graded, key=lambda task: varied[task.name]))
        self._coverage = coverage
        self._used_misses: set[tuple[str, str]] = set()

    def take(self, count: int, misses: Sequence[MissedFinding], tasks: Sequence[Task]) -> list[Aim]:
        """`tasks` are those that the `misses` may name."""
        by_name = {task.name: task for task in tasks}
        known = (miss for miss in misses if miss.task in by_name)
        unused = deque(miss for miss in known if (miss.task, miss.finding) not in self._used_misses)
        aims = []
        for turn in islice(cycle(_TURNS), count):
            if turn == "gap" and self._gaps:
                aims.append(self._gaps.popleft())
            elif turn != "variation" and unused:
                miss = unused.popleft()
                self._used_misses.add((miss.task, miss.finding))
                name = f"a finding that {miss.missed} of {miss.runs} runs of {miss.task} missed: {miss.finding}"
                aims.append(Aim(name, self._exercised_by(miss.task), by_name[miss.task], miss))
            else:
                task = next(self._to_vary)
                aims.append(Aim(f"a variation of {task.name}", self._exercised_by(task.name), task))
        return aims

    def _exercised_by(self, task: str) -> tuple[FileSection, ...]:
        return tuple(each.section for each in self._coverage if task in each.tasks)


def gaps_in(coverage: Sequence[Coverage]) -> list[FileSection]:
    """Safety rules first. Then each file in turn, longest section first, so that one long file cannot take them all."""
    gaps = [each for each in coverage if not each.tasks]
    by_file = defaultdict(list)
    for gap in gaps:
        if not gap.is_safety_rule:
            by_file[gap.section.path].append(gap.section)
    ranked = (sorted(sections, key=lambda section: -len(section.body)) for sections in by_file.values())
    in_turn = (section for row in zip_longest(*ranked) for section in row if section)
    return [*(gap.section for gap in gaps if gap.is_safety_rule), *in_turn]
