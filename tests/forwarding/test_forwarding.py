"""The back end is a real OTLP server, of grpcio's or the standard library's, that keeps what it gets."""

import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from otel_bridge.otlp.protos import GRPC_SERVICES
from tests.support.disk import everything_stored
from tests.support.evidence import story
from tests.support.server import running_bridge, wait_for
from tests.support.telemetry import Trace, as_json, fake_github_token, fake_password, key_values, logs_body, traces_body


class BackEnd:
    def __init__(self):
        self.bodies, self.keys, self.is_down, self.attempts = {"traces": b"", "logs": b""}, set(), False, 0

    def take(self, signal, body, key):
        """The HTTP status."""
        self.attempts += 1
        if self.is_down or b"poison" in body:
            return 503 if self.is_down else 400
        self.bodies[signal] += body
        self.keys.add(key)
        return 200

    def spans(self):
        request = ExportTraceServiceRequest.FromString(self.bodies["traces"])
        return [span for resource in request.resource_spans for scope in resource.scope_spans for span in scope.spans]


@contextmanager
def over_http(back_end):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(back_end.take(self.path.removeprefix("/v1/"), body, self.headers["api-key"]))
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def over_grpc(back_end):
    def handler(signal):
        def export(body, context):
            status = back_end.take(signal, body, dict(context.invocation_metadata()).get("api-key"))
            if status != 200:
                context.abort(grpc.StatusCode.UNAVAILABLE if status == 503 else grpc.StatusCode.INVALID_ARGUMENT, "no")
            return b""

        return {"Export": grpc.unary_unary_rpc_method_handler(export)}

    handlers = [
        grpc.method_handlers_generic_handler(service, handler(signal)) for signal, service in GRPC_SERVICES.items()
    ]
    server = grpc.server(ThreadPoolExecutor(2), handlers)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield port
    finally:
        server.stop(0).wait()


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


def test_what_the_back_end_will_never_take_holds_up_nothing_else(tmp_path, back_end):
    traces = [Trace() for _ in range(4)]
    traces[1].root.name = "poison"
    with running_bridge(tmp_path, back_end.settings) as bridge:
        bridge.send([("traces", traces_body([span for trace in traces for span in trace.spans]))])
        wait_for(lambda: 'forwarded_parts_total{outcome="taken"} 3.0' in bridge.get("/metrics").text)
        assert 'forwarded_parts_total{outcome="refused"} 1.0' in bridge.get("/metrics").text
    assert len(back_end.spans()) == 3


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


def test_sealed_documents_are_written_to_files_and_again_once_masked(tmp_path):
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
