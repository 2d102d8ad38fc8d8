"""One request through litellm."""

import json
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from skillopt.core.errors import InputError
from skillopt.core.failures import http_reason
from skillopt.core.secrets import Credentials
from skillopt.models.prices import estimate_usd, listing
from skillopt.models.route import CALL_TIMEOUT_S, MAX_OUTPUT_TOKENS, Completion, ModelError

# Without these, litellm fetches tables from the internet and loads whatever .env it finds.
_STAY_LOCAL = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}
# Most providers read variables that begin with their own name. These read others too.
_OTHER_PREFIXES = {
    "vertex": ("GOOGLE_CLOUD_",),
    "gemini": ("GOOGLE_API_KEY",),
    "bedrock": ("AWS_",),
    "sagemaker": ("AWS_",),
    "huggingface": ("HF_",),
}
_STOPS = {"length": "output_limit", "content_filter": "refusal"}
_GOOGLE_KEY = "GOOGLE_APPLICATION_CREDENTIALS"
# litellm reports a missing credential as a server error.
_NO_CREDENTIAL = re.compile(r"missing [\w ]*(credentials|api.key)|credentials were not found|locate credentials", re.I)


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
    return litellm


@dataclass(frozen=True)
class ChatReply:
    text: str
    reasoning: str
    stopped_by: str  # a failure reason; empty if the model finished
    input_tokens: int
    output_tokens: int
    cost_usd: float | None


@dataclass(frozen=True)
class LitellmRoute:
    model: str
    credentials: Credentials
    api_base: str | None = None
    assumed_window: int = 32_000

    def warm_up(self) -> None:
        load_litellm()

    async def complete(self, system: str, prompt: str, schema: dict[str, Any], attempt: str) -> Completion:
        strict = _strict(schema, schema.get("$defs", {}))
        # The schema is in the prompt too, for models that have no structured output.
        system = (
            f"{system}\n\nReply with one JSON object that fits this schema, and nothing else:\n{json.dumps(strict)}"
        )
        form = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": strict}}
        answer = await self.chat(system, prompt, response_format=form, timeout=CALL_TIMEOUT_S)
        if answer.stopped_by:
            raise ModelError(self.model, answer.stopped_by, cost_usd=answer.cost_usd)
        return Completion(answer.text, answer.cost_usd)

    async def chat(self, system: str, prompt: str, **options: object) -> ChatReply:
        """`options` are litellm's. Raises ModelError when no reply comes."""
        litellm = load_litellm()
        os.environ.update(self.credentials.env)  # litellm reads each provider's settings from here
        opening = [{"role": "system", "content": system}] if system else []
        try:
            response = await litellm.acompletion(
                model=self.model,
                messages=[*opening, {"role": "user", "content": prompt}],
                max_retries=0,
                drop_params=True,
                **self._options() | options,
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
        )

    def _options(self) -> dict[str, object]:
        credentials, known = self.credentials, listing(self.model)
        options: dict[str, object] = {"api_base": self.api_base}
        if known and known.output_limit and known.output_limit > MAX_OUTPUT_TOKENS:
            options["max_tokens"] = MAX_OUTPUT_TOKENS
        if self.api_base and credentials.provider == "openai" and "OPENAI_API_KEY" not in credentials.env:
            options["api_key"] = "none"  # a local server needs no key, but the client insists on one
        if _GOOGLE_KEY in credentials.files:
            options["vertex_credentials"] = credentials.files[_GOOGLE_KEY].decode()
        return options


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
    litellm, message = load_litellm(), str(error).partition("\nTraceback")[0]
    if isinstance(error, litellm.ContextWindowExceededError):
        reason = "context_overflow"
    elif isinstance(error, litellm.ContentPolicyViolationError):
        reason = "refusal"
    elif isinstance(error, litellm.Timeout):
        reason = "api_timeout"
    elif "LLM Provider NOT provided" in message:
        reason, message = "unknown_model", "litellm knows no such provider"
    elif _NO_CREDENTIAL.search(message):
        reason = "authentication"
    elif "credit balance is too low" in message or "exceeded your current quota" in message:
        reason = "billing"
    else:
        reason = http_reason(getattr(error, "status_code", None))
    retry_after = (getattr(error, "litellm_response_headers", None) or {}).get("retry-after", "")
    return ModelError(model, reason, message, retry_after_s=float(retry_after) if retry_after.isdecimal() else 0.0)
