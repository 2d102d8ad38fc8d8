"""Shows that the judge and the reflection model answer before the first trial is paid for."""

from skillopt.agents.kinds import agent_model
from skillopt.agents.routes import route_to
from skillopt.farm.farm import Farm
from skillopt.measure.books import Books
from skillopt.measure.ledger import Role
from skillopt.models.model import probe
from skillopt.models.route import ModelError, Route
from skillopt.store.records import Probe, RunRecord


class Preflight:
    def __init__(self, run: RunRecord, routes: dict[Role, Route], books: Books, farm: Farm) -> None:
        self._run = run
        self._routes = routes
        self._books = books
        self._farm = farm
        self._due: list[Role] = []
        seen = []
        for role, route in routes.items():
            if route in seen:
                continue
            seen.append(route)
            if earlier := books.store.get(Probe, f"{run.run_id}/{role}"):
                books.ledger.report(role, earlier.cost_usd)
            else:
                self._due.append(role)

    def before_spending(self) -> None:
        """Asks once in a run, and only if a trial has to run."""
        due, self._due = self._due, []
        self._farm.start()  # Ray comes up while the models answer
        for role in due:
            self._books.store.put(f"{self._run.run_id}/{role}", Probe(cost_usd=self._ask(role)))

    def confirm(self, role: Role) -> None:
        self._ask(role)

    def _ask(self, role: Role) -> float | None:
        runner = self._run.config.runner
        route = self._routes.get(role) or route_to(agent_model(runner), runner)
        while True:
            try:
                usd = probe(route, self._books.purse(role, is_probe=True))
            except ModelError as error:
                if error.reason != "usage_limit":
                    raise
                self._books.limits.meet(error.resets_at)
            else:
                self._books.ledger.report(role, usd)
                return usd
