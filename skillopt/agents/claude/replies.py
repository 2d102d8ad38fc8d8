"""Which models really answered. The CLI falls back to another when one fails or refuses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class _Reply:
    model: str
    request_id: str | None
    of_subagent: bool


class ReplyLog:
    def __init__(self) -> None:
        self._replies: dict[str, _Reply] = {}  # by message id
        self._fallback: str | None = None  # announced, and not yet heard from
        self._billed: list[str] = []

    @property
    def models(self) -> list[str]:
        """In order of first answer. Subagents count only if they did all the work, as a forked skill does."""
        replies = self._replies.values()
        own = [reply.model for reply in replies if not reply.of_subagent]
        return list(dict.fromkeys(own or [reply.model for reply in replies] or self._billed))

    def read(self, event: Mapping[str, Any]) -> None:
        match event:
            case {"type": "assistant", "message": {"id": str(key), "model": str(model)}} if model != "<synthetic>":
                self._replies[key] = _Reply(model, event.get("request_id"), bool(event.get("parent_tool_use_id")))
                self._fallback = None
            case {"type": "user", "refused_message_id": str(key)}:
                self._replies.pop(key, None)
            case {"type": "system", "subtype": "model_refusal_fallback"}:
                refused = _Reply(event.get("original_model", ""), event.get("request_id"), of_subagent=False)
                self._replies = {key: reply for key, reply in self._replies.items() if reply != refused}
                self._fallback = event.get("fallback_model") if event.get("scope") != "local" else None
            case {"type": "result", "is_error": False}:
                self._billed = list(event.get("modelUsage") or ())  # a forked skill's last reply has no event
                if self._fallback:  # the notice may come at the end of the turn
                    self._replies["fallback"] = _Reply(self._fallback, None, of_subagent=False)
