"""What a proposed SKILL.md may not do. Checked before any trial is paid for."""

import re
from collections.abc import Sequence

from skillopt.core.tasks import Task
from skillopt.targets.frontmatter import read_frontmatter
from skillopt.targets.pasted import pastes_answer

MAX_DESCRIPTION = 1024
MAX_NEW_LINES = 200  # in one step
MIN_GROWTH_ALLOWANCE = 8000  # characters over the original; a long skill may grow by half instead

# The two forms that the CLI runs as shell when it loads a skill.
_INLINE_COMMAND = re.compile(r"(?:(?<![\w`])|\$\w+)!(?=`([^`]+)`)")  # $ARGUMENTS may become nothing
_FENCED_COMMAND = re.compile(r"```!(.*?)(?:```|\Z)", re.DOTALL)
# The CLI ends the frontmatter at the next `---`, even in the middle of a line.
_LOOSE_FRONTMATTER = re.compile(r"\A\ufeff?---.*?---", re.DOTALL)


def refusal(original: str, parent: str, candidate: str, tasks: Sequence[Task]) -> str | None:
    """Why the candidate may not be tried, in words for its proposer. Never quotes a task."""
    if "".join(candidate.split()) == "".join(parent.split()):
        return "it changes nothing but whitespace" if candidate != parent else "it changes nothing"
    if reason := _too_large(original, parent, candidate) or _frontmatter_change(original, candidate):
        return reason
    if _commands(candidate) - _commands(original):
        return "it adds or changes a !`command`, which would run whenever the skill loads"
    if pastes_answer(original, candidate, tasks):
        return "it pastes an expected finding into the skill; teach the general method in your own words"
    return None


def _too_large(original: str, parent: str, candidate: str) -> str | None:
    new_lines = candidate.count("\n") - parent.count("\n")
    if new_lines > MAX_NEW_LINES:
        return f"it adds {new_lines} lines, over the size cap of {MAX_NEW_LINES} in one step"
    cap = len(original) + max(MIN_GROWTH_ALLOWANCE, len(original) // 2)
    if len(candidate) > cap:
        return f"it makes the skill {len(candidate):,} characters long, over the size cap of {cap:,}"
    return None


def _frontmatter_change(original: str, candidate: str) -> str | None:
    before, after = read_frontmatter(original), read_frontmatter(candidate)
    if before.text == after.text and _LOOSE_FRONTMATTER.findall(original) == _LOOSE_FRONTMATTER.findall(candidate):
        return None
    if before.without_description != after.without_description or not after.exists:
        return "it changes the frontmatter, where only `description` may change"
    if before.is_valid_yaml and not after.is_valid_yaml:
        return "it makes the frontmatter invalid YAML; change the description with set_description"
    description, cap = after.get("description"), max(MAX_DESCRIPTION, len(before.get("description")))
    if not description:
        return "it leaves the skill without a description"
    if after.text.count("---") > max(2, before.text.count("---")):
        return "its description holds `---`, where the CLI would end the frontmatter"
    if len(description) > cap:
        return f"its description has {len(description):,} characters, over the limit of {cap:,}"
    return None


def _commands(text: str) -> set[str]:
    return {*_INLINE_COMMAND.findall(text), *_FENCED_COMMAND.findall(text)}
