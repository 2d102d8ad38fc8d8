"""The user's side of a trial: the task's fixed turns, and then a model that plays its `user`."""

import json
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import BaseModel, Field

from skillopt.agents.cancelling import unless_cancelled
from skillopt.core.costs import add_costs
from skillopt.core.digest import digest
from skillopt.core.failures import REASONS, Failure
from skillopt.core.quoting import Quote, fit, render
from skillopt.core.trace import TraceStep
from skillopt.models.model import Model
from skillopt.models.route import ModelError, Route
from skillopt.trial.cleaner import ANSWER_CHARS, Cleaner
from skillopt.trial.spec import TrialSpec

MAX_SIMULATED_REPLIES = 10
_CONVERSATION_BYTES = 40_000

_SYSTEM = """\
You play the user in a conversation with an AI agent. You get a description of that user and the conversation so far.

- Stay that user: write as they would, briefly, and in the language of their first message.
- Say only what the description supports, and only what is asked for. Where it is silent, say that you do not know, or \
leave the choice to the agent.
- Do not do the agent's work, review it or coach it, unless the description says that this user would.
- If the agent asks nothing and the user wants nothing further, the conversation is over. Do not write just to \
thank it."""

Said = TypeVar("Said", bound=BaseModel)


class UserReply(BaseModel):
    message: str = Field(description="The user's next message; empty if the conversation is over.")


class UserAnswers(BaseModel):
    answers: list[str] = Field(description="One for each question, in order: an option's label, or the user's words.")


class User:
    """It knows the trial's spec and what the agent has told it. Neither holds the findings."""

    def __init__(self, spec: TrialSpec, route: Route | None, cancelled: Callable[[], bool]) -> None:
        self.cost_usd: float | None = 0.0
        self.failure: Failure | None = None  # why the simulated user could not speak
        self._spec = spec
        self._model = Model(route) if route and spec.conversation.user else None
        self._cancelled = cancelled
        self._turns = deque(spec.conversation.turns)
        self._replies = 0

    @property
    def has_turns(self) -> bool:
        return bool(self._turns)

    @property
    def may_speak(self) -> bool:
        return self.has_turns or self._is_listening

    @property
    def _is_listening(self) -> bool:
        return self._model is not None and self.failure is None and self._replies < MAX_SIMULATED_REPLIES

    def next_message(self, steps: Sequence[TraceStep]) -> TraceStep | None:
        """`steps` are those since the prompt. None: the conversation is over."""
        if self._turns:
            return TraceStep("user", output=self._turns.popleft())
        reply = self._ask(steps, ["Write the user's next message."], UserReply)
        return TraceStep("user", "simulated", output=reply.message) if reply and reply.message.strip() else None

    def answers(self, steps: Sequence[TraceStep], questions: Sequence[object]) -> list[str] | None:
        """To questions that the agent puts in the middle of its turn. None: nobody answers them."""

        def require_all(reply: UserAnswers) -> None:
            if len(reply.answers) != len(questions):
                raise ValueError(f"answers must hold exactly {len(questions)} entries")

        asked = [Quote(f"question {n}", json.dumps(each, ensure_ascii=False)) for n, each in enumerate(questions, 1)]
        reply = self._ask(steps, ["The agent now asks these. Answer each.", *asked], UserAnswers, require_all)
        return reply.answers if reply else None

    def _ask(
        self,
        steps: Sequence[TraceStep],
        request: Sequence[str | Quote],
        form: type[Said],
        validate: Callable[[Said], None] | None = None,
    ) -> Said | None:
        if not (self._model and self._is_listening):
            return None
        self._replies += 1
        spec, key = self._spec, digest(self._spec.trial_id, "user", self._replies)
        said = [quote for step in (*opening(spec, Cleaner(str)), *steps) for quote in _heard(step)]
        who = Quote("description of the user", spec.conversation.user)
        prompt = render([who, "# The conversation", *fit(said, _CONVERSATION_BYTES), *request])
        try:
            reply = unless_cancelled(
                self._model.ask(_SYSTEM, prompt, form, key=key, validate=validate), self._cancelled
            )
        except ModelError as error:
            self.cost_usd, self.failure = add_costs(self.cost_usd, error.cost_usd), _not_the_agents(error)
            return None
        if reply is None:
            self.failure = Failure("cancelled")
            return None
        self.cost_usd = add_costs(self.cost_usd, reply.cost_usd)
        return reply.value


def opening(spec: TrialSpec, clean: Cleaner) -> list[TraceStep]:
    """What has been said when the agent starts."""
    return [*seeded(spec, clean), TraceStep("prompt", input=clean.whole(spec.prompt, ANSWER_CHARS))]


def seeded(spec: TrialSpec, clean: Cleaner) -> list[TraceStep]:
    return [TraceStep("history", each.role, output=clean.step(each.text)) for each in spec.conversation.history]


def _heard(step: TraceStep) -> list[Quote]:
    if step.kind in ("prompt", "user") or (step.kind, step.name) == ("history", "user"):
        return [Quote("user", step.input or step.output)]
    if step.kind == "history" or (step.kind == "text" and step.name != "subagent"):
        return [Quote("agent", step.output)]
    if step.kind == "tool" and step.name == "AskUserQuestion" and step.output:
        return [Quote("earlier questions and the user's answers", step.output)]
    return []


def _not_the_agents(error: ModelError) -> Failure:
    """A refusal or an unreadable reply would score 0 if it were the agent's own."""
    if REASONS[error.reason].blame == "agent_failed":
        return Failure("simulated_user", error.detail)
    return Failure(error.reason, f"the simulated user, {error.model}: {error.evidence}", error.resets_at)
