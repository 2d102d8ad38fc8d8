"""Which tasks the search may see, and which are held out for the verdict."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from skillopt.core.digest import digest
from skillopt.core.tasks import Split, Task
from skillopt.core.text import some

MIN_TASKS_TO_SPLIT = 12
_TEST_SHARE, _LEAST_SHARE, _MOST_SHARE = 0.375, 0.25, 0.5


def assign_splits(tasks: Sequence[Task], explicit: Mapping[str, Split], hard: Collection[str] = ()) -> tuple[Task, ...]:
    """A drafted task is close to its source, so it goes where that goes. So do tasks that ask the same.

    The `hard` tasks were picked because the skill fails them. A search needs some to learn from and a verdict some to
    show a gain on, so they are shared out last, and move no task that had a side without them.
    """
    source = _families(tasks)
    merged = _merged(source, _alike(tasks))
    family = {name: merged.get(head, head) for name, head in source.items()}
    usual = [task for task in tasks if task.name not in hard]
    has_sides = bool(explicit) or len(usual) >= MIN_TASKS_TO_SPLIT
    free = {family[name] for name in hard if family[name] in hard or not has_sides}
    free -= {family[name] for name in explicit if name in family}
    if explicit or len(tasks) < MIN_TASKS_TO_SPLIT:
        splits = dict(explicit)
        for name, split in sorted(explicit.items(), key=lambda pair: pair[1] == "test"):
            if source.get(name) in merged:
                splits[family[name]] = split
    else:
        splits = dict.fromkeys(_held_out([task for task in usual if family[task.name] not in free], family), "test")

    def split_of(name: str) -> Split:
        return explicit.get(name) or explicit.get(source[name]) or splits.get(family[name], "train")

    holds_out = "test" in explicit.values() if explicit else len(tasks) >= MIN_TASKS_TO_SPLIT
    if holds_out:
        picked = [replace(task, split=split_of(task.name)) for task in tasks if task.name in hard]
        splits |= dict.fromkeys(_hard_held_out(picked, family, free), "test")
    return tuple(replace(task, split=split_of(task.name)) for task in tasks)


def split_warnings(tasks: Sequence[Task]) -> Iterator[str]:
    torn = [group for group in _alike(tasks) if len({task.split == "test" for task in group}) > 1]
    if torn:
        names = some(" and ".join(task.name for task in group[:3]) for group in torn)
        yield f"these tasks have the same prompt, but only some are held out: {names}; give them the same `split`"


def _alike(tasks: Sequence[Task]) -> Iterator[list[Task]]:
    """Those with equal prompts. "Review this file" asks something else with each file, unless one task has none."""
    by_prompt = defaultdict(list)
    for task in tasks:
        by_prompt[" ".join(task.prompt.casefold().split())].append(task)
    for group in (group for group in by_prompt.values() if group[1:]):
        by_inputs = defaultdict(list)
        for task in group:
            inputs = (task.files, task.conversation.history, task.setup)
            by_inputs[inputs if any(inputs) else None].append(task)
        yield from [group] if None in by_inputs else (each for each in by_inputs.values() if each[1:])


def _merged(source: Mapping[str, str], groups: Iterable[list[Task]]) -> dict[str, str]:
    """Each family that shares a prompt with another, to the first by name of all that are so joined."""
    joined: dict[str, set[str]] = {}
    for group in groups:
        heads = {source[task.name] for task in group}
        heads = heads.union(*(joined.get(head, ()) for head in heads))
        joined.update(dict.fromkeys(heads, heads))
    first: dict[str, str] = {}
    for head, heads in joined.items():
        if head not in first:
            first.update(dict.fromkeys(heads, min(heads)))
    return first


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


def _hard_held_out(hard: Sequence[Task], family: Mapping[str, str], free: Collection[str]) -> Iterator[str]:
    """Of the `free` families. The others have their side already, and count towards it."""
    drawn: set[str] = set()
    for should_trigger in (None, True, False):
        alike = [task for task in hard if task.should_trigger is should_trigger and family[task.name] not in drawn]
        settled = [task.split == "test" for task in alike if family[task.name] not in free]
        sizes = Counter(family[task.name] for task in alike if family[task.name] in free)
        drawn.update(sizes)
        yield from _draw(sizes, settled)


def _draw(sizes: Counter[str], settled: Sequence[bool] = ()) -> list[str]:
    """A name's hash decides its side. Only if that is lopsided do the names nearest the line cross it.

    `settled` says of each other task of the same kind whether it is held out.
    """
    names = sorted(sizes, key=_position)
    count = sum(_position(name) < _TEST_SHARE for name in names)
    held, total = sum(settled) + sum(sizes[name] for name in names[:count]), len(settled) + sizes.total()
    while count < len(names) and held < _LEAST_SHARE * total:
        held, count = held + sizes[names[count]], count + 1
    while count and held > max(_MOST_SHARE * total, sizes[names[count - 1]]):
        held, count = held - sizes[names[count - 1]], count - 1
    leaves_none_to_search = count > 0 and held == total
    return names[: count - leaves_none_to_search]


def _position(name: str) -> float:
    return int(digest("split", name)[:8], 16) / 2**32
