"""What a change does to a skill's tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from skillopt.core.gate_results import Weakening
from skillopt.core.tasks import Task


@dataclass(frozen=True)
class SuiteChange:
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    weakened: list[Weakening] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # in any other way
    earlier: dict[str, Task] = field(default_factory=dict)  # the base's version of each task, by its name now

    @property
    def new_or_different(self) -> set[str]:
        return {*self.added, *self.changed, *(each.task for each in self.weakened)}

    def __bool__(self) -> bool:
        return bool(self.new_or_different or self.removed)


def suite_change(before: Sequence[Task], after: Sequence[Task]) -> SuiteChange:
    """Tasks are matched by content before name, since names that are numbers shift when a task is put in."""
    unmatched, earlier = list(before), dict[str, Task]()
    for key in (_content, lambda task: task.prompt, lambda task: task.name):
        by_key: dict[str, list[Task]] = {}
        for task in unmatched:
            by_key.setdefault(key(task), []).append(task)
        for task in after:
            if task.name not in earlier and by_key.get(key(task)):
                earlier[task.name] = by_key[key(task)].pop(0)
        unmatched = [task for left in by_key.values() for task in left]
    change = SuiteChange(removed=[task.name for task in unmatched], earlier=earlier)
    for task in after:
        if task.name not in earlier:
            change.added.append(task.name)
        elif lost := [each for each in earlier[task.name].graded if each not in task.graded]:
            change.weakened.append(Weakening(task=task.name, lost=lost))
        elif _content(task) != _content(earlier[task.name]):
            change.changed.append(task.name)
    return change


def _content(task: Task) -> str:
    return replace(task, name="").digest
