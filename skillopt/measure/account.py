"""What a run really pays. Every attempt of every role is reserved before it starts, and counted after it ends.

The account is kept in the store, so it holds across invocations. It can stop a run but never steers one: see Ledger.
"""

import asyncio
import math
from collections.abc import Callable, Coroutine
from dataclasses import dataclass

from skillopt.config.settings import BudgetConfig
from skillopt.core.costs import add_costs
from skillopt.core.errors import InfrastructureError
from skillopt.core.failures import REASONS
from skillopt.core.text import plural
from skillopt.measure.ledger import Prices, Role
from skillopt.models.model import Reply, T
from skillopt.models.route import ModelError
from skillopt.store.records import RoleSpending, Spending, TrialEntry
from skillopt.store.store import Store

CUT_OFF_SLACK = 0.25  # of the cap: how much of what kills and usage limits cut off is paid on top of it
_WAIT_FOR_MONEY_S = 0.05
_ROLES_OF_A_TRIAL: tuple[Role, ...] = ("agent", "judge")


class CapReachedError(InfrastructureError):
    """The account cannot pay for another attempt."""


@dataclass(eq=False)
class Hold:
    """The money that is set aside for one attempt."""

    role: Role
    usd: float
    is_probe: bool  # a tiny call, which says nothing of its role's prices
    likely_usd: float = 0.0  # once it has started


