"""The chat agent: a model reached through litellm, with the artifact as its system prompt and no tools."""

import json
import socket
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from skillopt.agents.agent import Abilities, Agent, Conditions, Runner
from skillopt.agents.chat_run import ChatRun
from skillopt.agents.user import seeded
from skillopt.config.settings import CLI_ALIASES, Config, RunnerConfig, TargetKind
from skillopt.core.errors import InputError
from skillopt.core.files import is_markdown
from skillopt.core.secrets import Redactor, secret_values
from skillopt.core.trace import TraceStep, to_table
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.models.litellm_route import LitellmRoute, load_litellm, provider_credentials
from skillopt.models.route import CLI_PREFIX
from skillopt.targets.document import parse
from skillopt.targets.frontmatter import BOM
from skillopt.trial import telemetry
from skillopt.trial.cleaner import Cleaner
from skillopt.trial.spec import TrialSpec
from skillopt.trial.trees import files_in

_SETTINGS = frozenset({"model", "api_base", "max_tokens", "temperature", "user_model"})


@dataclass(frozen=True)
class ChatAgent(Agent):
    abilities = Abilities(workspace=False, on_demand=False, settings=_SETTINGS)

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
        prompt = _with_files(spec.prompt, task_files)
        chat = ChatRun(self._agent, self._route, spec, clean, cancelled)
        with telemetry.span("trial", spec.traceparent or telemetry.traceparent(spec.trial_id)):
            failure = chat.run(_system_prompt(spec, bundles), prompt)
        ended = time.time_ns()
        root = TraceStep("prompt", input=clean.step(prompt), span_id=spec.trial_id[:16], start_ns=started, end_ns=ended)
        record = TrialRecord(
            trial_id=spec.trial_id,
            status=failure.status if failure else "completed",
            reason=failure.reason if failure else "",
            detail=clean.whole(f"{self._route.model}: {failure.detail}", 2000) if failure else "",
            skill_loaded=spec.text is not None,
            cost_usd=chat.cost_usd,
            allowance_usd=self._agent.max_usd,
            started_at=started / 1e9,
            duration_s=(ended - started) / 1e9,
            llm_requests=len(chat.replies),
            total_tokens=sum(reply.input_tokens + reply.output_tokens for reply in chat.replies),
            node=socket.gethostname(),
            models=[*dict.fromkeys(reply.model for reply in chat.replies if reply.model)],
            resets_at=failure.resets_at if failure else None,
        )
        return TrialResult(record, to_table([*seeded(spec, clean), root, *chat.steps]))

    def close(self) -> None:
        """It holds nothing."""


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
