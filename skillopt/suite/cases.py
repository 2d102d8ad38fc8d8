"""The cases in one eval file, in any of the shapes that `shapes` lists."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.structured import Data, Table, as_bool, canonical, did_you_mean
from skillopt.core.tasks import Split
from skillopt.suite import shapes
from skillopt.suite.criteria import Criteria, holds_criteria
from skillopt.suite.fields import as_text, entries, first_key, is_empty
from skillopt.suite.layout import find_cases

MAX_TASKS = 5000

_OWN_KEYS = ("split", "expected_skill", "model_written", "drafted_from", "files_from")
_KNOWN_KEYS = (*shapes.NAME, *shapes.FILES, *shapes.LABELS, *_OWN_KEYS)


@dataclass
class Case:
    """A task as written: its name may be missing or taken, and its files are not read yet."""

    source: Path
    place: str  # for messages
    names: list[str]  # its name, then its ids
    prompt: str
    criteria: Criteria
    files: list[Data] = field(default_factory=list)
    split: Split | None = None
    model_written: bool = False
    drafted_from: str | None = None
    files_from: str | None = None  # another task, whose files this one gets too
    unread: list[str] = field(default_factory=list)  # keys
    has_many_turns: bool = False


def read_cases(data: Data, source: Path, skill_name: str) -> tuple[list[Case], list[str]]:
    """The cases, and the keys around them that nothing read."""
    if isinstance(data, str):
        raise InputError(
            f"{source} holds plain text; an eval file is a JSON or YAML list of cases, each with a `prompt`"
        )
    unread: list[str] = []
    found = list(islice(find_cases(data, str(source), unread), MAX_TASKS + 1))
    if len(found) > MAX_TASKS:
        raise InputError(f"{source} has more cases than the limit of {MAX_TASKS:,}; split it")
    is_ours = isinstance(data, Table) and data.get("skill_name") == skill_name
    subject = skill_name if is_ours else _subject(found, skill_name)
    cases = [_case(fields, source, number, skill_name, subject) for number, fields in enumerate(found, 1)]
    return cases, unread


def _subject(cases: list[Table], skill_name: str) -> str:
    """The skill that `expected_skill` is about: ours, or if the folder has another name, the one named most."""
    named = Counter(as_text(each) for case in cases for each in entries(case.get("expected_skill")))
    del named["none"]
    return skill_name if skill_name in named or not named else named.most_common(1)[0][0]


def _case(fields: Table, source: Path, number: int, skill_name: str, subject: str) -> Case:
    names = [" ".join(name.split()) for key in shapes.NAME if isinstance(name := fields.get(key), str) and name.strip()]
    place = f"{source}, case {number}" + (f" ({names[0]})" if names and str(names[0]) != str(number) else "")
    prompt_key = first_key(fields, shapes.PROMPT)
    turns = _user_turns(fields[prompt_key]) if prompt_key else []
    case = Case(source, place, names, "\n\n".join(turns), Criteria(place, skill_name), has_many_turns=len(turns) > 1)
    if "expected_skill" in fields:
        case.criteria.should_trigger = subject in map(as_text, entries(fields["expected_skill"]))
    for key, value in fields.items():
        if key == "fixture" and isinstance(value, str) and len(value.split()) > 2:  # a setting described in words
            case.unread.append(key)
        elif key in shapes.FILES:
            listed = value if isinstance(value, list) else [value]
            case.files += [each for each in listed if _names_a_file(each)]
        elif key == prompt_key or key in _KNOWN_KEYS or is_empty(value):
            continue
        elif holds_criteria(key) or (key in shapes.SHOULD_TRIGGER and as_bool(value) is not None):
            case.criteria.add(key, value)
        else:
            case.unread.append(key)
    case.split = _split(fields.get("split"), place)
    case.drafted_from = as_text(fields.get("drafted_from") or "") or None
    case.files_from = as_text(fields.get("files_from") or "") or None
    case.model_written = as_bool(fields.get("model_written")) is True
    return case


def _names_a_file(entry: Data) -> bool:
    return not is_empty(entry) or (isinstance(entry, Table) and any(key not in shapes.FILE_KEYS for key in entry))


def _user_turns(value: Data) -> list[str]:
    turns = []
    for turn in entries(value):
        if not isinstance(turn, Table):
            turns.append(as_text(turn).replace("\r\n", "\n"))
        elif turn.get("role", "user") == "user":
            key = first_key(turn, ("content", *shapes.PROMPT, "text"))
            turns.append(as_text(turn[key] if key else turn))
    return turns


def _split(value: Data, place: str) -> Split | None:
    if is_empty(value):
        return None
    if (word := canonical(as_text(value))) not in shapes.SPLITS:
        hint = did_you_mean(word, shapes.SPLITS) or "; write train, val or test"
        raise InputError(f"{place}: unknown split `{as_text(value)}`{hint}")
    return shapes.SPLITS[word]
