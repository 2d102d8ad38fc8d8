"""What a candidate may not do. Checked before any trial is paid for."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from skillopt.core.artifact import Artifact
from skillopt.core.digest import digest
from skillopt.core.files import is_markdown
from skillopt.core.quoting import PROMPT_MARKS
from skillopt.core.tasks import Task
from skillopt.targets.frontmatter import BOM, read_frontmatter
from skillopt.targets.pasted import pastes_answer
from skillopt.targets.target import Target

MAX_DESCRIPTION = 1024
MAX_NEW_LINES = 200  # in one step
MIN_GROWTH_ALLOWANCE = 8000  # characters over the original; a long text may grow by half instead

# The two forms that the CLI runs as shell when it loads a skill.
_INLINE_COMMAND = re.compile(r"(?:(?<![\w`])|\$\w+)!(?=`([^`]+)`)")  # $ARGUMENTS may become nothing
_FENCED_COMMAND = re.compile(r"```!(.*?)(?:```|\Z)", re.DOTALL)
# The CLI ends the frontmatter at the next `---`, even in the middle of a line.
_LOOSE_FRONTMATTER = re.compile(r"\A\ufeff?---.*?---", re.DOTALL)
_PARSERS: dict[str, Callable[[str], object]] = {".py": ast.parse, ".json": json.loads}


@dataclass(frozen=True)
class Guard:
    target: Target
    original: Artifact
    tasks: Sequence[Task]  # those that the search may see

    def refusal(self, parent: Artifact, candidate: Artifact) -> str | None:
        """Why the candidate may not be tried, in words for its proposer. Never quotes a task."""
        if gist(candidate) == gist(parent):
            return "it changes nothing but whitespace" if candidate != parent else "it changes nothing"
        if reason := self._too_large(parent, candidate) or self.target.refusal(self.original, candidate):
            return reason
        for path in candidate.changes_from(self.original):
            if reason := self._file_refusal(path, candidate):
                return reason if path == candidate.entry else f"in {path}, {reason}"
        if pastes_answer(self.original.whole_text, candidate.whole_text, self.tasks):
            return "it pastes an expected finding; teach the general method in your own words"
        return None

    def _too_large(self, parent: Artifact, candidate: Artifact) -> str | None:
        whole = candidate.whole_text
        new_lines = whole.count("\n") - parent.whole_text.count("\n")
        if new_lines > MAX_NEW_LINES:
            return f"it adds {new_lines} lines, over the size cap of {MAX_NEW_LINES} in one step"
        for what, before, after in (
            (candidate.entry, self.original.text, candidate.text),
            ("the files together", self.original.whole_text, whole),
        ):
            cap = len(before) + max(MIN_GROWTH_ALLOWANCE, len(before) // 2)
            if len(after) > cap:
                return f"it makes {what} {len(after):,} characters long, over the size cap of {cap:,}"
        return None

    def _file_refusal(self, path: str, candidate: Artifact) -> str | None:
        texts, is_entry = candidate.components, path == candidate.entry
        before, after = self.original.components.get(path, ""), texts.pop(path)
        if not after.strip() or "\0" in after:
            return "it leaves the file empty, or not text"
        if len(PROMPT_MARKS.findall(after)) > len(PROMPT_MARKS.findall(before)):
            return "it copies a quotation tag or a note of left-out text from this request; write only the file's text"
        if not is_entry and path not in self.original.editable and not is_mentioned(path, texts.values()):
            return "no other file points to the new file, so the agent would never open it"
        if not is_entry and not is_markdown(path):
            return _broken_syntax(path, before, after)
        if _commands(after) - _commands(before):
            return "it adds or changes a !`command`, which would run whenever the file loads"
        return _frontmatter_change(before, after, described=is_entry and self.target.on_demand)


def gist(artifact: Artifact) -> str:
    """The same for two artifacts that differ only in the whitespace of their prose."""
    return digest(
        {
            path: "".join(text.split()) if path == artifact.entry or is_markdown(path) else text
            for path, text in artifact.components.items()
        }
    )


def is_mentioned(path: str, texts: Iterable[str]) -> bool:
    """By its name, or by its folder, as in "read all of references/"."""
    folder, _, name = path.rpartition("/")
    whole_folder = rf"|{re.escape(folder)}/(?![\w-])" if folder else ""
    mention = re.compile(re.escape(name.removesuffix(".py")) + whole_folder)  # a module is imported without its suffix
    return any(map(mention.search, texts))


def _broken_syntax(path: str, before: str, after: str) -> str | None:
    def error(text: str) -> str | None:
        try:
            _PARSERS[PurePosixPath(path).suffix](text.removeprefix(BOM))
        except (SyntaxError, ValueError, RecursionError) as problem:
            return f"it breaks the syntax: {problem}"
        return None

    if PurePosixPath(path).suffix not in _PARSERS or (before and error(before)):
        return None
    return error(after)


def _frontmatter_change(original: str, candidate: str, *, described: bool) -> str | None:
    """`described`: the file's description decides whether it loads, and so may change."""
    before, after = read_frontmatter(original), read_frontmatter(candidate)
    if before.text == after.text and _LOOSE_FRONTMATTER.findall(original) == _LOOSE_FRONTMATTER.findall(candidate):
        return None
    if not described:
        return "it changes the frontmatter, which must stay as it is"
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
