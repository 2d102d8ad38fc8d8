"""Live progress on stderr: one redrawn line on a terminal, plain lines in a pipe."""

import time
from typing import Self

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from skillopt.core.console import plain_console
from skillopt.core.text import plural
from skillopt.measure.cells import Stage

_SECONDS_BETWEEN_PLAIN_LINES = 15


class Progress:
    def __init__(self, *, visible: bool, cap_usd: float) -> None:
        self.warnings: list[str] = []
        self.expected_trials = 0
        self.best: float | None = None
        self._console = plain_console(stderr=True, quiet=not visible)
        self._spinner = Spinner("dots")
        self._live = Live(self._spinner, console=self._console, transient=True, redirect_stdout=False)
        self._warned: set[str] = set()
        self._cap_usd = cap_usd
        self._usd = 0.0
        self._stage = "starting"
        self._notice = ""
        self._done = self._executed = self._skipped = self._grid_done = self._grid_size = self._running = 0
        self._first_trial_at: float | None = None
        self._printed_at = time.monotonic()

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def say(self, message: str) -> None:
        self._console.print(message)

    def warn(self, message: str, *, first: bool = False) -> None:
        """`first`: it leads the result's warnings."""
        self.warnings.insert(0 if first else len(self.warnings), message)
        self.show_warning(message)

    def show_warning(self, message: str) -> None:
        """Without keeping it for the result."""
        self._console.print(f"warning: {message}", style="yellow")

    def warn_once(self, topic: str, message: str, *, first: bool = False) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self.warn(message, first=first)

    def begin(self, stage: Stage, size: int) -> None:
        in_rounds = stage.cycle and stage.role != "verdict"
        self._stage = f"cycle {stage.cycle} {stage.role}" if in_rounds else stage.role
        self._grid_done, self._grid_size = 0, size

    def advance(self, usd: float, *, reused: bool, skipped: bool) -> None:
        self._done += 1
        self._grid_done += 1
        self._executed += not reused
        self._skipped += skipped
        self._usd += usd

    def add_cost(self, usd: float) -> None:
        self._usd += usd

    def tick(self, running: int, notice: str) -> None:
        if running and self._first_trial_at is None:
            self._first_trial_at = time.monotonic()
        self._running, self._notice = running, notice
        self._show(due=time.monotonic() - self._printed_at > _SECONDS_BETWEEN_PLAIN_LINES)

    def hold(self, notice: str) -> None:
        """For a wait of hours, which must not fill a log."""
        self._running, self._notice = 0, notice
        self._show(due=False)

    def end(self) -> None:
        self._running, self._notice = 0, ""
        self._show(due=True)

    def _show(self, *, due: bool) -> None:
        if self._console.is_interactive:
            self._spinner.text = Text(self._line())
        elif due:
            self._printed_at = time.monotonic()
            self.say(self._line())

    def _line(self) -> str:
        parts = [
            f"{self._stage} {self._grid_done}/{self._grid_size}",
            plural(self._done, "trial") + (f", {self._skipped} skipped" if self._skipped else ""),
            f"{self._running} running" if self._running else "",
            f"${self._usd:.2f} of ${self._cap_usd:.2f}",
            "" if self.best is None else f"best {self.best:.2f}",
            self._eta(),
            self._notice,
        ]
        return " | ".join(part for part in parts if part)

    def _eta(self) -> str:
        left = self._grid_size - self._grid_done
        if self._stage != "verdict":
            left = max(left, self.expected_trials - self._done)
        if self._first_trial_at is None or not self._executed or not left:
            return ""
        seconds = left * (time.monotonic() - self._first_trial_at) / self._executed
        return f"ETA {seconds:.0f} s" if seconds < 90 else f"ETA {seconds / 60:.0f} min"
