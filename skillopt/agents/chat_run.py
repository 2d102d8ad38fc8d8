"""One conversation with the chat agent: a request for each of the user's messages, within one allowance."""

import time
from collections.abc import Callable
from dataclasses import replace

from skillopt.agents.agent import Agent
from skillopt.agents.cancelling import unless_cancelled
from skillopt.agents.user import User
from skillopt.core import clock
from skillopt.core.costs import add_costs
from skillopt.core.digest import digest
from skillopt.core.failures import Failure
from skillopt.core.tasks import Message
from skillopt.core.trace import TraceStep
from skillopt.models.litellm_route import ChatReply, LitellmRoute
from skillopt.models.prices import estimate_usd, listing
from skillopt.models.route import MAX_OUTPUT_TOKENS, ModelError
from skillopt.trial.cleaner import ANSWER_CHARS, Cleaner
from skillopt.trial.spec import TrialSpec


class ChatRun:
    def __init__(
        self, agent: Agent, route: LitellmRoute, spec: TrialSpec, clean: Cleaner, cancelled: Callable[[], bool]
    ) -> None:
        self.steps: list[TraceStep] = []  # those after the prompt
        self.replies: list[ChatReply] = []
        self._agent = agent
        self._route = route
        self._spec = spec
        self._clean = clean
        self._cancelled = cancelled
        self._user = User(spec, agent.user_route, cancelled)
        self._earlier = list(spec.conversation.history)
        self._unanswered_usd: float | None = 0.0
        self._deadline = clock.now() + agent.timeout_s

    @property
    def cost_usd(self) -> float | None:
        return add_costs(self._unanswered_usd, self._user.cost_usd, *(reply.cost_usd for reply in self.replies))

    def run(self, system: str, prompt: str) -> Failure | None:
        while not (failure := self._turn(system, prompt)) and (message := self._user.next_message(self.steps)):
            self._earlier += [Message("user", prompt), Message("assistant", self.replies[-1].text)]
            self.steps.append(replace(message, output=self._clean.step(message.output)))
            prompt = message.output
        if self.steps and self.steps[-1].kind == "text":
            self.steps[-1] = replace(self.steps[-1], kind="answer")
        return failure or self._user.failure

    def _turn(self, system: str, prompt: str) -> Failure | None:
        settings, started = self._agent.settings, time.time_ns()
        sent_tokens = len("".join([system, *(each.text for each in self._earlier), prompt]).encode()) // 4
        affordable = self._affordable_tokens(sent_tokens)
        if affordable is not None and affordable < 1:
            return Failure("trial_budget")
        limit = min(filter(None, (affordable, settings.max_tokens)), default=None)
        seconds = max(self._deadline - clock.now(), 0.001)
        options = {"timeout": seconds, "max_tokens": limit, "temperature": settings.temperature}
        given = {name: value for name, value in options.items() if value is not None}
        try:
            reply = unless_cancelled(self._route.chat(system, prompt, self._earlier, **given), self._cancelled)
        except ModelError as error:
            if error.reason == "api_timeout":  # it reports nothing, but its input has probably been billed
                self._unanswered_usd = estimate_usd(self._route.model, sent_tokens, 0)
            return Failure(error.reason, error.evidence, error.resets_at)
        if reply is None:
            return Failure("cancelled")
        self._record(reply, started)
        reason = reply.stopped_by
        if reason == "output_limit" and limit:
            # The owner's program would get a reply that their own limit cut, so it is graded as it stands.
            reason = "" if limit == settings.max_tokens else "trial_budget"
        reason = reason or ("" if reply.text.strip() else "no_answer")
        return Failure(reason) if reason else None

    def _affordable_tokens(self, sent_tokens: int) -> int | None:
        """How long a reply the allowance pays for. None: any that the model can give, or its price is unknown."""
        known = listing(self._route.model)
        if not known or not known.output_usd:
            return None
        left = self._agent.max_usd - (self._user.cost_usd or 0.0) - sum(each.cost_usd or 0.0 for each in self.replies)
        tokens = int((left - (known.input_usd or 0.0) * sent_tokens) / known.output_usd)
        return tokens if tokens < min(known.output_limit or MAX_OUTPUT_TOKENS, MAX_OUTPUT_TOKENS) else None

    def _record(self, reply: ChatReply, started_ns: int) -> None:
        self.replies.append(reply)
        request = TraceStep(
            "request",
            self._route.model,
            span_id=digest(self._spec.trial_id, len(self.replies))[:16],
            parent_span_id=self._spec.trial_id[:16],
            start_ns=started_ns,
            end_ns=time.time_ns(),
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost_usd=reply.cost_usd,
        )
        self.steps.append(request)
        if reply.reasoning:
            self.steps.append(TraceStep("thinking", output=self._clean.step(reply.reasoning)))
        if reply.text.strip():
            self.steps.append(TraceStep("text", output=self._clean.whole(reply.text, ANSWER_CHARS)))
