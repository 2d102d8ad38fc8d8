"""Finds and reads the YAML config, applies `--set`, and words what is wrong with either."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import ValidationError

from skillopt.config.limits import out_of_range
from skillopt.config.settings import DEFAULT_DIMENSIONS, Config, Dimension, Settings, SuiteEntry
from skillopt.core.errors import InputError
from skillopt.core.structured import Data, Table, canonical, did_you_mean, parse_yaml, read_data

DEFAULT_NAMES = ("skillopt.yaml", "skillopt.yml", "config.yaml", "config.yml")

Key = tuple[str | int, ...]


def find_config(folder: Path = Path(), *, skill_given: bool) -> tuple[Path | None, list[str]]:
    """With any warning. Many programs have a config.yaml, so it may not be meant for us."""
    path = next((folder / name for name in DEFAULT_NAMES if (folder / name).is_file()), None)
    if path and path.stem == "config" and skill_given and not _looks_like_ours(path):
        return None, [f"{path} was not read, since its keys are not SkillOpt's; if it is meant, pass --config {path}"]
    return path, []


def load_config(source: Path | Config | None, overrides: Sequence[str] = ()) -> Config:
    """Relative paths start at the file's folder; in an override, at the current one."""
    settings = _Collected()
    if isinstance(source, Config):
        if not overrides:
            return _with_chat_model(settings.within_limits(source))
        settings.values = source.model_dump(exclude_unset=True)
    elif source is not None:
        data = read_data(source)
        if data is not None and not isinstance(data, Table):
            raise InputError(f"{source} must hold settings as `key: value` lines")
        settings.add(data or Table(), Config, (), _Origin(str(source), source.absolute().parent))
    for override in overrides:
        settings.override(override)
    return _with_chat_model(settings.validated())


def _with_chat_model(config: Config) -> Config:
    """The chat agent's model also judges and reflects unless others are named, so that one credential is enough."""
    if config.runner.agent != "chat":
        return config
    filled = {}
    for name, role in (("judge", config.judge), ("skillopt", config.skillopt)):
        if "model" not in role.model_fields_set:
            same = {"model": config.runner.model, "api_base": role.api_base or config.runner.api_base}
            filled[name] = role.model_copy(update=same)
    return config.model_copy(update=filled)


def _looks_like_ours(path: Path) -> bool:
    try:
        written = re.findall(r"^\W?(\w[\w-]*)[\w.]*\W?\s*:", path.read_text("utf-8", "replace"), re.MULTILINE)
    except OSError:
        return False
    keys = set(map(canonical, written))  # by line, so that a syntax error in our own file is reported, not skipped
    return not keys or sum(bool(did_you_mean(key, Config.model_fields, cutoff=0.8)) for key in keys) * 2 > len(keys)


@dataclass(frozen=True)
class _Origin:
    name: str
    folder: Path
    is_override: bool = False  # then an empty value brings back the default
    seen: set[Key] = field(default_factory=set)

    def place(self, line: int | None) -> str:
        return f"{self.name}, line {line}" if line else self.name


