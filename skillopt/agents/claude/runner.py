"""One trial: fill the workspace, run the agent in its sandbox, and turn what happened into a record and a trace."""

import os
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from skillopt.agents.claude import invocation, outcome
from skillopt.agents.claude.cli_run import CliRun
from skillopt.agents.claude.events import Transcript
from skillopt.agents.claude.pinning import PinnedCli, VersionGone
from skillopt.agents.claude.sandbox import make_sandbox
from skillopt.agents.claude.setup import ClaudeSetup
from skillopt.agents.claude.spans import join, session_spans
from skillopt.agents.user import User, opening
from skillopt.core import clock
from skillopt.core.costs import add_costs
from skillopt.core.failures import Failure, Unprepared
from skillopt.core.secrets import Redactor, secret_values
from skillopt.core.trace import TraceStep, to_table
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.models.route import Route
from skillopt.trial import telemetry
from skillopt.trial.checks import run_check, run_script
from skillopt.trial.cleaner import Cleaner
from skillopt.trial.deliverables import deliverables
from skillopt.trial.receiver import Receiver
from skillopt.trial.spec import TrialSpec
from skillopt.trial.trees import remove_tree
from skillopt.trial.workspace import Workspace


class ClaudeRunner:
    """Owns `directory` until it is closed. Runs one trial at a time, on any thread."""

    def __init__(self, setup: ClaudeSetup, cli: PinnedCli, directory: Path, user_route: Route | None = None) -> None:
        self._user_route = user_route
        self._setup = setup
        self._directory = directory.resolve()
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._cli = cli
        self._sandbox = make_sandbox(setup, self._directory)
        self._workspace = Workspace(self._sandbox.workspace, self._sandbox.git_objects)
        self._redact = Redactor({*secret_values(setup.credentials), *setup.secret_env.values()})
        self._receiver = Receiver()

    def run(
        self, spec: TrialSpec, bundles: Mapping[str, Path], cancelled: Callable[[], bool] = lambda: False
    ) -> TrialResult:
        started_at, started = time.time(), clock.now()
        clean = Cleaner(self._redact)
        transcript = Transcript(invocation.skill_command(spec), clean)
        user = User(spec, self._user_route, cancelled)
        endpoint = self._receiver.begin()
        evidence: list[TraceStep] = []
        with telemetry.span("trial", spec.traceparent or telemetry.traceparent(spec.trial_id)) as traceparent:
            try:
                self._prepare(spec, bundles, cancelled)
                env = invocation.environment(self._setup, endpoint, traceparent)
                failure = CliRun(self._setup, self._cli, spec, self._sandbox, transcript, user, cancelled).run(env)
                if failure is None or failure.status == "agent_failed":
                    evidence += deliverables(self._workspace, clean)
                if failure is None:
                    evidence += self._checks(spec, bundles, clean, cancelled)
                    failure = Failure("cancelled") if spec.workspace_checks and cancelled() else None
            except Unprepared as error:
                failure = error.failure
            except VersionGone as gone:
                failure = Failure("cli_changed", str(gone))
            except OSError as error:
                failure = Failure("workspace", str(error))
        exports = self._receiver.end()
        telemetry.forward(exports)
        steps, complete = join(
            _conversation(spec, transcript, clean), session_spans(exports, invocation.session_id(spec))
        )
        used = outcome.usage(transcript, steps)
        if used.cost_usd is None:
            steps = [replace(step, cost_usd=None) for step in steps]
        record = TrialRecord(
            trial_id=spec.trial_id,
            status=outcome.status(failure, edited=spec.edited),
            reason=failure.reason if failure else "",
            detail=clean.whole(failure.detail, 2000) if failure else "",
            scored_from="trace" if complete else "stream",
            skill_loaded=transcript.skill_loaded if spec.target == "skill" else spec.text is not None,
            allowance_usd=self._setup.max_usd,
            started_at=started_at,
            duration_s=clock.now() - started,
            tool_calls=sum(step.kind == "tool" for step in steps),
            llm_requests=sum(step.kind == "request" for step in steps),
            denials=transcript.denials,
            rate_limits=transcript.rate_limits,
            node=socket.gethostname(),
            models=transcript.replies.models,
            overage=transcript.subscription.overage,
            resets_at=failure.resets_at if failure else None,
            other_skills=transcript.other_skills,
            **vars(replace(used, cost_usd=add_costs(used.cost_usd, user.cost_usd))),
        )
        return TrialResult(record, to_table([*steps, *evidence]))

    def close(self) -> None:
        self._receiver.close()
        self._sandbox.close()
        remove_tree(self._directory)

    def _prepare(self, spec: TrialSpec, bundles: Mapping[str, Path], cancelled: Callable[[], bool]) -> None:
        """Raises Unprepared."""
        sandbox = self._sandbox
        sandbox.reset()
        provide = partial(sandbox.provide, spec, bundles, cancelled)
        self._workspace.prepare(spec, bundles, invocation.placement(self._setup, spec), provide)
        for path, target in spec.layout.links:
            if path.startswith("~/") and not os.path.lexists(link := sandbox.home / path[2:]):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(sandbox.inside(sandbox.workspace / target))
        for number, script in enumerate(spec.setup, 1):
            passed, ending = run_script(script, sandbox.check_command, self._setup.timeout_s, cancelled)
            if not passed:
                evidence = f"command {number} of {len(spec.setup)}: {ending}"
                raise Unprepared(Failure("cancelled") if cancelled() else Failure("task_setup", evidence))
        if spec.setup_only:
            raise Unprepared(Failure("cancelled"))
        if spec.setup:
            self._workspace.accept_changes()

    def _checks(
        self, spec: TrialSpec, bundles: Mapping[str, Path], clean: Cleaner, cancelled: Callable[[], bool]
    ) -> Iterator[TraceStep]:
        if spec.verifiers:
            self._workspace.add_verifiers(bundles[spec.verifiers])
        for check in spec.workspace_checks:
            passed, detail = run_check(
                check, self._workspace, self._sandbox.check_command, self._setup.timeout_s, cancelled
            )
            yield TraceStep("check", check.type, check.value, clean.step(detail), is_error=not passed)


def _conversation(spec: TrialSpec, transcript: Transcript, clean: Cleaner) -> list[TraceStep]:
    steps = [*opening(spec, clean), *transcript.steps]
    answer = transcript.answer
    if not answer.strip():
        return steps
    if steps[-1].kind == "text" and steps[-1].output.strip()[:1000] == answer.strip()[:1000]:
        steps.pop()
    return [*steps, TraceStep("answer", output=answer)]
