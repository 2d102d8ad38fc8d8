"""What the Claude CLI is told: its arguments, variables and prompt."""

import json
import re
import uuid
from pathlib import Path

from skillopt.agents.claude.cli import QUIET_ENV
from skillopt.agents.claude.sandbox import Sandbox
from skillopt.trial.spec import AgentSetup, TrialSpec

TRIGGER_TURNS = 3  # an agent that has not reached for the skill by then has set to work without it

_AGENT_ENV = QUIET_ENV | {
    "CLAUDE_CODE_MAX_RETRIES": "2",  # the default of 10 would hide three minutes of 429s from the farm
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
    "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
    "OTEL_TRACES_EXPORTER": "otlp",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
}
_MENTION_OUTSIDE = re.compile(r"""(?<!\w)@(?="?(?:[/~]|\S*\.\./))""")


def session_id(spec: TrialSpec) -> str:
    return str(uuid.UUID(spec.trial_id))


def arguments(command: list[str], setup: AgentSetup, spec: TrialSpec, sandbox: Sandbox) -> list[str]:
    """A model, turn limit, tool list or permission mode in `runner.command` replaces ours."""
    runner = setup.runner
    turns = min(runner.max_turns, TRIGGER_TURNS) if spec.stop_when_triggered else runner.max_turns
    built_in = dict.fromkeys(tool.partition("(")[0] for tool in runner.tools if not tool.startswith("mcp__"))
    allowed = [*sandbox.allowed_tools(), *(f"mcp__{server}" for server in setup.mcp_servers)]
    settings = {"disableAllHooks": True, **sandbox.settings()}
    if setup.sandbox != "bubblewrap":
        settings["claudeMdExcludes"] = _instructions_above(sandbox.workspace)
    given = {argument.partition("=")[0] for argument in command}
    replaceable = {
        "--model": runner.model,
        "--max-turns": str(turns),
        "--tools": ",".join(built_in),
        "--permission-mode": "dontAsk",
    }
    return [
        *command,
        *([] if given & {"-p", "--print"} else ["-p"]),
        *(part for flag, value in replaceable.items() if flag not in given for part in (flag, value)),
        *(["--allowedTools", *allowed] if allowed else []),
        *(["--mcp-config", sandbox.mcp_config] if setup.mcp_servers else []),
        *("--strict-mcp-config", "--setting-sources", "project", "--settings", json.dumps(settings)),
        *("--max-budget-usd", f"{max(setup.max_usd if spec.max_usd is None else spec.max_usd, 1e-6):.6f}"),
        *("--session-id", session_id(spec), "--no-session-persistence", "--output-format", "stream-json", "--verbose"),
    ]


def environment(setup: AgentSetup, otlp_endpoint: str, traceparent: str) -> dict[str, str]:
    env = _AGENT_ENV | {"OTEL_EXPORTER_OTLP_ENDPOINT": otlp_endpoint, "TRACEPARENT": traceparent}
    proxies = {name.lower(): value for name, value in setup.credentials.env.items() if name.lower().endswith("_proxy")}
    if proxies:
        env["no_proxy"] = env["NO_PROXY"] = ",".join(filter(None, (proxies.get("no_proxy"), "127.0.0.1")))
    return env


def prompt(setup: AgentSetup, spec: TrialSpec) -> tuple[str, bool]:
    """The text to send, and whether it calls the skill by name."""
    # As for any user, `@file` attaches a file of the workspace. A word joiner keeps other paths as mere text.
    text = _MENTION_OUTSIDE.sub("\u2060@", spec.prompt)
    call = re.match(rf"\s*/{re.escape(spec.skill_name)}(\s+|$)", text)
    if call:
        text = text[call.end() :]
    forced = setup.runner.invoke == "force" and not spec.stop_when_triggered
    if spec.skill_text is not None and (call or forced):
        return f"/{spec.skill_name} {text}", True
    text = text or spec.prompt
    return f" {text}" if text.startswith("/") else text, False  # after a space, the CLI runs no command


def _instructions_above(workspace: Path) -> list[str]:
    names = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/**")
    return [str(folder / name) for folder in workspace.parents for name in names]
