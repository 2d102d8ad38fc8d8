"""A model call from a trial's thread, which a cancel cuts short."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import TypeVar

from skillopt.models.model import run_calls

_POLL_S = 0.5  # how soon a cancel is seen

Answer = TypeVar("Answer")


def unless_cancelled(request: Coroutine[None, None, Answer], cancelled: Callable[[], bool]) -> Answer | None:
    return run_calls(_watched(request, cancelled))


async def _watched(request: Coroutine[None, None, Answer], cancelled: Callable[[], bool]) -> Answer | None:
    call = asyncio.create_task(request)
    while not call.done() and not cancelled():
        await asyncio.wait([call], timeout=_POLL_S)
    return None if call.cancel() else call.result()
