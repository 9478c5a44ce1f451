import json

import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from otel_bridge.adapters.otel import RedactingLogExporter, RedactingSpanExporter
from tests.support import corpus
from tests.support.evidence import finding_ids, story
from tests.support.sdk import InMemoryLogExporter, conversation, encode_logs, log_export
from tests.support.telemetry import fake_github_token, fake_password


class BackEnd:
    """Gets a provider's telemetry in batches: through the wrappers, or with `wrapped=False` as it is."""

    def __init__(self, sdk, *, wrapped=True, **options):
        self._sdk, self._spans, self._logs = sdk, InMemorySpanExporter(), InMemoryLogExporter()
        spans = RedactingSpanExporter(self._spans, **options) if wrapped else self._spans
        logs = RedactingLogExporter(self._logs, **options) if wrapped else self._logs
        sdk.spans.add_span_processor(BatchSpanProcessor(spans, schedule_delay_millis=600_000))
        sdk.logs.add_log_record_processor(log_export.BatchLogRecordProcessor(logs, schedule_delay_millis=600_000))

    @property
    def spans(self):
        self._sdk.spans.force_flush()
        return self._spans.get_finished_spans()

    @property
    def wire(self):
        self._sdk.logs.force_flush()
        logs = self._logs.get_finished_logs()
        return encode_spans(self.spans).SerializeToString() + encode_logs(logs).SerializeToString()


@pytest.fixture(autouse=True)
def _shut_down(sdk):
    yield
    sdk.spans.shutdown()
    sdk.logs.shutdown()


def _markers(value):
    if isinstance(value, dict):
        return [value["marker"]] if value.get("marker") else _markers(list(value.values()))
    return [marker for item in value for marker in _markers(item)] if isinstance(value, list) else []


@pytest.mark.parametrize("name", corpus.CAPTURES)
def test_no_capture_gets_a_secret_through_and_without_content_none_gets_a_word_through(sdk, name):
    capture = corpus.load(name)
    redacted, contentless = BackEnd(sdk), BackEnd(sdk, content=False)
    sdk.replay(capture.exports)
    wire, bare = redacted.wire, contentless.wire
    markers = [marker.encode() for marker in _markers(capture.scenario) if marker.encode() in capture.telemetry]

    assert not any(secret.encode() in wire + bare for secret in capture.secrets)
    assert all(marker in wire for marker in markers)
    assert not any(marker in bare for marker in markers)
    assert len(contentless.spans) == len(redacted.spans) > 0


def test_secrets_go_from_every_place_and_other_exporters_keep_the_original(sdk):
    token, password = fake_github_token(), fake_password()
    provider = TracerProvider(resource=Resource({"process.command_line": f"agent {token}"}), shutdown_on_exit=False)
    safe, raw = InMemorySpanExporter(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(RedactingSpanExporter(safe)))
    provider.add_span_processor(SimpleSpanProcessor(raw))
    tracer = provider.get_tracer("test", attributes={"key": token})
    link = trace.Link(trace.SpanContext(1, 2, True), {"why": token})
    attributes = {
        "http.request.header.authorization": [f"Basic {fake_password()}=="],
        "db.password": password,
        token: "as a key",
        "escaped": json.dumps({"text": token}).replace("ghp_", "\\u0067hp_"),
        "twice": f'{{"a": "{token}", "a": 1}}',
    }
    with pytest.raises(RuntimeError), tracer.start_as_current_span(f"use {token}", None, links=[link]) as span:
        span.set_attributes(attributes)
        raise RuntimeError(f"{token} and {password} were refused")

    wire = encode_spans(safe.get_finished_spans()).SerializeToString().decode(errors="replace")
    assert token[4:] not in wire and password not in wire
    assert attributes["http.request.header.authorization"][0] not in wire
    assert "were refused" in safe.get_finished_spans()[0].status.description
    assert raw.get_finished_spans()[0].attributes["db.password"] == password


