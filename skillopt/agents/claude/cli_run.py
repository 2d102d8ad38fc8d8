"""One run of the CLI, from its prompt to its end, and why it failed if it did."""

import shlex
from collections.abc import Callable

from skillopt.agents.claude import control, history, invocation, outcome
from skillopt.agents.claude.cli import EXIT_S
from skillopt.agents.claude.events import Event, Transcript
from skillopt.agents.claude.host import Host
from skillopt.agents.claude.metering import Meter
from skillopt.agents.claude.pinning import PinnedCli
from skillopt.agents.claude.sandbox import Sandbox
from skillopt.agents.claude.setup import ClaudeSetup
from skillopt.agents.user import User
from skillopt.core import clock
from skillopt.core.failures import Failure
from skillopt.trial.process import Process
from skillopt.trial.spec import TrialSpec

_GRACE_S = 10.0
_CANCEL_GRACE_S = 0.3

_unmetered: set[PinnedCli] = set()  # those that this process has found not to report their spending


class CliRun:
    def __init__(
        self,
        setup: ClaudeSetup,
        cli: PinnedCli,
        spec: TrialSpec,
        sandbox: Sandbox,
        transcript: Transcript,
        user: User,
        cancelled: Callable[[], bool],
    ) -> None:
        self._setup = setup
        self._cli = cli
        self._spec = spec
        self._sandbox = sandbox
        self._transcript = transcript
        self._user = user
        self._cancelled = cancelled
        self._host = Host(setup, spec, sandbox, transcript, user)
        forced = setup.runner.invoke == "force" and not spec.stop_when_triggered
        self._prompt, self._calls_skill = invocation.message(spec, spec.prompt, forced=forced)
        # A wrapper need only pass its arguments on: it may read all of its input before it starts the CLI.
        is_wrapper = shlex.split(cli.command)[0].rpartition("/")[2] != "claude"
        self._meter = None if is_wrapper or cli in _unmetered else Meter(self._setup.max_usd)
        self._is_stopping = False

    def run(self, env: dict[str, str]) -> Failure | None:
        """Raises VersionGone."""
        setup, spec, sandbox, metered = self._setup, self._spec, self._sandbox, self._meter is not None
        attended = metered or self._user.may_speak or invocation.ASKING_TOOL in invocation.tools(setup, spec)
        argv = invocation.arguments(self._cli.argv(), setup, spec, sandbox, metered=metered, attended=attended)
        if earlier := spec.conversation.history:
            (sandbox.home / history.FILE_NAME).write_text(history.saved_session(earlier))
        prompt = control.user_message(self._prompt) if attended else self._prompt.encode(errors="replace")
        opening = self._meter.open() + prompt if self._meter else prompt
        self._transcript.begin(called=self._calls_skill)
        self._process = Process(sandbox.agent_command(argv, env), opening, self._read, more_input=attended)
        pauses = clock.pauses()
        with self._process:
            failure = self._follow()
        self._cli.confirm(argv[0], self._transcript.version)
        if self._is_spoilt(failure, paused=clock.pauses() > pauses):
            return Failure("paused")
        return failure

    def _is_spoilt(self, failure: Failure | None, *, paused: bool) -> bool:
        """The CLI's own time limits run through a pause, and may be all that a command failed by."""
        if failure and failure.reason == "skill_command":
            return paused
        return self._transcript.cut_by_pause and (failure is None or failure.status == "agent_failed")

    def _read(self, chunk: bytes) -> None:
        self._transcript.feed(chunk)
        while self._transcript.controls:
            self._process.send(self._answer(self._transcript.controls.popleft()))
        if self._transcript.finished and not self._goes_on():
            self._is_stopping = True
            self._process.end_input()

    def _answer(self, event: Event) -> bytes:
        match event:
            case {"type": "control_request", "request_id": str(asked), "request": {"subtype": "can_use_tool"} as call}:
                return control.response(asked, self._host.decide(call))
            case {"type": "control_request", "request_id": str(asked), "request": {"subtype": kind}}:
                if kind != "hook_callback":
                    return control.refusal(asked)
        if not self._meter:
            return b""
        self._meter.allowance_usd = self._allowance_usd
        return self._meter.answer(event)

    def _goes_on(self) -> bool:
        """Sends the user's next message, if there is one. The CLI would merge it with a turn that had failed."""
        has_failed = (self._transcript.result or {}).get("is_error") or self._must_stop() or self._is_overspent()
        if self._is_stopping or has_failed or self._answer_known():
            return False
        if not (message := self._user.next_message(self._transcript.steps)) or self._is_overspent():
            return False
        text, calls_skill = invocation.message(self._spec, message.output)
        self._calls_skill |= calls_skill
        self._transcript.next_turn(message, called=calls_skill)
        self._process.send(control.user_message(text))
        return True

    @property
    def _allowance_usd(self) -> float:
        return self._setup.max_usd - (self._user.cost_usd or 0.0)

    def _is_overspent(self) -> bool:
        """No tool call follows a turn's last reply, so the meter has not seen its cost."""
        return bool(((self._transcript.result or {}).get("total_cost_usd") or 0.0) >= self._allowance_usd)

    def _follow(self) -> Failure | None:
        process, transcript = self._process, self._transcript
        ended = process.wait(
            self._setup.timeout_s, stop=lambda: transcript.finished or self._answer_known() or bool(self._must_stop())
        )
        if ended or transcript.finished:
            # Its spans go out as it exits. One that hangs instead has answered all the same.
            process.wait(EXIT_S, stop=self._cancelled)
            return self._fault() or self._ending()
        failure, self._is_stopping = self._must_stop(), True
        if failure is None and not self._answer_known():
            failure = Failure("api_timeout" if transcript.held_up_by_api(self._setup.timeout_s) else "timeout")
        process.interrupt(_CANCEL_GRACE_S if self._cancelled() else _GRACE_S, stop=lambda: transcript.finished)
        process.wait(_CANCEL_GRACE_S if self._cancelled() or not transcript.finished else EXIT_S)
        return failure

    def _answer_known(self) -> bool:
        """An agent that changes files has set to work without the skill, unless a later message may yet call for it."""
        is_at_work = self._transcript.has_edited and not self._user.may_speak
        return self._spec.stop_when_triggered and (self._transcript.skill_loaded or is_at_work)

    def _fault(self) -> Failure | None:
        spec, transcript = self._spec, self._transcript
        called = invocation.skill_command(spec) if self._calls_skill else None
        unready = outcome.setup_failure(transcript, called, invocation.subagent(spec), spec.layout.plugin)
        return transcript.subscription.limit or self._user.failure or unready

    def _must_stop(self) -> Failure | None:
        if self._cancelled():
            return Failure("cancelled")
        if self._transcript.overflowed:
            return Failure("output_limit")
        if fault := self._fault():
            return fault
        if self._meter and self._meter.unreadable:
            _unmetered.add(self._cli)
            return Failure("crashed", "it does not report its spending, so the next attempt gets --max-budget-usd")
        return Failure("trial_budget") if self._meter and self._meter.exhausted and not self._answer_known() else None

    def _ending(self) -> Failure | None:
        stderr, trigger_case = self._process.stderr.decode(errors="replace"), self._spec.stop_when_triggered
        failure = outcome.exit_failure(self._transcript, self._process.exit_code, stderr, trigger_case=trigger_case)
        if failure is None and self._is_overspent() and not self._answer_known():
            return Failure("trial_budget")
        return failure
