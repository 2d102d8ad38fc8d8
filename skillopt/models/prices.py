"""List prices and context windows, from the table that litellm ships. Importing litellm itself takes seconds."""

import json
import re
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution

from skillopt.models.route import CLI_PREFIX

_FAMILY_OF_ALIAS = {"best": "opus", "default": "opus", "opusplan": "sonnet"}


@dataclass(frozen=True)
class Listing:
    provider: str
    input_usd: float | None  # per token
    output_usd: float | None
    window: int | None  # tokens
    output_limit: int | None
    has_vision: bool


def estimate_usd(model: str, input_tokens: int, output_tokens: int) -> float | None:
    """At list price with no caching. None: the price is unknown."""
    found = listing(model)
    if found is None or found.input_usd is None or found.output_usd is None:
        return None
    return input_tokens * found.input_usd + output_tokens * found.output_usd


@cache
def listing(model: str) -> Listing | None:
    """Takes a litellm name, `claude-cli/<model>`, or what the Claude CLI takes after --model."""
    table = _table()
    name = model.removeprefix(CLI_PREFIX).removesuffix("[1m]")
    provider, _, bare = name.partition("/")
    if name in table:
        return table[name]
    if bare in table and table[bare].provider.startswith(provider):
        return table[bare]
    return _newest(_FAMILY_OF_ALIAS.get(name, name))


def _newest(family: str) -> Listing | None:
    """An alias such as `sonnet` stands for the newest model of its family."""
    pattern = re.compile(rf"claude-{re.escape(family)}-(\d+)(?:-(\d{{1,2}}))?")
    versions = {(int(match[1]), int(match[2] or 0)): match[0] for match in map(pattern.fullmatch, _table()) if match}
    return _table()[versions[max(versions)]] if versions else None


@cache
def _table() -> dict[str, Listing]:
    path = distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    return {
        name: Listing(
            row["litellm_provider"],
            row.get("input_cost_per_token"),
            row.get("output_cost_per_token"),
            row.get("max_input_tokens"),
            row.get("max_output_tokens"),
            bool(row.get("supports_vision")),
        )
        for name, row in json.loads(path.read_text()).items()
        if "litellm_provider" in row and name != "sample_spec"
    }
