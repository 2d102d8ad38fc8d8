"""Takes each job through its trial and its judging to exactly one end. Runs on the farm's thread."""

import heapq
import queue
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

import pyarrow as pa
import ray

from skillopt.agents.agent import Agent
from skillopt.core.errors import InfrastructureError, SkillOptError
from skillopt.core.failures import Failure
from skillopt.core.judgment import Judgment
from skillopt.core.secrets import Redactor, secret_values
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.farm.events import Event, Finished, Job, Judged, Retried, Skipped
from skillopt.farm.pacing import Limiter, is_rate_limit, retry_wait
from skillopt.farm.pools import JudgePool, TrialPool
from skillopt.judge.judge import Judge
from skillopt.models.route import ModelError
from skillopt.trial.spec import Bundle

JUDGING_LIMIT_S = 3600.0  # past every timeout and retry of the model call itself
TRIAL_MARGIN_S = 900.0  # for fetching files and preparing the workspace

_Setback = Failure | TrialRecord | ModelError  # each has a reason and a detail


@dataclass(order=True)
class _Work:
    order: int
    job: Job = field(compare=False)
    judging: bool = field(default=False, compare=False)
    result: TrialResult | None = field(default=None, compare=False)  # held until it is judged
    failures: list[_Setback] = field(default_factory=list, compare=False)
    wasted_usd: float = field(default=0.0, compare=False)
    failed_on: str = field(default="", compare=False)


@dataclass
class _Stage:
    waiting: list[_Work] = field(default_factory=list)  # a heap: a retry keeps its place
    limiter: Limiter = field(default_factory=Limiter)
    running: int = 0

    @property
    def may_start(self) -> bool:
        return bool(self.waiting) and self.limiter.allows(self.running)


