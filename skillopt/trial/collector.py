"""Sending spans to the user's own OTLP/HTTP collector. A collector that is down costs a run nothing but its spans."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from http.client import HTTPException
from queue import Full, Queue
from urllib.request import Request, urlopen

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.re import parse_env_headers

_TIMEOUT_S = 5
_WAITING_EXPORTS = 1000
_PROPAGATOR = TraceContextTextMapPropagator()


class _RootIds(RandomIdGenerator, threading.local):
    """Gives a root span the ids of a traceparent that every process can work out for itself."""

    trace_id = 0
    span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        chosen, self.span_id = self.span_id, 0
        return chosen or super().generate_span_id()


class Collector(SpanExporter):
    def __init__(self, url: str) -> None:
        self._url = url
        headers = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_HEADERS") or os.environ.get("OTEL_EXPORTER_OTLP_HEADERS")
        self._headers = {**parse_env_headers(headers or "", liberal=True), "content-type": "application/x-protobuf"}
        self._waiting: Queue[bytes] = Queue(_WAITING_EXPORTS)
        self._ids = _RootIds()
        resource = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME", "skillopt")})
        provider = TracerProvider(ALWAYS_ON, resource, id_generator=self._ids)
        provider.add_span_processor(SimpleSpanProcessor(self))
        self._tracer = provider.get_tracer("skillopt")
        threading.Thread(target=self._post_all, name="otlp-export", daemon=True).start()

    def root(self, name: str, traceparent: str) -> None:
        self._ids.trace_id, self._ids.span_id = (int(part, 16) for part in traceparent.split("-")[1:3])
        self._tracer.start_span(f"skillopt.{name}", _PROPAGATOR.extract({})).end()

    @contextmanager
    def span(self, name: str, parent: str) -> Iterator[str]:
        with self._tracer.start_span(f"skillopt.{name}", _PROPAGATOR.extract({"traceparent": parent})) as span:
            carrier: dict[str, str] = {}
            _PROPAGATOR.inject(carrier, set_span_in_context(span))
            yield carrier["traceparent"]

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        for span in spans:
            self.send(_encode(span))
        return SpanExportResult.SUCCESS

    def send(self, export: ExportTraceServiceRequest) -> None:
        with suppress(Full):
            self._waiting.put_nowait(export.SerializeToString())

    def _post_all(self) -> None:
        while True:
            body = self._waiting.get()
            with suppress(OSError, ValueError, HTTPException):
                urlopen(Request(self._url, body, self._headers), timeout=_TIMEOUT_S).close()


@cache
def collector(url: str) -> Collector:
    return Collector(url)


def _encode(span: ReadableSpan) -> ExportTraceServiceRequest:
    export = ExportTraceServiceRequest()
    group = export.resource_spans.add()
    for key, value in span.resource.attributes.items():
        group.resource.attributes.add(key=key).value.string_value = str(value)
    encoded = group.scope_spans.add().spans.add(
        name=span.name,
        trace_id=span.context.trace_id.to_bytes(16),
        span_id=span.context.span_id.to_bytes(8),
        parent_span_id=span.parent.span_id.to_bytes(8) if span.parent else b"",
        start_time_unix_nano=span.start_time,
        end_time_unix_nano=span.end_time,
    )
    if not span.status.is_ok:
        encoded.status.code = encoded.status.STATUS_CODE_ERROR
    return export
