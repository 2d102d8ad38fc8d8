"""A clock that stands still while this process does: when it is stopped, or the machine sleeps.

Time limits are read from it, so that a pause is not held against whatever was running.
"""

import threading
import time

_BEAT_S = 0.25
_PAUSE_S = 2.0  # a busy machine delays a beat by less


class _Clock:
    def __init__(self) -> None:
        self.pauses = 0
        self._elapsed = 0.0
        self._last = time.monotonic(), time.time()
        self._lock = threading.Lock()
        self._heart: threading.Thread | None = None

    def read(self) -> float:
        with self._lock:
            before, self._last = self._last, (time.monotonic(), time.time())
            gap, wall_gap = self._last[0] - before[0], self._last[1] - before[1]
            if self._heart is None or not self._heart.is_alive():  # the first reading, also after a fork
                self._heart = threading.Thread(target=self._beat, name="clock", daemon=True)
                self._heart.start()
            elif max(gap, wall_gap) > _PAUSE_S:  # only the wall clock runs through a machine's sleep
                self.pauses += 1
                self._elapsed += min(gap, _BEAT_S)
            else:
                self._elapsed += gap
            return self._elapsed

    def _beat(self) -> None:
        while True:
            time.sleep(_BEAT_S)
            self.read()


_clock = _Clock()


def now() -> float:
    """Seconds, for differences only."""
    return _clock.read()


def pauses() -> int:
    """How many there have been. Compare two readings to learn whether one fell between them."""
    _clock.read()
    return _clock.pauses
