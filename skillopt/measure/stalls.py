"""Tells a skip that trying again may cure from one that it has not cured."""

from collections.abc import Callable, Sequence

from skillopt.core.failures import BY_JUDGE
from skillopt.measure.ledger import Role
from skillopt.measure.work import Work
from skillopt.store.records import Stall
from skillopt.store.store import Store


def give_up_lasting(store: Store, run_id: str, skipped: Sequence[Work], confirm: Callable[[Role], None]) -> None:
    """Clears `may_pass` where a repeat of the command met the same failure although the model answers.

    That reason then counts as lasting for the whole run. `confirm` raises if the role's model does not answer.
    """
    if not skipped:
        return
    stall = store.get(Stall, run_id) or Stall()
    again = {work.skip for work in skipped if work.skip in (stall.reasons.get(work.id), *stall.lasting)}
    roles: set[Role] = {"judge" if reason.startswith(BY_JUDGE) else "agent" for reason in again}
    for role in sorted(roles):
        confirm(role)
    for work in skipped:
        work.may_pass = work.skip not in again
        stall.reasons[work.id] = work.skip
    stall.lasting = sorted({*stall.lasting, *again})
    store.put(run_id, stall)
