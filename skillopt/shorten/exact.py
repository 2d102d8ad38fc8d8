"""What a cut must not lose or break, because no run of a few tasks would show it."""

import re

from skillopt.targets.document import parse

_LINK_TARGET = re.compile(r"\]\(<?([^\s)>]+)|^ {0,3}\[[^\]\n]+\]: +<?([^\s>]+)", re.MULTILINE)
_DOCUMENT = re.compile(r"(?<![\w./${}~@:-])(?:@[\w.~-]*|[\w.${}~-]+)/[\w./-]*\.md\b")
_VERBATIM = re.compile(
    r"`[^`\n]+`|https?://[^\s)>]+[^\s)>.,;]|\]\[[^\]\n]+\]"  # code, addresses and links by reference
    r"|\$\{?\w+\}?(?:/[\w./-]*\w)?|\{\{? *[\w.]+ *\}\}?|</?[A-Za-z][\w-]*>"  # placeholders
)
_INDENTED_CODE = re.compile(r"(?<=\n\n)(?:    |\t)(?![-*+\d\s])(.+)")
_FILLED_IN = re.compile(r"\$(?:ARGUMENTS|\d|\{CLAUDE_)")  # in an entry file, but in none that the agent opens


def keeps_what_is_exact(before: str, after: str) -> bool:
    old, new = parse(before), parse(after)
    has_heading = any(section.level for section in new.sections)
    indented = _INDENTED_CODE.findall("\n" + before.replace("\r\n", "\n"))
    exact = (*_VERBATIM.findall(before), *_link_targets(before), *pointers(before), *indented)
    is_whole = set(old.fenced_blocks) <= set(new.fenced_blocks)
    return is_whole and not has_heading and all(each in after for each in exact)


def pointers(text: str) -> list[str]:
    """The files that it links to, and the Markdown files that it names by a path."""
    return [target for target in _local_links(text) if not target.startswith("#")] + _DOCUMENT.findall(text)


def can_move(text: str) -> bool:
    """In another folder, a relative link would lead nowhere."""
    return not _FILLED_IN.search(text) and not _local_links(text)


def _local_links(text: str) -> list[str]:
    return [target for target in _link_targets(text) if ":" not in target]


def _link_targets(text: str) -> list[str]:
    return [inline or defined for inline, defined in _LINK_TARGET.findall(text)]
