"""Gets trials run and judged, one paid attempt at a time: claimed, reserved, sent to the farm, stored and counted."""

import heapq
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from skillopt.core.errors import InfrastructureError, SkillOptError
from skillopt.core.failures import BY_JUDGE, REASONS, may_pass
from skillopt.core.judgment import Judgment
from skillopt.core.trials import TrialResult
from skillopt.farm.events import Event, Failed, Finished, Job, Judged, Started, Withdrawn
from skillopt.farm.farm import Farm
from skillopt.farm.pacing import LONGEST_WAIT_S, retry_wait
from skillopt.judge.judge import Judge
from skillopt.measure.account import Hold
from skillopt.measure.books import Books
from skillopt.measure.setups import failing_setups, setup_error
from skillopt.measure.specs import Specs
from skillopt.measure.work import Work
from skillopt.store.claims import LOOK_AGAIN_S
from skillopt.trial.telemetry import trial_traceparent

_TICK_S = 1.0
_WIND_DOWN_TICKS = 30


@dataclass(order=True)
class _Attempt:
    """The next one at running a trial or, once it has a record, at judging it."""

    due: float
    work: Work = field(compare=False)
    most_usd: float = field(compare=False)
    earlier: tuple[Failed, ...] = field(default=(), compare=False)

    @property
    def claim(self) -> str:
        return self.work.judgment_key if self.work.record else self.work.id


