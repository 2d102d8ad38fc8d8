"""Running one command to its end, with bounded memory, so that nothing of it is left afterwards."""

import json
import os
import selectors
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from skillopt.core import clock

_POLL_S = 0.5  # output and exit wake the loop at once; this is how soon a cancel is seen
_STDERR_BYTES = 8192
_CHUNK_BYTES = 1 << 16


@dataclass(frozen=True)
class Command:
    argv: list[str]
    env: dict[str, str] = field(repr=False)
    cwd: Path
    in_bubblewrap: bool = False
    sweep: Callable[[], None] = lambda: None  # ends what a process group does not hold


class Process:
    """Start it and leave its `with` block on one thread: bubblewrap dies with the thread that started it."""

    def __init__(
        self, command: Command, stdin: bytes, on_output: Callable[[bytes], None], *, more_input: bool = False
    ) -> None:
        """With `more_input`, its input stays open for `send` until `end_input`."""
        self.stderr = b""  # its end
        self._command = command
        self._unsent = bytearray(stdin)
        self._more_input = more_input
        self._on_output = on_output

    def __enter__(self) -> "Process":
        argv = self._command.argv
        info, info_writer = os.pipe()
        with os.fdopen(info, "rb") as info_stream:
            try:
                self._popen = subprocess.Popen(
                    [argv[0], "--info-fd", str(info_writer), *argv[1:]] if self._command.in_bubblewrap else argv,
                    env=self._command.env,
                    cwd=self._command.cwd,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    pass_fds=[info_writer] if self._command.in_bubblewrap else [],
                    start_new_session=True,
                )
            finally:
                os.close(info_writer)
            # A signal to bubblewrap itself would kill the CLI before it has reported its cost.
            self._group: int = json.loads(info_stream.read() or "{}").get("child-pid", self._popen.pid)
        assert self._popen.stdin and self._popen.stdout and self._popen.stderr
        self._stdin = self._popen.stdin
        self._selector = selectors.DefaultSelector()
        os.set_blocking(self._stdin.fileno(), False)
        self._selector.register(self._stdin, selectors.EVENT_WRITE)
        self._selector.register(self._popen.stdout, selectors.EVENT_READ, self._on_output)
        self._selector.register(self._popen.stderr, selectors.EVENT_READ, self._keep_stderr)
        return self

    def __exit__(self, *_: object) -> None:
        if self._popen.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self._group, signal.SIGKILL)
        if not self._command.in_bubblewrap:
            self._signal(signal.SIGKILL)
        self._selector.close()
        self._popen.__exit__(None, None, None)
        self._command.sweep()

    @property
    def exit_code(self) -> int | None:
        return self._popen.returncode

    def send(self, data: bytes) -> None:
        self._unsent += data
        if not self._stdin.closed and self._stdin not in self._selector.get_map():
            self._selector.register(self._stdin, selectors.EVENT_WRITE)

    def end_input(self) -> None:
        self._more_input = False
        self.send(b"")

    def wait(self, seconds: float, stop: Callable[[], bool] = lambda: False) -> bool:
        """Pass output on until the process ends (True), or the time is up or `stop` says so (False)."""
        deadline = clock.now() + seconds
        while self._popen.poll() is None:
            remaining = deadline - clock.now()
            if remaining <= 0 or stop():
                return False
            if self._selector.get_map():
                self._exchange(min(remaining, _POLL_S))
            else:
                with suppress(subprocess.TimeoutExpired):
                    self._popen.wait(min(remaining, _POLL_S))
        # A stray child may hold the pipes open and go on writing, so take no more than they can hold.
        for _ in range(32):
            if not self._exchange(0):
                break
        return True

    def interrupt(self, grace_s: float, stop: Callable[[], bool]) -> None:
        """On SIGINT the CLI exports its spans and reports what it has spent."""
        self._signal(signal.SIGINT)
        self.wait(grace_s, stop)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._group, number)

    def _exchange(self, timeout: float) -> bool:
        ready = self._selector.select(timeout)
        for key, _ in ready:
            if key.fileobj is self._stdin:
                self._send()
            elif chunk := os.read(key.fd, _CHUNK_BYTES):
                key.data(chunk)
            else:
                self._selector.unregister(key.fileobj)
        return bool(ready)

    def _send(self) -> None:
        try:
            del self._unsent[: os.write(self._stdin.fileno(), self._unsent[:_CHUNK_BYTES])]
        except BrokenPipeError:
            self._unsent.clear()
        if not self._unsent:
            self._selector.unregister(self._stdin)
            if not self._more_input:
                self._stdin.close()

    def _keep_stderr(self, chunk: bytes) -> None:
        self.stderr = (self.stderr + chunk)[-_STDERR_BYTES:]


def run_briefly(command: Command, seconds: float, stop: Callable[[], bool] = lambda: False) -> tuple[int | None, str]:
    """The exit code, None if it had to be stopped, and the end of the output."""
    tail = bytearray()

    def keep(chunk: bytes) -> None:
        tail[:] = (tail + chunk)[-_STDERR_BYTES:]

    with Process(command, b"", keep) as process:
        ended = process.wait(seconds, stop)
    return process.exit_code if ended else None, (tail + process.stderr).decode(errors="replace").strip()
