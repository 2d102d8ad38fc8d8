"""The CLI's stream-json events, folded as they arrive into the steps of a trace."""

import json
import re
from collections import deque
from dataclasses import replace
from typing import Any

from skillopt.agents.claude.failures import api_reason
from skillopt.agents.claude.loading import LoadSigns
from skillopt.agents.claude.replies import ReplyLog
from skillopt.agents.claude.subscription import Subscription
from skillopt.core import clock
from skillopt.core.trace import TraceStep
from skillopt.trial.cleaner import ANSWER_CHARS, Cleaner

Event = dict[str, Any]

MAX_EVENT_BYTES = 32 << 20
MAX_STEPS = 20_000

_EDITING_TOOLS = ("Write", "Edit", "NotebookEdit")

# How a command reports that the sandbox was in its way. These only feed a warning, never a score.
_SANDBOX_DENIAL = re.compile(
    "Read-only file system|EROFS|Network is unreachable|ENETUNREACH|Could not resolve host|EAI_AGAIN"
    "|Temporary failure in name resolution|<sandbox_violations>|blocked by network allowlist"
)
_COMMAND_ERROR = re.compile(
    r"(?:<\w[\w-]*>)?(?:Error: )?(Shell command [a-z ]+ for pattern .*?)(?:</[\w-]+>)?", re.DOTALL
)


