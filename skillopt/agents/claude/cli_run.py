"""One run of the CLI, from its prompt to its end, and why it failed if it did."""

import shlex
from collections.abc import Callable

from skillopt.agents.claude import invocation, outcome
from skillopt.agents.claude.cli import EXIT_S
from skillopt.agents.claude.events import Transcript
from skillopt.agents.claude.metering import Meter
from skillopt.agents.claude.pinning import PinnedCli
from skillopt.agents.claude.sandbox import Sandbox
from skillopt.agents.claude.setup import ClaudeSetup
from skillopt.core import clock
from skillopt.core.failures import Failure
from skillopt.trial.process import Process
from skillopt.trial.spec import TrialSpec

_GRACE_S = 10.0
_CANCEL_GRACE_S = 0.3

_unmetered: set[PinnedCli] = set()  # those that this process has found not to report their spending


class CliRun:
    def __init__(
        self, setup: ClaudeSetup, cli: PinnedCli, spec: TrialSpec, transcript: Transcript, cancelled: Callable[[], bool]
    ) -> None:
        self._setup = setup
        self._cli = cli
        self._spec = spec
        self._transcript = transcript
        self._cancelled = cancelled
        self._prompt, self._calls_skill = invocation.prompt(setup, spec)
        # A wrapper need only pass its arguments on: it may read all of its input before it starts the CLI.
        is_wrapper = shlex.split(cli.command)[0].rpartition("/")[2] != "claude"
        self._meter = None if is_wrapper or cli in _unmetered else Meter(self._setup.max_usd)

    def run(self, sandbox: Sandbox, env: dict[str, str]) -> Failure | None:
        """Raises VersionGone."""
        budget = None if self._meter else self._setup.max_usd
        argv = invocation.arguments(self._cli.argv(), self._setup, self._spec, sandbox, budget)
        opening = self._meter.open(self._prompt) if self._meter else self._prompt.encode(errors="replace")
        self._transcript.begin(called=self._calls_skill)
        self._process = Process(sandbox.agent_command(argv, env), opening, self._read, more_input=bool(self._meter))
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
            control = self._transcript.controls.popleft()
            if self._meter:
                self._process.send(self._meter.answer(control))
        if self._transcript.finished:
            self._process.end_input()

    def _follow(self) -> Failure | None:
        process, transcript = self._process, self._transcript
        ended = process.wait(
            self._setup.timeout_s, stop=lambda: transcript.finished or self._answer_known() or bool(self._must_stop())
        )
        if ended or transcript.finished:
            # Its spans go out as it exits. One that hangs instead has answered all the same.
            process.wait(EXIT_S, stop=self._cancelled)
            return self._fault() or self._ending()
        failure = self._must_stop()
        if failure is None and not self._answer_known():
            failure = Failure("api_timeout" if transcript.held_up_by_api(self._setup.timeout_s) else "timeout")
        process.interrupt(_CANCEL_GRACE_S if self._cancelled() else _GRACE_S, stop=lambda: transcript.finished)
        process.wait(_CANCEL_GRACE_S if self._cancelled() or not transcript.finished else EXIT_S)
        return failure

    def _answer_known(self) -> bool:
        return self._spec.stop_when_triggered and self._transcript.skill_loaded

    def _fault(self) -> Failure | None:
        called = self._spec.name if self._calls_skill else None
        return self._transcript.subscription.limit or outcome.setup_failure(
            self._transcript, called, invocation.subagent(self._spec)
        )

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
        # No tool call follows the last reply, so the meter has not seen its cost.
        spent = (self._transcript.result or {}).get("total_cost_usd") or 0.0
        if self._meter and failure is None and spent >= self._setup.max_usd and not self._answer_known():
            return Failure("trial_budget")
        return failure
