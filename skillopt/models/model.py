"""One question to a model, with retries, a validated reply and its cost."""

import asyncio
import random
import threading
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import cache
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from skillopt.core.costs import add_costs
from skillopt.core.digest import digest
from skillopt.core.failures import REASONS
from skillopt.core.secrets import redact
from skillopt.models.prices import estimate_usd, listing
from skillopt.models.route import Completion, ModelError, Route

RETRY_WAITS_S = (1.0, 2.0, 4.0, 8.0)
LONGEST_WAIT_S = 60.0
PROBE_TIMEOUT_S = 120.0

T = TypeVar("T", bound=BaseModel)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Reply(Generic[T]):
    value: T
    cost_usd: float | None  # of every attempt; None: the price is unknown


class Model:
    def __init__(self, route: Route) -> None:
        self.name = route.model
        self._route = route

    def warm_up(self) -> None:
        self._route.warm_up()

    @property
    def prompt_bytes(self) -> int:
        """How much UTF-8 fits the window beside a reply. Logs and hex take far more tokens than prose."""
        known = listing(self.name)
        return (known.window if known and known.window else self._route.assumed_window) * 3 // 2

    async def ask(
        self, system: str, prompt: str, reply: type[T], *, key: str, validate: Callable[[T], None] | None = None
    ) -> Reply[T]:
        """Waits out outages, and asks once more after a reply that is unreadable or that `validate` rejects.

        `key` names the question; the CLI's session id derives from it. `validate` raises ValueError.
        """
        spent: float | None = 0.0
        waits = list(RETRY_WAITS_S)
        correction, schema = "", reply.model_json_schema()
        while True:
            try:
                completion = await self._route.complete(
                    system, prompt + correction, schema, digest(key, waits, correction)
                )
                value = self._read(completion, reply, validate)
                return Reply(value, add_costs(spent, completion.cost_usd))
            except ModelError as error:
                spent = add_costs(spent, self._cost_of(error, system + prompt))
                evidence = " ".join(redact(error.evidence, self._route.credentials).split())[:600]
                if error.transient and waits:
                    # A call that used up its whole time gets one more try, not four.
                    wait, *waits = waits[:1] if REASONS[error.reason].slow else waits
                    await asyncio.sleep(min(max(wait * random.uniform(0.5, 1.5), error.retry_after_s), LONGEST_WAIT_S))
                elif error.reason == "unreadable" and not correction:
                    correction = f"\n\nAn earlier reply could not be used: {evidence}\nReply in the required form."
                else:
                    raise ModelError(self.name, error.reason, evidence, spent, error.retry_after_s) from None

    def _read(self, completion: Completion, reply: type[T], validate: Callable[[T], None] | None) -> T:
        text = completion.text
        try:
            # A model without structured output may wrap the object in a code fence or a sentence.
            value = reply.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
            if validate:
                validate(value)
        except ValidationError as error:
            raise ModelError(self.name, "unreadable", _problems(error, text), completion.cost_usd) from None
        except ValueError as error:
            raise ModelError(self.name, "unreadable", str(error), completion.cost_usd) from None
        return value

    def _cost_of(self, error: ModelError, sent: str) -> float | None:
        """A call that timed out reports nothing, but its input has probably been billed."""
        return estimate_usd(self.name, len(sent.encode()) // 4, 0) if error.reason == "api_timeout" else error.cost_usd


def _problems(error: ValidationError, text: str) -> str:
    if error.errors()[0]["type"] == "json_invalid":
        return f"it is not a JSON object: {text}"
    return "; ".join(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())


def run_calls(calls: Coroutine[None, None, Result]) -> Result:
    """Runs model calls from ordinary code. Unlike `asyncio.run`, it works in a notebook and keeps litellm's clients."""
    future = asyncio.run_coroutine_threadsafe(calls, _background_loop())
    try:
        return future.result()
    finally:
        future.cancel()  # after Ctrl-C


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model-calls", daemon=True).start()
    return loop


class Readiness(BaseModel):
    ready: bool


def probe(route: Route) -> float | None:
    """Makes one tiny call and returns its cost. Raises InfrastructureError with the cause and the fix."""
    question = Model(route).ask("This is a connection test.", "Set ready to true.", Readiness, key="probe")
    try:
        return run_calls(asyncio.wait_for(question, PROBE_TIMEOUT_S)).cost_usd
    except TimeoutError:
        raise ModelError(route.model, "server_error", f"no reply within {PROBE_TIMEOUT_S:g} s") from None
