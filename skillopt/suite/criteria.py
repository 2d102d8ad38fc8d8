"""A case's assertions as deterministic checks where they are exact, and as findings for the judge otherwise."""

import json
import math
import re
from dataclasses import dataclass, field
from typing import get_args

import regex

from skillopt.core.errors import InputError
from skillopt.core.structured import Data, Table, as_bool, canonical, did_you_mean
from skillopt.core.tasks import Check, CheckType
from skillopt.suite import shapes
from skillopt.suite.fields import as_text, entries, fields_of, first_key, is_empty

_MAX_REPEATS = 100_000
_NEGATED: dict[CheckType, CheckType] = {"contains": "not_contains", "regex": "not_regex"}
_AS_REGEX: dict[CheckType, CheckType] = {"contains": "regex", "not_contains": "not_regex"}


def holds_criteria(key: str) -> bool:
    looks_like_it = shapes.CRITERION_WORDS.search(key) and not shapes.SETTING_WORDS.search(key)
    return key in shapes.CRITERIA or _is_check_key(key) or bool(looks_like_it or shapes.MISTAKES.search(key))


def _lead(key: str) -> str:
    """The words that go before each of a key's criteria."""
    if shapes.MISTAKES.search(key):
        return "Avoids this mistake: "
    return shapes.CRITERIA.get(key, f"{key.replace('_', ' ').capitalize()}: ")


def _is_negative(lead: str) -> bool:
    keys = map(canonical, lead.split(":"))
    return any(shapes.NEGATIVE_WORDS.search(key) or shapes.MISTAKES.search(key) for key in keys)


def _is_check_key(key: str) -> bool:
    # As a key, `command` is more often what the agent should run than a test of its work.
    return key in shapes.CHECK_TYPES and key != "command"


@dataclass
class Criteria:
    place: str
    skill_name: str
    findings: list[str] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    should_trigger: bool | None = None
    judged_types: set[str] = field(default_factory=set)  # typed assertions that went to the judge

    def add(self, key: str, value: Data) -> None:
        if is_empty(value):
            return
        if key in shapes.SHOULD_TRIGGER + shapes.SHOULD_NOT_TRIGGER and (flag := as_bool(value)) is not None:
            self.should_trigger = flag == (key in shapes.SHOULD_TRIGGER)
        elif key == "should_trigger":
            raise InputError(f"{self.place}: `should_trigger` is {as_text(value)}; write true or false")
        elif key in ("expected", "expect") and isinstance(value, str) and canonical(value) in shapes.EXPECTED_LOADING:
            self.should_trigger = shapes.EXPECTED_LOADING[canonical(value)]
        elif _is_check_key(key) and all(isinstance(each, str) for each in entries(value)):
            self._add_assertion(Table([("type", key), ("values", value)]), "")
        elif key in shapes.PHRASE_LISTS and all(map(_is_phrase, entries(value))):
            for each in entries(value):
                self._add_assertion(Table([("type", key), *_phrase_fields(each)]), "")
        else:
            self._add_each(value, _lead(key))

    def _add_each(self, value: Data, lead: str) -> None:
        for entry in entries(value):
            if isinstance(entry, list):
                self._add_each(entry, lead)
            elif not isinstance(entry, Table):
                self.findings.append(lead + as_text(entry))
            elif _is_assertion(fields := fields_of(entry, self.place)):
                self._add_assertion(fields, lead)
            else:
                self._add_group(entry, lead)

    def _add_group(self, group: Table, lead: str) -> None:
        """A map of criteria. In YAML, so is a sentence with a colon in it."""
        for written, value in group.items():
            if holds_criteria(key := canonical(written)) and " " not in written and not lead:
                self.add(key, value)
            else:
                self._add_each(value, f"{lead}{written}: ")

    def _add_assertion(self, fields: Table, lead: str) -> None:
        kind = canonical(_written_type(fields))
        if _is_negative(lead) or _negative_labels(fields):  # as a check, it might reward what its author forbade
            self._add_judged(kind, fields, lead)
        elif kind == "tool_used" and (loads := self._expects_loading(fields)) is not None:
            self.should_trigger = loads
        elif checks := self._checks(kind, fields):
            self.checks += checks
        else:
            self._add_judged(kind, fields, lead)

    def _add_judged(self, kind: str, fields: Table, lead: str) -> None:
        in_our_form = fields.keys() == {"type", "value"} and kind not in shapes.CHECK_TYPES
        if in_our_form and (hint := did_you_mean(kind, get_args(CheckType), cutoff=0.86)):
            raise InputError(f"{self.place}: unknown check type `{kind}`{hint}")
        looks_exact = kind in shapes.CHECK_TYPES or kind.startswith("tool_") or first_key(fields, shapes.CHECK_VALUE)
        meant_as_check = bool(kind and looks_exact) and kind not in shapes.JUDGED_TYPES
        if meant_as_check:
            self.judged_types.add(kind)
        with_type = meant_as_check or _is_negative(kind)
        self.findings.append(lead + _statement(fields, with_type=with_type))

    def _expects_loading(self, fields: Table) -> bool | None:
        """`claude plugin eval` writes a trigger case as a use of the Skill tool."""
        if fields.get("tool") != "Skill":
            return None
        wanted = as_text(fields.get("input_match") or "")
        call = json.dumps({"skill": self.skill_name}, separators=(",", ":"), ensure_ascii=False)
        if _pattern_error(wanted) or not (regex.search(wanted, call) or f":{self.skill_name}" in wanted):
            return None
        return False if fields.get("max") == "0" else None if fields.get("min") == "0" else True

    def _checks(self, kind: str, fields: Table) -> list[Check]:
        """None at all unless they grade exactly what the assertion asks for."""
        check_type = shapes.CHECK_TYPES.get(kind)
        key = first_key(fields, shapes.CHECK_VALUE_BY_TYPE.get(check_type or "", shapes.CHECK_VALUE))
        if check_type and not key and not first_key(fields, shapes.STATEMENT) and fields.keys() <= {"type", "value"}:
            raise InputError(f"{self.place}: a `{kind}` check has no `value`; add what it should look for")
        if not check_type or not key or not _has_only_known_options(fields, key):
            return []
        values = [each for each in entries(fields[key]) if isinstance(each, str)]
        if len(values) != len(entries(fields[key])) or (key == "expected" and fields[key] in ("true", "false")):
            return []
        if fields.get("match") == "not_contains":
            check_type = _NEGATED.get(check_type, check_type)
        flags = _flags(kind, fields)
        any_of = kind in shapes.ANY_OF and len(values) > 1
        if check_type in _AS_REGEX and key in ("pattern", "patterns", "regex"):
            check_type = _AS_REGEX[check_type]
        elif check_type in _AS_REGEX and (flags or any_of):
            check_type, values = _AS_REGEX[check_type], list(map(re.escape, values))
        if check_type in _AS_REGEX.values():
            values = [flags + each for each in (["|".join(values)] if any_of else values)]
            if error := next(filter(None, map(_pattern_error, values)), None):
                if key != "value":  # written for another tool, whose regular expressions may differ
                    return []
                raise InputError(f"{self.place}: `{as_text(fields[key])}` is not a valid regular expression: {error}")
        return [Check(check_type, value) for value in values]


