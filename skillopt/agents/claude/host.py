"""What the CLI is told when it stops to ask: the user's answers, or whether a call may go ahead."""

import os
import re
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any

from skillopt.agents.claude import invocation
from skillopt.agents.claude.events import Transcript
from skillopt.agents.claude.sandbox import Sandbox
from skillopt.agents.claude.setup import ClaudeSetup
from skillopt.agents.user import User
from skillopt.trial.spec import TrialSpec

_PATH_OF = {"Write": "file_path", "Edit": "file_path", "NotebookEdit": "notebook_path"}
_BLOCKED = re.compile(r"Claude requested permissions to (?:edit|write to) (/.*?)(?:, but you| which is a sensitive)")
_REDIRECTED = re.compile(r"""> *["']?([\w./-]{1,200})""")
_NOT_GRANTED = "Permission for this call has been denied, and nobody can grant it here."
_ASK_IN_WORDS = "The user answers only in the chat. Put your questions in your reply, and end your turn."
_KEPT = "This file is read-only here, as are the settings and the instructions that you are following."


class Host:
    def __init__(
        self, setup: ClaudeSetup, spec: TrialSpec, sandbox: Sandbox, transcript: Transcript, user: User
    ) -> None:
        self._sandbox = sandbox
        self._transcript = transcript
        self._user = user
        self._tools = invocation.tools(setup, spec)
        placement = invocation.placement(setup, spec)
        self._under_test = placement.folders or (placement.entry,)

    def decide(self, request: Mapping[str, Any]) -> dict[str, Any]:
        tool, arguments = request.get("tool_name", ""), request.get("input") or {}
        return self._answer(arguments) if tool == invocation.ASKING_TOOL else self._permit(tool, arguments, request)

    def _answer(self, arguments: dict[str, Any]) -> dict[str, Any]:
        questions = arguments.get("questions") or []
        if answers := self._user.answers(self._transcript.steps, questions):
            by_question = {each.get("question"): answer for each, answer in zip(questions, answers, strict=True)}
            return _allow(arguments | {"answers": by_question})
        # Allowed without answers, the agent hears that the user gave none.
        return _deny(_ASK_IN_WORDS) if self._user.has_turns else _allow(arguments | {"answers": {}})

    def _permit(self, tool: str, arguments: dict[str, Any], request: Mapping[str, Any]) -> dict[str, Any]:
        """The CLI asks before any write under `.claude`, even with a grant. Yet that is some skills' whole job."""

        if tool == "Bash":
            named = _BLOCKED.match(request.get("decision_reason") or "")
            written = named[1] if named else None
            # Of several commands, the CLI names only the first that it minds.
            further = _REDIRECTED.findall(arguments.get("command", ""))
        else:
            written, further = arguments.get(_PATH_OF.get(tool, "")), []
        path = self._in_workspace(written) if tool in self._tools and isinstance(written, str) else None
        if path is None or ".claude" not in path.parts:
            return _deny(_NOT_GRANTED)
        is_kept = any(map(self._is_kept, filter(None, [path, *map(self._in_workspace, further)])))
        return _deny(_KEPT) if is_kept else _allow(arguments)

    def _is_kept(self, path: PurePosixPath) -> bool:
        return fnmatch(str(path).lower(), "*.claude/settings*.json") or any(map(path.is_relative_to, self._under_test))

    def _in_workspace(self, written: str) -> PurePosixPath | None:
        """Where the path really leads. None: out of the workspace."""
        workspace = self._sandbox.workspace
        inside = self._sandbox.inside(workspace)
        if not (path := inside / written).is_relative_to(inside):
            return None
        real = Path(os.path.realpath(workspace / path.relative_to(inside)))
        return PurePosixPath(real.relative_to(workspace)) if real.is_relative_to(workspace) else None


def _allow(arguments: dict[str, Any]) -> dict[str, Any]:
    return {"behavior": "allow", "updatedInput": arguments}


def _deny(message: str) -> dict[str, Any]:
    return {"behavior": "deny", "message": message}
