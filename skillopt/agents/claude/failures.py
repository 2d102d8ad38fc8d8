"""Why a call of the Claude CLI failed. Decided from error fields, never from what the model wrote."""

import re
from collections.abc import Mapping
from typing import Any

from skillopt.core.failures import Failure, http_reason

_BY_SUBTYPE = {"error_max_turns": "max_turns", "error_max_budget_usd": "trial_budget"}
_BY_ERROR = {
    "authentication_failed": "authentication",
    "billing_error": "billing",
    "model_not_found": "unknown_model",
    "rate_limit": "rate_limit",
    "max_output_tokens": "output_limit",
}
# The API has no error type for it. A workspace's limit and the organization's differ by a word.
_SPEND_LIMIT = re.compile(r"reached your (specified )?(workspace )?API usage limits")


def api_reason(error: str | None, status: int | None) -> str:
    """The reason for an API error, from the `error` and HTTP status of an event."""
    reason = _BY_ERROR.get(error or "") or http_reason(status)
    return "invalid_request" if reason == "server_error" and error == "invalid_request" else reason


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
    if _SPEND_LIMIT.search(message):
        return Failure("spend_limit", message)
    if result.get("terminal_reason") in ("prompt_too_long", "blocking_limit"):
        return Failure("context_overflow", message)
    if result.get("stop_reason") == "refusal":
        return Failure("refusal", message)
    if error or result.get("api_error_status") or result.get("subtype") == "success":
        return Failure(api_reason(error, result.get("api_error_status")), message)
    return Failure("crashed", message)