def _is_assertion(fields: Table) -> bool:
    """As against an untyped object whose own keys hold criteria, such as {description, must_contain}."""
    nested = (key for key, value in fields.items() if isinstance(value, list) or _is_check_key(key))
    is_group = "type" not in fields and any(map(holds_criteria, nested))
    return first_key(fields, ("type", *shapes.STATEMENT)) is not None and not is_group


def _written_type(fields: Table) -> str:
    return as_text(fields.get("type") or fields.get("kind") or "")


def _is_phrase(entry: Data) -> bool:
    return isinstance(entry, str) or (isinstance(entry, Table) and entry.keys() in ({"regex"}, {"pattern"}))


def _phrase_fields(entry: Data) -> list[tuple[str, Data]]:
    return list(entry.items()) if isinstance(entry, Table) else [("values", entry)]


def _negative_labels(fields: Table) -> set[str]:
    """Such as `"severity": "forbidden"`, unless the type already says so."""
    if _is_negative(_written_type(fields)):
        return set()
    return {key for key in ("kind", "category", "severity") if canonical(as_text(fields.get(key))) in shapes.FORBIDDING}


def _has_only_known_options(fields: Table, value_key: str) -> bool:
    harmless = (value_key, "text", "description", "criterion", "message", "body")
    return all(
        key in (*harmless, *shapes.ASSERTION_LABELS, *shapes.CHECK_OPTIONS)
        or value in shapes.CHECK_DEFAULTS.get(key, ())
        for key, value in fields.items()
        if not is_empty(value)
    )


def _flags(kind: str, fields: Table) -> str:
    letters = set(as_text(fields.get("flags") or "")) & set("ims")
    ignores_case = as_bool(fields.get("ignore_case") or fields.get("case_insensitive"))
    if ignores_case or "icontains" in kind or as_bool(fields.get("case_sensitive")) is False:
        letters.add("i")
    return f"(?{''.join(sorted(letters))})" if letters else ""


def _pattern_error(pattern: str) -> str | None:
    # Compiling writes out every counted repeat, and nested ones multiply.
    repeats = re.findall(r"(\)?)\{(\d{1,12})", pattern)
    inner = max((int(times) for group, times in repeats if not group), default=1)
    if inner * math.prod(max(1, int(times)) for group, times in repeats if group) > _MAX_REPEATS:
        return f"its counted repeats pass the limit of {_MAX_REPEATS:,}"
    try:
        regex.compile(pattern)
    except (regex.error, OverflowError, RecursionError) as error:
        return str(error)
    return None


def _statement(fields: Table, *, with_type: bool) -> str:
    """The assertion in words, followed by whatever else it specifies."""
    key = first_key(fields, (key for key in shapes.STATEMENT if key != "value" or not with_type))
    shown = _negative_labels(fields) | ({"type", "kind"} if with_type or not key else set())
    details = "; ".join(
        f"{name}: {as_text(value)}"
        for name, value in fields.items()
        if name != key and not is_empty(value) and (name in shown or name not in shapes.ASSERTION_LABELS)
    )
    return as_text(fields[key]) + (f" ({details})" if details else "") if key else details
