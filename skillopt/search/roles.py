"""Which tasks serve what."""

from collections.abc import Sequence
from dataclasses import dataclass

from skillopt.config.settings import Config
from skillopt.core.tasks import Task
from skillopt.verdict.sizing import Scope


@dataclass(frozen=True)
class Roles:
    """Task names by use."""

    train: tuple[str, ...]  # shown to the reflection model
    validation: tuple[str, ...]
    verdict: tuple[str, ...]
    scope: Scope
    trigger_cases: frozenset[str]

    @property
    def searched(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.train + self.validation))


def roles(tasks: Sequence[Task], config: Config) -> Roles:
    use = _by_split(tasks, config)
    if config.search.goal == "better":
        return use
    # A cut can break any task, tuned on or not. It leaves the description alone, and so every trigger case.
    graded = tuple(task.name for task in tasks if not task.is_trigger_case)
    searched = tuple(name for name in use.searched if name in graded)
    return Roles(searched, searched, graded, "these_tasks", use.trigger_cases)


def _by_split(tasks: Sequence[Task], config: Config) -> Roles:
    everything = tuple(task.name for task in tasks)
    train, val, test = (tuple(task.name for task in tasks if task.split == split) for split in ("train", "val", "test"))
    triggers = frozenset(task.name for task in tasks if task.is_trigger_case)
    if not train + val:
        return Roles(everything, everything, everything, "these_tasks", triggers)
    if not test:
        return Roles(train or val, val or train, everything, "these_tasks", triggers)
    if not config.search.rules.holds_out_tests:
        return Roles(train + val, test, everything, "these_tasks", triggers)
    return Roles(train or val, val or train, test, "held_out", triggers)


def searched_tasks(tasks: Sequence[Task], config: Config) -> list[Task]:
    """All that any part of the search may read."""
    names = set(roles(tasks, config).searched)
    return [task for task in tasks if task.name in names]


def verdict_tasks(tasks: Sequence[Task], config: Config) -> list[Task]:
    names = set(roles(tasks, config).verdict)
    return [task for task in tasks if task.name in names]
