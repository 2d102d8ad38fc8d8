"""Single questions to the reflection model. Each is paid for once, within the run's cap, and stored for a replay."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel

from skillopt.core.stored import Stored
from skillopt.measure.books import Books
from skillopt.measure.keys import question_key
from skillopt.models.model import Model, run_calls
from skillopt.models.route import ModelError, Route
from skillopt.store.claims import LOOK_AGAIN_S

Form = TypeVar("Form", bound=BaseModel)


class AnswerRecord(Stored):
    stored_as = "AnswerRecord"

    value: dict[str, Any]
    cost_usd: float | None
    model: str  # that really answered


class Questions:
    def __init__(self, route: Route, books: Books, epoch: str) -> None:
        self.model = Model(route, books.purse("reflection"))
        self._books = books
        self._epoch = epoch

    def ask(self, system: str, prompt: str, form: type[Form], validate: Callable[[Form], None] | None = None) -> Form:
        """A failure is raised and not stored, so that repeating the command asks again."""
        books, key = self._books, question_key(self._epoch, self.model.name, system, prompt)
        while True:
            try:
                record = run_calls(self._answer(key, system, prompt, form, validate))
                break
            except ModelError as error:
                if error.reason != "usage_limit":
                    raise
                books.limits.meet(error.resets_at)
        books.charge_reflection(record.cost_usd, record.model)
        return form.model_validate(record.value)

    async def _answer(
        self, key: str, system: str, prompt: str, form: type[Form], validate: Callable[[Form], None] | None
    ) -> AnswerRecord:
        store, claims = self._books.store, self._books.claims
        while not claims.take(key):
            await asyncio.sleep(LOOK_AGAIN_S)
        try:
            if record := store.get(AnswerRecord, key):
                return record
            reply = await self.model.ask(system, prompt, form, key=key, validate=validate)
            value = reply.value.model_dump(mode="json")
            return store.add(key, AnswerRecord(value=value, cost_usd=reply.cost_usd, model=reply.model))
        finally:
            claims.release(key)
