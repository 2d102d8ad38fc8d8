import uuid
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from skillopt.demo.server import sequence
from skillopt.trial import telemetry
from skillopt.trial.receiver import Receiver
from tests.support.trial import eventually, trial


def test_driver_trial_agent_and_judge_form_one_trace(tmp_path, monkeypatch):
    trial_id = uuid.uuid4().hex
    with closing(Receiver()) as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.begin())
        parent = telemetry.trial_traceparent(trial_id)
        trial(tmp_path, sequence("Bonjour"), "A private prompt", spec={"traceparent": parent})
        with telemetry.span("judge", parent):
            pass
        assert eventually(lambda: "skillopt.judge" in str(collector._exports))
        received = collector.end()
    spans = [span for export in received for span in export.resource_spans[0].scope_spans[0].spans]
    names = {span.span_id: span.name for span in spans}
    assert {span.name: names.get(span.parent_span_id) for span in spans} == {
        "skillopt.submit": None,
        "skillopt.trial": "skillopt.submit",
        "claude_code.interaction": "skillopt.trial",
        "claude_code.llm_request": "claude_code.interaction",
        "skillopt.judge": "skillopt.submit",
    }
    assert {span.trace_id.hex() for span in spans} == {trial_id}
    assert "private prompt" not in str(received)


def test_the_receiver_takes_only_readable_exports_of_the_current_trial():
    with closing(Receiver()) as receiver:
        earlier, current = receiver.begin(), receiver.begin()
        urlopen(f"{current}/v1/traces", b"\n\0").close()
        urlopen(f"{current}/v1/traces", iter([b"\n", b"\0"])).close()  # in chunks
        for endpoint, body, status in ((earlier, b"\n\0", "404"), (current, b"\xff", "400")):
            with pytest.raises(HTTPError, match=status):
                urlopen(f"{endpoint}/v1/traces", body)
        assert [len(export.resource_spans) for export in receiver.end()] == [1, 1]