class Scheduler:
    def __init__(
        self,
        agents: Sequence[Agent],
        judge: Judge,
        trials: TrialPool,
        judges: JudgePool,
        events: "queue.SimpleQueue[Event | BaseException]",
    ) -> None:
        self._agents = agents
        self._judge = judge
        self._trial_pool = trials
        self._judge_pool = judges
        self._events = events
        self._bundles: dict[str, ray.ObjectRef[Any]] = {}
        self._order = count()
        self._trials, self._judging = _Stage(), _Stage()
        self._backing_off: list[tuple[float, _Work]] = []
        self._open_jobs = 0
        self._needing_model = 0
        self._held_traces = 0

    @property
    def running(self) -> int:
        return self._trials.running

    @property
    def notice(self) -> str:
        if limit := self._trials.limiter.limit:
            return f"rate limited: {limit} trials at once"
        if self._trials.waiting and self._backlogged:
            return "waiting for the judges"
        if self._backing_off:
            return f"retrying {len(self._backing_off)} after {self._backing_off[0][1].failures[-1].reason}"
        return self._trial_pool.notice

    @property
    def next_retry(self) -> float:
        return self._backing_off[0][0] if self._backing_off else float("inf")

    def add_bundle(self, bundle: Bundle) -> None:
        if bundle.digest not in self._bundles:
            with pa.memory_map(str(bundle.archive)) as archive:  # straight into the object store, with no copy here
                self._bundles[bundle.digest] = ray.put(archive.read_buffer())

    def submit(self, job: Job) -> None:
        self._open_jobs += 1
        self._needing_model += self._judge.needs_model(job.task)
        self._queue(_Work(next(self._order), job, judging=job.stored is not None))

    def dispatch(self) -> None:
        while self.next_retry <= time.monotonic():
            self._queue(heapq.heappop(self._backing_off)[1])
        while self._judging.may_start and self._start_judging():
            pass
        while self._trials.may_start and not self._backlogged and self._start_trial():
            pass
        # Judges live on nodes that have slots, so judging alone holds one.
        trials = max(self._trials.running + len(self._trials.waiting), min(self._open_jobs, 1))
        self._trial_pool.want(min(trials, self._trials.limiter.limit or trials))
        self._judge_pool.want(self._needing_model)

    @property
    def _backlogged(self) -> bool:
        """Traces wait in the driver's memory, for a judge or for the store. No trial starts while too many do."""
        room = 2 * max(self._trial_pool.size, self._judge_pool.capacity)
        return self._held_traces >= room or self._events.qsize() >= 2 * room

    def _queue(self, work: _Work) -> None:
        if work.judging and not self._judge.needs_model(work.job.task):
            self._settle(work, Judged(work.job.spec.trial_id, self._judge.score_checks(work.job.task, _trace(work))))
        else:
            heapq.heappush((self._judging if work.judging else self._trials).waiting, work)

    def _start_trial(self) -> bool:
        stage = self._trials
        worker = self._trial_pool.free_worker(avoid_node=stage.waiting[0].failed_on)
        if not worker:
            return False
        work = heapq.heappop(stage.waiting)
        spec = work.job.spec
        agent = self._agents[spec.agent]
        if work.wasted_usd:  # all of a trial's attempts share one allowance
            spec = replace(spec, max_usd=agent.max_usd - work.wasted_usd)
        stage.running += 1
        worker.call(
            "run",
            spec,
            {digest: self._bundles[digest] for digest in spec.bundles},
            limit_s=agent.timeout_s * (1 + len(spec.workspace_checks)) + TRIAL_MARGIN_S,
            answer=partial(self._trial_ended, work, worker.node, stage.limiter.round),
        )
        return True

    def _trial_ended(self, work: _Work, node: str, started_in: int, outcome: TrialResult | Failure | Exception) -> None:
        stage = self._trials
        in_flight, stage.running = stage.running, stage.running - 1
        work.failed_on = node
        if not isinstance(outcome, TrialResult):
            self._failed(work, self._as_failure(outcome), 0.0)
            return
        record = outcome.record
        if record.status == "fatal":
            self._events.put(Retried(record.trial_id, record.reason, record.cost_usd))
            raise InfrastructureError(record.detail)
        if record.rate_limits or is_rate_limit(record.reason):
            stage.limiter.limited(started_in, in_flight, got_through=not is_rate_limit(record.reason))
        elif record.status != "infrastructure":
            stage.limiter.succeeded(started_in)
        if record.status == "infrastructure":
            self._failed(work, record, record.cost_usd)
        elif record.reason == "trial_budget" and work.wasted_usd:
            # The agent had less than its allowance, so running out is not its failure.
            self._failed(work, work.failures[-1], record.cost_usd)
        elif record.status == "agent_failed":
            self._settle(work, Finished(outcome))
        else:
            self._events.put(Finished(outcome))
            self._held_traces += 1
            self._queue(_Work(work.order, work.job, judging=True, result=outcome))

    def _start_judging(self) -> bool:
        stage = self._judging
        worker = self._judge_pool.free_worker()
        if not worker:
            return False
        work = heapq.heappop(stage.waiting)
        stage.running += 1
        answer = partial(self._judging_ended, work, stage.limiter.round)
        worker.call("score", work.job.task, _trace(work), limit_s=JUDGING_LIMIT_S, answer=answer)
        return True

    def _judging_ended(self, work: _Work, started_in: int, outcome: Judgment | Failure | Exception) -> None:
        stage = self._judging
        in_flight, stage.running = stage.running, stage.running - 1
        if isinstance(outcome, Judgment):
            stage.limiter.succeeded(started_in)
            self._settle(work, Judged(work.job.spec.trial_id, outcome))
        elif isinstance(outcome, ModelError) and not outcome.fatal:
            if is_rate_limit(outcome.reason):
                stage.limiter.limited(started_in, in_flight, got_through=False)
            self._failed(work, outcome, outcome.cost_usd)
        else:
            self._failed(work, self._as_failure(outcome), 0.0)

    def _as_failure(self, outcome: Failure | Exception) -> Failure:
        """An error of ours names a cause that no retry can cure."""
        if isinstance(outcome, Failure):
            return outcome
        if isinstance(outcome, SkillOptError):
            raise InfrastructureError(str(outcome))
        secrets = (secret for agent in self._agents for secret in secret_values(agent.credentials))
        detail = Redactor(secrets)(f"{type(outcome).__name__}: {outcome}")
        return Failure("workspace" if isinstance(outcome, OSError) else "worker_error", detail)

    def _failed(self, work: _Work, failure: _Setback, cost_usd: float | None) -> None:
        trial_id = work.job.spec.trial_id
        self._events.put(Retried(trial_id, failure.reason, cost_usd, by_judge=work.judging))
        work.failures.append(failure)
        work.wasted_usd += cost_usd or 0.0
        wait = retry_wait([earlier.reason for earlier in work.failures], trial_id)
        if wait is None or (not work.judging and work.wasted_usd >= self._agents[work.job.spec.agent].max_usd):
            reason = f"judge_{failure.reason}" if work.judging else failure.reason
            self._settle(work, Skipped(trial_id, reason, failure.detail))
        else:
            heapq.heappush(self._backing_off, (time.monotonic() + wait, work))

    def _settle(self, work: _Work, event: Event) -> None:
        self._open_jobs -= 1
        self._needing_model -= self._judge.needs_model(work.job.task)
        self._held_traces -= work.result is not None
        self._events.put(event)


def _trace(work: _Work) -> TrialResult:
    """A stored trial is read only now, so that a long queue of them holds no traces."""
    if work.result:
        return work.result
    assert work.job.stored
    return work.job.stored()
