"""Small readers for the loosely typed values in an eval file."""

import json
from collections.abc import Iterable

from skillopt.core.errors import InputError
from skillopt.core.structured import Data, Table, canonical


def fields_of(table: Table, place: str) -> Table:
    """The same entries under their canonical keys."""
    fields = Table()
    for key, value in table.items():
        if fields.setdefault(canonical(key), value) != value:
            raise InputError(f"{place}: `{key}` is given twice, in different spellings; keep one")
    return fields


def is_empty(value: Data) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return all(map(is_empty, value.values() if isinstance(value, Table) else value or ()))


def first_key(fields: Table, keys: Iterable[str]) -> str | None:
    return next((key for key in keys if not is_empty(fields.get(key))), None)


def entries(value: Data) -> list[Data]:
    """One value or a list of them, without the empty ones."""
    return [each for each in (value if isinstance(value, list) else [value]) if not is_empty(each)]


def as_text(value: Data) -> str:
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
