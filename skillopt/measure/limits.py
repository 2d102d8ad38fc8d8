"""A subscription's usage limit, or a provider's daily quota: the run stops at it, or waits for it to end."""

import time
from datetime import datetime

from skillopt.core.errors import InfrastructureError
from skillopt.core.failures import REASONS
from skillopt.measure.progress import Progress

_MARGIN_S = 1.0
_ASK_AGAIN_S = 60.0  # when the provider names no time, or one that has not held


class UsageLimits:
    def __init__(self, progress: Progress, *, wait: bool) -> None:
        self.waits = wait
        self._progress = progress
        self._waited_for: float | None = None

    def meet(self, resets_at: float | None) -> None:
        """Returns when it is worth trying again."""
        reached = REASONS["usage_limit"].cause + (f" It resets at {_local(resets_at)}." if resets_at else "")
        if not self.waits:
            raise InfrastructureError(
                f"Stopped: {reached} Finished work is kept: repeat the command after the reset, or now with --wait."
            )
        until = resets_at + _MARGIN_S if resets_at and resets_at != self._waited_for else time.time() + _ASK_AGAIN_S
        self._waited_for = resets_at
        self._progress.say(f"{reached} Waiting until {_local(until)}.")
        while (left := until - time.time()) > 0:  # by the wall clock, which goes on while a laptop sleeps
            self._progress.hold("waiting for the usage limit to reset")
            time.sleep(min(left, 1.0))

    def saw_overage(self) -> None:
        self._progress.warn_once(
            "overage",
            "The subscription's usage limit was reached, and extra usage now pays for this run: from here on it is "
            "billed. Press Ctrl-C to stop; repeating the command resumes.",
        )


def _local(unix_time: float) -> str:
    """With its zone, since the driver may be on a cluster."""
    return f"{datetime.fromtimestamp(unix_time).astimezone():%Y-%m-%d %H:%M %Z}"
