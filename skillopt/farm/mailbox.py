"""All of the farm's state belongs to one thread. Everything else reaches it through here."""

import queue
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any


class Mailbox:
    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    def post(self, action: Callable[[], object]) -> None:
        self._queue.put(action)

    def wake(self) -> None:
        self.post(lambda: None)

    def when_done(self, future: "Future[Any]", action: Callable[["Future[Any]"], object]) -> None:
        future.add_done_callback(lambda done: self.post(partial(action, done)))

    def run(self, wait_s: float) -> None:
        """Waits for one action, then runs all that have come. An error waits for the rest: they may hold results."""
        try:
            actions = [self._queue.get(timeout=max(wait_s, 0.0))]
        except queue.Empty:
            return
        actions += [self._queue.get_nowait() for _ in range(self._queue.qsize())]
        errors = []
        for action in actions:
            try:
                action()
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]
