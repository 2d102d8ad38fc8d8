"""Hands each job to an actor, and reports how it ended. Runs on the farm's thread."""

import queue
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa
import ray

from skillopt.agents.agent import Agent
from skillopt.core.errors import InfrastructureError, SkillOptError
from skillopt.core.failures import REASONS, Failure
from skillopt.core.judgment import Judgment
from skillopt.core.secrets import Redactor, secret_values
from skillopt.core.trials import TrialResult
from skillopt.farm.events import Event, Failed, Finished, Job, Judged, Started, Withdrawn
from skillopt.farm.pacing import Limiter, is_rate_limit
from skillopt.farm.pools import JudgePool, TrialPool
from skillopt.judge.judge import Judge
from skillopt.models.route import ModelError
from skillopt.trial.build import BUILD_LIMIT_S
from skillopt.trial.spec import Bundle, TrialSpec

JUDGING_LIMIT_S = 1800.0  # past the timeout of the model call itself
TRIAL_MARGIN_S = 900.0  # for fetching files and preparing the workspace


@dataclass
class _Stage:
    waiting: deque[Job] = field(default_factory=deque)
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
        self._trials, self._judging = _Stage(), _Stage()
        self._needing_model = 0  # the open jobs that will need a judge, or do

    @property
    def running(self) -> int:
        return self._trials.running

    @property
    def notice(self) -> str:
        if limit := self._trials.limiter.limit:
            return f"rate limited: {limit} trials at once"
        if self._trials.waiting and self._backlogged:
            return "waiting for the judges"
        return self._trial_pool.notice

    def add_bundle(self, bundle: Bundle) -> None:
        if bundle.digest not in self._bundles:
            with pa.memory_map(str(bundle.archive)) as archive:  # straight into the object store, with no copy here
                self._bundles[bundle.digest] = ray.put(archive.read_buffer())

    def submit(self, job: Job) -> None:
        self._needing_model += self._judge.needs_model(job.task)
        waiting = (self._judging if job.stored else self._trials).waiting
        if job.earlier:
            waiting.appendleft(job)
        else:
            waiting.append(job)

    def withdraw(self) -> None:
        for stage in (self._trials, self._judging):
            while stage.waiting:
                job = stage.waiting.popleft()
                self._end(job, Withdrawn(job.spec.trial_id))

    def dispatch(self) -> None:
        while self._judging.may_start and self._start_judging():
            pass
        while self._trials.may_start and not self._backlogged and self._start_trial():
            pass
        # Judges live on nodes that have slots, so judging alone holds one.
        trials = max(self._trials.running + len(self._trials.waiting), min(self._needing_model, 1))
        self._trial_pool.want(min(trials, self._trials.limiter.limit or trials))
        self._judge_pool.want(self._needing_model)

    @property
    def _backlogged(self) -> bool:
        """No trial starts while too many wait for a judge, or in the driver's memory for the store."""
        room = 2 * max(self._trial_pool.size, self._judge_pool.capacity)
        return self._judging.running + len(self._judging.waiting) >= room or self._events.qsize() >= 4 * room

    def _start_trial(self) -> bool:
        stage = self._trials
        earlier = stage.waiting[0].earlier
        worker = self._trial_pool.free_worker(avoid_node=earlier[-1].node if earlier else "")
        if not worker:
            return False
        job = self._take(stage)
        worker.call(
            "run",
            job.spec,
            {digest: self._bundles[digest] for digest in job.spec.bundles},
            limit_s=self._time_limit(job.spec),
            answer=partial(self._trial_ended, job, worker.node, stage.limiter.round),
        )
        return True

    def _time_limit(self, spec: TrialSpec) -> float:
        """Any trial may have to wait for its node's build."""
        agent = self._agents[spec.agent]
        steps = 1 + len(spec.workspace_checks) + len(spec.setup)
        return agent.timeout_s * steps + TRIAL_MARGIN_S + (BUILD_LIMIT_S if agent.settings.setup else 0.0)

    def _trial_ended(self, job: Job, node: str, started_in: int, outcome: TrialResult | Failure | Exception) -> None:
        stage = self._trials
        in_flight, stage.running = stage.running, stage.running - 1
        if not isinstance(outcome, TrialResult):
            self._end(job, self._mishap(job, node, outcome))
            return
        record = outcome.record
        if record.rate_limits or is_rate_limit(record.reason):
            stage.limiter.limited(started_in, in_flight, got_through=not is_rate_limit(record.reason))
        elif record.status != "infrastructure":
            stage.limiter.succeeded(started_in)
        if record.status in ("completed", "agent_failed"):
            self._end(job, Finished(outcome))
        else:
            told = (record.trial_id, record.reason, record.detail, record.cost_usd)
            self._end(job, Failed(*told, node=node, resets_at=record.resets_at))

    def _start_judging(self) -> bool:
        stage = self._judging
        worker = self._judge_pool.free_worker()
        if not worker:
            return False
        job = self._take(stage)
        assert job.stored  # read only now, so that a long queue holds no traces
        earlier = [Failure(failed.reason, failed.evidence) for failed in job.earlier]
        answer = partial(self._judging_ended, job, worker.node, stage.limiter.round)
        worker.call("score", job.task, job.stored(), earlier, limit_s=JUDGING_LIMIT_S, answer=answer)
        return True

    def _judging_ended(self, job: Job, node: str, started_in: int, outcome: Judgment | Failure | Exception) -> None:
        stage = self._judging
        in_flight, stage.running = stage.running, stage.running - 1
        if isinstance(outcome, Judgment):
            stage.limiter.succeeded(started_in)
            self._end(job, Judged(job.spec.trial_id, outcome))
        elif isinstance(outcome, ModelError):
            if is_rate_limit(outcome.reason):
                stage.limiter.limited(started_in, in_flight, got_through=False)
            told = (job.spec.trial_id, outcome.reason, outcome.detail, outcome.cost_usd)
            self._end(
                job,
                Failed(
                    *told, evidence=outcome.evidence, retry_after_s=outcome.retry_after_s, resets_at=outcome.resets_at
                ),
            )
        else:
            self._end(job, self._mishap(job, node, outcome))

    def _mishap(self, job: Job, node: str, outcome: Failure | Exception) -> Failed:
        """A Failure says that the actor was lost. An error of ours names a cause that no retry can cure."""
        if isinstance(outcome, Failure):
            return Failed(job.spec.trial_id, outcome.reason, outcome.detail, vanished=True, node=node)
        if isinstance(outcome, SkillOptError):
            raise InfrastructureError(str(outcome))
        secrets = (secret for agent in self._agents for secret in secret_values(agent.credentials))
        evidence = Redactor(secrets)(f"{type(outcome).__name__}: {outcome}")
        failure = Failure("workspace" if isinstance(outcome, OSError) else "worker_error", evidence)
        return Failed(job.spec.trial_id, failure.reason, failure.detail, node=node)

    def _take(self, stage: _Stage) -> Job:
        job = stage.waiting.popleft()
        stage.running += 1
        self._events.put(Started(job.spec.trial_id))
        return job

    def _end(self, job: Job, event: Event) -> None:
        self._needing_model -= self._judge.needs_model(job.task)
        self._events.put(event)
        if isinstance(event, Failed) and REASONS[event.reason].blame == "fatal":
            self.withdraw()  # before the freed slot starts another that would meet the same end
