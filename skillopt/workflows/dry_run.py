"""What a run finds out as it sets up, for a command that only shows the plan."""

import shlex
from dataclasses import replace
from pathlib import Path

from skillopt.config.settings import Config
from skillopt.store.store import DEFAULT_STORE
from skillopt.workflows.arguments import Arguments, as_path
from skillopt.workflows.check import command_line
from skillopt.workflows.forecast import EVAL_COMMAND
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.packing import require_packable
from skillopt.workflows.surroundings import shortfalls, surroundings_of


def rehearsed(inputs: Inputs, store: Path | None, *hidden: Path | None) -> Inputs:
    """Refuses what the run would, and adds the warnings that it would give."""
    require_packable(inputs, store, *hidden)
    unseen = [(store or DEFAULT_STORE).resolve(), *filter(None, hidden)]
    lacking = shortfalls(inputs, surroundings_of(inputs, unseen))
    return replace(inputs, warnings=(*inputs.warnings, *map(str, lacking)))


def eval_command(path: Path | None, arguments: Arguments) -> str:
    """`skillopt eval` on the same files, settings and store."""
    config = None if isinstance(arguments.config, Config) else arguments.config
    files = as_path(config), as_path(arguments.evals), as_path(arguments.project_root)
    command = command_line(EVAL_COMMAND, path, *files, arguments.overrides)
    return f"{command} --store {shlex.quote(str(arguments.store))}" if arguments.store else command
