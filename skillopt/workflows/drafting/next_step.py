"""The command that runs the tasks that were just drafted."""

from pathlib import Path

from skillopt.workflows.arguments import Arguments, as_path
from skillopt.workflows.check import command_line


def run_command(path: Path | None, arguments: Arguments) -> str:
    config = arguments.config if isinstance(arguments.config, Path) else None
    evals, project_root = as_path(arguments.evals), as_path(arguments.project_root)
    return command_line("skillopt-run", path, config, evals, project_root, arguments.overrides)
