"""One OpenTelemetry trace per trial, whose id is the trial's: driver > trial > the CLI's spans, and driver > judge.

Nothing is sent, and the SDK is not imported, unless the user has named a collector by the standard variables.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def collector_url() -> str | None:
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true" or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return None
    base = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    return os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or (f"{base.rstrip('/')}/v1/traces" if base else None)


def traceparent(trial_id: str) -> str:
    return f"00-{trial_id}-{trial_id[-15:]}1-01"


def trial_traceparent(trial_id: str) -> str:
    """On the driver: record that the trial was asked for, and return the parent of all work on it."""
    if url := collector_url():
        from skillopt.trial.collector import collector

        collector(url).root("submit", traceparent(trial_id))
    return traceparent(trial_id)


@contextmanager
def span(name: str, parent: str | None) -> Iterator[str]:
    """Yields the traceparent for work within the span."""
    url = collector_url()
    if url is None or parent is None:
        yield parent or ""
        return
    from skillopt.trial.collector import collector

    with collector(url).span(name, parent) as child:
        yield child


def forward(exports: Sequence["ExportTraceServiceRequest"]) -> None:
    """Pass the CLI's spans on. They hold names, timing and counts, but no text of the conversation."""
    if url := collector_url():
        from skillopt.trial.collector import collector

        for export in exports:
            collector(url).send(export)