class _Collected:
    """Values for `Config` in their canonical spelling, and where each was written."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self._places: dict[Key, str] = {}

    def override(self, text: str) -> None:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not key or not equals:
            raise InputError(f"--set {text}: write it as KEY=VALUE, as in --set farm.slots=16")
        origin = _Origin(f"--set {key}", Path.cwd(), is_override=True)
        is_yaml = value in ("", "null") or value[0] in "[{'\""
        if canonical(key).startswith("quality_dimensions."):  # changes one part of the rubric in force
            self.values.setdefault("quality_dimensions", {name: {} for name in DEFAULT_DIMENSIONS})
        self.add(Table([(key, parse_yaml(value, origin.name) if is_yaml else value)]), Config, (), origin)

    def add(self, table: Table, kind: Any, at: Key, origin: _Origin, line: int | None = None) -> None:
        for written, value in table.items():
            here = table.lines.get(written, line)
            name, dot, rest = written.partition(".")
            key, inner = _member(kind, name, at, origin.place(here))
            self._places[key] = origin.place(here)
            self._put(Table([(rest, value)]) if dot else _spelled_out(value, inner, key), inner, key, origin, here)

    def _put(self, value: Data, kind: Any, key: Key, origin: _Origin, line: int | None) -> None:
        parent, name = self._parent(key), key[-1]
        if isinstance(value, Table) and (_is_section(kind) or get_origin(kind) is dict):
            if value or kind is Dimension:
                parent.setdefault(name, {})
            self.add(value, kind, key, origin, line)
            return
        if key in origin.seen:
            raise InputError(f"{origin.place(line)}: `{_dotted(key)}` is given twice; keep one")
        origin.seen.add(key)
        if key == ("task_suite",) and isinstance(value, list):
            parent[name] = []
            for entry in filter(_has_content, value):
                parent[name].append({})
                table = entry if isinstance(entry, Table) else Table([("name", entry)])
                self.add(table, SuiteEntry, (*key, len(parent[name]) - 1), origin, line)
        elif value in (None, "") and key[:-1] != ("runner", "env"):
            if origin.is_override:
                parent.pop(name, None)
        else:
            parent[name] = _plain(value, kind, key, origin.folder)

    def _parent(self, key: Key) -> Any:
        container: Any = self.values
        for part in key[:-1]:
            container = container[part]
        if not isinstance(container, dict):
            raise InputError(f"{self._place(key)}: `{_dotted(key[:-1])}` is set both to a value and to keys")
        return container

    def _place(self, key: Key) -> str:
        return next((self._places[key[:n]] for n in range(len(key), 0, -1) if key[:n] in self._places), "the config")

    def within_limits(self, config: Config) -> Config:
        for key, problem in out_of_range(config):
            raise InputError(f"{self._place(key)}: `{_dotted(key)}` {problem}")
        return config

    def validated(self) -> Config:
        try:
            return self.within_limits(Config.model_validate(self.values))
        except ValidationError as invalid:
            error = invalid.errors()[0]
        key = error["loc"]
        if error["type"] == "missing":
            sibling = next((known for known in self._places if known[:-1] == key[:-1]), key)
            raise InputError(f"{self._place(sibling)}: `{_dotted(key[:-1])}` has no `{key[-1]}`; add one")
        while key and key not in self._places:  # pydantic adds the names of union members
            key = key[:-1]
        problem = error["msg"].removeprefix("Value error, ").replace("Input should", "should").partition(", unable")[0]
        problem = _PLAIN_WORDS.get(error["type"], problem)
        given = f" (it is `{error['input']}`)" if isinstance(error["input"], str) else ""
        raise InputError(f"{self._place(key)}: `{_dotted(key)}` {problem}{given}")


_PLAIN_WORDS = {
    "model_type": "should hold indented `key: value` lines",
    "dict_type": "should hold indented `key: value` lines",
    "tuple_type": "should be a list, each entry starting with `- `",
    "string_type": "should be text",
    "path_type": "should be one path",
    "bool_parsing": "should be true or false",
}


def _member(kind: Any, name: str, at: Key, place: str) -> tuple[Key, Any]:
    if not _is_section(kind):
        return (*at, name if at == ("runner", "env") else canonical(name)), get_args(kind)[1]
    wanted = canonical(name)
    if wanted in kind.model_fields:
        return (*at, wanted), kind.model_fields[wanted].annotation
    hint = did_you_mean(wanted, kind.model_fields)
    if (elsewhere := [key for key in _all_keys(Config) if key.endswith(f".{wanted}")]) and not hint:
        hint = f"; did you mean {' or '.join(f'`{key}`' for key in elsewhere)}?"
    hint = hint or f"; the keys here are {', '.join(kind.model_fields)}"
    raise InputError(f"{place}: unknown key `{_dotted((*at, name))}`{hint}")


def _spelled_out(value: Data, kind: Any, key: Key) -> Data:
    """A dimension may be just its name, weight or definition, and its criteria a list of five."""
    if kind is Dimension and isinstance(value, str):
        return Table([("weight" if re.fullmatch(r"-?[\d.]+", value) else "definition", value)])
    if kind is Dimension and value is None:
        return Table()
    if key[-1] == "criteria" and isinstance(value, list) and len(value) == 5:
        return Table(zip("12345", value, strict=True))
    return value


def _plain(value: Data, kind: Any, key: Key, folder: Path) -> Any:
    """Choices in lower case, `a, b` as a list, and paths from `folder`."""
    kinds = _alternatives(kind)
    item = next((get_args(each)[0] for each in kinds if get_origin(each) is tuple), None)
    if isinstance(value, Table) and key[0] == "shorter":  # an unquoted `file: heading`
        value = ", ".join(f"{name}: {rest}" for name, rest in value.items())
    if isinstance(value, str):
        words = [word for each in kinds if get_origin(each) is Literal for word in get_args(each)]
        if value.strip().lower() in words or (key[-1] in ("model", "tracking_uri") and value.lower() == "none"):
            return value.strip().lower()
        if item in (str, Path):
            value = [part.strip() for part in value.split(",")]
        elif Path in kinds:
            path = Path(value.replace("\\", "/"))
            return path.expanduser() if path.parts[:1] == ("~",) else folder / path
    if isinstance(value, list) and item is not None:
        return [_plain(each, item, key, folder) for each in value if each]
    return value


def _has_content(entry: Data) -> bool:
    return any(entry.values()) if isinstance(entry, Table) else bool(entry)


def _alternatives(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Settings)


def _all_keys(section: Any, prefix: str = "") -> Iterator[str]:
    for name, member in section.model_fields.items():
        yield prefix + name
        if _is_section(member.annotation):
            yield from _all_keys(member.annotation, f"{prefix}{name}.")


def _dotted(key: Key) -> str:
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")
