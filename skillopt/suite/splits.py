"""Which tasks the search may see, and which are held out for the verdict."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from skillopt.core.digest import digest
from skillopt.core.tasks import Split, Task

MIN_TASKS_TO_SPLIT = 12
_TEST_SHARE, _LEAST_SHARE, _MOST_SHARE = 0.375, 0.25, 0.5


def assign_splits(tasks: Sequence[Task], explicit: Mapping[str, Split]) -> tuple[Task, ...]:
    """A drafted task is close to its source, so it goes where that goes."""
    family = _families(tasks)
    if explicit or len(tasks) < MIN_TASKS_TO_SPLIT:
        splits = dict(explicit)
    else:
        splits = dict.fromkeys(_held_out(tasks, family), "test")
    return tuple(
        replace(task, split=explicit.get(task.name) or splits.get(family[task.name], "train")) for task in tasks
    )


def _families(tasks: Sequence[Task]) -> dict[str, str]:
    """Each task's name, to that of the task that it goes back to."""
    family: dict[str, str] = {}
    sources = {task.name: task.drafted_from for task in tasks}
    for task in tasks:
        name, chain = task.name, set[str]()
        while name not in family and name not in chain and (source := sources.get(name)):
            chain.add(name)
            name = source
        family.update(dict.fromkeys((*chain, name), family.get(name, name)))
    return family


def _held_out(tasks: Sequence[Task], family: Mapping[str, str]) -> list[str]:
    """Graded tasks and each kind of trigger case are split apart, so that both sides get some of each."""
    by_name = {task.name: task for task in tasks}
    kinds: defaultdict[bool | None, Counter[str]] = defaultdict(Counter)
    for task in tasks:
        head = by_name.get(family[task.name], task)
        kinds[head.should_trigger if head.is_trigger_case or head.should_trigger is False else None][
            family[task.name]
        ] += 1
    return [name for sizes in kinds.values() for name in _draw(sizes)]


def _draw(sizes: Counter[str]) -> list[str]:
    """A name's hash decides its side. Only if that is lopsided do the names nearest the line cross it."""
    names = sorted(sizes, key=_position)
    count = sum(_position(name) < _TEST_SHARE for name in names)
    held, total = sum(sizes[name] for name in names[:count]), sizes.total()
    while held < _LEAST_SHARE * total:
        held, count = held + sizes[names[count]], count + 1
    while count > 1 and held > _MOST_SHARE * total:
        held, count = held - sizes[names[count - 1]], count - 1
    return names[: min(count, len(names) - 1)]


def _position(name: str) -> float:
    return int(digest("split", name)[:8], 16) / 2**32
