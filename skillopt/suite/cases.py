"""The cases in one eval file, in any of the shapes that `shapes` lists."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.structured import Data, Table, as_bool, canonical, did_you_mean
from skillopt.core.tasks import Conversation, Split
from skillopt.suite import shapes
from skillopt.suite.criteria import Criteria, holds_criteria
from skillopt.suite.dialogue import read_dialogue
from skillopt.suite.fields import as_text, entries, first_key, is_empty
from skillopt.suite.layout import find_cases
from skillopt.suite.scenarios import from_scenario

MAX_TASKS = 5000

_OWN_KEYS = ("split", "expected_skill", "model_written", "drafted_from", "files_from")
_HARDER_KEYS = ("picked_for_failing", "drafted_for", "finding_support", "selection_runs")
_KNOWN_KEYS = (*shapes.NAME, *shapes.FILES, *shapes.LABELS, *_OWN_KEYS, *_HARDER_KEYS)
_TEXT_CHECKS = {
    "contains": "has the text",
    "not_contains": "lacks the text",
    "regex": "matches the pattern",
    "not_regex": "does not match the pattern",
}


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
    picked_for_failing: bool = False  # by `draft-tasks --harder`
    files_from: str | None = None  # another task, whose files this one gets too
    unread: list[str] = field(default_factory=list)  # keys
    conversation: Conversation = field(default_factory=Conversation)
    setup: list[str] = field(default_factory=list)  # commands, and paths of scripts
    scaffold: str = ""  # the one of those that was given as `scaffold_script`
    copies_beside: bool = False  # all that lies beside its eval file is an input

    @property
    def is_graded(self) -> bool:
        return bool(self.criteria.findings or self.criteria.checks or self.criteria.should_trigger)

    def mentions(self, name: str) -> bool:
        """Whether the user speaks of a file of that name."""
        said = "\n".join((self.prompt, *self.conversation.turns, *(each.text for each in self.conversation.history)))
        return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", said) is not None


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
    if isinstance(data, Table) and "scenarios" in map(canonical, data):
        found = list(map(from_scenario, found))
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
    dialogue = read_dialogue(fields, place)
    case = Case(source, place, names, dialogue.prompt, Criteria(place, skill_name), conversation=dialogue.conversation)
    if "expected_skill" in fields:
        case.criteria.should_trigger = subject in map(as_text, entries(fields["expected_skill"]))
    for key, value in fields.items():
        if key not in dialogue.keys:
            _read_key(case, case.criteria, key, value)
    for turn, own in enumerate(dialogue.per_turn, 1):
        _read_turn(case, own, turn, is_last=turn == len(dialogue.per_turn))
    case.unread += dialogue.unread
    case.split = _split(fields.get("split"), place)
    case.drafted_from = as_text(fields.get("drafted_from") or "") or None
    case.files_from = as_text(fields.get("files_from") or "") or None
    case.model_written = as_bool(fields.get("model_written")) is True
    case.picked_for_failing = as_bool(fields.get("picked_for_failing")) is True
    return case


def _names_a_file(entry: Data) -> bool:
    return not is_empty(entry) or (isinstance(entry, Table) and any(key not in shapes.FILE_KEYS for key in entry))


def _read_key(case: Case, criteria: Criteria, key: str, value: Data) -> None:
    if key == "fixture" and isinstance(value, str) and len(value.split()) > 2:  # a setting described in words
        case.unread.append(key)
    elif key in shapes.FILES:
        listed = value if isinstance(value, list) else [value]
        case.files += [each for each in listed if _names_a_file(each)]
    elif key in _KNOWN_KEYS or is_empty(value):
        return
    elif key in shapes.COPY_BESIDE and (flag := as_bool(value)) is not None:
        case.copies_beside = flag
    elif key in shapes.SCAFFOLD and isinstance(value, str):
        case.scaffold = value.strip().replace("\r\n", "\n")
        case.setup.append(case.scaffold)
    elif key in shapes.SETUP and (commands := _commands(value)):
        case.setup += commands
    elif holds_criteria(key) or (key in shapes.SHOULD_TRIGGER and as_bool(value) is not None):
        criteria.add(key, value)
    else:
        case.unread.append(key)


def _commands(value: Data) -> list[str]:
    """None at all unless each entry is one."""
    commands = []
    for entry in entries(value):
        step = entry.get(first_key(entry, shapes.SETUP_STEP) or "") if isinstance(entry, Table) else entry
        if not isinstance(step, str) or shapes.PROSE.match(step.strip()):
            return []
        commands.append(step.strip().replace("\r\n", "\n"))
    return commands


def _read_turn(case: Case, fields: Table, number: int, *, is_last: bool) -> None:
    """A check on text sees only the final answer, so that of an earlier turn goes to the judge."""
    own, whole = Criteria(case.place, case.criteria.skill_name), case.criteria
    for key, value in fields.items():
        _read_key(case, own, key, value)
    judged = [check for check in own.checks if check.type in _TEXT_CHECKS and not is_last]
    lead = f"In the reply to the user's turn {number}: " if case.conversation.turns else ""
    whole.findings += [lead + each for each in own.findings]
    whole.findings += [f"{lead}{_TEXT_CHECKS[check.type]} `{check.value}`" for check in judged]
    whole.checks += [check for check in own.checks if check not in judged]
    whole.judged_types |= own.judged_types
    if whole.should_trigger is None and (own.should_trigger or not case.conversation.turns):
        whole.should_trigger = own.should_trigger
    elif own.should_trigger not in (None, whole.should_trigger):
        case.unread.append("should_trigger of a turn")


def _split(value: Data, place: str) -> Split | None:
    if is_empty(value):
        return None
    if (word := canonical(as_text(value))) not in shapes.SPLITS:
        hint = did_you_mean(word, shapes.SPLITS) or "; write train, val or test"
        raise InputError(f"{place}: unknown split `{as_text(value)}`{hint}")
    return shapes.SPLITS[word]
