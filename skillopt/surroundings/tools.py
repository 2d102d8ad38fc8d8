"""The tools that a skill declares or relies on, and which of them trials can be offered."""

import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from itertools import chain

from skillopt.config.settings import RunnerConfig
from skillopt.core.errors import InputError
from skillopt.core.problems import Problem
from skillopt.core.structured import Table, parse_yaml
from skillopt.core.tasks import Task
from skillopt.core.text import some
from skillopt.surroundings.mentions import without_blocks
from skillopt.surroundings.plugin import PluginSource, servers_in
from skillopt.targets.frontmatter import read_frontmatter

# These act within the trial alone, so a skill gets them for the asking.
_HARMLESS = (
    *RunnerConfig().tools,
    *("Agent", "AskUserQuestion", "TodoWrite", "NotebookEdit", "EnterPlanMode", "ExitPlanMode", "ToolSearch"),
    *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "TaskStop", "EnterWorktree", "ExitWorktree"),
    *("ListMcpResourcesTool", "ReadMcpResourceTool"),
)
_WEB = ("WebFetch", "WebSearch")
_BY_SETTING = ("Monitor", "LSP", "PowerShell", "SendMessage", "TeamCreate", "CronCreate", "RemoteTrigger")
_OLD_NAMES = {"Task": "Agent", "MultiEdit": "Edit", "KillShell": "TaskStop", "BashOutput": "TaskOutput"}
_KNOWN = {name.lower(): name for name in (*_HARMLESS, *_WEB, *_BY_SETTING)}
_KNOWN |= {old.lower(): new for old, new in _OLD_NAMES.items()}

_DECLARED = re.compile(r"([A-Za-z][\w.*-]*)(\((?:[^()]|\([^()]{0,200}\)){0,1000}\))?")
_IN_TEXT = re.compile(r"\b(?:AskUserQuestion|TodoWrite|TaskCreate|NotebookEdit|WebFetch|WebSearch|mcp__[\w-]+)")
_DELEGATES = re.compile(
    r"\b(?:Agent|Task)`? tool\b|\bsubagent_type\b|(?i:\b(?:spawn|launch|dispatch)\w*(?: [\w*-]+){0,3} sub-?agents?\b)"
)
_NEGATION = re.compile(r"\b(?:never|not|no|don't|avoid|forbid|without|instead of|e\.g\.)\W", re.IGNORECASE)
# "Use the Jira MCP", or "Jira MCP is unavailable". A skill that is only about MCP says neither.
_SERVER_NAME = r"[`*]{0,2}(?!(?:If|When|The|On|An|Any|No) )([A-Z][\w-]+|\w+-[\w-]+)[`*]{0,2} MCP\b"
_SOME_SERVER = (
    re.compile(rf"\b(?i:use|uses|using|via|through|call|try|requires?)(?: the)? {_SERVER_NAME}"),
    re.compile(rf"(?<![\w-]){_SERVER_NAME}(?: server)? (?:fail|(?:is )?(?:not |un)available)"),
)


def declared_tools(text: str, key: str = "allowed-tools") -> list[str]:
    """As written, with their patterns, from a list or from a text with spaces or commas."""
    header = read_frontmatter(text)
    entry = header.find(key) or header.find(key.replace("-", "_"))
    if entry is None:
        return []
    source = header.text[entry.start : entry.end]
    try:
        parsed = parse_yaml(source, key)
    except InputError:
        parsed = None
    value = next(iter(parsed.values())) if isinstance(parsed, Table) else source.partition(":")[2]
    written = " ".join(each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str))
    return [_KNOWN.get(name.lower(), name) + pattern for name, pattern in _DECLARED.findall(written)]


def name_of(tool: str) -> str:
    name = tool.partition("(")[0]
    return _KNOWN.get(name.lower(), name)


def offered_tools(declared: Sequence[str], runner: RunnerConfig) -> list[str]:
    """Beside `runner.tools`. A list that the user wrote stands as it is."""
    if "tools" in runner.model_fields_set:
        return []
    lacking = [name for name in dict.fromkeys(map(name_of, declared)) if name not in runner.tools]
    # Both run in the CLI's own process, where the shell's sandbox does not hold them to runner.network.
    web = [name for name in lacking if name in _WEB] if runner.network == "all" else []
    if "WebFetch" in lacking and not isinstance(runner.network, str):
        web = [f"WebFetch(domain:{domain})" for domain in runner.network]
    return [*(name for name in lacking if name in _HARMLESS), *web]


