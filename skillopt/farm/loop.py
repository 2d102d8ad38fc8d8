"""The farm's loop, from the moment that Ray is connected."""

import queue
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import wait

from skillopt.agents.agent import Agent
from skillopt.config.settings import FarmConfig
from skillopt.farm.events import Event
from skillopt.farm.mailbox import Mailbox
from skillopt.farm.pools import JudgePool, TrialPool
from skillopt.farm.scheduler import Scheduler
from skillopt.judge.judge import Judge

TICK_S = 1.0
CLOSE_WAIT_S = 2.0  # `ray job stop` kills the driver 3 s after asking it to end


class FarmLoop:
    def __init__(
        self,
        settings: FarmConfig,
        agents: Sequence[Agent],
        judge: Judge,
        *,
        elastic: bool,
        mailbox: Mailbox,
        events: "queue.SimpleQueue[Event | BaseException]",
    ) -> None:
        self._mailbox = mailbox
        self._trials = TrialPool(mailbox, agents, secrets.token_hex(6), settings.slots, elastic)
        self._judges = JudgePool(mailbox, judge, self._trials, settings.judges, elastic)
        self._next_tick = time.monotonic() + TICK_S
        self.scheduler = Scheduler(agents, judge, self._trials, self._judges, events)

    def step(self) -> None:
        self._mailbox.run(wait_s=self._next_tick - time.monotonic())
        if time.monotonic() >= self._next_tick:
            self._next_tick = time.monotonic() + TICK_S
            self._trials.tick()
            self._judges.tick()
        self.scheduler.dispatch()

    def close(self) -> None:
        workers = [*self._trials.workers, *self._judges.workers]
        wait([worker.close() for worker in workers if worker.ready], CLOSE_WAIT_S)
        for worker in workers:
            worker.kill()
        self._trials.release()
