"""The passage that makes a finding fair. A model quotes it, and it counts only if it is really there."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from skillopt.core.artifact import Artifact
from skillopt.core.tasks import Task

_SHORTEST_QUOTE = 10  # characters: anything shorter is found by chance
_CONTEXT_CHARACTERS = 800  # on each side


@dataclass(frozen=True)
class Support:
    finding: str
    quote: str  # as its source has it
    source: str
    context: str  # the quotation with what stands around it, where an exception to a rule would be


def given_texts(skill: Artifact, task: Task) -> dict[str, str]:
    """All that the agent can read in that task, by a name for each."""
    return {
        skill.entry: skill.text,
        **{file.path: text for file in skill.files if (text := file.text)},
        "the prompt": task.prompt,
        **{f"the task's file {file.path}": text for file in task.files if (text := file.text)},
    }


def find_support(finding: str, quote: str, texts: Mapping[str, str]) -> Support | None:
    """Word for word. Only the spaces and line breaks between the words may differ."""
    words = quote.split()
    if len(" ".join(words)) < _SHORTEST_QUOTE:
        return None
    pattern = re.compile(r"\s+".join(map(re.escape, words)))
    for source, text in texts.items():
        if found := pattern.search(text):
            start, end = max(0, found.start() - _CONTEXT_CHARACTERS), found.end() + _CONTEXT_CHARACTERS
            return Support(finding, found[0], source, text[start:end])
    return None
