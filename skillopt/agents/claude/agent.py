"""The Claude CLI as an agent."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Self

from skillopt.agents.agent import Abilities, Agent, Conditions, Runner
from skillopt.agents.claude.cli import MINIMUM_VERSION, claude_version, is_too_old
from skillopt.agents.claude.credentials import find_credentials
from skillopt.agents.claude.pinning import PinnedCli, VersionGone
from skillopt.agents.claude.preparation import agent_command, choose_sandbox, mcp_servers, passed_on, prepare_setup
from skillopt.agents.claude.runner import ClaudeRunner
from skillopt.agents.claude.setup import ClaudeSetup
from skillopt.config.settings import Config, RunnerConfig, TargetKind
from skillopt.core.errors import InputError
from skillopt.core.folders import real
from skillopt.core.secrets import secret_names
from skillopt.core.text import some
from skillopt.models.route import CLI_PREFIX
from skillopt.trial.lookup import Lookup
from skillopt.trial.programs import find_programs

_SETTINGS = "command skill_dir model api_base tools max_turns env mounts mcp_config network sandbox invoke"
_SETTINGS += " surroundings user_model setup may_lack"


@dataclass(frozen=True)
class ClaudeAgent(Agent):
    abilities = Abilities(workspace=True, on_demand=True, settings=frozenset(_SETTINGS.split()))

    setup: ClaudeSetup
    cli: PinnedCli

    @classmethod
    def prepare(cls, config: Config, hidden_paths: Sequence[Path]) -> Self:
        setup = prepare_setup(config, hidden_paths)
        command = agent_command(setup.runner)
        cli = PinnedCli.at(setup.runner.command, command[0], claude_version(command))
        if _shows_credentials(cli.version, setup):
            raise InputError(
                f"The Claude CLI at {cli.program} is version {cli.version}, and this sandbox needs "
                f"{MINIMUM_VERSION} or later to hide your credentials. Update it, or set SKILLOPT_CLAUDE=bundled."
            )
        conditions = Conditions(
            provider=setup.credentials.provider,
            aliases={name: value for name, value in setup.credentials.env.items() if name.endswith("_MODEL")},
            servers=setup.mcp_servers,
            version=cli.version,
            sandbox=setup.sandbox,
        )
        return cls(setup.runner, setup.credentials, conditions, setup.timeout_s, setup.max_usd, setup, cli)

    @staticmethod
    def model_name(settings: RunnerConfig) -> str:
        return CLI_PREFIX + settings.model

    @staticmethod
    def review(settings: RunnerConfig, target: TargetKind, place: str, project_root: Path | None) -> Iterable[str]:
        if project_root and Path(place).name == "AGENTS.md":
            _require_unshadowed(project_root / place)
        return list(_tool_warnings(settings, target))

    @staticmethod
    def requirements(settings: RunnerConfig) -> dict[str, Callable[[], str]]:
        checks = {"Claude CLI": _cli, "credentials": _credentials, "sandbox": _sandbox}
        return {subject: partial(check, settings) for subject, check in checks.items()}

    @staticmethod
    def lacking(
        settings: RunnerConfig,
        folders: Sequence[Path],
        programs: Sequence[str],
        python_modules: Sequence[str],
        node_modules: Sequence[str],
    ) -> set[str]:
        lookup = Lookup(find_programs(settings, folders), settings)
        return {
            *filterfalse(lookup.has_program, programs),
            *filterfalse(lookup.has_python_module, python_modules),
            *filterfalse(lookup.has_node_module, node_modules),
        }

    @staticmethod
    def provided(settings: RunnerConfig, folders: Sequence[Path]) -> list[str]:
        return list(dict.fromkeys(str(each.root) for each in find_programs(settings, folders).installations))

    @property
    def program(self) -> str:
        return self.cli.program

    def at_version(self, version: str, program: str) -> Self | None:
        if version == self.cli.version:
            return self
        if _shows_credentials(version, self.setup):
            return None
        try:
            found = PinnedCli.at(self.cli.command, program, version).locate()[0]
        except VersionGone:
            return None
        cli = PinnedCli.at(self.cli.command, found, version)
        return replace(self, cli=cli, conditions=replace(self.conditions, version=version))

    def arrive(self) -> str:
        """Results are stored under the driver's version of the CLI, so no other may produce them."""
        try:
            self.cli.locate()
        except VersionGone as gone:
            if not self.cli.was_replaced:  # which the first trial reports, with a reason of its own
                return (
                    f"{gone} Give every node the same one, for example with SKILLOPT_CLAUDE=bundled where Ray is "
                    "started, then repeat the command."
                )
        absent = [str(each.root) for each in self.setup.programs.installations if not each.is_here]
        if absent and not self.settings.setup:
            return (
                f"Trials use the programs in {some(absent)}, which this node lacks in whole or in part. Install what "
                "the skill needs on each node with runner.setup, as in `pip install -r requirements.txt`. If it needs "
                "none of them, set runner.env.PATH to /usr/local/bin:/usr/bin:/bin."
            )
        return ""

    def open(self, directory: Path) -> Runner:
        setup = replace(self.setup, programs=self.setup.programs.on_this_node())
        return ClaudeRunner(setup, self.cli, directory, self.user_route)


def _shows_credentials(version: str, setup: ClaudeSetup) -> bool:
    """The builtin sandbox, and any with a list of domains, leaves it to the CLI to hide them from the shell."""
    has_domains = setup.sandbox == "bubblewrap" and not isinstance(setup.runner.network, str)
    return (setup.sandbox == "builtin" or has_domains) and is_too_old(version)


def _require_unshadowed(agents_md: Path) -> None:
    for other in (agents_md.with_name("CLAUDE.md"), agents_md.parent / ".claude/CLAUDE.md"):
        is_separate = other.is_file() and real(other) != real(agents_md)
        if is_separate and not re.search(r"@[./]*AGENTS\.md", other.read_text("utf-8", "replace")):
            raise InputError(
                f"the Claude CLI does not read {agents_md}, because there is a {other}; add the line `@AGENTS.md` to "
                "that file, or tune that file instead"
            )


def _tool_warnings(runner: RunnerConfig, target: TargetKind) -> Iterator[str]:
    usual = RunnerConfig().tools
    names = [tool.partition("(")[0] for tool in runner.tools]
    for name in names:
        if name not in usual and (close := get_close_matches(name.capitalize(), usual, 1, cutoff=0.75)):
            yield f"runner.tools: the CLI ignores a tool that it does not know; is `{name}` meant to be `{close[0]}`?"
    if target == "skill" and "Skill" not in names and runner.invoke == "auto":
        yield "runner.tools lacks Skill, so the agent cannot load the skill; add it, or set runner.invoke=force"


def _cli(runner: RunnerConfig) -> str:
    command = agent_command(runner)
    version = claude_version(command)
    caveat = f"; versions before {MINIMUM_VERSION} may fail, or lose a trial's cost" if is_too_old(version) else ""
    return f"{version} at {command[0]}{caveat}"


def _credentials(runner: RunnerConfig) -> str:
    credentials = find_credentials(runner.api_base)
    sources = [*secret_names(credentials), *credentials.files]
    return f"{credentials.provider}, from {', '.join(sources) or 'the identity of this machine'}"


def _sandbox(runner: RunnerConfig) -> str:
    passed_on(runner)
    mcp_servers(runner.mcp_config)
    kind = choose_sandbox(runner)
    if kind == "none":
        return "none: the agent acts on this machine with your rights"
    network = runner.network if isinstance(runner.network, str) else ", ".join(runner.network)
    return f"{kind}; network for the agent's shell: {network}"
