"""When to try again, and how many calls to keep in flight. No clock and no Ray."""

import math
import random

from skillopt.core.failures import MAX_ATTEMPTS, REASONS

LONGEST_WAIT_S = 60.0


def is_rate_limit(reason: str) -> bool:
    return reason in REASONS and REASONS[reason].too_fast


def retry_wait(reasons: list[str], key: str) -> float | None:
    """Seconds until the next attempt, after attempts that failed for these reasons. None: give up."""
    reason = reasons[-1]
    if len(reasons) >= MAX_ATTEMPTS or reasons.count(reason) >= REASONS[reason].attempts:
        return None
    # Rate limits are counted per minute, so their waits must add up to more than one.
    first = 4.0 if is_rate_limit(reason) else 1.0
    jitter = random.Random(f"{key}/{len(reasons)}").uniform(0.75, 1.25)
    return min(first * 2.0 ** (len(reasons) - 1) * jitter, LONGEST_WAIT_S)


class Limiter:
    """Cuts concurrency when the API pushes back, and wins it back as calls succeed.

    A call notes `round` when it starts. Calls that started before the last cut say nothing about the new limit,
    so one burst of 429s cuts once.
    """

    def __init__(self) -> None:
        self.round = 0
        self._limit = math.inf
        self._before = 0

    @property
    def limit(self) -> int | None:
        return None if self._limit == math.inf else int(self._limit)

    def allows(self, in_flight: int) -> bool:
        return in_flight + 1 <= self._limit

    def limited(self, started_in: int, in_flight: int, *, got_through: bool) -> None:
        """`in_flight` counts the call itself. `got_through`: the call's own retries succeeded.

        Such calls cut less, and never below half of where we began: a busy API refuses a share of all requests
        however few we make, and that must not bring a working farm down to one slot.
        """
        if started_in != self.round:
            return
        self._before = max(self._before, in_flight)
        cut = min(self._limit, in_flight) * (0.8 if got_through else 0.5)
        if got_through and cut < self._before / 2:
            self.succeeded(started_in)
        else:
            self.round += 1
            self._limit = max(1.0, cut)

    def succeeded(self, started_in: int) -> None:
        if started_in != self.round:
            return
        self._limit += 0.5  # by half in a round of calls: trials are too long to add one slot a round
        if self._limit > self._before + 1:
            self._limit, self._before = math.inf, 0
