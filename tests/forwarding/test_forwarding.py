import json
import random
import time
from email.utils import formatdate

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from otel_bridge.config.settings import OtlpExporter
from otel_bridge.forwarding.senders import HttpSender
from otel_bridge.otlp import Export, decode
from otel_bridge.receiver.ingest import Ingest
from otel_bridge.store.tidying import Tidier
from tests.forwarding.back_ends import BackEnd, over_grpc, over_http
from tests.support.disk import everything_stored
from tests.support.evidence import story
from tests.support.server import running_bridge, wait_for
from tests.support.telemetry import Trace, as_json, fake_github_token, fake_password, key_values, logs_body, traces_body


@pytest.fixture(params=["grpc", "http/protobuf"])
def back_end(request):
    back_end = BackEnd()
    with (over_grpc if request.param == "grpc" else over_http)(back_end) as port:
        exporter = {
            "endpoint": f"http://127.0.0.1:{port}",
            "protocol": request.param,
            "headers": {"Api-Key": "k"},
            "delay": "1ms",
        }
        back_end.settings = {"exporters.otlp": exporter}
        yield back_end


@pytest.mark.parametrize("is_json", [False, True])
def test_a_secret_is_gone_from_every_carrier_and_all_else_arrives(tmp_path, back_end, is_json):
    secret, trace = fake_github_token(), Trace("run-1")
    link = Span.Link(trace_id=trace.id, span_id=trace.root.span_id, attributes=key_values({"why": secret}))
    events = [("exception", {"exception.message": f"bad {secret}"})]
    span = trace.span(
        f"GET {secret}",
        1,
        2,
        {"n": 7, "list": [secret, "kept"]},
        error=secret,
        events=events,
        links=[link],
        trace_state=f"k={secret}",
    )
    span.attributes.add(key="raw").value.bytes_value = secret.encode()
    trace.log(span, "", {"line": f"plain words {secret}"})
    exports = [("traces", traces_body(trace.spans, {"note": secret})), ("logs", logs_body(trace.logs))]
    with running_bridge(tmp_path, back_end.settings) as bridge:
        bridge.send([(signal, as_json(signal, body), True) for signal, body in exports] if is_json else exports)
        wait_for(lambda: all(back_end.bodies.values()))
    sent = b"".join(back_end.bodies.values())
    assert secret[4:].encode() not in sent and sent.count(b"[redacted:") == 9 and b"plain words" in sent
    forwarded = back_end.spans()[1]
    assert (forwarded.span_id, forwarded.links[0].trace_id, forwarded.attributes[0].value.int_value) == (
        span.span_id,
        trace.id,
        7,
    )
    assert back_end.keys == {"k"}


def test_an_outage_and_a_restart_lose_nothing_stop_no_evidence_and_leak_no_bare_copy(tmp_path, back_end):
    password, trace = fake_password(), Trace("run-1")
    trace.tool(1, "post", "c1", {"body": password}, "ok")
    trace.tool(2, "read", "c2", {}, f"postgres://app:{password}@db.example")
    trace.log(trace.root, "", f"logging in with {password}")
    back_end.is_down = True
    with running_bridge(tmp_path, back_end.settings) as bridge:
        bridge.send([("logs", logs_body(trace.logs)), *(("traces", traces_body([span])) for span in trace.spans)])
        wait_for(lambda: back_end.attempts)
        assert len(story(bridge.evidence("run-1"))) == 4
        assert "otel_bridge_queued_parts 4.0" in bridge.get("/metrics").text
        assert password.encode() not in everything_stored(bridge.bridge.store, tmp_path)
    back_end.is_down = False
    with running_bridge(tmp_path, back_end.settings) as bridge:
        wait_for(lambda: "otel_bridge_queued_parts 0.0" in bridge.get("/metrics").text)
    assert len(back_end.spans()) == 3 and b"logging in with [redacted:" in back_end.bodies["logs"]
    assert password.encode() not in b"".join(back_end.bodies.values())


