"""One request through litellm."""

import json
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from skillopt.core.errors import InputError
from skillopt.core.pictures import Picture
from skillopt.core.secrets import Credentials
from skillopt.core.tasks import Message
from skillopt.models.prices import estimate_usd, listing
from skillopt.models.provider_errors import ErrorReply, without_traceback
from skillopt.models.route import CALL_TIMEOUT_S, MAX_OUTPUT_TOKENS, Completion, ModelError

# Without these, litellm fetches tables from the internet and loads whatever .env it finds.
_STAY_LOCAL = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}
# Most providers read variables that begin with their own name. These read others too.
_OTHER_PREFIXES = {
    "vertex": ("GOOGLE_CLOUD_", "CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"),
    "gemini": ("GOOGLE_API_KEY",),
    "bedrock": ("AWS_",),
    "sagemaker": ("AWS_",),
    "huggingface": ("HF_",),
}
_FORMS = ("json_schema", "json_object", "text")  # of `response_format`, strictest first
_STOPS = {"length": "output_limit", "content_filter": "refusal"}
_GOOGLE_KEY = "GOOGLE_APPLICATION_CREDENTIALS"
# litellm reports a missing credential as a server error.
_NO_CREDENTIAL = re.compile(r"missing [\w ]*(credentials|api.key)|credentials were not found|locate credentials", re.I)

_Content = str | list[dict[str, Any]]  # of a user's message


def provider_credentials(model: str) -> Credentials:
    """This provider's variables from the environment, and no other provider's."""
    known = listing(model)
    provider = re.split(r"[/_-]", known.provider if known and "/" not in model else model)[0]
    prefixes = (provider.upper(), *_OTHER_PREFIXES.get(provider, ()))
    env = {name: value for name, value in os.environ.items() if name.startswith(prefixes)}
    return Credentials(provider, env, _google_key() if provider == "vertex" else {})


def _google_key() -> dict[str, bytes]:
    named = os.environ.get(_GOOGLE_KEY)
    path = Path(named or "~/.config/gcloud/application_default_credentials.json").expanduser()
    try:
        return {_GOOGLE_KEY: path.read_bytes()} if named or path.is_file() else {}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Correct {_GOOGLE_KEY}.") from error


@cache
def load_litellm() -> Any:
    os.environ.update(_STAY_LOCAL)
    import litellm

    litellm.suppress_debug_info = True  # it would print to stdout
    warnings.filterwarnings("ignore", ".* using the `ReadOnly` qualifier")  # pydantic, about litellm's own types
    return litellm


@dataclass(frozen=True)
class ChatReply:
    text: str
    reasoning: str
    stopped_by: str  # a failure reason; empty if the model finished
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    model: str  # as the response names it


class _TooLarge(ModelError):
    tokens_per_minute = 0  # the account's limit, if that is the cause


@dataclass
class _Accepted:
    """What a server has been found to take."""

    form: str = _FORMS[0]
    max_tokens: int | None = None


