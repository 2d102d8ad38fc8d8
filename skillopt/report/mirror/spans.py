"""One trial's trace as MLflow spans."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

from mlflow.entities import Span
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext, Status, StatusCode

from skillopt.core.judgment import Judgment
from skillopt.core.text import shorten
from skillopt.core.trace import TraceStep, is_told, to_steps
from skillopt.core.trials import TrialResult

LONGEST_TEXT = 20_000
_ROOT = 1
_SPAN_TYPES = {"request": "LLM", "tool": "TOOL", "check": "EVALUATOR"}


def trial_spans(
    trace_id: str, name: str, trial: TrialResult, judgment: Judgment | None, tags: Mapping[str, str]
) -> list[Span]:
    """The same spans, ids included, every time: MLflow overwrites a span that it is sent again."""
    steps = to_steps(trial.trace)
    start = min((step.start_ns for step in steps if step.start_ns), default=int(trial.record.started_at * 1e9))
    end = max((step.end_ns for step in steps if step.end_ns), default=start + int(trial.record.duration_s * 1e9))
    root = {
        "mlflow.spanType": "AGENT",
        "mlflow.spanInputs": _inputs(steps),
        "mlflow.spanOutputs": _cut("\n".join(step.output for step in steps if step.kind == "answer")),
        **{f"mlflow.traceTag.{key}": value for key, value in {**tags, "mlflow.traceName": name}.items()},
    }
    spans = [_span(trace_id, _ROOT, None, name, (start, end), trial.record.status != "completed", root)]

    shown, said = _fold_into_requests(steps)
    numbers = {step.span_id: number for number, step in enumerate(shown, _ROOT + 1) if step.span_id}
    clock = start
    for number, step in enumerate(shown, _ROOT + 1):
        # A step that only the stream saw has no time: it goes just after the one before it.
        begun = step.start_ns or min(clock + 1000, end)
        ended = step.end_ns or begun
        clock = max(clock, ended)
        parent = numbers.get(step.parent_span_id or "", _ROOT)
        label = step.name if step.kind in ("tool", "request") else f"{step.kind} {step.name}".strip()
        attributes = _attributes(step, said[step.request_id])
        spans.append(_span(trace_id, number, parent, label or step.kind, (begun, ended), step.is_error, attributes))
    if judgment:
        verdict = {"mlflow.spanType": "EVALUATOR", "mlflow.spanOutputs": judgment.model_dump(exclude_defaults=True)}
        spans.append(_span(trace_id, len(spans) + 1, _ROOT, "judgment", (end, end), False, verdict))
    return spans


def _inputs(steps: Sequence[TraceStep]) -> dict[str, object]:
    """The prompt and, if there was a conversation, all of it that came before the final answer."""
    prompt = _cut("\n".join(step.input for step in steps if step.kind == "prompt"))
    if not any(step.kind in ("history", "user") for step in steps):
        return {"prompt": prompt}
    messages = []
    for step in steps:
        role = {"history": step.name, "prompt": "user", "user": "user", "text": "assistant"}.get(step.kind)
        if role and (step.kind != "text" or is_told(step)):
            messages.append({"role": role, "content": _cut(step.input or step.output)})
    return {"prompt": prompt, "messages": messages}


def _fold_into_requests(steps: Sequence[TraceStep]) -> tuple[list[TraceStep], dict[str | None, list[TraceStep]]]:
    """The steps that get a span, and what the model said in each request."""
    requests = {step.request_id for step in steps if step.kind == "request" and step.request_id}
    shown: list[TraceStep] = []
    said: dict[str | None, list[TraceStep]] = defaultdict(list)
    latest = None
    for step in steps:
        latest = step.request_id if step.kind == "request" else latest
        request = latest if step.kind == "answer" else step.request_id
        in_request = step.kind in ("thinking", "text", "answer", "tool") and request in requests
        if in_request:
            said[request].append(step)
        if step.kind == "tool" or not (in_request or step.kind in ("prompt", "answer", "picture")):
            shown.append(step)
    return shown, said


def _attributes(step: TraceStep, said: Sequence[TraceStep]) -> dict[str, object]:
    attributes: dict[str, object] = {"mlflow.spanType": _SPAN_TYPES.get(step.kind, "UNKNOWN")}
    if step.kind != "request":
        texts = {"mlflow.spanInputs": step.input, "mlflow.spanOutputs": step.output}
        return attributes | {key: _cut(text) for key, text in texts.items() if text}
    read = step.input_tokens + step.cache_read_tokens + step.cache_creation_tokens
    attributes["mlflow.chat.tokenUsage"] = {
        "input_tokens": read,
        "output_tokens": step.output_tokens,
        "total_tokens": read + step.output_tokens,
        "cache_read_input_tokens": step.cache_read_tokens,
        "cache_creation_input_tokens": step.cache_creation_tokens,
    }
    if said:
        lines = [f"{part.name}({part.input})" if part.kind == "tool" else part.output for part in said]
        attributes["mlflow.spanOutputs"] = _cut("\n\n".join(lines))
    if step.cost_usd is not None:  # given a model and no cost, MLflow would load price lists to work one out
        attributes |= {"mlflow.llm.model": step.name, "mlflow.llm.cost": {"total_cost": step.cost_usd}}
    return attributes


def _cut(text: str) -> str:
    return shorten(text, LONGEST_TEXT)


def _span(
    trace_id: str,
    number: int,
    parent: int | None,
    name: str,
    times: tuple[int, int],
    failed: bool,
    attributes: Mapping[str, object],
) -> Span:
    attributes = {**attributes, "mlflow.traceRequestId": f"tr-{trace_id}"}
    return Span(
        ReadableSpan(
            name=name[:250],
            context=SpanContext(int(trace_id, 16), number, is_remote=False),
            parent=SpanContext(int(trace_id, 16), parent, is_remote=False) if parent else None,
            resource=Resource.get_empty(),
            attributes={key: json.dumps(value, ensure_ascii=False) for key, value in attributes.items()},
            status=Status(StatusCode.ERROR if failed else StatusCode.OK),
            start_time=times[0],
            end_time=times[1],
        )
    )