def figure(bridge, name):
    lines = bridge.get("/metrics").text.splitlines()
    return next((float(line.split()[1]) for line in lines if line.startswith(f"otel_bridge_{name} ")), 0)


def parts(bridge, outcome):
    return figure(bridge, f'forwarded_parts_total{{outcome="{outcome}"}}')


def four_traces_with_one_poisoned_span():
    traces = [Trace() for _ in range(4)]
    for number, trace in enumerate(traces):
        trace.span("poison" if number == 1 else "sound", 1, 2)
    return "traces", traces_body([span for trace in traces for span in trace.spans])


@pytest.mark.parametrize("status", [400, 500])
def test_a_span_that_the_back_end_refuses_costs_that_span_alone(tmp_path, back_end, status):
    back_end.poison_status = status
    with running_bridge(tmp_path, back_end.settings) as bridge:
        bridge.send([four_traces_with_one_poisoned_span()])
        wait_for(lambda: (parts(bridge, "taken"), parts(bridge, "refused")) == (3, 1))
        assert figure(bridge, "queued_parts") == 0
    assert len(back_end.spans()) == 7


def test_a_span_that_is_always_put_off_is_kept_and_holds_up_no_later_trace(tmp_path, back_end):
    back_end.poison_status, poisoned = 503, Trace()
    poisoned.root.name = "poison"
    with running_bridge(tmp_path, back_end.settings) as bridge:
        bridge.send(poisoned.exports())
        wait_for(lambda: back_end.attempts)
        bridge.send(Trace().exports())
        wait_for(lambda: parts(bridge, "taken") == 1)
        assert figure(bridge, "queued_parts") == 1


def test_a_wrong_credential_is_not_retried_and_is_counted_and_told(tmp_path, back_end, caplog):
    back_end.poison_status = 401
    with running_bridge(tmp_path, back_end.settings) as bridge:
        bridge.send([four_traces_with_one_poisoned_span()], "run-1")
        evidence = bridge.evidence("run-1")
        wait_for(lambda: parts(bridge, "refused") == 4)
        assert bridge.evidence("run-1") == evidence
    assert back_end.attempts == 1
    assert "check the endpoint and headers of exporters.otlp" in caplog.text and "copy is dropped" in caplog.text


@pytest.mark.parametrize(("form", "seconds"), [("120", 120), ("date", 120), ("Sun Nov  6 08:49:37 1994", 0), ("x", 0)])
def test_retry_after_may_be_seconds_or_a_date(form, seconds):
    back_end = BackEnd()
    back_end.is_down, back_end.retry_after = (
        True,
        formatdate(time.time() + 120, usegmt=True) if form == "date" else form,
    )
    with over_http(back_end) as port:
        sender = HttpSender(OtlpExporter(endpoint=f"http://127.0.0.1:{port}"))
        assert sender.send("traces", b"").wait_seconds == pytest.approx(seconds, rel=0.5)
        sender.close()


def test_one_traces_large_part_is_split_to_fit_a_default_server(tmp_path, back_end):
    trace = Trace("run-1")
    for number in range(50):
        trace.span("large", number, number + 1, {"http.body": "word " * 20_000})
    with running_bridge(tmp_path, back_end.settings) as bridge:
        bridge.send(trace.exports())
        wait_for(lambda: figure(bridge, "queued_parts") == 0)
    assert len(back_end.spans()) == 51 and back_end.attempts == 2


