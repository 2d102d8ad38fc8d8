"""Finding the Claude CLI."""

import os
import shlex
import shutil
import socket
import subprocess
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from skillopt.core.errors import InfrastructureError, InputError

# No update checks or reports, one result per call, and nothing in the prompt that differs between machines.
QUIET_ENV = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
}

EXIT_S = 3.0  # how long the CLI gets to exit once it has printed its result

Stamp = tuple[str, int, int, int] | None


def find_claude(command: str) -> list[str]:
    """`runner.command` as an argument list: its program by absolute path, then the user's own arguments."""
    name, *arguments = shlex.split(command)
    program = _choose_claude() if name == "claude" else name
    found = shutil.which(Path(program).expanduser())
    if found is None:
        raise InputError(
            f"Cannot run the agent's program {program!r}: no such executable. "
            "Correct runner.command or SKILLOPT_CLAUDE, or leave both out to use the bundled Claude CLI."
        )
    found = str(Path(found).absolute())
    return [_behind_link(found) if Path(name).name == "claude" else found, *arguments]


def bundled_claude() -> str | None:
    sdk = find_spec("claude_agent_sdk")  # importing it would take half a second
    bundled = Path(sdk.origin).parent / "_bundled" / "claude" if sdk and sdk.origin else None
    return str(bundled) if bundled and bundled.is_file() else None


def _choose_claude() -> str:
    choice = os.environ.get("SKILLOPT_CLAUDE") or shutil.which("claude") or "bundled"
    if choice != "bundled":
        return choice
    if bundled := bundled_claude():
        return bundled
    raise InputError("No Claude CLI is bundled for this platform. Install Claude Code and put `claude` on PATH.")


def _behind_link(program: str) -> str:
    """An update repoints the link. But a version manager's link must stay, since its target goes by the name."""
    target = os.path.realpath(program)
    is_same = not Path(program).is_symlink() or _banner_of(target) == _banner_of(program)
    return target if is_same else program


def file_stamp(program: str) -> Stamp:
    """Differs once the file is replaced, and on another machine. None: there is no such file."""
    try:
        status = Path(program).stat()
    except OSError:
        return None
    return socket.gethostname(), status.st_ino, status.st_size, status.st_mtime_ns


def claude_version(argv: list[str]) -> str:
    return _ask_version(argv).split()[0]


def _banner_of(program: str) -> str:
    return _remembered_banner(program, file_stamp(program))


@cache
def _remembered_banner(program: str, _stamp: Stamp) -> str:
    try:
        return _ask_version([program])
    except (InputError, InfrastructureError):
        return ""


def _ask_version(argv: list[str]) -> str:
    command = [*argv, "--version"]
    environment = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ} | QUIET_ENV
    try:
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=60
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InfrastructureError(f"`{shlex.join(command)}` failed: {error}. Check runner.command.") from error
    if done.returncode != 0 or not done.stdout.split():
        raise InputError(
            f"`{shlex.join(command)}` gave no version: {done.stderr.strip()[-500:] or f'exit {done.returncode}'}. "
            "runner.command must start the Claude CLI, or a wrapper that passes its arguments on."
        )
    return done.stdout.strip()
