"""Rows as the CLI saves them, for what only its interactive sessions hold, and for damage."""

import json
import uuid
from pathlib import Path

from tests.support.user_files import write


def user(content, **fields):
    return {"type": "user", "uuid": str(uuid.uuid4()), "message": {"role": "user", "content": content}, **fields}


def typed(text, **fields):
    return user(text, origin={"kind": "human"}, **fields)


def slash(name, arguments=""):
    tags = {"message": name, "name": f"/{name}", "args": arguments}
    return typed("\n".join(f"<command-{tag}>{text}</command-{tag}>" for tag, text in tags.items()))


def attachment(kind, **fields):
    return {"type": "attachment", "attachment": {"type": kind, **fields}}


def offer():
    return attachment("skill_listing", names=["kit:triage"])


def answer(text):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}


def call(tool, **arguments):
    block = {"type": "tool_use", "id": "call", "name": tool, "input": arguments}
    return {"type": "assistant", "message": {"content": [block]}}


def load(name="kit:triage"):
    return call("Skill", skill=name)


def result(text="", **fields):
    return user([{"type": "tool_result", "tool_use_id": "call", "content": text}], **fields)


def rejection(feedback):
    return result(toolDenialKind="user-rejected", userFeedback=feedback)


def read(path, text, total=1):
    file = {"filePath": str(Path(path).absolute()), "content": text, "numLines": 1, "totalLines": total}
    return result(text, toolUseResult={"type": "text", "file": file})


def edit(path, before, **fields):
    return result(toolUseResult={"filePath": str(Path(path).absolute()), "originalFile": before, **fields})


def save(*rows, cwd=None):
    """In the throwaway home. Bytes are written as they are."""
    here = {"cwd": str(cwd or Path.cwd())}
    lines = (row if isinstance(row, bytes) else json.dumps(here | row).encode() + b"\n" for row in rows)
    return write(Path.home() / ".claude/projects/any" / f"{uuid.uuid4()}.jsonl", b"".join(lines))
