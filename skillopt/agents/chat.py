"""The chat agent: one request through litellm, with the artifact as its system prompt and no tools."""

import asyncio
import json
import socket
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from skillopt.agents.agent import Abilities, Agent, Conditions, Runner
from skillopt.config.settings import CLI_ALIASES, Config, RunnerConfig, TargetKind
from skillopt.core.errors import InputError
from skillopt.core.failures import Failure
from skillopt.core.files import is_markdown
from skillopt.core.secrets import Redactor, secret_values
from skillopt.core.trace import TraceStep, to_table
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.models.litellm_route import ChatReply, LitellmRoute, load_litellm, provider_credentials
from skillopt.models.model import run_calls
from skillopt.models.prices import estimate_usd, listing
from skillopt.models.route import CLI_PREFIX, MAX_OUTPUT_TOKENS, ModelError
from skillopt.targets.document import parse
from skillopt.targets.frontmatter import BOM
from skillopt.trial import telemetry
from skillopt.trial.cleaner import ANSWER_CHARS, Cleaner
from skillopt.trial.spec import TrialSpec
from skillopt.trial.trees import files_in

_POLL_S = 0.5  # how soon a cancel is seen


@dataclass(frozen=True)
class ChatAgent(Agent):
    abilities = Abilities(
        workspace=False, on_demand=False, settings=frozenset({"model", "api_base", "max_tokens", "temperature"})
    )

    @classmethod
    def prepare(cls, config: Config, hidden_paths: Sequence[Path]) -> Self:
        credentials = provider_credentials(cls.model_name(config.runner))
        limits = (config.optimization.trial_timeout, config.budget.trial_allowance)
        return cls(config.runner, credentials, Conditions(credentials.provider), *limits)

    @staticmethod
    def model_name(settings: RunnerConfig) -> str:
        if settings.model.lower() in CLI_ALIASES or settings.model.startswith(CLI_PREFIX):
            raise InputError(
                f"runner.model is {settings.model}, but the chat agent needs a litellm name, such as openai/gpt-4o or "
                "anthropic/claude-sonnet-4-6"
            )
        return settings.model

    @staticmethod
    def review(settings: RunnerConfig, target: TargetKind, place: str, project_root: Path | None) -> Iterable[str]:
        ChatAgent.model_name(settings)
        return ["the chat agent has no workspace, so it sees nothing of the project root"] if project_root else []

    def arrive(self) -> str:
        load_litellm()
        return ""

    def open(self, directory: Path) -> Runner:
        return _ChatRunner(self)


