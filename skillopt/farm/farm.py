"""Jobs in, events out. Ray is neither imported nor started until the first job needs it."""

import queue
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Self

from skillopt.agents.agent import Agent
from skillopt.config.settings import FarmConfig
from skillopt.farm.connection import connected, ray_environment, require_room, uses_cluster
from skillopt.farm.events import Event, Job
from skillopt.farm.mailbox import Mailbox
from skillopt.farm.ray_job import keep_upload_on_head
from skillopt.judge.judge import Judge
from skillopt.trial.spec import Bundle

if TYPE_CHECKING:
    from skillopt.farm.scheduler import Scheduler

DEFAULT_SLOTS = 8
_STOP_WAIT_S = 20.0


class Farm:
    """Works on a thread of its own, so slots are refilled and nodes watched whatever the caller is doing."""

    def __init__(self, settings: FarmConfig, agents: Sequence[Agent], judge: Judge) -> None:
        require_room(settings.slots)
        self._local = not uses_cluster()
        self._settings = settings
        if self._local and not settings.slots:
            self._settings = settings.model_copy(update={"slots": DEFAULT_SLOTS})
        self._agents = agents
        self._judge = judge
        self._mailbox = Mailbox()
        self._events: queue.SimpleQueue[Event | BaseException] = queue.SimpleQueue()
        self._cluster_slots: Future[int] = Future()
        self._thread = threading.Thread(target=self._serve, name="farm", daemon=True)
        self._cleanup = ExitStack()
        self._stopping = False
        self._scheduler: Scheduler  # belongs to the farm's thread
        self.running = 0
        self.notice = ""  # why the farm is slow or waiting

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self._stopping = True
            self._mailbox.wake()
            # A cluster that does not answer has nothing of ours to clean up.
            if self._thread.is_alive() and (self._local or self._cluster_slots.done()):
                self._thread.join(_STOP_WAIT_S)

    @property
    def known_slots(self) -> int | None:
        """None where only joining the cluster would tell."""
        return self._settings.slots

    @property
    def slots(self) -> int:
        """Without farm.slots, what a cluster had when we joined it. Trials also use nodes that come later."""
        if self._settings.slots:
            return self._settings.slots
        self.start()
        return self._cluster_slots.result() or DEFAULT_SLOTS

    def start(self) -> None:
        """Returns at once. If Ray fails to start, `next_event` raises."""
        if self._thread.ident is None:
            self.notice = "starting Ray" if self._local else "joining the Ray cluster"
            self._cleanup.enter_context(ray_environment(local=self._local))
            keep_upload_on_head([agent.settings for agent in self._agents])
            self._thread.start()

    def add_bundle(self, bundle: Bundle) -> None:
        self._mailbox.post(lambda: self._scheduler.add_bundle(bundle))

    def submit(self, job: Job) -> None:
        """Never blocks. Trials start in the order submitted; add their bundles first."""
        self.start()
        self._mailbox.post(lambda: self._scheduler.submit(job))

    def withdraw(self) -> None:
        """Takes back the jobs that have not started."""
        self._mailbox.post(lambda: self._scheduler.withdraw())

    def next_event(self, timeout: float) -> Event | None:
        """Raises what stopped the farm, once the events that came before it have been taken."""
        try:
            event = self._events.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(event, BaseException):
            self._events.put(event)
            raise event
        if self._events.empty():
            self._mailbox.wake()  # trials may have been held back for the caller
        return event

    def _serve(self) -> None:
        with ExitStack() as stack:
            try:
                stack.enter_context(connected(self._settings.slots if self._local else None))
                self._work(stack)
            except BaseException as error:
                self._events.put(error)
                if not self._cluster_slots.done():
                    self._cluster_slots.set_exception(error)

    def _work(self, stack: ExitStack) -> None:
        from skillopt.farm.loop import FarmLoop
        from skillopt.farm.pools import cluster_slots

        self._cluster_slots.set_result(cluster_slots()[1])
        loop = FarmLoop(
            self._settings,
            self._agents,
            self._judge,
            elastic=not self._local,
            mailbox=self._mailbox,
            events=self._events,
        )
        stack.enter_context(closing(loop))
        self._scheduler = loop.scheduler
        self._mailbox.wake()
        while not self._stopping:
            loop.step()
            self.running, self.notice = self._scheduler.running, self._scheduler.notice
