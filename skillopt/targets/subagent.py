"""A subagent's file, such as .claude/agents/reviewer.md."""

import re
from collections.abc import Iterable
from pathlib import Path

from skillopt.config.settings import RunnerConfig
from skillopt.core.artifact import Artifact
from skillopt.core.errors import InputError
from skillopt.targets.frontmatter import read_frontmatter
from skillopt.targets.target import Target

_PARAGRAPH = """\
The instructions are a Claude Code subagent's file. Its body is the agent's whole system prompt. The agent gets one \
task from a caller who sees only its final answer, so that answer must stand alone. The frontmatter cannot change."""


class SubagentTarget(Target):
    kind = "subagent"
    paragraph = _PARAGRAPH

    def name(self, source: Path, text: str) -> str:
        header = read_frontmatter(text)
        if not re.fullmatch(r"\w[\w-]{0,63}", header.get("name")) or not header.get("description"):
            raise InputError(
                f"{source}: a subagent needs frontmatter with a `description`, and a `name` of letters, digits and "
                "hyphens; add them, or pass --set target=prompt"
            )
        return header.get("name")

    def warnings(self, artifact: Artifact, runner: RunnerConfig) -> Iterable[str]:
        own = read_frontmatter(artifact.text).get("model")
        if runner.agent == "claude" and own not in ("", "inherit", runner.model):
            yield f"{artifact.entry} has the model {own}, but trials use {runner.model}; pass --set runner.model={own}"

    def loads_from_beside(self, source: Path, runner: RunnerConfig) -> bool:
        return True
