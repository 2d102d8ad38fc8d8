"""The artifact that tasks are drafted for, as it shows in a session."""

import re
from dataclasses import dataclass
from typing import Self

from skillopt.agents.kinds import AGENTS
from skillopt.core.folders import real
from skillopt.suite.repository import repository_of
from skillopt.surroundings.plugin import find_plugin
from skillopt.targets.frontmatter import read_frontmatter
from skillopt.workflows.inputs import Inputs

_STEM_LETTERS = 5
_COMMON = re.compile(
    r"about|after|also|asked|asks|been|could|does|from|have|help|helps|into|like|make|need|needs|pleas|shoul|skill"
    r"|some|than|that|their|them|then|there|these|they|this|used|user|users|uses|using|want|wants|what|when|where"
    r"|which|will|with|would|your"
)


@dataclass(frozen=True)
class SessionSubject:
    names: frozenset[str]
    plugin: str  # empty if it has none, or that is not known
    description: str
    stems: frozenset[str]
    is_always_loaded: bool
    takes_trigger_cases: bool

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        header, target = read_frontmatter(inputs.artifact.text), inputs.target
        names = frozenset(filter(None, (inputs.artifact.name, header.get("name"))))
        description = header.get("description")
        is_only_invoked = header.get("disable-model-invocation").lower() == "true"
        agent_chooses = target.on_demand and AGENTS[inputs.config.runner.agent].abilities.on_demand
        return cls(
            names=names,
            plugin=_plugin_name(inputs) if target.is_folder else "",
            description=description,
            stems=frozenset(_stems(" ".join((*names, description)))),
            is_always_loaded=not target.on_demand,
            takes_trigger_cases=agent_chooses and not is_only_invoked,
        )

    def is_called(self, called: str) -> bool:
        """Another plugin may have a skill of the same name."""
        plugin, _, name = called.rpartition(":")
        return name in self.names and (not plugin or not self.plugin or plugin == self.plugin)

    def shared_words(self, request: str) -> int:
        return len(self.stems & _stems(request))


def _plugin_name(inputs: Inputs) -> str:
    folder = real(inputs.folder)
    repository = repository_of(folder)
    above = [each for each in (folder, *folder.parents) if repository and each.is_relative_to(repository.root)]
    plugin = find_plugin(folder, above, uses_root=False)
    return plugin.name if plugin else ""


def _stems(text: str) -> set[str]:
    stems = {word[:_STEM_LETTERS] for word in re.findall(r"[^\W_]{4,}", text.casefold())}
    return {stem.removesuffix("s") for stem in stems if not _COMMON.fullmatch(stem)}