def tool_problems(
    declared: Sequence[str], text: str, tasks: Sequence[Task], runner: RunnerConfig, offered: Sequence[str]
) -> Iterator[Problem]:
    """Apart from those of MCP servers."""
    given = [*runner.tools, *offered]
    has = set(map(name_of, given))

    def lacking(tools: Sequence[str]) -> list[str]:
        return [name for name in dict.fromkeys(map(name_of, tools)) if name not in has and name in _KNOWN.values()]

    is_fixed = "tools" in runner.model_fields_set
    web = [] if is_fixed or runner.network == "all" else [name for name in lacking(declared) if name in _WEB]
    domains = [tool.partition("domain:")[2].rstrip(") ") for tool in declared if name_of(tool) == "WebFetch"]
    allowed = () if isinstance(runner.network, str) else runner.network
    barred = [domain for domain in domains if domain and not any(fnmatch(domain, each) for each in allowed)]
    if web or (barred and allowed and not is_fixed):
        wanted = ",".join([*allowed, *barred]) if all(domains) and "WebSearch" not in web else "all"
        cause = f"the skill declares {some(web) or f'WebFetch for {some(barred)}'}, which runner.network does not allow"
        yield Problem(cause, f"pass --set {shlex.quote(f'runner.network={wanted}')}")
    of_header = [name for name in lacking(declared) if name not in web]
    has.update(map(name_of, declared))  # each is named once
    of_text = lacking(tools_in(text))
    of_tasks = {task.name: lacking([each.value for each in task.checks if each.type == "tool_used"]) for task in tasks}
    # One fix for all, since the setting replaces the whole list.
    every = dict.fromkeys([*given, *of_header, *of_text, *chain.from_iterable(of_tasks.values())])
    fix = f"pass --set {shlex.quote('runner.tools=' + ','.join(every))}"
    if of_header:
        yield Problem(f"the skill declares {some(of_header)}, which runner.tools lacks", fix)
    if of_text:
        yield Problem(f"the skill's text uses {some(of_text)}, which it does not declare and trials lack", fix)
    for task, names in of_tasks.items():
        if names:
            yield Problem(f"task {task} checks that {some(names)} is used, which trials lack", fix, task)


def server_problems(
    declared: Sequence[str], text: str, tasks: Sequence[Task], runner: RunnerConfig, plugin: PluginSource | None
) -> Iterator[Problem]:
    configured = {_spelled(name) for name in servers_in(runner.mcp_config)} if runner.mcp_config else set()
    checked = [check.value for task in tasks for check in task.checks if check.type == "tool_used"]
    tools = [tool for tool in (*declared, *tools_in(text), *checked) if tool.startswith("mcp__")]
    wanted = dict.fromkeys(tool.split("__")[1].rstrip("*") for tool in tools)
    own = plugin.mcp_servers() if plugin else {}
    prefix = f"plugin_{_spelled(plugin.name)}_" if plugin else ""
    if not wanted and not configured:
        spoken_of = [name for pattern in _SOME_SERVER for name in pattern.findall(without_blocks(text))]
        own_names = set(map(str.lower, own))
        by_name = [name for name in own if name in text or name.lower() in map(str.lower, spoken_of)]
        by_name += [name for name in spoken_of if name.lower() not in own_names]
        wanted = dict.fromkeys(by_name or (own if re.search(r"\bMCP\b", text) else ()))
    lacking = [server for server in wanted if server and server not in configured]
    if not lacking:
        return
    fix = "define each server under that name in a JSON file, and set runner.mcp_config to the file"
    if files := [file for name, file in own.items() if {name, _spelled(name), prefix + _spelled(name)} & {*lacking}]:
        fix += f" (copy from the plugin's {some(map(str, dict.fromkeys(files)))})"
    yield Problem(f"the skill uses MCP servers that trials do not start: {some(lacking)}", fix)


def hook_problems(text: str, plugin: PluginSource | None) -> Iterator[Problem]:
    """No setting turns them on, since a hook would run outside the shell's sandbox."""
    owners = {"the skill": read_frontmatter(text).find("hooks"), "the skill's plugin": plugin and plugin.has_hooks}
    for owner in (owner for owner, hooks in owners.items() if hooks):
        fix = "if the tasks depend on them, do their work in each task's `setup` or as a step of the skill"
        yield Problem(f"{owner} has hooks, which trials do not run", fix)


def tools_in(text: str) -> list[str]:
    """Those that the body tells the agent to use."""
    found = []
    for line in without_blocks(text[len(read_frontmatter(text).text) :]).splitlines():
        for use in (*_IN_TEXT.finditer(line), *_DELEGATES.finditer(line)):
            if not _NEGATION.search(line[max(0, use.start() - 40) : use.start()].rpartition(". ")[2]):
                found.append(use[0] if use.re is _IN_TEXT else "Agent")
    return found


def _spelled(server: str) -> str:
    """As it appears in a tool's name."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", server)
