"""Whose fault a failed call of the Claude CLI is. Decided from error fields, never from what the model wrote."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Blame = Literal["agent_failed", "infrastructure", "fatal"]

FAILURES: dict[str, tuple[Blame, str]] = {
    # Scored 0: a better skill could have avoided these.
    "timeout": ("agent_failed", "The agent was still working at optimization.trial_timeout."),
    "max_turns": ("agent_failed", "The agent reached runner.max_turns."),
    "trial_budget": ("agent_failed", "The agent spent its allowance, budget.trial_usd."),
    "context_overflow": ("agent_failed", "The conversation outgrew the model's context window."),
    "output_limit": ("agent_failed", "The agent's output passed the size limit."),
    "refusal": ("agent_failed", "The model declined the task."),
    "no_answer": ("agent_failed", "The agent ended without an answer."),
    # Retried, then skipped.
    "rate_limit": ("infrastructure", "The API's rate or usage limit was reached."),
    "overloaded": ("infrastructure", "The API is overloaded."),
    "server_error": ("infrastructure", "The API failed or could not be reached."),
    "api_timeout": ("infrastructure", "The time ran out while waiting for the API."),
    "invalid_request": ("infrastructure", "The API rejected a request."),
    "crashed": ("infrastructure", "The Claude CLI ended without a result."),
    "workspace": ("infrastructure", "The workspace could not be prepared or read. Check this machine's free disk."),
    "cancelled": ("infrastructure", "The trial was cancelled."),
    # The run stops: no retry can help.
    "authentication": ("fatal", "The credentials were refused. Correct them, then run `skillopt doctor`."),
    "billing": ("fatal", "The account cannot pay for requests. Add credit, then repeat the command to resume."),
    "unknown_model": ("fatal", "The model does not exist, or these credentials cannot use it. Correct its name."),
    "cannot_start": ("fatal", "The Claude CLI did not start. Check runner.command, then run `skillopt doctor`."),
    "skill_not_callable": ("fatal", "Calling the skill by name needs it user-invocable, and no space in its name."),
    "mcp_server": ("infrastructure", "An MCP server did not start. Check runner.mcp_config, .mounts and .env."),
}

_BY_SUBTYPE = {"error_max_turns": "max_turns", "error_max_budget_usd": "trial_budget"}
_BY_ERROR = {
    "authentication_failed": "authentication",
    "billing_error": "billing",
    "model_not_found": "unknown_model",
    "rate_limit": "rate_limit",
    "max_output_tokens": "output_limit",
}
_BY_STATUS = {
    401: "authentication",
    402: "billing",
    403: "authentication",
    404: "unknown_model",
    429: "rate_limit",
    529: "overloaded",
}


@dataclass(frozen=True)
class Failure:
    reason: str  # a key of FAILURES
    evidence: str = ""  # the CLI's own words; redact before showing

    @property
    def status(self) -> Blame:
        return FAILURES[self.reason][0]

    @property
    def detail(self) -> str:
        explanation = FAILURES[self.reason][1]
        return f"{explanation} ({self.evidence.strip()})" if self.evidence.strip() else explanation


def api_reason(error: str | None, status: int | None) -> str:
    """The reason for an API error, from the `error` and HTTP status of an event."""
    if known := _BY_ERROR.get(error or "") or _BY_STATUS.get(status or 0):
        return known
    return "invalid_request" if error == "invalid_request" or status in (400, 413, 422) else "server_error"


def classify(result: Mapping[str, Any] | None, error: str | None = None, stderr: str = "") -> Failure | None:
    """`result` is the last result event, and `error` that field of the last assistant event. None: it succeeded."""
    if result is None:
        return Failure("crashed", stderr[-2000:])
    if reason := _BY_SUBTYPE.get(result.get("subtype", "")):
        return Failure(reason)
    if not result.get("is_error"):
        return None
    # API failures come as subtype "success", with the CLI's message where the answer would be.
    message = str(result.get("result") or "; ".join(map(str, result.get("errors") or ())) or stderr[-2000:])
    if result.get("terminal_reason") in ("prompt_too_long", "blocking_limit"):
        return Failure("context_overflow", message)
    if result.get("stop_reason") == "refusal":
        return Failure("refusal", message)
    if error or result.get("api_error_status") or result.get("subtype") == "success":
        return Failure(api_reason(error, result.get("api_error_status")), message)
    return Failure("crashed", message)
