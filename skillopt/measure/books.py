"""What everything that spends a run's money goes through."""

from dataclasses import dataclass

from skillopt.measure.account import Account, AccountPurse
from skillopt.measure.answerers import Answerers
from skillopt.measure.ledger import Ledger, Role
from skillopt.measure.limits import UsageLimits
from skillopt.measure.progress import Progress
from skillopt.store.claims import Claims
from skillopt.store.records import RunRecord, TopUp
from skillopt.store.store import Store


@dataclass(frozen=True)
class Books:
    store: Store
    ledger: Ledger
    account: Account
    claims: Claims
    limits: UsageLimits
    answerers: Answerers
    progress: Progress

    def purse(self, role: Role, *, is_probe: bool = False) -> AccountPurse:
        return AccountPurse(self.account, role, self.limits.saw_overage, is_probe)

    def charge_reflection(self, usd: float | None, model: str) -> None:
        """For a reply, reused or not, since the result rests on it."""
        self.ledger.charge_reflection(usd)
        self.progress.add_cost(self.ledger.countable("reflection", usd))
        self.answerers.saw("reflection", [model])


def open_books(run: RunRecord, store: Store, ledger: Ledger, progress: Progress, *, wait: bool = False) -> Books:
    """For the process that holds the run."""
    budget, planned_usd = run.config.budget, ledger.planned_usd
    account = Account(
        store, run.run_id, ledger.expected, cap_usd=budget.max_usd, planned_usd=planned_usd, trial_usd=budget.trial_usd
    )
    limits, answerers = UsageLimits(progress, wait=wait), Answerers(progress)
    return Books(store, ledger, account, Claims(store, run.run_id), limits, answerers, progress)


def open_top_up_books(plan: TopUp, store: Store, ledger: Ledger, progress: Progress, *, wait: bool) -> Books:
    """A top-up has an account of its own, so that neither it nor its run spends the other's money."""
    account = Account(store, plan.key, ledger.expected, cap_usd=plan.usd, planned_usd=plan.usd)
    limits, answerers = UsageLimits(progress, wait=wait), Answerers(progress)
    return Books(store, ledger, account, Claims(store, plan.run_id), limits, answerers, progress)
