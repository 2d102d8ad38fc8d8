"""One question to a model through the Claude CLI: no tools, no settings, and a home of its own."""

import asyncio
import json
import os
import signal
import tempfile
import uuid
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skillopt.agents.claude.cli import QUIET_ENV, find_claude
from skillopt.agents.claude.credentials import credential_env
from skillopt.agents.claude.failures import classify
from skillopt.core.secrets import Credentials
from skillopt.models.route import CALL_TIMEOUT_S, CLI_PREFIX, MAX_OUTPUT_TOKENS, Completion, ModelError
from skillopt.trial.leftovers import Watchdog

_ENV = QUIET_ENV | {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # keeps `@file` as text on versions that ignore `client_composed`
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(MAX_OUTPUT_TOKENS),
    "CLAUDE_CODE_MAX_RETRIES": "0",  # the caller retries; the CLI would spend three minutes on a wrong key
}


@dataclass(frozen=True)
class ClaudeRoute:
    model: str
    credentials: Credentials
    assumed_window: int = 200_000

    def warm_up(self) -> None:
        """Each call starts a CLI of its own."""

    async def complete(self, system: str, prompt: str, schema: dict[str, Any], attempt: str) -> Completion:
        folder = tempfile.TemporaryDirectory(prefix="skillopt-call-", ignore_cleanup_errors=True)
        home = Path(folder.name)
        # The home may hold credential files, so it must go even if we are killed.
        with closing(Watchdog(home)) as watchdog, folder:
            # `client_composed` delivers the text as written: no `@file` is inlined and no `/command` is run.
            message = {"type": "user", "client_composed": True, "message": {"role": "user", "content": prompt}}
            (home / "input").write_text(json.dumps(message) + "\n")
            (home / "system").write_bytes(system.encode())
            environment = _ENV | credential_env(self.credentials, home / "credentials")
            environment |= {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(home), "TMPDIR": str(home)}
            try:
                await _run(_command(self.model, schema, uuid.UUID(attempt)), home, environment, watchdog)
            except TimeoutError:
                raise ModelError(self.model, "api_timeout") from None
            except OSError as error:
                raise ModelError(self.model, "cannot_start", str(error)) from error
            events = [json.loads(line) for line in (home / "events").read_bytes().splitlines() if _is_event(line)]
            return _completion(self.model, events, (home / "errors").read_text(errors="replace"))


def _command(model: str, schema: dict[str, Any], session: uuid.UUID) -> list[str]:
    return [
        *find_claude("claude -p"),
        f"--model={model.removeprefix(CLI_PREFIX)}",
        *("--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
        *("--tools", "", "--setting-sources", "", "--strict-mcp-config", "--no-session-persistence"),
        *("--system-prompt-file", "system", "--json-schema", json.dumps(schema)),
        *("--max-turns", "2", "--session-id", str(session)),
    ]


async def _run(command: list[str], home: Path, environment: dict[str, str], watchdog: Watchdog) -> None:
    with (
        (home / "input").open("rb") as message,
        (home / "events").open("wb") as events,
        (home / "errors").open("wb") as errors,
    ):
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=message,
            stdout=events,
            stderr=errors,
            cwd=home,
            env=environment | watchdog.env,
            start_new_session=True,
        )
    try:
        await asyncio.wait_for(process.wait(), CALL_TIMEOUT_S)
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            watchdog.sweep()
            await process.wait()


def _is_event(line: bytes) -> bool:
    return line.startswith(b"{") and line.endswith(b"}")


def _completion(model: str, events: list[dict[str, Any]], stderr: str) -> Completion:
    last = {event.get("type"): event for event in events}
    if not events and stderr.strip():
        raise ModelError(model, "cannot_start", stderr)
    result = last.get("result", {})
    # For a model that it does not know, the CLI reports the price of its default model.
    priced = all(usage.get("costBasis") != "unknown" for usage in result.get("modelUsage", {}).values())
    cost = result.get("total_cost_usd", 0.0) if priced else None
    if failure := classify(result or None, last.get("assistant", {}).get("error"), stderr):
        misshapen = failure.reason == "max_turns" or "structured_output" in result.get("subtype", "")
        raise ModelError(model, "unreadable" if misshapen else failure.reason, failure.evidence, cost)
    structured = result.get("structured_output")
    return Completion(result.get("result", "") if structured is None else json.dumps(structured), cost)