@dataclass(frozen=True)
class LitellmRoute:
    model: str
    credentials: Credentials
    api_base: str | None = None
    assumed_window: int = 32_000
    _accepted: _Accepted = field(default_factory=_Accepted, init=False, repr=False, compare=False)

    def warm_up(self) -> None:
        load_litellm()

    async def complete(
        self, system: str, prompt: str, schema: dict[str, Any], attempt: str, *pictures: Picture
    ) -> Completion:
        strict = _strict(schema, schema.get("$defs", {}))
        # The schema is in the prompt too, for models that have no structured output.
        system = (
            f"{system}\n\nReply with one JSON object that fits this schema, and nothing else:\n{json.dumps(strict)}"
        )
        try:
            answer = await self._in_strictest_form(system, _content(prompt, pictures), strict)
        except _TooLarge as error:  # this reason has the caller send a shorter prompt
            raise ModelError(self.model, "context_overflow", error.evidence) from None
        if answer.stopped_by:
            raise ModelError(self.model, answer.stopped_by, cost_usd=answer.cost_usd)
        return Completion(answer.text, answer.cost_usd, answer.model)

    async def _in_strictest_form(self, system: str, prompt: _Content, schema: dict[str, Any]) -> ChatReply:
        """Any rejection leads to the next form, since it costs nothing and some servers do not say why."""
        form = self._accepted.form
        while True:
            try:
                answer = await self.chat(
                    system, prompt, timeout=CALL_TIMEOUT_S, response_format=_response_format(form, schema)
                )
            except ModelError as error:
                if error.reason != "invalid_request" or isinstance(error, _TooLarge) or form == _FORMS[-1]:
                    raise
                form = _FORMS[_FORMS.index(form) + 1]
            else:
                self._accepted.form = form
                return answer

    async def chat(self, system: str, prompt: _Content, earlier: Sequence[Message] = (), **given: Any) -> ChatReply:
        """Takes litellm's options. Raises ModelError when no reply comes."""
        messages: list[dict[str, _Content]] = [{"role": "system", "content": system}] if system else []
        messages += [{"role": each.role, "content": each.text} for each in earlier]
        messages.append({"role": "user", "content": prompt})
        options = self._options() | given
        while True:
            if options["max_tokens"] and self._accepted.max_tokens:
                options["max_tokens"] = min(options["max_tokens"], self._accepted.max_tokens)
            try:
                return await self._request(messages, options)
            except _TooLarge as error:
                # The longest reply allowed counts against the limit, so it may be that no prompt is short enough.
                if not 0 < (half := error.tokens_per_minute // 2) < (options["max_tokens"] or 0):
                    raise
                self._accepted.max_tokens = half

    async def _request(self, messages: list[dict[str, _Content]], options: dict[str, Any]) -> ChatReply:
        litellm = load_litellm()
        os.environ.update(self.credentials.env)  # litellm reads each provider's settings from here
        try:
            response = await litellm.acompletion(
                model=self.model,
                messages=messages,
                max_retries=0,
                drop_params=True,
                **options,
            )
        except Exception as error:  # providers raise their own types through litellm
            raise _translated(self.model, error) from None
        choice, usage = response.choices[0], response.usage
        cost = response._hidden_params.get("response_cost") or None
        if cost is None and usage.total_tokens:  # litellm also says 0 for some models that it has no price for
            cost = estimate_usd(self.model, usage.prompt_tokens, usage.completion_tokens)
        return ChatReply(
            text=choice.message.content or "",
            reasoning=getattr(choice.message, "reasoning_content", None) or "",
            stopped_by=_STOPS.get(choice.finish_reason, ""),
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            cost_usd=cost,
            model=response.model or "",
        )

    def _options(self) -> dict[str, Any]:
        credentials, known = self.credentials, listing(self.model)
        options: dict[str, Any] = {"api_base": self.api_base, "max_tokens": None}
        if known and known.output_limit and known.output_limit > MAX_OUTPUT_TOKENS:
            options["max_tokens"] = MAX_OUTPUT_TOKENS
        if credentials.provider == "vertex":
            options |= _vertex_place(self.model, credentials.env)
        if self.api_base and credentials.provider == "openai" and "OPENAI_API_KEY" not in credentials.env:
            options["api_key"] = "none"  # a local server needs no key, but the client insists on one
        if _GOOGLE_KEY in credentials.files:
            options["vertex_credentials"] = credentials.files[_GOOGLE_KEY].decode()
        return options


def _content(prompt: str, pictures: Sequence[Picture]) -> _Content:
    parts: list[dict[str, Any]] = []
    for picture in pictures:
        parts += [{"type": "text", "text": picture.label}, {"type": "image_url", "image_url": {"url": picture.url}}]
    return [*parts, {"type": "text", "text": prompt}] if parts else prompt


def _vertex_place(model: str, env: Mapping[str, str]) -> dict[str, str | None]:
    """From litellm's own variables, and failing those, from Claude Code's."""

    def first(*names: str) -> str | None:
        return next(filter(None, map(env.get, names)), None)

    def words(name: str) -> list[str]:
        return sorted(word for word in re.split("[-_]", name.lower()) if word != "0")

    # As in VERTEX_REGION_CLAUDE_4_5_SONNET and VERTEX_REGION_CLAUDE_HAIKU_4_5: the order varies.
    wanted = words("vertex_region_" + model.rpartition("/")[2].partition("@")[0])
    for_model = [name for name in env if words(name) == wanted]
    return {
        "vertex_location": first("VERTEXAI_LOCATION", "VERTEX_LOCATION", *for_model, "CLOUD_ML_REGION"),
        "vertex_project": first("VERTEXAI_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"),
    }


def _response_format(form: str, schema: dict[str, Any]) -> dict[str, Any] | None:
    if form == "json_schema":
        return {"type": form, form: {"name": "reply", "strict": True, "schema": schema}}
    return {"type": form} if form == "json_object" else None


def _strict(node: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """The schema as strict mode wants it. References are inlined, since litellm breaks them for some providers."""
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]] | node
    strict = {key: value for key, value in node.items() if key not in ("$ref", "$defs", "default")}
    if "properties" in node:
        properties = {name: _strict(child, definitions) for name, child in node["properties"].items()}
        strict |= {"properties": properties, "required": list(properties), "additionalProperties": False}
    if "items" in node:
        strict["items"] = _strict(node["items"], definitions)
    if "anyOf" in node:
        strict["anyOf"] = [_strict(child, definitions) for child in node["anyOf"]]
    return strict


def _translated(model: str, error: Exception) -> ModelError:
    litellm, message = load_litellm(), without_traceback(str(error))
    status = getattr(error, "status_code", None)  # litellm's reading; a word, for some errors that came with a 200
    read = ErrorReply(status if isinstance(status, int) else 0, message)
    sent = _reply_behind(error)
    reply, evidence = sent or read, sent.words if sent else message
    if reply.too_large:
        too_large = _TooLarge(model, "invalid_request", evidence)
        too_large.tokens_per_minute = reply.tokens_per_minute
        return too_large
    reason = reply.reason
    if isinstance(error, litellm.ContextWindowExceededError):
        reason = "context_overflow"
    elif isinstance(error, litellm.ContentPolicyViolationError):
        reason = "refusal"
    elif isinstance(error, litellm.Timeout):
        reason = "api_timeout"
    elif "LLM Provider NOT provided" in message:
        reason, evidence = "unknown_model", "litellm knows no such provider"
    elif _NO_CREDENTIAL.search(message):
        reason = "authentication"
    elif reason == "invalid_request" and read.status in (401, 403, 404, 429):  # Gemini answers 400 to a wrong key
        reason = read.reason
    return ModelError(model, reason, evidence, retry_after_s=reply.retry_after_s, resets_at=reply.resets_at)


def _reply_behind(error: Any) -> ErrorReply | None:
    """What the server sent, if it answered. litellm's own error drops parts of that, and turns a 529 into a 500."""
    seen = []
    while error and error not in seen:
        if type(error).__name__.endswith("HTTPStatusError"):  # by name, since providers' clients differ in their httpx
            return ErrorReply(error.response.status_code, error.response.text, error.response.headers)
        seen.append(error)
        error = error.__cause__ or error.__context__
    return None
