"""The farm's actors, grown and shrunk to fit the work.

A slot is reserved as a placement group of its own. That costs no process, a waiting one tells the autoscaler what
is missing, and Ray frees it if the driver dies. One actor then serves all the slots that we hold on its node.
"""

import math
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup, placement_group, placement_group_table, remove_placement_group

from skillopt.agents.agent import Agent
from skillopt.core.errors import InfrastructureError
from skillopt.core.failures import Failure
from skillopt.farm.actors import JudgeActor, TrialActor
from skillopt.farm.connection import SLOT
from skillopt.farm.mailbox import Mailbox
from skillopt.farm.workers import UNREACHABLE, Worker
from skillopt.judge.judge import Judge

WORKSPACES_PER_ACTOR = 16
CALLS_PER_JUDGE = 32
SLOTS_PER_CPU = 4  # on a cluster that has no slot resource
IDLE_TICKS = 120  # longer than a reflection, so that slots are kept between rounds
NO_SLOT_TICKS = 1800
_LEAST_PENDING = 64
_FAILED_STARTS = 4
_MOST_PATIENCE = 8


def cluster_slots() -> tuple[dict[str, float], int]:
    """What one slot asks of the cluster, and how many the cluster has now."""
    resources = ray.cluster_resources()
    if SLOT not in resources and resources.get("CPU"):
        return {"CPU": 1 / SLOTS_PER_CPU}, int(resources["CPU"] * SLOTS_PER_CPU)
    return {SLOT: 1}, int(resources.get(SLOT, 0))


class _Pool:
    def __init__(self, mailbox: Mailbox, actor_class: type, start_arguments: tuple[object, ...], elastic: bool) -> None:
        self.workers: list[Worker] = []
        self._mailbox = mailbox
        self._actor_class = actor_class
        self._start_arguments = start_arguments
        self._elastic = elastic
        self._surplus_ticks = 0
        self._failed_starts = 0
        self._patience = 1
        self._pause = 0  # ticks until another actor may be started

    def _spawn(self, node: str, most_calls: int) -> Worker:
        worker = Worker(
            self._actor_class,
            self._start_arguments,
            node=node,
            most_calls=most_calls,
            patience=self._patience,
            mailbox=self._mailbox,
            on_lost=self._lost,
        )
        self.workers.append(worker)
        return worker

    def _retire(self, worker: Worker) -> None:
        self.workers.remove(worker)
        self._mailbox.when_done(worker.close(), lambda _: worker.kill())

    def _lost(self, worker: Worker, lost: Failure) -> None:
        self.workers.remove(worker)
        if lost.reason == UNREACHABLE:  # it may only have been slow, and then its successor will be too
            self._patience = min(2 * self._patience, _MOST_PATIENCE)
        if worker.ready:
            self._failed_starts = 0
        elif not self._pause:  # actors that fail together count once
            self._failed_starts += 1
            self._pause = min(2**self._failed_starts, 60)
            if self._failed_starts >= _FAILED_STARTS and not any(other.ready for other in self.workers):
                raise InfrastructureError(
                    f"{self._actor_class.__name__} failed to start {self._failed_starts} times. {lost.detail}\n"
                    "Every node needs the same version of skillopt-farm, and free memory and disk."
                )

    def _tick(self, has_surplus: bool) -> bool:
        """True when the surplus has lasted long enough to give it back."""
        self._pause = max(0, self._pause - 1)
        for worker in list(self.workers):
            worker.tick()
        self._surplus_ticks = self._surplus_ticks + 1 if has_surplus else 0
        return self._elastic and self._surplus_ticks >= IDLE_TICKS