class Transcript:
    def __init__(self, skill_command: str, clean: Cleaner) -> None:
        self.steps: list[TraceStep] = []
        self.init: Event | None = None
        self.result: Event | None = None
        self.error: str | None = None  # of the last assistant event
        self.skill_loaded = False
        self.other_skills: list[str] = []  # that loaded
        self.has_edited = False
        self.rate_limits = 0
        self.overflowed = False
        self.subscription = Subscription()
        self.replies = ReplyLog()
        self.controls: deque[Event] = deque()  # messages of the control protocol, for whoever answers them
        self.command_error = ""  # of a !`command` that kept the skill from loading
        self.may_load_yet = False  # the agent gave that command its arguments, and may try others
        self.cut_by_pause = False  # a tool call failed across a pause
        self._signs = LoadSigns(skill_command)
        self._clean = clean
        self._line = bytearray()
        self._last_words = ""
        self._messages: set[str] = set()
        self._open_tools: dict[str, int] = {}  # by id, the place of each call that awaits its result
        self._skill_calls: dict[str, bool] = {}  # by id, whether it has arguments
        self._other_calls: dict[str, str] = {}  # by id, the other skill that it names
        self._readings: set[str] = set()  # the calls that open the skill's entry file
        self._denied: set[str] = set()
        self._called = False
        self._retrying = False
        self._retry_s = 0.0
        self._last_event_at = clock.now()
        self._pauses = clock.pauses()  # as of the last event
        self._across_pause: set[str] = set()
        self._turn_ended = False
        self._background: set[str] = set()
        self._fork_failed = False

    @property
    def finished(self) -> bool:
        """The result is in, and no background task is left that would begin another turn."""
        return self._turn_ended and not self._background

    @property
    def denials(self) -> int:
        """A question that is put off to the next turn is none."""
        return len(self._denied - {step.tool_use_id for step in self.steps if step.name == "AskUserQuestion"})

    @property
    def version(self) -> str | None:
        return (self.init or {}).get("claude_code_version")

    @property
    def answer(self) -> str:
        """The result's text, else what the agent last said."""
        if self.command_error and self._called:
            return ""
        final = self.result.get("result") if self.result and not self.result.get("is_error") else None
        text = final if isinstance(final, str) and final.strip() else self._last_words
        return self._clean.whole(text, ANSWER_CHARS)

    def begin(self, *, called: bool) -> None:
        """A skill that the prompt calls by name loads without any event of its own."""
        self._called = called
        self._last_event_at, self._pauses = clock.now(), clock.pauses()

    def next_turn(self, message: TraceStep, *, called: bool) -> None:
        self.steps.append(replace(message, output=self._clean.step(message.output)))
        self._turn_ended, self._last_words = False, ""
        self.begin(called=called)

    def held_up_by_api(self, timeout_s: float) -> bool:
        """Whether the API, rather than the agent, has used up the trial's time."""
        if not self._open_tools and clock.pauses() > self._pauses:
            return True  # the connection has not survived a pause
        silence = 0.0 if self._open_tools else clock.now() - self._last_event_at
        return self._retrying or self._retry_s + silence > timeout_s / 2

    def feed(self, chunk: bytes) -> None:
        if self.overflowed:
            return
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._read(self._line + end)
            self._line.clear()
        self._line += rest
        self.overflowed = len(self._line) > MAX_EVENT_BYTES or len(self.steps) > MAX_STEPS

    def _read(self, line: bytearray) -> None:
        try:
            event = json.loads(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            return  # a wrapper's own output
        if not isinstance(event, dict):
            return
        self.subscription.read(event)
        self.replies.read(event)
        match event:
            case {"type": "control_request" | "control_response"}:
                self.controls.append(event)
            case {"type": "system", "subtype": "task_started", "task_id": str(task), "is_backgrounded": True}:
                self._background.add(task)
            case {"type": "system", "subtype": "task_notification", "task_id": str(task)}:
                self._turn_ended &= task not in self._background
                self._background.discard(task)
                # A forked skill that the prompt calls runs before the session's first event.
                self._fork_failed |= self.init is None and event.get("status") == "failed"
            case {"type": "system", "subtype": "init"}:
                self.init, self._turn_ended = event, False
                if self._called and self._signs.command in event.get("slash_commands", ()):
                    self._note_loaded()
            case {"type": "system", "subtype": "api_retry"}:
                self._note_time(retrying=True)
                self._note_api_error(event.get("error"), event.get("error_status"))
            case {"type": "system", "subtype": "permission_denied", "tool_use_id": str(call)}:
                self._denied.add(call)
            case {"type": "assistant", "message": {"content": list()}}:
                self._note_time(retrying=False)
                self._assistant(event)
            case {"type": "user", "message": {"content": str(text)}} if self._called:
                self._note_command_error(text)  # as older versions report it
            case {"type": "user", "message": {"content": list(blocks)}}:
                self._note_time(retrying=False)
                for block in blocks:
                    if block.get("type") == "tool_result":
                        self._tool_result(block)
                    elif self._signs.is_body(block.get("text", "")):
                        self._note_loaded()
            case {"type": "result"}:
                self.result, self._turn_ended = _as_api_error(event) if self._fork_failed else event, True
                self._denied.update(denial.get("tool_use_id") for denial in event.get("permission_denials") or ())
                if self.result.get("is_error"):
                    self._note_api_error(self.error, self.result.get("api_error_status"))

    def _note_time(self, *, retrying: bool) -> None:
        now, pauses = clock.now(), clock.pauses()
        if pauses > self._pauses:
            self._across_pause.update(self._open_tools)
        self._pauses = pauses
        if retrying or self._retrying:
            self._retry_s += now - self._last_event_at
        self._retrying, self._last_event_at = retrying, now

    def _note_api_error(self, error: str | None, status: int | None) -> None:
        self.rate_limits += api_reason(error, status) in ("rate_limit", "overloaded")

    def _assistant(self, event: Event) -> None:
        message, request_id = event["message"], event.get("request_id")
        self.error = event.get("error")
        if self.error or message.get("model") == "<synthetic>":  # the CLI's own words
            if self._called and "<local-command-stderr>" in event.get("local_command_source", ""):
                self._note_command_error(_text_of(message["content"]))
            return
        if message.get("id") not in self._messages:
            self._messages.add(message.get("id"))
            self.steps.append(_request(message, request_id))
        for block in message["content"]:
            match block:
                case {"type": "text", "text": str(text)} if text.strip():
                    speaker = "subagent" if event.get("parent_tool_use_id") else ""
                    self.steps.append(TraceStep("text", speaker, output=self._clean.step(text), request_id=request_id))
                    if not speaker:
                        self._last_words = text
                case {"type": "thinking", "thinking": str(text)} if text.strip():
                    self.steps.append(TraceStep("thinking", output=self._clean.step(text), request_id=request_id))
                case {"type": "tool_use", "id": str(call), "name": str(name)}:
                    self._tool_use(call, name, block.get("input"), request_id)

    def _tool_use(self, call: str, name: str, arguments: Any, request_id: str | None) -> None:
        self._open_tools[call] = len(self.steps)
        text = self._clean.step(json.dumps(arguments, ensure_ascii=False))
        self.steps.append(TraceStep("tool", self._clean.step(name), text, request_id=request_id, tool_use_id=call))
        match name, arguments:
            case "Skill", {"skill": str(skill)}:
                if self._signs.is_ours(called := skill.strip().removeprefix("/")):
                    self._skill_calls[call] = bool(arguments.get("args"))
                else:
                    self._other_calls[call] = self._clean.whole(called, 200)
            case _ if self._signs.is_reading(name, arguments):
                self._readings.add(call)

    def _tool_result(self, block: Event) -> None:
        call = block.get("tool_use_id", "")
        place = self._open_tools.pop(call, None)
        if place is None:
            return
        failed, output = bool(block.get("is_error")), self._clean.step(_text_of(block.get("content")))
        self.steps[place] = replace(self.steps[place], output=output, is_error=failed)
        if failed and _SANDBOX_DENIAL.search(output):
            self._denied.add(call)
        self.cut_by_pause |= failed and call in self._across_pause
        self.has_edited |= not failed and self.steps[place].name in _EDITING_TOOLS
        if not failed and (other := self._other_calls.get(call)) and other not in self.other_skills:
            self.other_skills.append(other)
        # Reading the file is no way round a !`command` that kept the skill from loading.
        if not failed and (call in self._skill_calls or (call in self._readings and not self.command_error)):
            self._note_loaded()
        elif call in self._skill_calls and not self.skill_loaded:
            self._note_command_error(output)
            self.may_load_yet = self._skill_calls[call]

    def _note_command_error(self, text: str) -> None:
        if error := _COMMAND_ERROR.fullmatch(text):
            self.command_error, self.skill_loaded = error[1], False
            self.steps = [step for step in self.steps if step.kind != "skill"]

    def _note_loaded(self) -> None:
        if not self.skill_loaded:
            self.skill_loaded, self.command_error = True, ""
            self.steps.append(TraceStep("skill", self._signs.name))


def _as_api_error(result: Event) -> Event:
    """The CLI gives a forked skill's API error as its answer, with no error field."""
    status = re.search(r"API Error: (\d{3})", str(result.get("result")))
    return result | {"is_error": True, "api_error_status": int(status[1]) if status else None}


def _request(message: Event, request_id: str | None) -> TraceStep:
    usage = message.get("usage") or {}  # as at the start of the reply: its output is not counted yet
    return TraceStep(
        "request",
        name=str(message.get("model", "")),
        request_id=request_id,
        input_tokens=usage.get("input_tokens") or 0,
        cache_read_tokens=usage.get("cache_read_input_tokens") or 0,
        cache_creation_tokens=usage.get("cache_creation_input_tokens") or 0,
    )


def _text_of(content: str | list[Event] | None) -> str:
    if isinstance(content, list):
        return "\n".join(block.get("text") or f"[{block.get('type')}]" for block in content)
    return content or ""
