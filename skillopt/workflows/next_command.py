"""A command for the user to paste. It is printed and never stored, since a setting may hold a secret."""

import shlex
from pathlib import Path

from skillopt.config.settings import Config
from skillopt.workflows.arguments import Arguments, as_path
from skillopt.workflows.check import command_line


def next_command(program: str, path: Path | None, arguments: Arguments) -> str:
    """On the same files, settings and store."""
    config = None if isinstance(arguments.config, Config) else arguments.config
    files = as_path(config), as_path(arguments.evals), as_path(arguments.project_root)
    command = command_line(program, path, *files, arguments.overrides)
    return f"{command} --store {shlex.quote(str(arguments.store))}" if arguments.store else command
