"""The reflection model's replies. Each is paid for once, and stored so that a replay takes the same path."""

import asyncio

from skillopt.core.failures import REASONS
from skillopt.core.stored import Stored
from skillopt.measure.books import Books
from skillopt.models.model import Model
from skillopt.models.route import ModelError, Route
from skillopt.reflect.prompt import Reflection
from skillopt.store.claims import LOOK_AGAIN_S


class ReflectionRecord(Stored):
    """One reply as stored, or the failure that took its place."""

    stored_as = "ReflectionRecord"

    reflection: Reflection | None
    failure: str = ""  # a ModelError's reason; its evidence holds request ids, which must not reach later prompts
    cost_usd: float | None
    model: str = ""  # that really answered


class Replies:
    def __init__(self, route: Route, books: Books) -> None:
        self.model = Model(route, books.purse("reflection"))
        self._books = books

    async def ask(self, key: str, system: str, prompt: str) -> ReflectionRecord:
        """A failure that is not the model's own is raised, and not stored."""
        store, claims = self._books.store, self._books.claims
        while not claims.take(key):
            await asyncio.sleep(LOOK_AGAIN_S)
        try:
            if record := store.get(ReflectionRecord, key):
                return record
            reply = await self.model.ask(system, prompt, Reflection, key=key)
            return store.add(key, ReflectionRecord(reflection=reply.value, cost_usd=reply.cost_usd, model=reply.model))
        except ModelError as error:
            if REASONS[error.reason].blame != "agent_failed":
                raise
            return self.keep_failure(key, error)
        finally:
            claims.release(key)

    def keep_failure(self, key: str, error: ModelError) -> ReflectionRecord:
        record = ReflectionRecord(reflection=None, failure=error.reason, cost_usd=error.cost_usd)
        return self._books.store.add(key, record)
