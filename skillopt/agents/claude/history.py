"""A task's earlier messages as a saved session, which the CLI resumes without a request."""

import json
import uuid
from collections.abc import Sequence

from skillopt.core.tasks import Message

FILE_NAME = ".history.jsonl"  # in the trial's home


def saved_session(messages: Sequence[Message]) -> str:
    ids = [str(uuid.UUID(int=number, version=4)) for number in range(len(messages) + 1)]
    rows = (
        {
            "type": message.role,
            "uuid": ids[number],
            "parentUuid": ids[number - 1] if number > 1 else None,
            "sessionId": ids[0],
            "timestamp": "2026-01-01T00:00:00.000Z",
            "message": {"id": ids[number], "role": message.role, "content": [{"type": "text", "text": message.text}]},
        }
        for number, message in enumerate(messages, 1)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)
