"""Finding the Claude CLI."""

import os
import shlex
import shutil
import subprocess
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


def find_claude(command: str) -> list[str]:
    """`runner.command` as an argument list: its program by absolute path, then the user's own arguments."""
    program, *arguments = shlex.split(command)
    if program == "claude":
        program = _choose_claude()
    found = shutil.which(Path(program).expanduser())
    if found is None:
        raise InputError(
            f"Cannot run the agent's program {program!r}: no such executable. "
            "Correct runner.command or SKILLOPT_CLAUDE, or leave both out to use the bundled Claude CLI."
        )
    return [str(Path(found).absolute()), *arguments]


def _choose_claude() -> str:
    choice = os.environ.get("SKILLOPT_CLAUDE") or shutil.which("claude") or "bundled"
    if choice != "bundled":
        return choice
    sdk = find_spec("claude_agent_sdk")  # importing it would take half a second
    bundled = Path(sdk.origin).parent / "_bundled" / "claude" if sdk and sdk.origin else None
    if bundled is None or not bundled.is_file():
        raise InputError("No Claude CLI is bundled for this platform. Install Claude Code and put `claude` on PATH.")
    return str(bundled)


def claude_version(argv: list[str]) -> str:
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
    return done.stdout.split()[0]
