"""What a script sees and answers, and how the two model APIs spell it."""

import base64
import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

Json = dict[str, Any]

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_FINISH_REASONS = {"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length", "refusal": "content_filter"}


@dataclass(frozen=True)
class Step:
    """One reply. With a `status` other than 200, `text` is the error's message."""

    text: str = ""
    tool: str = ""
    input: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, Any] | None = None  # a structured reply, sent in whichever form the request asks for
    thinking: str = ""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0.0
    hang: bool = False
    stop: Literal["max_tokens", "refusal"] | None = None  # max_tokens: the reply was cut off
    category: str = ""  # of a refusal; for some, the CLI falls back to another model
    input_tokens: int = 1000
    output_tokens: int = 50


@dataclass(frozen=True)
class ToolCall:
    name: str
    input: Json
    output: str
    is_error: bool


@dataclass(frozen=True)
class Request:
    body: Json = field(repr=False)
    headers: dict[str, str] = field(repr=False)  # names in lower case
    protocol: Literal["anthropic", "openai"]
    size: int  # bytes

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def session_id(self) -> str:
        """The Claude CLI's session; empty for other clients."""
        return self.headers.get("x-claude-code-session-id", "")

    @property
    def messages(self) -> list[Json]:
        return list(self.body["messages"])

    @property
    def turn(self) -> int:
        """How many replies the conversation already holds."""
        return sum(message["role"] == "assistant" for message in self.messages)

    @cached_property
    def system(self) -> str:
        inline = [message["content"] for message in self.messages if message["role"] == "system"]
        return "\n".join(text for content in (self.body.get("system"), *inline) for text in _texts(content))

    @cached_property
    def user_texts(self) -> list[str]:
        """Every text block on the user's side, where the CLI also puts the body of a skill that loads."""
        return [text for message in self.messages if message["role"] == "user" for text in _texts(message["content"])]

    @property
    def text(self) -> str:
        return "\n".join(self.user_texts)

    @cached_property
    def images(self) -> list[bytes]:
        """Those in the user's messages."""
        blocks = [block for message in self.messages for block in _blocks(message["content"])]
        in_blocks = [block["source"]["data"] for block in blocks if block["type"] == "image"]
        in_urls = [block["image_url"]["url"].partition(",")[2] for block in blocks if block["type"] == "image_url"]
        return [base64.b64decode(data) for data in (*in_blocks, *in_urls)]

    @cached_property
    def tools(self) -> dict[str, Json]:
        """Each tool's input schema, by name."""
        tools = [tool.get("function", tool) for tool in self.body.get("tools") or []]
        return {tool["name"]: tool.get("input_schema") or tool.get("parameters") or {} for tool in tools}

    @cached_property
    def tool_calls(self) -> list[ToolCall]:
        """The calls that have a result so far, in order."""
        blocks = [block for message in self.messages for block in _blocks(message["content"])]
        results = {block["tool_use_id"]: block for block in blocks if block["type"] == "tool_result"}
        return [
            ToolCall(use["name"], use["input"], "\n".join(_texts(result.get("content"))), bool(result.get("is_error")))
            for use in blocks
            if use["type"] == "tool_use" and (result := results.get(use["id"]))
        ]

    @property
    def schema_tool(self) -> str | None:
        """The tool through which a structured reply is wanted, if it is wanted through one."""
        return next((name for name in ("StructuredOutput", "json_tool_call") if name in self.tools), None)

    @property
    def schema(self) -> Json | None:
        """The JSON schema that the reply must fit. Its `title` tells a script who is asking."""
        if self.schema_tool:
            return self.tools[self.schema_tool]
        wanted = (
            self.body.get("output_format")
            or self.body.get("output_config", {}).get("format")
            or self.body.get("response_format", {}).get("json_schema")
        )
        return dict(wanted["schema"]) if wanted else None


def _blocks(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _texts(content: str | list[Json] | None) -> list[str]:
    return [block["text"] for block in _blocks(content) if block["type"] == "text"]


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def error(step: Step) -> Json:
    kind = _ERROR_TYPES.get(step.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": step.text or kind.replace("_", " ")}}


def message(request: Request, step: Step) -> Json:
    text, tool, arguments = step.text, step.tool, step.input
    if step.data is not None and request.schema_tool:
        tool, arguments = request.schema_tool, step.data
    elif step.data is not None:
        text = json.dumps(step.data)
    content: list[Json] = []
    if step.thinking:
        content.append({"type": "thinking", "thinking": step.thinking, "signature": "scripted"})
    if text:
        content.append({"type": "text", "text": text})
    if tool:
        content.append({"type": "tool_use", "id": new_id("toolu"), "name": tool, "input": dict(arguments)})
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": content,
        "stop_reason": step.stop or ("tool_use" if tool else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": step.input_tokens, "output_tokens": step.output_tokens},
    }


def message_events(request: Request, step: Step) -> list[Json]:
    whole = message(request, step)
    opening: Json = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    events: list[Json] = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(whole["content"]):
        empty, deltas = _streamed(block)
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    if step.category:
        ending["stop_details"] = {"type": "refusal", "category": step.category}
    events.append({"type": "message_delta", "delta": ending, "usage": {"output_tokens": step.output_tokens}})
    return [*events, {"type": "message_stop"}]


def _streamed(block: Json) -> tuple[Json, list[Json]]:
    """The fields that start empty, and the deltas that fill them."""
    if block["type"] == "tool_use":
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    names = [name for name in block if name != "type"]
    return dict.fromkeys(names, ""), [{"type": f"{name}_delta", name: block[name]} for name in names]


def chat_completion(request: Request, step: Step) -> Json:
    whole = message(request, step)
    reply: Json = {"role": "assistant", "content": "".join(_texts(whole["content"])) or None}
    for block in whole["content"]:
        if block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": json.dumps(block["input"])}
            reply["tool_calls"] = [{"id": block["id"], "type": "function", "function": function}]
    return {
        "id": new_id("chatcmpl"),
        "object": "chat.completion",
        "created": 0,
        "model": request.model,
        "choices": [{"index": 0, "message": reply, "finish_reason": _FINISH_REASONS[whole["stop_reason"]]}],
        "usage": {
            "prompt_tokens": step.input_tokens,
            "completion_tokens": step.output_tokens,
            "total_tokens": step.input_tokens + step.output_tokens,
        },
    }
