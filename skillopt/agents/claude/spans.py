"""Joining the CLI's spans, which have timing, nesting and cost, to the stream's steps, which have the text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from skillopt.core.trace import TraceStep

_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")


@dataclass(frozen=True)
class Span:
    name: str
    span_id: str
    parent_span_id: str | None
    start_ns: int
    end_ns: int
    attributes: dict[str, Any]


def session_spans(exports: Iterable[ExportTraceServiceRequest], session_id: str) -> list[Span]:
    spans = {}  # by id: an export may be repeated
    for export in exports:
        for span in (span for group in export.resource_spans for scope in group.scope_spans for span in scope.spans):
            values = ((pair.key, pair.value, pair.value.WhichOneof("value")) for pair in span.attributes)
            attributes = {key: getattr(value, kind) for key, value, kind in values if kind}
            if attributes.get("session.id") == session_id:
                spans[span.span_id] = Span(
                    span.name.removeprefix("claude_code."),
                    span.span_id.hex(),
                    span.parent_span_id.hex() or None,
                    span.start_time_unix_nano,
                    span.end_time_unix_nano,
                    attributes,
                )
    return sorted(spans.values(), key=lambda span: span.start_ns)


def join(steps: Sequence[TraceStep], spans: Sequence[Span]) -> tuple[list[TraceStep], bool]:
    """The steps with their spans' fields, and whether the prompt and every request have found their span."""
    roots = [span for span in spans if span.name == "interaction"]
    tools = {span.attributes.get("tool_use_id"): span for span in spans if span.name == "tool"}
    replies = [span for span in spans if span.name == "llm_request" and span.attributes.get("success", True)]
    requests = {span.attributes.get("request_id"): span for span in replies}
    unnamed = iter([span for span in replies if not span.attributes.get("request_id")])  # a gateway may send no ids
    # A subagent's spans hang from the execution of the call that started it, which is no step of its own.
    lifted = {span.span_id: span.parent_span_id for span in spans if span.name == "tool.execution"}
    # Each turn of a conversation has a root of its own. The trace has one for all.
    lifted |= {later.span_id: roots[0].span_id for later in roots[1:]}
    joined, complete = [], True
    for step in steps:
        span = None
        if step.kind == "prompt":
            span = replace(roots[0], end_ns=roots[-1].end_ns) if roots else None
        elif step.kind == "request":
            span = requests.get(step.request_id) if step.request_id else next(unnamed, None)
        elif step.kind == "tool":
            span = tools.get(step.tool_use_id)  # a call that the CLI rejects outright has none
        complete &= span is not None or step.kind not in ("prompt", "request")
        joined.append(_with_span(step, span, lifted) if span else step)
    # The stream has no event for a compaction, or for a subagent's reply in words alone.
    matched = {step.span_id for step in joined}
    for span in replies:
        if complete and span.span_id not in matched:
            later = (place for place, step in enumerate(joined) if place and (step.start_ns or 0) > span.start_ns)
            place = next(later, len(joined) - (joined[-1].kind == "answer"))
            joined.insert(place, _with_span(TraceStep("request", span.attributes.get("model", "")), span, lifted))
    return joined, complete


def _with_span(step: TraceStep, span: Span, lifted: dict[str, str | None]) -> TraceStep:
    parent = lifted.get(span.parent_span_id or "", span.parent_span_id)
    step = replace(step, span_id=span.span_id, parent_span_id=parent, start_ns=span.start_ns, end_ns=span.end_ns)
    if step.kind != "request":
        return step
    counts: dict[str, Any] = {name: int(span.attributes.get(name, 0)) for name in _TOKENS}
    cost = span.attributes.get("cost_usd")
    return replace(step, **counts, cost_usd=None if cost is None else float(cost))
