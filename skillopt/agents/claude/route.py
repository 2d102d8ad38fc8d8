"""One question to a model through the Claude CLI: no tools, no settings, and a home of its own."""

import asyncio
import json
import os
import re
import signal
import tempfile
import uuid
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from skillopt.agents.claude import outcome
from skillopt.agents.claude.cli import QUIET_ENV
from skillopt.agents.claude.credentials import credential_env
from skillopt.agents.claude.events import Transcript
from skillopt.agents.claude.failures import classify
from skillopt.agents.claude.pinning import PinnedCli, VersionGone
from skillopt.core import clock
from skillopt.core.pictures import Picture
from skillopt.core.secrets import Credentials
from skillopt.models.route import CALL_TIMEOUT_S, CLI_PREFIX, MAX_OUTPUT_TOKENS, Completion, ModelError
from skillopt.trial.cleaner import Cleaner
from skillopt.trial.leftovers import Watchdog

_ENV = QUIET_ENV | {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # keeps `@file` as text on versions that ignore `client_composed`
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(MAX_OUTPUT_TOKENS),
    "CLAUDE_CODE_MAX_RETRIES": "0",  # the caller retries; the CLI would spend three minutes on a wrong key
    "DISABLE_PROMPT_CACHING": "1",  # writing to the cache costs extra, and no call would read it
}
_POLL_S = 0.25  # an exit is seen at once; this is how soon a result without one is
# The CLI then asks again by itself, with a prompt that still says that the picture is there.
_PICTURE_REMOVED = re.compile(rb'"model":"<synthetic>".*image.* removed')


@dataclass(frozen=True)
class ClaudeRoute:
    model: str
    credentials: Credentials
    cli: PinnedCli
    assumed_window: int = 200_000

    def warm_up(self) -> None:
        """Each call starts a CLI of its own."""

    async def complete(
        self, system: str, prompt: str, schema: dict[str, Any], attempt: str, *pictures: Picture
    ) -> Completion:
        folder = tempfile.TemporaryDirectory(prefix="skillopt-call-", ignore_cleanup_errors=True)
        home = Path(folder.name)
        # The home may hold credential files, so it must go even if we are killed.
        with closing(Watchdog(home)) as watchdog, folder:
            (home / "input").write_text(json.dumps(_message(prompt, pictures)) + "\n")
            (home / "system").write_bytes(system.encode())
            environment = credential_env(self.credentials, home / "credentials") | _ENV
            environment |= {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(home), "TMPDIR": str(home)}
            transcript = Transcript("", Cleaner(str))
            try:
                argv = await asyncio.to_thread(self.cli.argv)
                command = [*argv, *_arguments(self.model, schema, uuid.UUID(attempt))]
                await _run(command, home, environment, watchdog, transcript)
                await asyncio.to_thread(self.cli.confirm, argv[0], transcript.version)
            except TimeoutError:
                raise ModelError(self.model, "api_timeout") from None
            except VersionGone as gone:
                raise ModelError(self.model, "cli_changed", str(gone), _cost(transcript)) from None
            except OSError as error:
                raise ModelError(self.model, "cannot_start", str(error)) from error
            if pictures and _PICTURE_REMOVED.search((home / "events").read_bytes()):
                raise ModelError(self.model, "invalid_request", "the API refused a picture", _cost(transcript))
            return _completion(self.model, transcript, (home / "errors").read_text(errors="replace"))


def _message(prompt: str, pictures: Sequence[Picture]) -> dict[str, Any]:
    blocks: list[dict[str, Any]] = []
    for picture in pictures:
        source = {"type": "base64", "media_type": picture.media_type, "data": picture.data}
        blocks += [{"type": "text", "text": picture.label}, {"type": "image", "source": source}]
    content = [*blocks, {"type": "text", "text": prompt}] if blocks else prompt
    # `client_composed` delivers the text as written: no `@file` is inlined and no `/command` is run.
    return {"type": "user", "client_composed": True, "message": {"role": "user", "content": content}}


def _arguments(model: str, schema: dict[str, Any], session: uuid.UUID) -> list[str]:
    return [
        f"--model={model.removeprefix(CLI_PREFIX)}",
        *("--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
        *("--tools", "", "--setting-sources", "", "--strict-mcp-config", "--no-session-persistence"),
        *("--system-prompt-file", "system", "--json-schema", json.dumps(schema)),
        *("--max-turns", "2", "--session-id", str(session)),
    ]


async def _run(
    command: list[str], home: Path, environment: dict[str, str], watchdog: Watchdog, transcript: Transcript
) -> None:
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
        with (home / "events").open("rb") as written:
            await _follow(process, written, transcript)
    finally:
        is_running = process.returncode is None
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        if is_running:
            watchdog.sweep()
            await process.wait()


async def _follow(process: asyncio.subprocess.Process, events: BinaryIO, transcript: Transcript) -> None:
    """Until the CLI exits or has no more to say: it may hang after its result, or wait to retry at a usage limit."""
    deadline = clock.now() + CALL_TIMEOUT_S
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _POLL_S)
        has_exited = process.returncode is not None  # before the read, which then misses nothing
        transcript.feed(events.read())
        if has_exited or transcript.finished or transcript.subscription.limit:
            return
        if clock.now() > deadline:
            raise TimeoutError


def _cost(transcript: Transcript) -> float | None:
    return outcome.usage(transcript, transcript.steps).cost_usd


def _completion(model: str, transcript: Transcript, stderr: str) -> Completion:
    if transcript.init is None and transcript.result is None and stderr.strip():
        raise ModelError(model, "cannot_start", stderr)
    result, cost = transcript.result or {}, _cost(transcript)
    if failure := transcript.subscription.limit or classify(transcript.result, transcript.error, stderr):
        misshapen = failure.reason == "max_turns" or "structured_output" in result.get("subtype", "")
        reason = "unreadable" if misshapen else failure.reason
        raise ModelError(model, reason, failure.evidence, cost, resets_at=failure.resets_at)
    structured, models = result.get("structured_output"), transcript.replies.models
    text = result.get("result", "") if structured is None else json.dumps(structured)
    return Completion(text, cost, models[-1] if models else "", transcript.subscription.overage)
