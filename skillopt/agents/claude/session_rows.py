"""What one row of a saved session means. The format is the CLI's own and may change, so no shape is relied on."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from skillopt.core.happenings import (
    AgentAnswer,
    AgentCall,
    Aside,
    CallOutput,
    FileSighting,
    Happening,
    Objection,
    SkillOffer,
    SkillUse,
    UserPrompt,
)
from skillopt.core.secret_patterns import is_secret_file

Row = dict[str, Any]

# Some of these repeat a prompt or a message, which must not be found twice.
_BOOKKEEPING = re.compile(
    r"system|summary|progress|mode|permission-mode|tag|agent-name|pr-link|(ai|custom)-title|api-request[\w-]*|atis-latch"
    r"|call-started|declined-call|tools-used|cost-state|file-history-(snapshot|delta)|last-prompt|queue-operation"
)
_NOT_TYPED = ("<task-notification>", "<local-command-", "<bash-input>", "<bash-stdout>", "<bash-stderr>")
_ADDED_TO_A_PROMPT = ("<system-reminder>", "<ide_opened_file>", "<ide_selection>")
_INTERRUPTED = "[Request interrupted"
_SKILL_BODY = re.compile(r"Base directory for this skill: (.{1,4096})")
_PASTE_TAG = re.compile(r"</?pasted_content[^<>]{0,100}>")
_FILE_IN_COMMAND = re.compile(r"""(?<![^\s"'=<])(?<!> )[\w./-]{0,200}\.[A-Za-z]\w{0,5}(?![^\s"';|&)])""")
_WORD = re.compile(r"""[^\s"'=;|&<>()]+""")
_COMMAND_CHARACTERS = 2000  # what follows is a script, whose dotted names are no files


class UnknownRow(Exception):
    pass


def happenings_of(row: Row, cwd: str) -> Iterator[Happening]:
    """Raises UnknownRow, perhaps after it has yielded."""
    match row:
        case {"isSidechain": True}:  # a subagent's prompts are the agent's words
            pass
        case {"type": "user", "message": {"content": str() | list() as content}}:
            yield from _user(row, content, cwd)
        case {"type": "assistant", "message": {"content": str() | list() as content}}:
            yield from _assistant(row, content, cwd)
        case {"type": "attachment", "attachment": {"type": str()} as attachment}:
            yield from _attachment(row, attachment, cwd)
        case {"type": str(kind)} if _BOOKKEEPING.fullmatch(kind):
            pass
        case _:
            raise UnknownRow


def _user(row: Row, content: str | list[Any], cwd: str) -> Iterator[Happening]:
    if results := [block for block in _blocks(content) if block["type"] == "tool_result"]:
        yield from _results(row, results, cwd)
        return
    text = _typed_text(content)
    if row.get("isMeta") and (body := _SKILL_BODY.match(text)):
        yield SkillUse(folder=body[1])
    elif text.startswith(_INTERRUPTED):
        yield Objection()
    elif _is_typed(row, text):
        yield _prompt(text, _text(row.get("uuid")))
    else:
        yield Aside(text)


def _is_typed(row: Row, text: str) -> bool:
    if not text or row.get("isMeta") or row.get("isCompactSummary") or text.startswith(_NOT_TYPED):
        return False
    match row.get("origin"):
        case {"kind": kind}:
            return bool(kind == "human")
    return not text.startswith("<command-name>")  # as a built-in command does; a skill's has its message first


def _prompt(text: str, row_id: str, *, is_queued: bool = False) -> UserPrompt:
    command = _tagged(text, "command-name").removeprefix("/") if text.startswith("<command-") else ""
    if command:
        text = f"/{command} {_tagged(text, 'command-args')}"
    return UserPrompt(_PASTE_TAG.sub("", text).strip(), row_id, is_queued, command)


def _tagged(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _results(row: Row, results: list[Row], cwd: str) -> Iterator[Happening]:
    if row.get("toolDenialKind") == "user-rejected" or row.get("userFeedback"):
        yield Objection(_text(row.get("userFeedback")))
    elif sighting := _sighting(row.get("toolUseResult"), cwd):
        yield sighting
    else:
        for result in results:
            yield CallOutput(_text(result.get("tool_use_id")), "\n".join(_texts(result.get("content") or "")))


def _sighting(result: object, cwd: str, named: str = "") -> FileSighting | None:
    match result:
        case {"type": "text", "file": {"filePath": str(path), "content": str(text)} as file}:
            lines = file.get("numLines")
            is_whole = isinstance(lines, int) and lines == file.get("totalLines")
            return FileSighting(_absolute(path, cwd), _text(text), "whole" if is_whole else "part")
        case {"type": "image" | "pdf" | "notebook", "file": dict(file)} if path := _text(file.get("filePath")) or named:
            return FileSighting(_absolute(path, cwd), "", "not_text")
        case {"type": "create", "filePath": str(path)}:
            return FileSighting(_absolute(path, cwd), "", "absent", is_changed=True)
        case {"filePath": str(path), "originalFile": str(text)}:
            return FileSighting(_absolute(path, cwd), _text(text), "whole", is_changed=True)
        case {"filePath": str(path), "originalFile": None}:  # too long to be kept
            return FileSighting(_absolute(path, cwd), "", "part", is_changed=True)
    return None


def _assistant(row: Row, content: str | list[Any], cwd: str) -> Iterator[Happening]:
    if name := _text(row.get("attributionSkill")):
        yield SkillUse(name)
    for block in _blocks(content):
        match block:
            case {"type": "text", "text": str(text)}:
                yield AgentAnswer(_text(text))
            case {"type": "tool_use", "name": str(tool), "input": dict(arguments)}:
                if tool == "Skill":
                    yield SkillUse(_text(arguments.get("skill")).removeprefix("/"))
                # Not as JSON, whose escapes would hide a secret's edges from the patterns.
                lines = [f"{key}: {value}" for key, value in arguments.items() if isinstance(value, str | int | float)]
                yield AgentCall(_text(block.get("id")), _text("\n".join([tool, *lines])), _named_files(arguments, cwd))


def _named_files(arguments: Row, cwd: str) -> tuple[str, ...]:
    command, *searched = (_text(arguments.get(key))[:_COMMAND_CHARACTERS] for key in ("command", "path", "glob"))
    # A file of secrets often has no usual ending, as `.env.production` and `~/.aws/credentials` have not.
    words = (*_WORD.findall(command), *searched)
    secret = [word for word in words if ("." in word or "/" in word) and is_secret_file(word)]
    paths = (_text(arguments.get("file_path")), *_FILE_IN_COMMAND.findall(command), *secret)
    return tuple(_absolute(path, cwd) for path in paths if path)


def _attachment(row: Row, attachment: Row, cwd: str) -> Iterator[Happening]:
    match attachment:
        case {"type": "queued_command", "prompt": str() | list() as content}:
            text = _typed_text(content)
            if attachment.get("commandMode", "prompt") == "prompt" and _is_typed(attachment, text):
                yield _prompt(text, _text(row.get("uuid")), is_queued=True)
        case {"type": "queued_command"}:
            raise UnknownRow
        case {"type": "skill_listing", "names": list(names)}:
            yield SkillOffer(tuple(map(_text, names)))
        case {"type": "skill_listing", "content": str(listing)}:
            yield SkillOffer(tuple(re.findall(r"^- ([\w.:-]{0,200}\w)", listing, re.MULTILINE)))
        case {"type": "file", "content": content}:
            if sighting := _sighting(content, cwd, _text(attachment.get("filename"))):
                yield sighting


def _blocks(content: object) -> list[Row]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if isinstance(content, list) and all(isinstance(block, dict) and "type" in block for block in content):
        return content
    raise UnknownRow


def _texts(content: object) -> list[str]:
    texts = [block.get("text") for block in _blocks(content) if block["type"] == "text"]
    if not all(isinstance(text, str) for text in texts):
        raise UnknownRow
    return [_text(text) for text in texts]


def _typed_text(content: object) -> str:
    return "\n".join(text for text in _texts(content) if not text.startswith(_ADDED_TO_A_PROMPT)).strip()


def _text(value: object) -> str:
    """The CLI can cut a text inside an emoji. The half that is left could not be printed or saved."""
    if not isinstance(value, str):
        return ""
    return value if value.isascii() else value.encode(errors="replace").decode()


def _absolute(path: str, cwd: str) -> str:
    return posixpath.normpath(_text(posixpath.join(cwd, path)))
