"""One question to a model, with retries, a validated reply and its cost."""

import asyncio
import random
import threading
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Generic, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from skillopt.config.settings import DEFAULT_MODEL
from skillopt.core.costs import add_costs
from skillopt.core.digest import digest
from skillopt.core.failures import REASONS
from skillopt.core.pictures import PICTURE_TOKENS, Picture
from skillopt.core.secrets import redact
from skillopt.models.prices import estimate_usd, listing
from skillopt.models.route import CLI_PREFIX, Completion, ModelError, Route

RETRY_WAITS_S = (1.0, 2.0, 4.0, 8.0)
LONGEST_WAIT_S = 60.0
PROBE_TIMEOUT_S = 120.0
_LONG_REPLY_TOKENS = 4_000

T = TypeVar("T", bound=BaseModel)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Reply(Generic[T]):
    value: T
    cost_usd: float | None  # None: the price is unknown
    model: str = ""  # that really answered
    overage: bool = False


class Purse(Protocol):
    """Pays for each attempt at a question."""

    async def pay(self, most_usd: float, attempt: Callable[[], Coroutine[None, None, Reply[T]]]) -> Reply[T]:
        """Makes the attempt once the money is set aside. A failure that it books as lost comes back costing 0."""


class Model:
    def __init__(self, route: Route, purse: Purse | None = None) -> None:
        self.name = route.model
        self._route = route
        self._purse = purse

    def warm_up(self) -> None:
        self._route.warm_up()

    @property
    def prompt_bytes(self) -> int:
        """How much UTF-8 fits the window beside a reply. Logs and hex take far more tokens than prose."""
        return self._window * 3 // 2

    @property
    def most_pictures(self) -> int:
        """As many as fill a quarter of the window. A model that is not listed is tried with them."""
        known = listing(self.name)
        return 0 if known and not known.has_vision else self._window // 4 // PICTURE_TOKENS

    @property
    def _window(self) -> int:
        known = listing(self.name)
        return known.window if known and known.window else self._route.assumed_window

    def most_usd(self, prompt_bytes: int, pictures: int = 0) -> float:
        """What one attempt may cost. The CLI sends the prompt once more if the first reply has the wrong form."""
        tokens = (prompt_bytes // 3 + pictures * PICTURE_TOKENS, _LONG_REPLY_TOKENS)
        usd = estimate_usd(self.name, *tokens)
        usd = (estimate_usd(DEFAULT_MODEL, *tokens) or 0.0) if usd is None else usd
        return usd * (2 if self.name.startswith(CLI_PREFIX) else 1)

    async def ask(
        self,
        system: str,
        prompt: str,
        reply: type[T],
        *,
        key: str,
        validate: Callable[[T], None] | None = None,
        pictures: Sequence[Picture] = (),
    ) -> Reply[T]:
        """Waits out outages, and asks once more after an unreadable reply. The cost is that of all the attempts."""
        spent: float | None = 0.0
        waits, fault = list(RETRY_WAITS_S), ""
        most_usd = self.most_usd(len((system + prompt).encode()), len(pictures))
        question = partial(self.ask_once, system, prompt, reply, validate=validate, pictures=pictures)
        while True:
            once = partial(question, key=digest(key, waits), fault=fault)
            try:
                answer = await (self._purse.pay(most_usd, once) if self._purse else once())
                return replace(answer, cost_usd=add_costs(spent, answer.cost_usd))
            except ModelError as error:
                spent = add_costs(spent, error.cost_usd)
                if error.transient and waits:
                    # A call that used up its whole time gets one more try, not four.
                    wait, *waits = waits[:1] if REASONS[error.reason].slow else waits
                    await asyncio.sleep(min(max(wait * random.uniform(0.5, 1.5), error.retry_after_s), LONGEST_WAIT_S))
                elif error.reason == "unreadable" and not fault:
                    fault = error.evidence or error.reason
                else:
                    raise error.restated(error.evidence, spent) from None

    async def ask_once(
        self,
        system: str,
        prompt: str,
        reply: type[T],
        *,
        key: str,
        validate: Callable[[T], None] | None = None,
        fault: str = "",
        pictures: Sequence[Picture] = (),
    ) -> Reply[T]:
        """`key` names the attempt; the CLI's session id derives from it. `validate` raises ValueError.

        `fault` says what was wrong with an earlier reply.
        """
        if fault:
            prompt += f"\n\nAn earlier reply could not be used: {fault}\nReply in the required form."
        schema = reply.model_json_schema()
        try:
            completion = await self._route.complete(system, prompt, schema, digest(key, fault), *pictures)
            value = self._read(completion, reply, validate)
        except ModelError as error:
            evidence = " ".join(redact(error.evidence, self._route.credentials).split())[:600]
            raise error.restated(evidence, self._cost_of(error, system + prompt)) from None
        return Reply(value, completion.cost_usd, completion.model, completion.overage)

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


def probe(route: Route, purse: Purse | None = None) -> float | None:
    """Makes one tiny call and returns its cost. Raises InfrastructureError with the cause and the fix."""
    question = Model(route, purse).ask("This is a connection test.", "Set ready to true.", Readiness, key="probe")
    try:
        return run_calls(asyncio.wait_for(question, PROBE_TIMEOUT_S)).cost_usd
    except TimeoutError:
        raise ModelError(route.model, "server_error", f"no reply within {PROBE_TIMEOUT_S:g} s") from None
