"""Shows that the judge and the reflection model answer before the first trial is paid for."""

from skillopt.farm.farm import Farm
from skillopt.measure.ledger import Ledger, Role
from skillopt.models.model import probe
from skillopt.models.route import Route
from skillopt.store.records import Probe
from skillopt.store.store import Store


class Preflight:
    """Runs once, and only if a trial has to: a resumed run does not ask again."""

    def __init__(self, run_id: str, routes: dict[Role, Route], store: Store, ledger: Ledger, farm: Farm) -> None:
        self._run_id = run_id
        self._store = store
        self._ledger = ledger
        self._farm = farm
        self._due: dict[Role, Route] = {}
        seen = []
        for role, route in routes.items():
            if route in seen:
                continue
            seen.append(route)
            if earlier := store.get(Probe, f"{run_id}/{role}"):
                ledger.report(role, earlier.cost_usd)
            else:
                self._due[role] = route

    def __call__(self) -> None:
        due, self._due = self._due, {}
        self._farm.start()  # Ray comes up while the models answer
        for role, route in due.items():
            usd = probe(route)
            self._store.put(f"{self._run_id}/{role}", Probe(cost_usd=usd))
            self._ledger.report(role, usd)
            self._ledger.pay(usd)
