"""The lines that are written to a CLI whose input is stream-json."""

import json
from collections.abc import Mapping
from typing import Any


def user_message(text: str) -> bytes:
    return _line({"type": "user", "message": {"role": "user", "content": text}})


def request(request_id: str, body: Mapping[str, Any]) -> bytes:
    return _line({"type": "control_request", "request_id": request_id, "request": body})


def response(request_id: str, body: Mapping[str, Any]) -> bytes:
    return _response(request_id, subtype="success", response=body)


def refusal(request_id: str) -> bytes:
    return _response(request_id, subtype="error", error="No user is here to answer.")


def _response(request_id: str, **fields: object) -> bytes:
    return _line({"type": "control_response", "response": {"request_id": request_id, **fields}})


def _line(message: Mapping[str, Any]) -> bytes:
    return json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"