def test_secrets_go_from_log_bodies_of_any_shape(sdk):
    token, back_end = fake_github_token(), BackEnd(sdk)
    for body in (f"key {token}", {"content": [{"text": token}]}, f"bytes {token}".encode()):
        sdk.log("gen_ai.user.message", body, {"also": token})
    assert back_end.wire.count(b"[redacted:") == 6 and token.encode() not in back_end.wire


def test_a_password_learned_in_one_batch_is_masked_in_the_traces_later_ones(sdk):
    password, back_end = fake_password(), BackEnd(sdk)
    with sdk.agent():
        sdk.tool("read", "call-1", {}, f"postgres://app:{password}@db/app")
        assert len(back_end.spans) == 1
        sdk.tool("send", "call-2", {"note": f"it is {password}"}, "sent")
    assert password.encode() not in back_end.wire


def test_telemetry_without_secrets_goes_out_unchanged(sdk):
    wrapped, raw = BackEnd(sdk), BackEnd(sdk, wrapped=False)
    sdk.converse("Where?")
    with sdk.tracer.start_as_current_span("more", attributes={"list": [1, 2], "flag": True, "share": 0.5}) as span:
        span.add_event("step", {"json": '{ "a" : 1.10 }'})
        span.add_link(trace.SpanContext(1, 2, True), {"why": "retry"})
        sdk.log("note", {"rows": [1, 2], "raw": b"\xff"}, {"n": 1})
    assert wrapped.wire == raw.wire


def test_what_the_sdk_dropped_is_still_counted():
    limits = SpanLimits(max_span_attributes=1, max_events=1, max_links=0)
    provider, exporter = TracerProvider(span_limits=limits, shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(RedactingSpanExporter(exporter)))
    with provider.get_tracer("test").start_as_current_span("span", attributes={"a": 1, "b": 2}) as span:
        for name in "abc":
            span.add_event(name)
    (span,) = exporter.get_finished_spans()
    assert (span.dropped_attributes, span.dropped_events) == (1, 2)


def test_without_content_only_known_names_and_counts_stay(sdk):
    back_end = BackEnd(sdk, content=False, keep_attributes=["tenant"])
    kept = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m-1", "gen_ai.usage.input_tokens": 7}
    unknown = {"acme.said": "private", "amount": 5000, "gen_ai.usage.raw": "private", "url.full": "http://x/private"}
    sdk.tracer.start_span("chat m-1", attributes=kept | unknown | {"tenant": "blue"}).end()
    with pytest.raises(ValueError), sdk.tracer.start_as_current_span("Write to my private doctor"):
        sdk.log("acme.turn", "private", {"text": "private"})
        raise ValueError("private")

    chat, task = back_end.spans
    assert (chat.name, dict(chat.attributes)) == ("chat m-1", kept | {"tenant": "blue"})
    assert not task.status.is_ok and task.events[0].attributes["exception.type"] == "ValueError"
    assert b"private" not in back_end.wire and b"acme.turn" in back_end.wire


def test_a_real_otlp_exporter_works_inside_the_wrapper(sdk, bridge):
    exporter = OTLPSpanExporter(f"{bridge.otlp_http_url}/v1/traces", headers={"X-AIBeat-Run-ID": "run-wrapped"})
    sdk.spans.add_span_processor(BatchSpanProcessor(RedactingSpanExporter(exporter)))
    sdk.converse("Where?")
    assert sdk.spans.force_flush()
    assert story(bridge.evidence("run-wrapped")) == conversation("Where?")


def test_the_report_names_exactly_the_exporters_that_get_raw_content(sdk):
    def report():
        with sdk.processor.capture() as run:
            sdk.converse("Where?")
            sdk.log("", "a line")
        return run.report()

    BackEnd(sdk)
    assert finding_ids(report()) == []
    BackEnd(sdk, wrapped=False)
    (finding,) = report()["findings"]
    assert finding["id"] == "unredacted_exporter"
    assert "InMemorySpanExporter" in finding["message"] and InMemoryLogExporter.__name__ in finding["message"]
