"""What the two routes to a model, litellm and the Claude CLI, take and give."""

import os
from dataclasses import dataclass

from skillopt.errors import InfrastructureError
from skillopt.trial.values import Credentials

CLI_PREFIX = "claude-cli/"
CALL_TIMEOUT_S = 600.0
MAX_OUTPUT_TOKENS = 32_000  # thinking included

_FIXES = {
    "authentication": "The credentials are missing or were refused. Correct them, then run `skillopt doctor`.",
    "billing": "The account cannot pay for requests. Add credit, then repeat the command to resume.",
    "unknown_model": "The model does not exist, or these credentials cannot use it. Correct its name or api_base; "
    "names look like claude-cli/sonnet or openai/gpt-4o.",
    "cannot_start": "The Claude CLI did not start. Update it, or set SKILLOPT_CLAUDE=bundled.",
}
_CAUSES = {
    "rate_limit": "The API's rate or usage limit was reached.",
    "overloaded": "The API is overloaded.",
    "server_error": "The API failed or could not be reached. Check api_base and the network.",
    "api_timeout": "No reply came in time.",
    "crashed": "The Claude CLI ended without a result.",
    "invalid_request": "The API rejected the request.",
    "context_overflow": "The prompt does not fit the model's context window.",
    "output_limit": "The reply was cut off.",
    "refusal": "The model declined to answer.",
    "unreadable": "The reply did not have the required form.",
}


@dataclass(frozen=True)
class ModelAccess:
    """All that a process on any node needs to reach one model."""

    credentials: Credentials
    api_base: str | None = None


@dataclass(frozen=True)
class Completion:
    text: str
    cost_usd: float | None  # None: the price is unknown


class ModelError(InfrastructureError):
    """A call gave no usable reply. `cost_usd` is what it cost all the same."""

    def __init__(
        self, model: str, reason: str, evidence: str = "", cost_usd: float | None = 0.0, retry_after_s: float = 0.0
    ) -> None:
        super().__init__(model, reason, evidence, cost_usd, retry_after_s)  # these are what pickle passes back in
        self.model = model
        self.reason = reason
        self.evidence = evidence
        self.cost_usd = cost_usd
        self.retry_after_s = retry_after_s

    @property
    def fatal(self) -> bool:
        """No call to this model can succeed, so the run must stop."""
        return self.reason in _FIXES

    @property
    def transient(self) -> bool:
        """The same request may succeed later."""
        return self.reason in ("rate_limit", "overloaded", "server_error", "api_timeout", "crashed")

    def __str__(self) -> str:
        explanation = f"{self.model}: {(_FIXES | _CAUSES)[self.reason]}"
        return f"{explanation} ({self.evidence})" if self.evidence else explanation


def is_scripted() -> bool:
    """Replies come from the demo's script. They are labelled so, and never reused as a real model's."""
    return os.environ.get("SKILLOPT_SCRIPTED") == "1"


def add_costs(*costs: float | None) -> float | None:
    """A sum with an unknown part is unknown."""
    known = [cost for cost in costs if cost is not None]
    return sum(known, 0.0) if len(known) == len(costs) else None
