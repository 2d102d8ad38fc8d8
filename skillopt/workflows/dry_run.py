"""What a run finds out as it sets up, for a command that only shows the plan."""

from dataclasses import replace
from pathlib import Path

from skillopt.store.store import DEFAULT_STORE
from skillopt.workflows.arguments import Arguments
from skillopt.workflows.forecast import EVAL_COMMAND
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.next_command import next_command
from skillopt.workflows.packing import require_packable
from skillopt.workflows.surroundings import shortfalls, surroundings_of


def rehearsed(inputs: Inputs, store: Path | None, *hidden: Path | None) -> Inputs:
    """Refuses what the run would, and adds the warnings that it would give."""
    require_packable(inputs, store, *hidden)
    unseen = [(store or DEFAULT_STORE).resolve(), *filter(None, hidden)]
    lacking = shortfalls(inputs, surroundings_of(inputs, unseen))
    return replace(inputs, warnings=(*inputs.warnings, *map(str, lacking)))


def eval_command(path: Path | None, arguments: Arguments) -> str:
    return next_command(EVAL_COMMAND, path, arguments)
