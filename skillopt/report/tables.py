"""Tables of plain text, for whatever shows them."""

from collections.abc import Sequence
from typing import NamedTuple

from skillopt.core.results import Routing
from skillopt.core.text import one_line

_PROMPT_CHARACTERS = 80


class TextTable(NamedTuple):
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]


def routing_table(routing: Sequence[Routing], sides: tuple[str, str] = ("before", "after")) -> TextTable:
    """Which skill took each trigger prompt, with those that went wrong first."""
    by_task: dict[str, dict[bool, Routing]] = {}  # by whether it is the earlier side
    for each in routing:
        by_task.setdefault(each.task, {})[each.side == "before"] = each
    shown = [side for side in (True, False) if any(side in found for found in by_task.values())]
    latest = {task: found.get(False) or found[True] for task, found in by_task.items()}
    rows = [
        (
            one_line(each.prompt, _PROMPT_CHARACTERS),
            each.skill if each.should_load else f"not {each.skill}",
            *(_takers(by_task[task].get(side)) for side in shown),
        )
        for task, each in sorted(latest.items(), key=lambda item: _is_right(item[1]))
    ]
    taken = [f"taken by ({name})" for name in sides] if len(shown) == 2 else ["taken by"]
    return TextTable(("trigger prompt", "meant for", *taken), rows)


def _is_right(routing: Routing) -> bool:
    return routing.loaded == routing.runs * routing.should_load


def _takers(routing: Routing | None) -> str:
    if routing is None:
        return "not run"
    counts = [(routing.skill, routing.loaded), *routing.others.items(), ("no skill", routing.untaken)]
    return ", ".join(f"{name} {count}/{routing.runs}" for name, count in counts if count)
