"""What the CLI's events say of a subscription's limit."""

from collections.abc import Mapping
from typing import Any

from skillopt.core.failures import Failure


class Subscription:
    def __init__(self) -> None:
        self.overage = False  # some reply was paid for with extra usage
        self.limit: Failure | None = None  # it has cost a request
        self._reached: Failure | None = None

    def read(self, event: Mapping[str, Any]) -> None:
        match event:
            case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
                self.overage |= bool(info.get("isUsingOverage"))
                self._reached = _limit_in(info)
            # A reply may still come with the news that the limit is reached, so only a failure counts.
            case (
                {"type": "assistant", "error": "rate_limit"}
                | {"type": "system", "subtype": "api_retry", "error_status": 429}
                | {"type": "system", "subtype": "task_notification", "status": "failed"}
                | {"type": "result", "api_error_status": 429}
            ):
                self.limit = self.limit or self._reached


def _limit_in(info: Mapping[str, Any]) -> Failure | None:
    """A passing 429 is `rejected` too, but names no limit and no end."""
    kind, resets_at = info.get("rateLimitType"), info.get("resetsAt") or info.get("overageResetsAt")
    if info.get("status") != "rejected" or info.get("isUsingOverage") or not (kind or resets_at):
        return None
    return Failure("usage_limit", f"limit: {kind}" if kind else "", float(resets_at) if resets_at else None)
