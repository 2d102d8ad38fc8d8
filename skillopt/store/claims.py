"""Keeps two commands on one store from paying for the same work."""

from skillopt.core.stored import Stored
from skillopt.store.store import Store

LOOK_AGAIN_S = 0.5


class Claim(Stored):
    """A run is at work on the trial or the reflection of this key. It lapses when that run's process ends."""

    stored_as = "Claim"

    run_id: str


class Claims:
    """Those of one run, for the process that holds it."""

    def __init__(self, store: Store, run_id: str) -> None:
        self._store = store
        self._ours = Claim(run_id=run_id)
        self.release_all()  # a process that was killed left its own

    def take(self, key: str) -> bool:
        """False while another run has it. Look in the store after taking it: that run may have done the work."""
        holder = self._store.add(key, self._ours)
        if holder != self._ours and not self._store.is_driven(holder.run_id):
            self._store.remove_copies(holder)
            holder = self._store.add(key, self._ours)
        return holder == self._ours

    def release(self, key: str) -> None:
        self._store.remove(Claim, key)

    def release_all(self) -> None:
        self._store.remove_copies(self._ours)
