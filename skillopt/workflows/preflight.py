"""Shows that the judge and the reflection model answer before the first trial is paid for."""

from skillopt.config.settings import ModelConfig
from skillopt.farm.farm import Farm
from skillopt.measure.ledger import Ledger, Role
from skillopt.models.model import probe
from skillopt.models.route import Route
from skillopt.store.records import Probe
from skillopt.store.store import Store


class Preflight:
    """Runs once, and only if a trial has to: a resumed run does not ask again."""

    def __init__(
        self, run_id: str, models: dict[Role, tuple[ModelConfig, Route]], store: Store, ledger: Ledger, farm: Farm
    ) -> None:
        self._run_id = run_id
        self._store = store
        self._ledger = ledger
        self._farm = farm
        self._due: dict[Role, tuple[ModelConfig, Route]] = {}
        seen = set()
        for role, (settings, access) in models.items():
            if (settings.model, settings.api_base) in seen:
                continue
            seen.add((settings.model, settings.api_base))
            if earlier := store.get(Probe, f"{run_id}/{role}"):
                ledger.report(role, earlier.cost_usd)
            else:
                self._due[role] = (settings, access)

    def __call__(self) -> None:
        due, self._due = self._due, {}
        self._farm.start()  # Ray comes up while the models answer
        for role, (_, access) in due.items():
            usd = probe(access)
            self._store.put(f"{self._run_id}/{role}", Probe(cost_usd=usd))
            self._ledger.report(role, usd)
            self._ledger.pay(usd)
