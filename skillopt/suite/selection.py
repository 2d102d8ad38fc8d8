"""Which of a suite's tasks a command runs."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from skillopt.core.errors import InputError
from skillopt.core.problems import Problem
from skillopt.core.structured import did_you_mean
from skillopt.core.tasks import Task
from skillopt.core.text import some


def matching(names: Sequence[str], glob: str) -> list[str]:
    """A name is matched as it is first, since it may hold brackets."""
    return [glob] if glob in names else [name for name in names if fnmatchcase(name.casefold(), glob.casefold())]


def chosen(tasks: Sequence[Task], globs: Sequence[str]) -> tuple[Task, ...]:
    """All of them, if there is no glob."""
    names, wanted = [task.name for task in tasks], set[str]()
    for glob in globs:
        matches = matching(names, glob)
        if not matches:
            hint = did_you_mean(glob, names) or f"; the tasks are {some(names)}"
            raise InputError(f"--case {glob} matches no task{hint}")
        wanted.update(matches)
    return tuple(task for task in tasks if task.name in wanted or not globs)


def runnable(tasks: Sequence[Task], problems: Sequence[Problem], *, skip_broken: bool) -> tuple[Task, ...]:
    broken = {problem.task for problem in problems}
    rest = tuple(task for task in tasks if task.name not in broken)
    if problems and not (skip_broken and rest):
        more = f" (and {len(problems) - 1} more: see `skillopt check`)" if problems[1:] else ""
        way_on = f". To run the other {len(rest)} of {len(tasks)} tasks, pass --skip-broken" if rest else ""
        raise InputError(f"{problems[0]}{more}{way_on or ('. No task is left to run' if skip_broken else '')}")
    return rest
