"""Replies that make the real CLI report the limits of an account.

The CLI reads a subscription's limits from response headers, and only when it holds a subscription's token.
"""

from dataclasses import replace

from skillopt.demo.server import Step

# Goes on top of `ModelServer.environment()`. The CLI prefers a key to a token, so the key is blanked.
SUBSCRIPTION = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-dummy-scripted-0123456789"}

SPEND_LIMIT = Step("You have reached your specified API usage limits. Access returns next month.", status=400)

_HEADER = "anthropic-ratelimit-unified-"


def usage_limit(resets_at):
    """The limit is reached, until this Unix time, which the header holds in whole seconds."""
    return Step("The limit is reached.", status=429, headers=_limit_reached(resets_at))


def on_overage(step, resets_at=4_000_000_000):
    """The same reply, past the limit and paid for with extra usage."""
    headers = _limit_reached(resets_at) | {f"{_HEADER}overage-status": "allowed"}
    return replace(Step(step) if isinstance(step, str) else step, headers=headers)


def _limit_reached(resets_at):
    values = {"status": "rejected", "reset": str(int(resets_at)), "representative-claim": "five_hour"}
    return {_HEADER + name: value for name, value in values.items()}
