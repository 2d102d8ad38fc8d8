"""Holding an agent to its allowance without telling it of one.

`--max-budget-usd` puts the budget into every turn, where it can change how the agent works. Instead the CLI waits for
us after each round of tool calls, says what it has spent, and goes on only if that is within the allowance.
"""

from collections.abc import Mapping
from typing import Any

from skillopt.agents.claude import control

_SPENDING = "spending"


class Meter:
    """Speaks the CLI's control protocol. Each method returns what to write to its input."""

    def __init__(self, allowance_usd: float) -> None:
        self.exhausted = False
        self.unreadable = False  # this CLI does not say what it has spent, or would not wait
        self.allowance_usd = allowance_usd

    def open(self) -> bytes:
        hooks = {"PostToolBatch": [{"hookCallbackIds": [_SPENDING]}]}
        return control.request("initialize", {"subtype": "initialize", "hooks": hooks})

    def answer(self, event: Mapping[str, Any]) -> bytes:
        match event:
            case {"type": "control_request", "request_id": str(waiting), "request": {"subtype": "hook_callback"}}:
                return control.request(f"{_SPENDING} {waiting}", {"subtype": "get_usage", "skip_behaviors": True})
            case {"response": {"request_id": "initialize"} as reply}:
                self.unreadable |= reply.get("subtype") != "success"
            case {"response": {"request_id": str(asked)} as reply} if asked.startswith(_SPENDING):
                if self._may_go_on(reply):
                    return control.response(asked.removeprefix(f"{_SPENDING} "), {})
        return b""

    def _may_go_on(self, reply: Mapping[str, Any]) -> bool:
        match reply:
            case {"response": {"session": {"total_cost_usd": int(spent) | float(spent)}}}:
                self.exhausted |= spent >= self.allowance_usd
            case _:
                self.unreadable = True
        return not (self.exhausted or self.unreadable)
