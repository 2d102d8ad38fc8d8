"""Finds the cases in an eval file, however it lists or groups them."""

from collections.abc import Iterator

from skillopt.core.structured import Data, Table, canonical
from skillopt.suite import shapes
from skillopt.suite.criteria import holds_criteria
from skillopt.suite.fields import entries, fields_of, first_key, is_empty

_STAGING = (*shapes.COPY_BESIDE, *shapes.SCAFFOLD, *shapes.HISTORY)


def find_cases(data: Data, place: str, unread: list[str], *, is_entry: bool = False) -> Iterator[Table]:
    """Each case under its canonical keys. Keys around them that nothing reads are added to `unread`."""
    if isinstance(data, list):
        for entry in entries(data):
            yield from find_cases(entry, place, unread, is_entry=True)
    elif isinstance(data, str):
        yield Table([("prompt", data)])
    elif data:
        fields = _flattened(fields_of(data, place), place)
        may_be_case = is_entry or first_key(fields, shapes.PROMPT) is not None
        if lists := _case_lists(fields, may_be_case=may_be_case):
            ignored = (*lists, *shapes.NAME, *shapes.LABELS)
            unread += [key for key, value in fields.items() if key not in ignored and not is_empty(value)]
            for key in lists:
                yield from (_with_trigger(case, key) for case in find_cases(fields[key], place, unread))
        elif may_be_case:
            yield fields
        elif any(map(_has_prompt, data.values())):  # a map from each case's name to the case
            named = (Table([("id", name), *case.items()]) for name, case in data.items() if isinstance(case, Table))
            yield from find_cases(list[Data](named), place, unread)


def _case_lists(fields: Table, *, may_be_case: bool) -> list[str]:
    """A case has lists too, of criteria and turns, so there only the usual names for a list of cases count."""
    if first_key(fields, ("prompt", "question", "query")) and "evals" not in fields:
        return []
    if may_be_case:
        return [key for key in fields if key in shapes.CASE_LISTS and key != "checks" and _has_cases(fields[key])]
    usual = [key for key in (*shapes.CASE_LISTS, *shapes.TRIGGER_LISTS) if isinstance(fields.get(key), list | Table)]
    found = [
        key
        for key, value in fields.items()
        if (key in usual and key in shapes.TRIGGER_LISTS)
        or (_has_cases(value) and (key in usual or not (key in shapes.CRITERIA or key in shapes.LABELS)))
    ]
    main = [key for key in usual[:1] if key not in found and key != "checks"]  # bare prompts, or cases that lack one
    return [*main, *found] or usual


def _has_cases(value: Data) -> bool:
    if isinstance(value, Table):
        if any(canonical(key) in shapes.TRIGGER_LISTS and isinstance(each, list) for key, each in value.items()):
            return True
        value = list(value.values())
    return isinstance(value, list) and any(_has_prompt(each) or _has_cases(each) for each in value)


def _has_prompt(value: Data) -> bool:
    return isinstance(value, Table) and any(canonical(key) in shapes.PROMPT for key in value)


def _with_trigger(case: Table, listed_under: str) -> Table:
    """Under `negative`, a case with criteria of its own may just as well be a request to refuse."""
    is_plain = listed_under.startswith("should") or not any(map(holds_criteria, case))
    if listed_under in shapes.TRIGGER_LISTS and is_plain and not first_key(case, shapes.SHOULD_TRIGGER):
        case["should_trigger"] = shapes.TRIGGER_LISTS[listed_under]
    return case


def _flattened(fields: Table, place: str) -> Table:
    for key in shapes.GROUPS:
        group = fields.get(key)
        inner = fields_of(group, place) if isinstance(group, Table) else Table()
        steps = shapes.SETUP_STEP if key in shapes.SETUP else ()
        if inner.keys() & {*shapes.PROMPT, *shapes.FILES, *shapes.LABELS, *_STAGING, *steps}:
            del fields[key]
            if commands := [each for name in steps for each in entries(inner.pop(name, None))]:
                fields[key] = commands
            fields.update({f"{key}.{name}" if name in fields else name: value for name, value in inner.items()})
    return fields