class Account:
    def __init__(
        self,
        store: Store,
        run_id: str,
        expected: Prices,
        *,
        cap_usd: float,
        planned_usd: float,
        trial_usd: float | None = None,
    ) -> None:
        """`planned_usd` is the cap that the run started with, and `trial_usd` the allowance if the user set one."""
        self.spending = store.get(Spending, run_id) or Spending()
        self.spent_now: float | None = 0.0
        self._store = store
        self._run_id = run_id
        self._expected = expected
        self._cap_usd = cap_usd
        self._planned_usd = planned_usd
        self._trial_usd = trial_usd
        self._holds = 0
        self._reserved_usd = 0.0
        killed_usd, self.spending.running_usd = self.spending.running_usd, 0.0
        self.spending.usd += killed_usd
        self._count_as_lost(killed_usd, cut_off=True)

    @property
    def limit_usd(self) -> float:
        return self._cap_usd + min(self.spending.cut_off_usd, CUT_OFF_SLACK * self._cap_usd)

    def reserve(self, role: Role, most_usd: float, *, is_probe: bool = False) -> Hold | None:
        """None: ask again when an attempt has ended. The newest needs only what it is likely to cost."""
        hold = Hold(role, most_usd if is_probe else max(most_usd, self._of(role).dearest_usd), is_probe)
        left = self.limit_usd - self.spending.usd - self._reserved_usd
        if left < min(hold.usd, self._likely(hold)):
            if self._holds:
                return None
            raise self.run_short(hold.usd)
        self._holds += 1
        self._reserved_usd += hold.usd
        return hold

    def start(self, hold: Hold) -> None:
        """From here on it counts, even if this process is killed."""
        hold.likely_usd = self._likely(hold)
        self.spending.running_usd += hold.likely_usd
        self._save()

    def release(self, hold: Hold) -> None:
        self._holds -= 1
        self._reserved_usd = self._reserved_usd - hold.usd if self._holds else 0.0
        self.spending.running_usd = self.spending.running_usd - hold.likely_usd if self._holds else 0.0

    def pay(self, hold: Hold, usd: float | None) -> None:
        """For an attempt that gave a result."""
        self._count(hold, usd, is_whole=True)
        self._save()

    def lose(self, hold: Hold, usd: float | None, reason: str, detail: str) -> None:
        """For one that gave none."""
        counted = self._count(hold, usd, is_whole=REASONS[reason].blame == "agent_failed")
        self._count_as_lost(counted, cut_off=reason == "usage_limit")
        self._of(hold.role).failed_usd = add_costs(self._of(hold.role).failed_usd, usd)
        if counted:
            self.spending.last_failure = detail
        self._save()

    def write_off(self, hold: Hold) -> None:
        """For one whose process was lost before it could say what it had spent."""
        self.release(hold)
        self.spending.usd += hold.likely_usd
        self._count_as_lost(hold.likely_usd, cut_off=True)
        self._save()

    def _count(self, hold: Hold, usd: float | None, *, is_whole: bool) -> float:
        self.release(hold)
        self.spent_now = add_costs(self.spent_now, usd)
        if usd is None:
            usd = hold.likely_usd
        elif is_whole and not hold.is_probe:
            role = self._of(hold.role)
            role.attempts, role.usd, role.dearest_usd = role.attempts + 1, role.usd + usd, max(role.dearest_usd, usd)
        self.spending.usd += usd
        return usd

    def _count_as_lost(self, usd: float, *, cut_off: bool) -> None:
        self.spending.lost_usd += usd
        self.spending.cut_off_usd += usd * cut_off

    def _likely(self, hold: Hold) -> float:
        role = self._of(hold.role)
        if hold.is_probe:
            return 0.0
        return role.usd / role.attempts if role.attempts else self._expected.usd[hold.role]

    def _of(self, role: Role) -> RoleSpending:
        return self.spending.roles.setdefault(role, RoleSpending())

    def _dearest_trial(self, cap_usd: float) -> float:
        """Under that cap. An agent that used up its allowance may use up a larger one."""
        agent, judge = (self._of(role).dearest_usd or self._expected.usd[role] for role in _ROLES_OF_A_TRIAL)
        if any(entry.reason == "trial_budget" for entry in self._store.entries(self._run_id, TrialEntry)):
            agent = max(agent, BudgetConfig(max_usd=cap_usd, trial_usd=self._trial_usd).trial_allowance)
        return agent + judge

    def _save(self) -> None:
        self._store.put(self._run_id, self.spending)

    def run_short(self, reserve_usd: float, trials_left: int = 0) -> CapReachedError:
        """Marks the run as stopped by its cap. The error names a cap that has room for what is left."""
        spending = self.spending
        spending.ran_short = True
        self._save()
        enough, tried = math.ceil(max(self._planned_usd + spending.lost_usd, self._cap_usd + 0.01)), 0
        while enough > tried:  # a higher cap can raise the allowance, and with it the price
            tried, trial_usd = enough, self._dearest_trial(enough)
            enough = max(tried, math.ceil(spending.usd + trials_left * trial_usd + reserve_usd))
        left = f" {plural(trials_left, 'trial')} left in this step may cost ${trials_left * trial_usd:.2f}."
        lost = f", ${spending.lost_usd:.2f} of it on attempts that gave no result" if spending.lost_usd else ""
        cause = f" The last failure: {spending.last_failure}" if spending.last_failure else ""
        return CapReachedError(
            f"Stopped at the cap of ${self._cap_usd:.2f}: this run has spent ${spending.usd:.2f}{lost}.{cause}"
            f"{left if trials_left else ''} "
            f"Finished work is kept. To finish the same run, repeat the command with --set budget.max_usd={enough}."
        )


@dataclass(frozen=True)
class AccountPurse:
    """Pays for the driver's own questions to a model."""

    account: Account
    role: Role
    on_overage: Callable[[], None]
    is_probe: bool = False

    async def pay(self, most_usd: float, attempt: Callable[[], Coroutine[None, None, Reply[T]]]) -> Reply[T]:
        while not (hold := self.account.reserve(self.role, most_usd, is_probe=self.is_probe)):
            await asyncio.sleep(_WAIT_FOR_MONEY_S)
        self.account.start(hold)
        try:
            reply = await attempt()
        except ModelError as error:
            if REASONS[error.reason].blame == "agent_failed" and not self.is_probe:
                self.account.pay(hold, error.cost_usd)  # the model's own failure is a result, and is stored
                raise
            self.account.lose(hold, error.cost_usd, error.reason, str(error))
            raise error.restated(error.evidence, 0.0) from None
        self.account.pay(hold, reply.cost_usd)
        if reply.overage:
            self.on_overage()
        return reply
