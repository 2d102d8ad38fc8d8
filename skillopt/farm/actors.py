"""What runs in Ray's worker processes. Credentials arrive as arguments of `start`, which Ray keeps no record of."""

import asyncio
import socket
import tempfile
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray

from skillopt.agents.agent import Agent, Runner
from skillopt.core.errors import InfrastructureError
from skillopt.core.failures import Failure
from skillopt.core.judgment import Judgment
from skillopt.core.tasks import Task
from skillopt.core.trials import TrialResult
from skillopt.farm.scratch import Scratch
from skillopt.trial import telemetry
from skillopt.trial.bundles import BundleCache
from skillopt.trial.spec import TrialSpec

if TYPE_CHECKING:
    from skillopt.judge.judge import Judge


class TrialActor:
    """Holds a runner for each of its slots, and runs their trials on threads.

    A trial mostly waits, so an interpreter for each would add only memory and start-up time.
    """

    def __init__(self) -> None:
        self._idle: defaultdict[int, list[Runner]] = defaultdict(list)  # by agent
        self._closing = threading.Event()
        self._changed = threading.Condition()
        self._running = 0

    def start(self, agents: Sequence[Agent], farm_id: str) -> None:
        node = ray.get_runtime_context().get_node_id()
        self._agents = agents
        self._problem = " ".join(filter(None, (agent.arrive() for agent in agents)))
        self._scratch = Scratch(Path(tempfile.gettempdir()), f"{farm_id}-{node[:8]}")
        self._cache = BundleCache(self._scratch.path / "bundles")
        self._scratch.sweep()

    def ping(self) -> None:
        pass

    def run(self, spec: TrialSpec, bundles: Mapping[str, "ray.ObjectRef[Any]"]) -> TrialResult:
        if self._problem:  # not in `start`, whose failures are retried
            raise InfrastructureError(f"On {socket.gethostname()}: {self._problem}")
        with self._changed:
            if self._closing.is_set():
                raise InfrastructureError("The trial was sent to an actor that is closing.")
            self._running += 1
            idle = self._idle[spec.agent]
            runner = idle.pop() if idle else None
        try:
            runner = runner or self._agents[spec.agent].open(Path(tempfile.mkdtemp(dir=self._scratch.path)))
            paths = {digest: self._cache.ensure(digest, partial(_fetch, ref)) for digest, ref in bundles.items()}
            return runner.run(spec, paths, self._closing.is_set)
        finally:
            with self._changed:
                self._running -= 1
                if runner:
                    idle.append(runner)
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closing.set()
            self._changed.wait_for(lambda: not self._running)
        # All at once: the driver waits only a moment, and one workspace can take minutes to remove.
        runners = [runner for idle in self._idle.values() for runner in idle]
        self._idle.clear()
        with ThreadPoolExecutor(len(runners) or 1) as pool:
            list(pool.map(lambda runner: runner.close(), runners))
        self._scratch.release()


def _fetch(ref: "ray.ObjectRef[Any]") -> memoryview:
    return memoryview(ray.get(ref))


class JudgeActor:
    """Scores many traces at once on one event loop."""

    def __init__(self) -> None:
        self._calls: set[asyncio.Task[Judgment]] = set()

    async def start(self, judge: "Judge") -> None:
        self._judge = judge
        judge.warm_up()  # before the driver starts to expect prompt answers

    async def ping(self) -> None:
        pass

    async def score(self, task: Task, result: TrialResult, earlier: Sequence[Failure]) -> Judgment:
        call = asyncio.create_task(self._score(task, result, earlier))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        return await call

    async def _score(self, task: Task, result: TrialResult, earlier: Sequence[Failure]) -> Judgment:
        with telemetry.span("judge", telemetry.traceparent(result.record.trial_id)):
            return await self._judge.score_once(task, result, earlier)

    async def close(self) -> None:
        """Cancelling lets a call end the CLI that it started and remove its files."""
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
