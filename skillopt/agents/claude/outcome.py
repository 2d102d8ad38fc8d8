"""What became of one run of the agent, and what it used."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from skillopt.agents.claude.events import Transcript
from skillopt.agents.claude.failures import classify
from skillopt.core.failures import Blame, Failure
from skillopt.core.surroundings import Plugin
from skillopt.core.trace import TraceStep


@dataclass(frozen=True)
class Consumption:
    cost_usd: float | None
    total_tokens: int
    cache_read_tokens: int


def setup_failure(
    transcript: Transcript, called_skill: str | None, subagent: str | None, plugin: Plugin | None = None
) -> Failure | None:
    """What the events so far show to be wrong. The CLI itself would carry on without the skill or the server."""
    if transcript.command_error and (transcript.result or not transcript.may_load_yet):
        return Failure("skill_command", transcript.command_error)
    if transcript.init is None:
        return None
    if plugin and plugin.name not in (each.get("name") for each in transcript.init.get("plugins", ())):
        return Failure("plugin_not_loaded", f"{plugin.name}: {json.dumps(transcript.init.get('plugin_errors'))}")
    if called_skill and called_skill not in transcript.init.get("slash_commands", [called_skill]):
        return Failure("skill_not_callable", f"/{called_skill}")
    if subagent and subagent not in transcript.init.get("agents", [subagent]):
        return Failure("subagent_not_found", subagent)
    down = [server["name"] for server in transcript.init.get("mcp_servers", ()) if server.get("status") == "failed"]
    return Failure("mcp_server", ", ".join(down)) if down else None


def exit_failure(transcript: Transcript, exit_code: int | None, stderr: str, *, trigger_case: bool) -> Failure | None:
    """For a CLI that ended by itself, or has given its result."""
    killed = exit_code is None or exit_code < 0 or exit_code > 128
    if transcript.init is None and transcript.result is None and not killed:
        return Failure("cannot_start", stderr or f"exit {exit_code}")
    failure = classify(transcript.result, transcript.error, stderr or f"exit {exit_code}")
    if trigger_case:
        return None if transcript.skill_loaded or (failure and failure.reason == "max_turns") else failure
    return failure or (None if transcript.answer.strip() else Failure("no_answer"))


def status(failure: Failure | None, *, edited: bool) -> Blame | Literal["completed"]:
    if failure is None:
        return "completed"
    # An edit can break a script that a !`command` runs. That loses the candidate, not the run.
    return "agent_failed" if edited and failure.reason == "skill_command" else failure.status


def usage(transcript: Transcript, steps: Sequence[TraceStep]) -> Consumption:
    """From the result event, which counts every request. If the CLI died first, from those that we saw."""
    result = transcript.result or {}
    if models := list((result.get("modelUsage") or {}).values()):
        names = ("inputTokens", "outputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")
        counts = [sum(model.get(name, 0) for model in models) for name in names]
        priced = all(model.get("costBasis") != "unknown" for model in models)
        return Consumption(result.get("total_cost_usd") if priced else None, sum(counts), counts[-1])
    requests = [step for step in steps if step.kind == "request"]
    costs = [step.cost_usd for step in requests if step.cost_usd is not None]
    cached = sum(step.cache_read_tokens for step in requests)
    tokens = cached + sum(step.input_tokens + step.output_tokens + step.cache_creation_tokens for step in requests)
    return Consumption(
        result.get("total_cost_usd") or (sum(costs) if len(costs) == len(requests) else None), tokens, cached
    )
