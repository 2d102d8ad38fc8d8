"""How many runs a comparison makes. Stored prices decide that, so a run keeps the number that it started with."""

from skillopt.core.stored import Stored
from skillopt.store.records import TrialEntry
from skillopt.store.store import Store

AT_TYPICAL_PRICES = 0  # stands for the number of a run that an earlier release started


class ComparisonSize(Stored):
    stored_as = "ComparisonSize"

    runs: int  # per task and side


def kept_runs(store: Store, run_id: str) -> int | None:
    """None if the run has not settled on a number yet."""
    if size := store.get(ComparisonSize, run_id):
        return size.runs
    return AT_TYPICAL_PRICES if store.entries(run_id, TrialEntry) else None
