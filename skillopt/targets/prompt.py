"""A plain file that is the agent's system prompt."""

import re
from collections.abc import Iterable
from pathlib import Path

from skillopt.config.settings import RunnerConfig
from skillopt.core.artifact import Artifact
from skillopt.targets.target import Target

_PARAGRAPH = """\
The instructions are a system prompt, which the model gets whole before every request. Keep any placeholder, such as \
{name} or {{name}}, as it is: the owner's program fills it in."""
_PLACEHOLDER = re.compile(r"\{\{ *[A-Za-z_][\w.]* *\}\}|\{[A-Za-z_][\w.]*\}")


class PromptTarget(Target):
    kind = "prompt"
    paragraph = _PARAGRAPH

    def warnings(self, artifact: Artifact, runner: RunnerConfig) -> Iterable[str]:
        if found := _PLACEHOLDER.search(artifact.text):
            yield f"{artifact.entry} holds the placeholder {found[0]}, which trials send as it stands"

    def refusal(self, original: Artifact, candidate: Artifact) -> str | None:
        changed = set(_PLACEHOLDER.findall(original.text)) ^ set(_PLACEHOLDER.findall(candidate.text))
        return f"it adds or removes the placeholder {min(changed)}, which a program fills in" if changed else None

    def loads_from_beside(self, source: Path, runner: RunnerConfig) -> bool:
        return False