def test_the_outbox_outlasts_retention_and_drops_its_oldest_parts_at_its_limit(tmp_path, back_end):
    back_end.is_down, traces = True, [Trace(f"run-{number}") for number in range(3)]
    for trace in traces:
        trace.span("noise", 1, 2, {"http.body": " ".join(map(str, random.choices(range(1000), k=2000)))})
    settings = back_end.settings | {"exporters.evidence.retention.max_age": "100ms"}
    with running_bridge(tmp_path, settings) as bridge:
        bridge.send([trace.exports()[0] for trace in traces])
        wait_for(lambda: figure(bridge, "expired_runs_total") == 3 and back_end.attempts)
        assert figure(bridge, "queued_parts") == 3
        size = figure(bridge, "outbox_bytes")
    with running_bridge(tmp_path, settings | {"exporters.otlp.max_outbox_mib": 0.8 * size / 2**20}) as bridge:
        wait_for(lambda: parts(bridge, "dropped") == 1)
        back_end.is_down = False
        wait_for(lambda: parts(bridge, "taken") == 2)
    assert {span.trace_id for span in back_end.spans()} == {trace.id for trace in traces[1:]}


def test_what_was_accepted_as_json_is_forwarded_whatever_protobuf_makes_of_it(tmp_path, back_end):
    body = json.loads(as_json("traces", traces_body(Trace().spans)))
    spans = body["resourceSpans"][0]["scopeSpans"][0]["spans"]
    spans[0] |= {"attributes": [{"key": "n", "value": {"intValue": str(2**64 - 1)}}], "links": "none", "flags": -1}
    spans[0] |= {"kind": "SPAN_KIND_CLIENT", "droppedLinksCount": "2"}
    spans.append({"traceId": "", "name": "refused"})
    with running_bridge(tmp_path, back_end.settings) as bridge:
        bridge.send([("traces", json.dumps(body), True)])
        [span] = wait_for(back_end.spans)
    assert span.attributes[0].value.string_value == str(2**64 - 1)
    assert (span.kind, span.dropped_links_count) == (Span.SPAN_KIND_CLIENT, 2)


def test_records_made_in_process_are_forwarded_without_the_secrets_that_came_with_them(tmp_path, back_end):
    key, trace = fake_password(), Trace("run-1")
    trace.tool(1, "post", "c1", {"note": key}, "ok", error="failed", events=[("retry", {"n": 1})])
    records = decode(Export(*trace.exports()[0]))
    with running_bridge(tmp_path, back_end.settings) as bridge:
        Ingest(bridge.bridge.config, bridge.bridge.store, bridge.token).take_records(records, [key])
        wait_for(back_end.spans)
    root, call = decode(Export("traces", back_end.bodies["traces"]))
    assert key.encode() not in back_end.bodies["traces"]
    assert (root, call.error, call.events) == (records[0], "failed", records[1].events)


def test_content_can_be_left_out_and_a_signal_kept_back(tmp_path, back_end):
    trace = Trace("run-1")
    trace.log(trace.tool(1, "read", "c1", {"path": "private"}, "private"), "", "line")
    settings = back_end.settings | {"exporters.otlp.content": "none", "service.pipelines.logs.exporters": ["evidence"]}
    with running_bridge(tmp_path, settings) as bridge:
        bridge.send(trace.exports()[::-1])
        wait_for(back_end.spans)
        assert story(bridge.evidence("run-1"))[1] == "result read: private"
    assert b"private" not in back_end.bodies["traces"] and b"execute_tool read" in back_end.bodies["traces"]
    assert not back_end.bodies["logs"]


def test_sealed_documents_are_written_to_files_and_again_once_masked(tmp_path, monkeypatch):
    # The bridge stops before a sweep has begun.
    monkeypatch.setattr(Tidier, "_keep_tidy", lambda tidier: None)
    password, trace, path = fake_password(), Trace("run-1"), tmp_path / "out" / "run-1.json"
    trace.tool(1, "post", "c1", {"body": password}, "ok")
    with running_bridge(tmp_path / "data", {"exporters.file.directory": path.parent}) as bridge:
        bridge.send(trace.exports())
        bridge.bridge.store.seal("run-1")
        wait_for(path.exists)
        assert json.loads(path.read_text()) == bridge.evidence("run-1")
        trace.tool(2, "read", "c2", {}, f"postgres://app:{password}@db.example")
        bridge.send(trace.exports())
    assert password not in path.read_text() and list(path.parent.iterdir()) == [path]