class TrialPool(_Pool):
    def __init__(
        self, mailbox: Mailbox, agents: Sequence[Agent], farm_id: str, limit: int | None, elastic: bool
    ) -> None:
        super().__init__(mailbox, TrialActor, (agents, farm_id), elastic)
        self._bundle, _ = cluster_slots()
        self._limit = limit or math.inf
        self._wanted = 0
        self._held: dict[Worker, list[PlacementGroup]] = {}
        self._pending: dict[PlacementGroup, None] = {}
        self._starved_ticks = 0

    @property
    def size(self) -> int:
        return sum(map(len, self._held.values()))

    @property
    def notice(self) -> str:
        if self._pending and not self._held and self._starved_ticks > 2:
            return f"waiting for a node with a free `{next(iter(self._bundle))}` resource"
        return "starting workers" if self._wanted and not any(worker.ready for worker in self.workers) else ""

    def free_worker(self, avoid_node: str = "") -> Worker | None:
        free = (worker for worker, slots in self._held.items() if worker.ready and worker.load < len(slots))
        return min(free, key=lambda w: (w.node == avoid_node, w.load / len(self._held[w])), default=None)

    def want(self, trials: int) -> None:
        self._wanted = int(min(trials if self._elastic else math.inf, self._limit))
        held = self.size
        # Ray retries each waiting reservation, so a long queue asks for at most twice what it has.
        missing = 0 if self._pause else min(self._wanted - held, max(_LEAST_PENDING, held))
        while len(self._pending) < missing:
            slot = placement_group([self._bundle])
            self._pending[slot] = None
            self._mailbox.when_done(slot.ready().future(), partial(self._granted, slot))
        while len(self._pending) > max(missing, 0):
            remove_placement_group(self._pending.popitem()[0])

    def tick(self) -> None:
        if self._tick(has_surplus=self.size > self._wanted):
            self._give_back(self.size - self._wanted)
        self._starved_ticks = self._starved_ticks + 1 if self._pending and not self._held else 0
        if self._starved_ticks > NO_SLOT_TICKS and not cluster_slots()[1]:
            raise InfrastructureError(
                f"No node of the cluster has offered a slot in {NO_SLOT_TICKS // 60} minutes. Start its workers with "
                f"`ray start --resources='{{\"{SLOT}\": 8}}'`, then repeat the command."
            )

    def release(self) -> None:
        for slot in (*self._pending, *(slot for slots in self._held.values() for slot in slots)):
            remove_placement_group(slot)

    def _granted(self, slot: PlacementGroup, future: "Future[Any]") -> None:
        if slot not in self._pending:
            return
        del self._pending[slot]
        node = None if future.exception() else placement_group_table(slot)["bundles_to_node_id"].get(0)
        if not node:  # its node died in between
            remove_placement_group(slot)
            return
        with_room = (w for w, slots in self._held.items() if w.node == node and len(slots) < WORKSPACES_PER_ACTOR)
        worker = next(with_room, None) or self._spawn(node, WORKSPACES_PER_ACTOR)
        self._held.setdefault(worker, []).append(slot)

    def _give_back(self, surplus: int) -> None:
        """Empties the least busy nodes first, because only an empty node can be scaled down."""
        loads: Counter[str] = Counter()
        for worker in self._held:
            loads[worker.node] += worker.load
        for worker in sorted(self._held, key=lambda worker: (loads[worker.node], worker.node)):
            slots = self._held[worker]
            while surplus and len(slots) > worker.load:
                remove_placement_group(slots.pop())
                surplus -= 1
            if not slots:
                del self._held[worker]
                self._retire(worker)

    def _lost(self, worker: Worker, lost: Failure) -> None:
        for slot in self._held.pop(worker):
            remove_placement_group(slot)
        super()._lost(worker, lost)


class JudgePool(_Pool):
    """Judges run beside trials, so that they grow with the cluster and leave its head alone."""

    def __init__(self, mailbox: Mailbox, judge: Judge, trials: TrialPool, limit: int | None, elastic: bool) -> None:
        super().__init__(mailbox, JudgeActor, (judge,), elastic)
        self._trials = trials
        self._limit = limit
        self._wanted = 0

    @property
    def capacity(self) -> int:
        return self._limit or max(self._trials.size, 8)

    def free_worker(self) -> Worker | None:
        if sum(worker.load for worker in self.workers) >= self.capacity:
            return None
        free = (worker for worker in self.workers if worker.ready and worker.load < CALLS_PER_JUDGE)
        return min(free, key=lambda worker: worker.load, default=None)

    def want(self, traces: int) -> None:
        """`traces` includes those of trials that have yet to finish, so that a judge is ready for them."""
        self._wanted = math.ceil(min(traces, self.capacity) / CALLS_PER_JUDGE)
        if len(self.workers) < self._wanted and not self._pause and (node := self._emptiest_node()):
            self._spawn(node, CALLS_PER_JUDGE)

    def tick(self) -> None:
        if self._tick(has_surplus=len(self.workers) > self._wanted):
            for worker in [worker for worker in self.workers if not worker.load][: len(self.workers) - self._wanted]:
                self._retire(worker)

    def _emptiest_node(self) -> str | None:
        judges = Counter(worker.node for worker in self.workers)
        nodes = (worker.node for worker in self._trials.workers if worker.ready)
        return min(nodes, key=judges.__getitem__, default=None)
