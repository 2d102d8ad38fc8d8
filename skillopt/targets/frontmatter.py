"""The YAML block that opens a SKILL.md, read as leniently as the Claude CLI reads it and edited in place."""

import json
import re
from dataclasses import dataclass
from itertools import pairwise

import yaml

BOM = "\ufeff"
_BLOCK = re.compile(r"\A\ufeff?---[ \t]*\r?\n(?P<yaml>.*?)^---[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"^[\w-]+[ \t]*:(?=\s)", re.MULTILINE)
_BLOCK_SCALAR_START = re.compile(r"[^:\n]*:[ \t]+[|>][+-]?[ \t]*\r?\n(?P<indent>[ \t]+)")


@dataclass(frozen=True)
class HeaderEntry:
    """One top-level key."""

    key: str
    value: str  # empty for a list or a map
    start: int  # offsets in the file; blank and comment lines after the value are left out
    end: int


@dataclass(frozen=True)
class Frontmatter:
    text: str  # as in the file, with its BOM and both `---` lines
    entries: tuple[HeaderEntry, ...] = ()
    is_valid_yaml: bool = True

    def find(self, key: str) -> HeaderEntry | None:
        return next((entry for entry in reversed(self.entries) if entry.key == key), None)

    def get(self, key: str) -> str:
        entry = self.find(key)
        return entry.value if entry else ""

    @property
    def exists(self) -> bool:
        return self.text not in ("", BOM)

    @property
    def without_description(self) -> str:
        """Everything that an edit must leave as it is."""
        entry = self.find("description")
        rest = self.text[: entry.start] + self.text[entry.end :] if entry else self.text
        block = _BLOCK.match(rest)
        return block["yaml"] if block else ""

    def with_description(self, description: str, newline: str) -> str:
        if not self.exists:
            return self.text + newline.join(["---", _description_line(description), "---", ""])
        entry = self.find("description")
        if entry is None:
            end = self.text.rindex("---")
            return self.text[:end] + _description_line(description) + newline + self.text[end:]
        if entry.value == description:
            return self.text
        if start := _BLOCK_SCALAR_START.match(self.text, entry.start, entry.end):
            written = start[0] + (newline + start["indent"]).join(description.split("\n"))
        else:
            written = ""
        if _scalar(written) != description:
            written = _description_line(description)
        return self.text[: entry.start] + written + newline + self.text[entry.end :]


def read_frontmatter(text: str) -> Frontmatter:
    block = _BLOCK.match(text)
    if not block:
        return Frontmatter(BOM if text.startswith(BOM) else "")
    source, offset = block["yaml"], block.start("yaml")
    mapping = _compose(source)
    if mapping is None or mapping.flow_style:
        starts = [key.start() for key in _KEY.finditer(source)]
    else:
        starts = sorted({key.start_mark.index - key.start_mark.column for key, _ in mapping.value})
    entries = (_entry(source[start:end], offset + start) for start, end in pairwise([*starts, len(source)]))
    return Frontmatter(block[0], tuple(entries), is_valid_yaml=mapping is not None or not source.strip())


def _entry(source: str, start: int) -> HeaderEntry:
    lines = source.split("\n")
    while len(lines) > 1 and (not lines[-1].strip() or lines[-1].startswith("#")):
        lines.pop()
    source = "\n".join(lines) + "\n"
    key, _, rest = source.partition(":")
    value = _scalar(source)
    # What YAML refuses is nearly always an unquoted colon, which the CLI takes as text.
    return HeaderEntry(
        key.strip(" \t\"'"), " ".join(rest.split()) if value is None else value, start, start + len(source)
    )


def _compose(source: str) -> yaml.MappingNode | None:
    try:
        node = yaml.compose(source, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):
        return None
    return node if isinstance(node, yaml.MappingNode) else None


def _scalar(entry: str) -> str | None:
    """The text value of one `key: value` entry, or None if it is not valid YAML."""
    mapping = _compose(entry)
    if mapping is None or len(mapping.value) != 1:
        return None
    node = mapping.value[0][1]
    return str(node.value).strip() if isinstance(node, yaml.ScalarNode) else ""


def _description_line(description: str) -> str:
    plain = f"description: {description}"
    if " " in description and description[0].isalpha() and description.isprintable() and _scalar(plain) == description:
        return plain
    quoted = json.dumps(description, ensure_ascii=False)
    return "description: " + "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)
