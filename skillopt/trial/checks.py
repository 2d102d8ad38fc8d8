"""A task's own commands: its setup, and the checks that need the workspace, run before it is reset."""

from collections.abc import Callable
from pathlib import PurePosixPath

from skillopt.core.globs import git_patterns
from skillopt.core.tasks import Check
from skillopt.trial.process import Command, run_briefly
from skillopt.trial.workspace import Workspace

COMMAND_TIMEOUT_S = 300


def run_check(
    check: Check,
    workspace: Workspace,
    sandboxed: Callable[[str], Command],
    timeout_s: float,
    cancelled: Callable[[], bool],
) -> tuple[bool, str]:
    """Whether it passed, and the evidence. `sandboxed` makes a shell script into a command in the agent's sandbox."""
    if check.type == "file_exists":
        found = _matches(check.value, workspace)
        return bool(found), f"found {', '.join(found[:5])}" if found else "no such file"
    return run_script(check.value, sandboxed, timeout_s, cancelled)


def run_script(
    script: str, sandboxed: Callable[[str], Command], timeout_s: float, cancelled: Callable[[], bool]
) -> tuple[bool, str]:
    """Whether it succeeded, and how it ended."""
    seconds = min(timeout_s, COMMAND_TIMEOUT_S)
    script = script.encode(errors="replace").decode().replace("\0", "?")  # as an argument can hold it
    exit_code, output = run_briefly(sandboxed(script), seconds, cancelled)
    ending = f"stopped after {seconds:g} s" if exit_code is None else f"exit {exit_code}"
    return exit_code == 0, f"{ending}\n{output}".strip()


def _matches(pattern: str, workspace: Workspace) -> list[str]:
    """A glob from the workspace's root. A link counts only if it leads to something within the workspace."""
    literal = PurePosixPath(pattern).as_posix().removeprefix("/workspace/")
    glob = git_patterns([f"/{literal}"])
    paths = [path for path in workspace.paths() if path == literal or glob.match_file(path)]
    return [path for path in paths if workspace.holds(path)]
