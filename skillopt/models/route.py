"""What the two routes to a model, litellm and the Claude CLI, take and give."""

import re
from dataclasses import dataclass
from typing import Any, Protocol

from skillopt.core.errors import InfrastructureError
from skillopt.core.failures import REASONS, Failure
from skillopt.core.pictures import Picture
from skillopt.core.secrets import Credentials

CLI_PREFIX = "claude-cli/"
CALL_TIMEOUT_S = 600.0
MAX_OUTPUT_TOKENS = 32_000  # thinking included
_ABOUT_PICTURES = re.compile(r"image|vision|multi-?modal", re.IGNORECASE)


class Route(Protocol):
    """All that a process on any node needs to reach one model. Made on the driver, with its credentials."""

    @property
    def model(self) -> str: ...

    @property
    def credentials(self) -> Credentials: ...

    @property
    def assumed_window(self) -> int:
        """In tokens, for a model that is not listed."""

    def warm_up(self) -> None:
        """Does now what would make the first call slow."""

    async def complete(
        self, system: str, prompt: str, schema: dict[str, Any], attempt: str, *pictures: Picture
    ) -> "Completion":
        """One request for a reply that fits the schema. `attempt` is a digest that names it. Raises ModelError."""


@dataclass(frozen=True)
class Completion:
    text: str
    cost_usd: float | None  # None: the price is unknown
    model: str = ""  # that really answered
    overage: bool = False  # a subscription paid for it with extra usage


class ModelError(InfrastructureError):
    """A call gave no usable reply. `cost_usd` is what it cost all the same."""

    def __init__(
        self,
        model: str,
        reason: str,
        evidence: str = "",
        cost_usd: float | None = 0.0,
        retry_after_s: float = 0.0,
        resets_at: float | None = None,
    ) -> None:
        super().__init__(model, reason, evidence, cost_usd, retry_after_s, resets_at)  # what pickle passes back in
        self.model = model
        self.reason = reason
        self.evidence = evidence
        self.cost_usd = cost_usd
        self.retry_after_s = retry_after_s
        self.resets_at = resets_at  # Unix time at which a usage limit ends

    def restated(self, evidence: str, cost_usd: float | None) -> "ModelError":
        return ModelError(self.model, self.reason, evidence, cost_usd, self.retry_after_s, self.resets_at)

    @property
    def fatal(self) -> bool:
        """No call to this model can succeed, so the run must stop."""
        return REASONS[self.reason].blame == "fatal"

    @property
    def transient(self) -> bool:
        """The same request may succeed later."""
        return REASONS[self.reason].transient

    @property
    def may_be_about_pictures(self) -> bool:
        """Servers refuse them with a 400 that may not say why, or with a 404 or 500 that does."""
        says_so = self.reason in ("unknown_model", "server_error") and _ABOUT_PICTURES.search(self.evidence)
        return self.reason == "invalid_request" or bool(says_so)

    @property
    def detail(self) -> str:
        return f"{self.model}: {Failure(self.reason, self.evidence).detail}"

    def __str__(self) -> str:
        return self.detail
