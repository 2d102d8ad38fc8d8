"""The driver's view of one actor: whether it is alive, and the calls that it owes an answer to.

Times are counted in ticks of the farm's loop, about a second each, so that a driver that was suspended does not
take its own absence for an actor's.
"""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from skillopt.core.failures import Failure
from skillopt.farm.mailbox import Mailbox

PING_EVERY = 5
SILENCE_LIMIT = 30  # Ray takes a minute to notice a cut link, and never notices a frozen process
START_LIMIT = 180
UNREACHABLE = "node_unreachable"


@dataclass(eq=False)
class _Call:
    answer: Callable[[Any], None]  # gets the value, the exception that the method raised, or Failure
    ticks_left: float


class Worker:
    def __init__(
        self,
        actor_class: type,
        start_arguments: tuple[object, ...],
        *,
        node: str,
        most_calls: int,
        patience: int,
        mailbox: Mailbox,
        on_lost: Callable[["Worker", Failure], None],
    ) -> None:
        self.node = node
        self.ready = False
        self.alive = True
        self._mailbox = mailbox
        self._on_lost = on_lost
        self._calls: set[_Call] = set()
        self._silence = 0
        self._patience = patience
        self._actor = (
            _remote(actor_class)
            .options(
                max_concurrency=most_calls + 2,  # room for ping and close
                enable_task_events=False,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False),
            )
            .remote()
        )
        mailbox.when_done(self._actor.start.remote(*start_arguments).future(), self._heard)

    @property
    def load(self) -> int:
        return len(self._calls)

    def call(self, method: str, *arguments: object, limit_s: float, answer: Callable[[Any], None]) -> None:
        """`answer` is called exactly once, unless the worker is closed first."""
        call = _Call(answer, limit_s)
        self._calls.add(call)
        self._mailbox.when_done(getattr(self._actor, method).remote(*arguments).future(), partial(self._answered, call))

    def tick(self) -> None:
        self._silence += 1
        for call in self._calls:
            call.ticks_left -= 1
        limit = self._patience * (SILENCE_LIMIT + PING_EVERY if self.ready else START_LIMIT)
        if self._silence > limit:
            self.lose(Failure(UNREACHABLE, f"for {limit} s"))
        elif any(call.ticks_left < 0 for call in self._calls):
            self.lose(Failure("worker_died", "it was replaced because one of its calls hung"))
        elif self.ready and self._silence == PING_EVERY:
            self._mailbox.when_done(self._actor.ping.remote().future(), self._heard)

    def lose(self, lost: Failure) -> None:
        if not self.alive:
            return
        self.kill()
        calls, self._calls = self._calls, set()
        self._on_lost(self, lost)
        for call in calls:
            call.answer(Failure("hung") if call.ticks_left < 0 else lost)

    def close(self) -> "Future[None]":
        """Asks the actor to end its work and remove its files. `kill` it when that is done."""
        self.alive = False
        closed: Future[None] = self._actor.close.remote().future()
        return closed

    def kill(self) -> None:
        self.alive = False
        ray.kill(self._actor)

    def _heard(self, future: "Future[None]") -> None:
        if error := future.exception():
            self.lose(_died(error))
        else:
            self.ready, self._silence = True, 0

    def _answered(self, call: _Call, future: "Future[Any]") -> None:
        if not self.alive:
            return
        error = future.exception()
        if isinstance(error, RayError) and not isinstance(error, RayTaskError):
            self.lose(_died(error))
            return
        self._calls.remove(call)
        call.answer(error.cause if isinstance(error, RayTaskError) else error or future.result())


def _died(error: BaseException) -> Failure:
    # Ray's messages begin with ids and end with the cause.
    cause = error.cause if isinstance(error, RayTaskError) else error
    return Failure("worker_died", str(cause).strip().rpartition("\n")[2][:300])


@cache
def _remote(actor_class: type) -> Any:
    return ray.remote(num_cpus=0)(actor_class)
