"""What the Claude CLI is told: its arguments, variables and prompt."""

import json
import re
import uuid
from pathlib import Path, PurePosixPath

from skillopt.agents.claude import history
from skillopt.agents.claude.cli import QUIET_ENV
from skillopt.agents.claude.sandbox import Sandbox
from skillopt.agents.claude.setup import ClaudeSetup
from skillopt.core.artifact import SKILL_ENTRY
from skillopt.trial.build import skill_folder
from skillopt.trial.spec import TrialSpec
from skillopt.trial.workspace import Placement

TRIGGER_TURNS = 10  # an agent may look around first, but one that has not reached for the skill by then will not
ASKING_TOOL = "AskUserQuestion"

_AGENT_ENV = QUIET_ENV | {
    "CLAUDE_CODE_MAX_RETRIES": "2",  # the default of 10 would hide three minutes of 429s from the farm
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
    "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
    "OTEL_TRACES_EXPORTER": "otlp",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
}
_ASK_US = {"--permission-mode": "manual", "--permission-prompt-tool": "stdio"}
_SKILLS = PurePosixPath(".claude/skills")
_SYSTEM_PROMPT = ".skillopt/prompt.md"
_MENTION_OUTSIDE = re.compile(r"""(?<!\w)@(?="?(?:[/~]|\S*\.\./))""")


def session_id(spec: TrialSpec) -> str:
    return str(uuid.UUID(spec.trial_id))


def placement(setup: ClaudeSetup, spec: TrialSpec) -> Placement:
    """Where the CLI looks for each kind of artifact."""
    if folder := skill_folder(setup.runner, spec):
        listed = () if spec.layout.plugin else (_SKILLS / spec.name,)
        return Placement(folder / SKILL_ENTRY, (folder, *listed), spec.layout.workspace_links)
    entries = {"instructions": spec.place, "subagent": f".claude/agents/{spec.name}.md", "prompt": _SYSTEM_PROMPT}
    return Placement(PurePosixPath(entries[spec.target]))


def skill_command(spec: TrialSpec) -> str:
    """The name under which the CLI lists the skill. In a plugin, the short one is not reliable."""
    plugin = spec.layout.plugin
    return f"{plugin.name}:{PurePosixPath(plugin.skill_folder).name}" if plugin else spec.name


def tools(setup: ClaudeSetup, spec: TrialSpec) -> list[str]:
    return [*setup.runner.tools, *spec.layout.tools, *([ASKING_TOOL] if spec.conversation.user else [])]


def subagent(spec: TrialSpec) -> str | None:
    """It runs as the main agent, so that a trial does not depend on another's choice to delegate."""
    return spec.name if spec.target == "subagent" and spec.text is not None else None


def arguments(
    command: list[str], setup: ClaudeSetup, spec: TrialSpec, sandbox: Sandbox, *, metered: bool, attended: bool
) -> list[str]:
    """A flag in `runner.command` replaces one of ours that is `replaceable`.

    `metered`: a Meter keeps the budget. `attended`: its input stays open, and what it asks is answered.
    """
    runner, plugin = setup.runner, spec.layout.plugin
    turns = min(runner.max_turns, TRIGGER_TURNS) if spec.stop_when_triggered else runner.max_turns
    built_in = dict.fromkeys(tool.partition("(")[0] for tool in tools(setup, spec) if not tool.startswith("mcp__"))
    allowed = [*sandbox.allowed_tools(), *spec.layout.tools, *(f"mcp__{server}" for server in setup.mcp_servers)]
    settings = {"disableAllHooks": True, **sandbox.settings()}
    if setup.sandbox != "bubblewrap":
        settings["claudeMdExcludes"] = _instructions_above(sandbox.workspace)
    saved = sandbox.inside(sandbox.home / history.FILE_NAME)
    given = {argument.partition("=")[0] for argument in command}
    replaceable = {
        "--model": runner.model,
        "--max-turns": str(turns),
        "--tools": ",".join(built_in),
        **(_ASK_US if attended else {"--permission-mode": "dontAsk"}),
        "--thinking-display": "summarized",  # by default the API sends no reasoning, which the judge reads
    }
    return [
        *command,
        *([] if given & {"-p", "--print"} else ["-p"]),
        *(part for flag, value in replaceable.items() if flag not in given for part in (flag, value)),
        *(["--agent", spec.name] if subagent(spec) else []),
        *(["--system-prompt-file", _SYSTEM_PROMPT] if spec.target == "prompt" and spec.text is not None else []),
        *(["--allowedTools", *allowed] if allowed else []),
        *(["--mcp-config", sandbox.mcp_config] if setup.mcp_servers else []),
        *("--strict-mcp-config", "--setting-sources", "project", "--settings", json.dumps(settings)),
        *(["--input-format", "stream-json"] if attended else []),
        *([] if metered else ["--max-budget-usd", f"{max(setup.max_usd, 1e-6):.6f}"]),
        *(["--plugin-dir", str(sandbox.inside(sandbox.workspace / plugin.root))] if plugin else []),
        *(["--resume", str(saved), "--fork-session"] if spec.conversation.history else []),
        *("--session-id", session_id(spec), "--no-session-persistence", "--output-format", "stream-json", "--verbose"),
    ]


def environment(setup: ClaudeSetup, otlp_endpoint: str, traceparent: str) -> dict[str, str]:
    env = _AGENT_ENV | {"OTEL_EXPORTER_OTLP_ENDPOINT": otlp_endpoint, "TRACEPARENT": traceparent}
    proxies = {name.lower(): value for name, value in setup.credentials.env.items() if name.lower().endswith("_proxy")}
    if proxies:
        env["no_proxy"] = env["NO_PROXY"] = ",".join(filter(None, (proxies.get("no_proxy"), "127.0.0.1")))
    return env


def message(spec: TrialSpec, written: str, *, forced: bool = False) -> tuple[str, bool]:
    """The text to send for a message of the user's, and whether it calls the skill by name."""
    # As for any user, `@file` attaches a file of the workspace. A word joiner keeps other paths as mere text.
    text = whole = _MENTION_OUTSIDE.sub("\u2060@", written)
    call = re.match(rf"\s*/(?:[\w.-]+:)?{re.escape(spec.name)}(\s+|$)", text)
    if call:
        text = text[call.end() :]
    if spec.target == "skill" and spec.text is not None and (call or forced):
        return f"/{skill_command(spec)} {text}", True
    text = text or whole
    return f" {text}" if text.startswith("/") else text, False  # after a space, the CLI runs no command


def _instructions_above(workspace: Path) -> list[str]:
    names = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/**")
    return [str(folder / name) for folder in workspace.parents for name in names]