class _ChatRunner:
    def __init__(self, agent: ChatAgent) -> None:
        self._agent = agent
        self._route = LitellmRoute(agent.settings.model, agent.credentials, agent.settings.api_base)

    def run(self, spec: TrialSpec, bundles: Mapping[str, Path], cancelled: Callable[[], bool]) -> TrialResult:
        clean, started = Cleaner(Redactor(secret_values(self._agent.credentials))), time.time_ns()
        task_files = files_in([bundles[spec.task_files]] if spec.task_files else [])
        system, prompt = _system_prompt(spec, bundles), _with_files(spec.prompt, task_files)
        with telemetry.span("trial", spec.traceparent or telemetry.traceparent(spec.trial_id)):
            reply, failure = self._converse(system, prompt, spec, cancelled)
        ended = time.time_ns()
        root = TraceStep("prompt", input=clean.step(prompt), span_id=spec.trial_id[:16], start_ns=started, end_ns=ended)
        steps = [root]
        if reply:
            steps.append(self._request(reply, root, span_id=spec.trial_id[16:]))
            steps += [TraceStep("thinking", output=clean.step(reply.reasoning))] if reply.reasoning else []
            steps += [TraceStep("answer", output=clean.whole(reply.text, ANSWER_CHARS))] if reply.text.strip() else []
        record = TrialRecord(
            trial_id=spec.trial_id,
            status=failure.status if failure else "completed",
            reason=failure.reason if failure else "",
            detail=clean.whole(f"{self._route.model}: {failure.detail}", 2000) if failure else "",
            skill_loaded=spec.text is not None,
            cost_usd=reply.cost_usd if reply else self._unanswered_usd(failure, system + prompt),
            allowance_usd=self._agent.max_usd,
            started_at=started / 1e9,
            duration_s=(ended - started) / 1e9,
            llm_requests=int(reply is not None),
            total_tokens=reply.input_tokens + reply.output_tokens if reply else 0,
            node=socket.gethostname(),
            models=[reply.model] if reply and reply.model else [],
            resets_at=failure.resets_at if failure else None,
        )
        return TrialResult(record, to_table(steps))

    def close(self) -> None:
        """It holds nothing."""

    def _converse(
        self, system: str, prompt: str, spec: TrialSpec, cancelled: Callable[[], bool]
    ) -> tuple[ChatReply | None, Failure | None]:
        settings = self._agent.settings
        affordable = self._affordable_tokens(system + prompt)
        if affordable is not None and affordable < 1:
            return None, Failure("trial_budget")
        limit = min(filter(None, (affordable, settings.max_tokens)), default=None)
        options = {"timeout": self._agent.timeout_s, "max_tokens": limit, "temperature": settings.temperature}
        request = self._route.chat(
            system, prompt, **{name: value for name, value in options.items() if value is not None}
        )
        try:
            reply = run_calls(_unless_cancelled(request, cancelled))
        except ModelError as error:
            return None, Failure(error.reason, error.evidence, error.resets_at)
        if reply is None:
            return None, Failure("cancelled")
        reason = reply.stopped_by
        if reason == "output_limit" and limit:
            # The owner's program would get a reply that their own limit cut, so it is graded as it stands.
            reason = "" if limit == settings.max_tokens else "trial_budget"
        reason = reason or ("" if reply.text.strip() else "no_answer")
        return reply, Failure(reason) if reason else None

    def _unanswered_usd(self, failure: Failure | None, sent: str) -> float | None:
        """A request that timed out reports nothing, but its input has probably been billed."""
        timed_out = failure and failure.reason == "api_timeout"
        return estimate_usd(self._route.model, len(sent.encode()) // 4, 0) if timed_out else 0.0

    def _affordable_tokens(self, sent: str) -> int | None:
        """How long a reply the allowance pays for. None: any that the model can give, or its price is unknown."""
        known = listing(self._route.model)
        if not known or not known.output_usd:
            return None
        allowance = self._agent.max_usd
        tokens = int((allowance - (known.input_usd or 0.0) * len(sent.encode()) / 4) / known.output_usd)
        return tokens if tokens < min(known.output_limit or MAX_OUTPUT_TOKENS, MAX_OUTPUT_TOKENS) else None

    def _request(self, reply: ChatReply, root: TraceStep, span_id: str) -> TraceStep:
        timed = replace(
            root, kind="request", name=self._route.model, input="", span_id=span_id, parent_span_id=root.span_id
        )
        return replace(
            timed, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens, cost_usd=reply.cost_usd
        )


async def _unless_cancelled(
    request: Coroutine[None, None, ChatReply], cancelled: Callable[[], bool]
) -> ChatReply | None:
    call = asyncio.create_task(request)
    while not call.done() and not cancelled():
        await asyncio.wait([call], timeout=_POLL_S)
    return None if call.cancel() else call.result()


def _system_prompt(spec: TrialSpec, bundles: Mapping[str, Path]) -> str:
    """With no tools the model can open nothing, so the artifact's other Markdown comes along."""
    if spec.text is None:
        return ""
    text = spec.text.removeprefix(BOM) if spec.target == "prompt" else parse(spec.text).body
    files = files_in(bundles[bundle] for bundle in spec.files)
    return _with_files(text, {path: file for path, file in files.items() if is_markdown(path)})


def _with_files(text: str, files: Mapping[str, Path]) -> str:
    blocks = (
        f"<file path={json.dumps(path, ensure_ascii=False)}>\n{files[path].read_text('utf-8-sig', 'replace')}\n</file>"
        for path in sorted(files)
    )
    return "\n\n".join([text, *blocks])