class Attempts:
    def __init__(
        self,
        specs: Specs,
        books: Books,
        farm: Farm,
        judge: Judge,
        *,
        allowance_usd: float,
        before_spending: Callable[[], None],
    ) -> None:
        self._specs = specs
        self._books = books
        self._store = books.store
        self._farm = farm
        self._judge = judge
        self._allowance_usd = allowance_usd
        self._before_spending = before_spending
        self._ready: deque[_Attempt] = deque()
        self._later: list[_Attempt] = []  # a heap
        self._sent: dict[str, tuple[_Attempt, Hold]] = {}
        self._untried: set[str] = set()
        self._elsewhere: set[str] = set()  # the trials that another command is at work on
        self._settled: list[Work] = []
        self._usage_limit: Failed | None = None
        self._sent_bundles: set[str] = set()
        self._has_begun = False

    @property
    def has_untried(self) -> bool:
        return bool(self._untried)

    def read_stored(self, work: Work) -> None:
        """Takes what the store has of it, and scores it if that needs no model."""
        work.record = work.record or self._store.trial_record(work.id)
        if work.record:
            work.judgment = self._store.get(Judgment, work.judgment_key)
        task = self._specs.tasks[work.cell.task]
        if work.record and not work.settled and not self._judge.needs_model(task):
            work.judgment = self._store.add(work.judgment_key, self._judge.score_checks(task, self._result(work)))

    def add(self, work: Work) -> None:
        self._untried.add(work.id)
        self._ready.append(self._first_attempt(work))

    def step(self) -> list[Work]:
        """Waits a second at most, unless a usage limit is being waited out. Returns the trials that have settled."""
        while self._later and self._later[0].due <= time.monotonic():
            self._ready.appendleft(heapq.heappop(self._later))
        if self._usage_limit and not (self._sent and self._books.limits.waits):
            self._books.limits.meet(self._usage_limit.resets_at)
            self._usage_limit = None
        while self._ready and not self._usage_limit and self._send_next():
            pass
        if not self._settled:
            self._wait()
        settled, self._settled = self._settled, []
        return settled

    def wind_down(self) -> None:
        """Starts nothing more, and keeps what the attempts under way give within half a minute."""
        self._farm.withdraw()
        patience = _WIND_DOWN_TICKS
        with suppress(SkillOptError):  # the farm or the store may be what stopped the run
            while self._sent and patience:
                if event := self._farm.next_event(timeout=_TICK_S):
                    self._keep(event)
                else:
                    patience -= 1
                    self._books.progress.tick(self._farm.running, "stopping")

    def _wait(self) -> None:
        seconds = min(_TICK_S, max(0.0, self._later[0].due - time.monotonic())) if self._later else _TICK_S
        self._books.progress.tick(self._farm.running, self._notice())
        if not self._sent:
            time.sleep(seconds)
        elif event := self._farm.next_event(timeout=seconds):
            self._keep(event)
            if isinstance(event, Failed) and REASONS[event.reason].blame == "fatal" and event.reason != "usage_limit":
                raise InfrastructureError(event.detail)

    def _notice(self) -> str:
        if self._elsewhere and not self._sent:
            return "waiting for another command on this store"
        failures = self._later[0].earlier if self._later else ()
        return self._farm.notice or (f"retrying ({failures[-1].reason})" if failures else "")

    def _first_attempt(self, work: Work) -> _Attempt:
        task = self._specs.tasks[work.cell.task]
        return _Attempt(
            0.0, work, self._judge.most_usd(task, self._result(work)) if work.record else self._allowance_usd
        )

    def _send_next(self) -> bool:
        """False if it must wait for money."""
        if not self._has_begun:
            self._has_begun = True
            arms = (each.work.cell.arm for each in self._ready if not each.work.record)
            if failing := failing_setups(self._specs, arms, self._farm, self._books.progress):
                raise setup_error(failing, len(self._specs.tasks))
        self._before_spending()
        attempt, claims = self._ready[0], self._books.claims
        work, claim = attempt.work, attempt.claim
        if not claims.take(claim):
            self._elsewhere.add(work.id)
            self._put_off(self._ready.popleft(), LOOK_AGAIN_S)
            return True
        self._elsewhere.discard(work.id)
        self.read_stored(work)
        if work.settled or attempt.claim != claim:  # another command has done it
            claims.release(claim)
            self._ready.popleft()
            self._move_on(work)
            return True
        hold = self._books.account.reserve("judge" if work.record else "agent", attempt.most_usd)
        if not hold:
            claims.release(claim)
            return False
        self._sent[work.id] = self._ready.popleft(), hold
        self._farm.submit(self._job(attempt))
        return True

    def _job(self, attempt: _Attempt) -> Job:
        work = attempt.work
        spec, bundles = self._specs.spec(work.cell, work.id)
        for bundle in bundles:
            if bundle.digest not in self._sent_bundles:
                self._sent_bundles.add(bundle.digest)
                self._farm.add_bundle(bundle)
        spec = replace(spec, traceparent=trial_traceparent(work.id))
        stored = partial(self._result, work) if work.record else None
        return Job(spec, self._specs.tasks[work.cell.task], stored, attempt.earlier)

    def _keep(self, event: Event) -> None:
        """A result is stored before anything else is done, and its claim released last."""
        account, (attempt, hold) = self._books.account, self._sent[event.trial_id]
        work, claim = attempt.work, attempt.claim
        match event:
            case Started():
                self._untried.discard(work.id)
                account.start(hold)
                return
            case Withdrawn():
                account.release(hold)
                self._ready.append(attempt)
            case Finished(result):
                self._store.put_trial(result)
                work.executed = True
                self._paid(work, hold, result.record.cost_usd, overage=result.record.overage)
            case Judged(_, judgment):
                self._store.add(work.judgment_key, judgment)
                self._paid(work, hold, judgment.cost_usd, overage=judgment.overage)
            case Failed():
                self._failed(attempt, hold, event)
        del self._sent[work.id]
        self._books.claims.release(claim)

    def _paid(self, work: Work, hold: Hold, usd: float | None, *, overage: bool) -> None:
        self._books.account.pay(hold, usd)
        if overage:
            self._books.limits.saw_overage()
        self.read_stored(work)
        self._move_on(work)

    def _move_on(self, work: Work) -> None:
        self._untried.discard(work.id)
        if work.settled:
            self._settled.append(work)
        else:
            self._ready.appendleft(self._first_attempt(work))  # finish what is paid for before starting more

    def _failed(self, attempt: _Attempt, hold: Hold, failed: Failed) -> None:
        if failed.vanished:
            self._books.account.write_off(hold)
        else:
            self._books.account.lose(hold, failed.cost_usd, failed.reason, failed.detail)
        self._books.progress.add_cost(failed.cost_usd or 0.0)
        if failed.reason == "usage_limit":  # no fault of this trial's, so it uses up none of its attempts
            self._usage_limit = failed
            self._farm.withdraw()
            self._ready.appendleft(attempt)
            return
        work = attempt.work
        attempt.earlier += (failed,)
        if (seconds := retry_wait([each.reason for each in attempt.earlier], work.id)) is not None:
            self._put_off(attempt, max(seconds, min(failed.retry_after_s, LONGEST_WAIT_S)))
            return
        work.skip, work.skip_detail = BY_JUDGE * bool(work.record) + failed.reason, failed.detail
        work.may_pass = may_pass(work.skip)
        self._settled.append(work)

    def _put_off(self, attempt: _Attempt, seconds: float) -> None:
        attempt.due = time.monotonic() + seconds
        heapq.heappush(self._later, attempt)

    def _result(self, work: Work) -> TrialResult:
        result = self._store.trial(work.id)
        assert result
        return result
