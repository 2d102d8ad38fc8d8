"""The user's JSON and YAML files as plain data, within limits.

Every scalar stays the text that was typed, so YAML cannot turn `no`, `1.10` or `10:30` into something else.
"""

import json
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from skillopt.core.errors import InputError

MAX_BYTES = 10_000_000
MAX_DEPTH = 40
MAX_VALUES = 500_000  # with YAML aliases expanded, as is the size

Data: TypeAlias = "str | list[Data] | Table | None"

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Table(dict[str, Data]):
    """A mapping that knows, if it came from YAML, the line of each key."""

    def __init__(self, items: Iterable[tuple[str, Data]] = ()) -> None:
        super().__init__(items)
        self.lines: dict[str, int] = {}


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """The file exactly, with any BOM and its own line ends."""
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit / 1e6:g} MB")
        return path.read_bytes().decode()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (at byte {error.start}); save it as UTF-8") from None


def read_data(path: Path) -> Data:
    text = read_text(path).removeprefix("\ufeff")
    return _parse_json(text, str(path)) if path.suffix.lower() == ".json" else parse_yaml(text, str(path))


def parse_yaml(text: str, source: str) -> Data:
    try:
        _check_yaml_limits(text, source)
        documents = [_from_node(node, source) for node in yaml.compose_all(text, _LOADER)]
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml's own limit, met while it looks ahead
            raise _too_deep(source) from None
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        fix = _stray(text, line) or "check the indentation, and quote text with ': ' in it"
        fix = "indent with spaces, not tabs" if "\t" in "".join(text.split("\n")[line - 1 : line]) else fix
        raise InputError(f"{source}, line {line}: not valid YAML: {error.problem}; {fix}") from None
    except (yaml.YAMLError, UnicodeEncodeError) as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}; save it as UTF-8 text") from None
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise InputError(f"{source} holds several YAML documents; remove the `---` lines between them")
    return documents[0] if documents else None


def canonical(key: str) -> str:
    """`expectedOutput`, `Expected Output` and `expected-output` are all `expected_output`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|[\s_-]+", "_", key.strip()).lower()


def as_bool(value: Data) -> bool | None:
    words = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
    return words.get(value.strip().lower()) if isinstance(value, str) else None


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.7) -> str:
    close = get_close_matches(word, list(known), n=1, cutoff=cutoff)
    return f"; did you mean `{close[0]}`?" if close else ""


def _too_deep(source: str) -> InputError:
    return InputError(f"{source} is nested deeper than the limit of {MAX_DEPTH} levels")


def _stray(text: str, line: int) -> str | None:
    """What pasting from a page or a chat leaves behind, on the line of a syntax error or the one before it."""
    near = "\n".join(text.split("\n")[max(0, line - 2) : line])
    fixes = {"```": "remove the Markdown fence", "\xa0": "replace the no-break space", "“": "use straight quotes"}
    return next((fix for mark, fix in fixes.items() if mark in near), None)


def _parse_json(text: str, source: str) -> Data:
    def table(pairs: list[tuple[str, Any]]) -> Table:
        result = Table()
        for key, value in pairs:
            if result.setdefault(key, value) != value:
                raise InputError(f"{source}: the key `{key}` is given twice in one object; keep one")
        return result

    if not text.strip():
        return None
    try:
        raw = json.loads(
            text, object_pairs_hook=table, parse_int=str, parse_float=str, parse_constant=str, strict=False
        )
        return _from_json(raw, source, count(1))
    except json.JSONDecodeError as error:
        fix = _stray(text, error.lineno) or "look for a comment, a single quote, or a missing or trailing comma"
        place = f"{source}, line {error.lineno}, column {error.colno}"
        raise InputError(f"{place}: not valid JSON: {error.msg}; {fix}") from None
    except RecursionError:
        raise _too_deep(source) from None
    except UnicodeEncodeError:
        raise InputError(f"{source} holds half of a \\u surrogate pair; remove it or add the other half") from None


def _from_json(value: Any, source: str, values: Iterator[int], depth: int = 0) -> Data:
    if next(values) > MAX_VALUES:
        raise InputError(f"{source} is over the limit of {MAX_VALUES:,} values")
    if depth > MAX_DEPTH:
        raise _too_deep(source)
    if isinstance(value, Table):
        return Table(
            (key.encode().decode(), _from_json(item, source, values, depth + 1)) for key, item in value.items()
        )
    if isinstance(value, list):
        return [_from_json(item, source, values, depth + 1) for item in value]
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value).encode().decode()


def _check_yaml_limits(text: str, source: str) -> None:
    """Measures the document as if its aliases were expanded, without expanding them."""
    values = size = 0
    anchors: dict[str | None, tuple[int, int]] = {}
    opened: list[tuple[str | None, int, int]] = []
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, size))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, size_before = opened.pop()
            anchors[anchor] = (values - values_before, size - size_before)
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = (1, len(event.value))
            values, size = values + 1, size + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise InputError(
                    f"{source}: the alias *{event.anchor} names no finished anchor; quote it if it is text"
                )
            values, size = values + anchors[event.anchor][0], size + anchors[event.anchor][1]
        if len(opened) > MAX_DEPTH:
            raise _too_deep(source)
        if values > MAX_VALUES or size > MAX_BYTES:
            limit = f"{MAX_VALUES:,} values or {MAX_BYTES / 1e6:g} MB"
            raise InputError(f"{source} is over the limit of {limit}, counting each YAML alias in full")


def _from_node(node: yaml.Node, source: str, depth: int = 0) -> Data:
    if depth > MAX_DEPTH:
        raise _too_deep(source)
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag.endswith(":null") else str(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_from_node(item, source, depth + 1) for item in node.value]
    table, inherited = Table(), list[Data]()
    for key, item in node.value:
        line, value = key.start_mark.line + 1, _from_node(item, source, depth + 1)
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{source}, line {line}: a key must be text; quote a value that starts with {{ or [")
        if key.tag.endswith(":merge"):
            inherited += value if isinstance(value, list) else [value]
        elif key.value in table:
            first = table.lines[key.value]
            raise InputError(f"{source}, line {line}: `{key.value}` is given twice (first on line {first}); keep one")
        else:
            table[key.value], table.lines[key.value] = value, line
    for parent in inherited:
        if isinstance(parent, Table):
            table.update({key: value for key, value in parent.items() if key not in table})
    return table
