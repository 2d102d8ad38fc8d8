"""What a case's user says: the prompt, what was said before it, and what follows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from skillopt.core.errors import InputError
from skillopt.core.structured import Data, Table
from skillopt.core.tasks import Conversation, Message
from skillopt.suite import shapes
from skillopt.suite.fields import as_text, entries, fields_of, first_key, is_empty

MAX_TURNS = 20
MAX_HISTORY = 200
MAX_USER_CHARACTERS = 20_000


@dataclass
class _Said:
    role: str  # as written, if it is neither the user nor the assistant
    text: str
    rest: Table = field(default_factory=Table)  # its other keys


@dataclass
class Dialogue:
    prompt: str = ""
    conversation: Conversation = field(default_factory=Conversation)
    keys: list[str] = field(default_factory=list)  # of the case, that it was read from
    per_turn: list[Table] = field(default_factory=list)  # the other keys of the prompt's message and of each turn
    unread: list[str] = field(default_factory=list)


def read_dialogue(fields: Table, place: str) -> Dialogue:
    dialogue = Dialogue()
    said = _in_order(fields, place, dialogue)
    spoken = _spoken(said, dialogue)
    start = max((index + 1 for index, each in enumerate(spoken) if each.role == "assistant"), default=0)
    history, live = spoken[:start], spoken[start:]
    dialogue.unread += [f"{key} of a seeded message" for each in history for key in each.rest]
    user = ""
    if live and "user" not in dialogue.keys and not is_empty(fields.get("user")):
        user = "\n".join(_described(fields["user"])).replace("\r\n", "\n")
        dialogue.keys.append("user")
    for size, limit, what in (
        (len(live) - 1, MAX_TURNS, "later turns"),
        (len(history), MAX_HISTORY, "earlier messages"),
        (len(user), MAX_USER_CHARACTERS, "characters in `user`"),
    ):
        if size > limit:
            raise InputError(f"{place} has {size:,} {what}, over the limit of {limit:,}; shorten it")
    seeded = tuple(Message("user" if each.role == "user" else "assistant", each.text) for each in history)
    dialogue.prompt = live[0].text if live else ""
    dialogue.conversation = Conversation(seeded, tuple(each.text for each in live[1:]), user)
    dialogue.per_turn = [each.rest for each in live]
    return dialogue


def _in_order(fields: Table, place: str, dialogue: Dialogue) -> list[_Said]:
    def listed(keys: tuple[str, ...], *, needs_roles: bool = False) -> list[_Said]:
        key = next((key for key in keys if _lists_messages(fields.get(key), needs_roles=needs_roles)), None)
        dialogue.keys += [key] if key else []
        return list(_messages(fields[key], place)) if key else []

    earlier, whole, later = listed(shapes.HISTORY, needs_roles=True), listed(shapes.MESSAGES), listed(shapes.TURNS)
    has_request = any(each.role == "user" for each in (*earlier[-1:], *whole[-1:], *later))
    # Beside a conversation that asks something, the weaker names for a prompt describe the case or its user.
    names = shapes.PROMPT[: shapes.PROMPT.index("user")] if has_request else shapes.PROMPT
    key = first_key(fields, (name for name in names if name not in dialogue.keys))
    dialogue.keys += [key] if key else []
    prompt = _prompt(fields[key], place) if key else []
    if not key and not has_request and not whole:
        return earlier
    if len(prompt) == 1 and prompt[0].text in (each.text for each in (*earlier[-1:], *whole, *later[:1])):
        prompt = []  # given twice
    follows_prompt = whole and (whole[0].role == "assistant" or all(each.role != "assistant" for each in whole))
    return [*earlier, *(prompt + whole if follows_prompt else whole + prompt), *later]


def _lists_messages(value: Data, *, needs_roles: bool) -> bool:
    if isinstance(value, list):
        return bool(entries(value)) and (not needs_roles or all(map(_has_role, entries(value))))
    return _has_role(value)


def _has_role(entry: Data) -> bool:
    return isinstance(entry, Table) and any(key.lower() in (*shapes.ROLE, *shapes.ROLES) for key in entry)


def _prompt(value: Data, place: str) -> list[_Said]:
    """A list without roles is one prompt in several paragraphs."""
    said = list(_messages(value, place))
    if isinstance(value, list) and any(map(_has_role, value)):
        return said
    return [_Said("user", "\n\n".join(each.text for each in said))] if said else []


def _messages(value: Data, place: str) -> Iterator[_Said]:
    for entry in entries(value):
        if not isinstance(entry, Table):
            yield _Said("user", _text(entry))
            continue
        fields = fields_of(entry, place)
        role_key = first_key(fields, shapes.ROLE)
        written = as_text(fields[role_key]).lower() if role_key else "user"
        texts = {role: key for key, role in shapes.ROLES.items() if not role_key and not is_empty(fields.get(key))}
        if key := first_key(fields, (key for key in shapes.MESSAGE_TEXT if key not in shapes.ROLES)):
            texts = {shapes.ROLES.get(written, written): key} | texts
        if not texts and not role_key:
            yield _Said("user", as_text(entry))
            continue
        ignored = (*texts.values(), role_key, *shapes.MESSAGE_LABELS)
        rest = Table((key, each) for key, each in fields.items() if key not in ignored and not is_empty(each))
        for role in texts or [shapes.ROLES.get(written, written)]:
            yield _Said(role, _text(fields[texts[role]]) if texts else "", rest)
            rest = Table()


def _text(value: Data) -> str:
    """Also of content blocks, as the Messages API has them."""
    blocks = [each.get("text") if isinstance(each, Table) else None for each in entries(value)]
    is_blocks = isinstance(value, list) and blocks and all(isinstance(each, str) for each in blocks)
    return ("\n\n".join(map(as_text, blocks)) if is_blocks else as_text(value)).replace("\r\n", "\n")


def _spoken(said: list[_Said], dialogue: Dialogue) -> list[_Said]:
    """From the user's first message to their last. What is asked of a reply goes with the message that it answers."""
    asked = [index for index, each in enumerate(said) if each.role == "user" and each.text]
    spoken: list[_Said] = []
    for index, each in enumerate(said):
        if each.role in ("user", "assistant") and each.text and asked and asked[0] <= index <= asked[-1]:
            spoken.append(each)
            continue
        if each.text:
            where = "" if each.role != "assistant" else "closing " if spoken else "opening "
            dialogue.unread.append(f"the {where}{each.role} message")
        for key, value in each.rest.items():
            if not spoken or spoken[-1].rest.setdefault(key, value) != value:
                dialogue.unread.append(f"{key} of a message")
    return spoken


def _described(value: Data, lead: str = "") -> Iterator[str]:
    if isinstance(value, Table):
        for key, each in value.items():
            yield from _described(each, f"{lead}{key}: ")
    elif isinstance(value, list):
        for each in value:
            yield from _described(each, lead)
    elif not is_empty(value):
        yield lead + as_text(value)
