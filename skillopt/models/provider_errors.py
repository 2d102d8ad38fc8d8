"""What a provider's error means. Its status alone does not say: a 429 may last a second, a day, or until one pays."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from skillopt.core.failures import http_reason

_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low|credits are depleted")
_SPEND_LIMIT = re.compile(r"reached your specified (\w+ )?API usage limits|exceeded its monthly spending cap")
_REGAINED = re.compile(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC")
_FROM_GOOGLE = re.compile(r"RESOURCE_EXHAUSTED|ai\.google\.dev|googleapis\.com")
_NOT_IN_PLAN = re.compile(r"Quota exceeded for metric: \S+ limit: 0\b")
_PER_DAY = re.compile(r"per[ _-]?day", re.IGNORECASE)
_TOKENS_PER_MINUTE = re.compile(r"\(TPM\): Limit (\d+)")
_DELAY = re.compile(r'(?:retry in |try again in |"retryDelay":\s*")((?:\d+(?:\.\d+)?(?:ms|[hms]))+)', re.IGNORECASE)
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_ABOUT_THE_FORM = re.compile(r"response.?format|schema|json.?(object|mode)|structured.output|grammar", re.IGNORECASE)
_TELLING_KEYS = ("error", "message", "detail", "msg", "loc", "param", "raw", "quotaId")


@dataclass(frozen=True)
class ErrorReply:
    """An error as the server sent it."""

    status: int
    body: str
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def reason(self) -> str:
        if _SPEND_LIMIT.search(self.body):
            return "spend_limit"
        if _NO_CREDIT.search(self.body) or _NOT_IN_PLAN.search(self.body):
            return "billing"
        if self._is_out_for_the_day:
            return "usage_limit"
        # OpenAI says this of an account with no credit, and Google of any rate limit.
        if "exceeded your current quota" in self.body and not _FROM_GOOGLE.search(self.body):
            return "billing"
        if self.status >= 500 and "overloaded" in self.body.lower():
            return "overloaded"
        return "invalid_request" if self._fails_on_the_form else http_reason(self.status)

    @property
    def too_large(self) -> bool:
        """For the account or the server, however long one waits, though it may fit the model."""
        return self.status == 413 or "Request too large" in self.body

    @property
    def tokens_per_minute(self) -> int:
        """0 if it names no such limit."""
        found = _TOKENS_PER_MINUTE.search(self.body)
        return int(found[1]) if found else 0

    @property
    def _is_out_for_the_day(self) -> bool:
        # OpenAI's daily limits refill all the time. Google gives a delay of seconds even when they are no use.
        refills_soon = 0 < self.retry_after_s <= 60 and not _FROM_GOOGLE.search(self.body)
        return self.status == 429 and bool(_PER_DAY.search(self.body)) and not refills_soon

    @property
    def _fails_on_the_form(self) -> bool:
        # llama-cpp-python answers 500 to a request that fails its validation.
        return self.status in (500, 501) and bool(_ABOUT_THE_FORM.search(self.body))

    @property
    def retry_after_s(self) -> float:
        header = self.headers.get("retry-after", "")
        if re.fullmatch(r"\d+(\.\d+)?", header):
            return float(header)
        delay = _DELAY.search(self.body)
        parts = re.findall(r"([\d.]+)(ms|[hms])", delay[1].lower()) if delay else []
        return sum((float(number) * _SECONDS_IN[unit] for number, unit in parts), 0.0)

    @property
    def resets_at(self) -> float | None:
        if regained := _REGAINED.search(self.body):
            return datetime.fromisoformat("T".join(regained.groups())).replace(tzinfo=UTC).timestamp()
        if self.reason != "usage_limit":
            return None
        if _FROM_GOOGLE.search(self.body):  # its days end at midnight in California
            tomorrow = datetime.now(ZoneInfo("America/Los_Angeles")) + timedelta(days=1)
            return tomorrow.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
        return time.time() + self.retry_after_s if self.retry_after_s else None

    @property
    def words(self) -> str:
        """The status and the message, without the wrapping that would push the cause out of a short display."""
        try:
            said = "; ".join(dict.fromkeys(_telling(json.loads(self.body))))
        except ValueError:
            said = re.sub(r"(?s)<(style|script)\b.*?</\1>|</?[a-zA-Z!][^<>]*>", " ", self.body)
        return f"the server answered {self.status}: {without_traceback(said or self.body)}".removesuffix(": ")


def without_traceback(message: str) -> str:
    """On one line. A traceback's own last line stays, since it names the error."""
    frames = r'(?m)Traceback \(most recent call last\):|^ +File ".*", line \d+.*(\n {4}.*)*'
    return " ".join(re.sub(frames, "", message).split())


def _telling(node: object, key: str = "error") -> Iterator[str]:
    if isinstance(node, dict):
        for name, value in node.items():
            yield from _telling(value, name)
    elif isinstance(node, list):
        for value in node:
            yield from _telling(value, key)
    elif isinstance(node, str) and node and key in _TELLING_KEYS:
        yield node
