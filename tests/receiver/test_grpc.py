import json
import logging
import ssl
import subprocess
from contextlib import closing

import grpc
import httpx
import pytest
from google.rpc.error_details_pb2 import RetryInfo
from opentelemetry.exporter.otlp.proto.grpc import metric_exporter as grpc_metrics
from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as grpc_traces
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http import trace_exporter as http_traces
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from otel_bridge.otlp.protos import GRPC_SERVICES
from otel_bridge.store import StoreUnavailableError
from tests.support.evidence import events_of, story
from tests.support.server import running_bridge, wait_for
from tests.support.telemetry import Trace, assistant, traces_body, user


def export(bridge, body, signal="traces", metadata=(), credentials=None):
    address = bridge.otlp_grpc_url.partition("//")[2]
    options = [("grpc.enable_http_proxy", 0)]
    channel = (
        grpc.secure_channel(address, credentials, options) if credentials else grpc.insecure_channel(address, options)
    )
    with channel:
        return channel.unary_unary(f"/{GRPC_SERVICES[signal]}/Export")(body, metadata=metadata, timeout=60)


def refusal(*arguments, **options):
    with pytest.raises(grpc.RpcError) as raised:
        export(*arguments, **options)
    return raised.value


def test_the_sdks_own_exporters_give_equal_documents(bridge, caplog):
    provider = TracerProvider()
    for exporter in [
        grpc_traces.OTLPSpanExporter(
            bridge.otlp_grpc_url, headers={"x-aibeat-run-id": "run-grpc"}, compression=grpc.Compression.Gzip
        ),
        http_traces.OTLPSpanExporter(
            f"{bridge.otlp_http_url}/v1/traces",
            headers={"X-AIBeat-Run-ID": "run-http"},
            compression=Compression.Deflate,
        ),
    ]:
        provider.add_span_processor(SimpleSpanProcessor(exporter))
    content = {"gen_ai.input.messages": json.dumps([user("q")]), "gen_ai.output.messages": json.dumps([assistant("a")])}
    provider.get_tracer("t").start_span("chat", attributes={"gen_ai.operation.name": "chat", **content}).end()
    provider.shutdown()
    meters = MeterProvider([PeriodicExportingMetricReader(grpc_metrics.OTLPMetricExporter(bridge.otlp_grpc_url))])
    meters.get_meter("m").create_counter("c").add(1)
    meters.shutdown()
    by_grpc, by_http = (
        bridge.get(f"/v1/evidence/run-{way}").text.replace(f"run-{way}", "run-") for way in ("grpc", "http")
    )
    assert by_grpc == by_http and story(json.loads(by_grpc)) == ["user: q", "assistant: a"]
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_logs_and_a_batch_over_grpcs_usual_limit_are_stored(bridge):
    trace = Trace("run-1")
    trace.tool(1, "read", "c1", {}, "x" * (6 << 20))
    trace.log(trace.chat(2), "gen_ai.user.message", {"content": "q"})
    for signal, body in trace.exports():
        export(bridge, body, signal)
    document = bridge.evidence("run-1")
    assert (len(events_of(document, "tool.result")), story(document)[-1]) == (1, "user: q")


def test_a_batch_over_our_limit_is_refused_where_the_operator_sees_it(tmp_path):
    with running_bridge(tmp_path, {"receivers.otlp.max_request_mib": 1}) as bridge:
        assert (
            refusal(bridge, bytes(2 << 20), metadata=[("x-aibeat-run-id", "run-1")]).code()
            is grpc.StatusCode.RESOURCE_EXHAUSTED
        )
        assert wait_for(lambda: bridge.get("/v1/refusals").json()["refusals"])[0]["reason"] == "too_large"
        wait_for(lambda: bridge.get("/v1/runs/run-1/report").is_success)
        assert "over 1 MiB" in bridge.report("run-1")["warning"]


def test_bad_data_and_a_missing_token_have_their_codes(tmp_path):
    with running_bridge(tmp_path, {"receivers.otlp.ingest_token": "i" * 20}) as bridge:
        token = [("authorization", "Bearer " + "i" * 20)]
        assert refusal(bridge, b"").code() is grpc.StatusCode.UNAUTHENTICATED
        assert refusal(bridge, b"\xff", metadata=token).code() is grpc.StatusCode.INVALID_ARGUMENT
        assert export(bridge, b"", metadata=token) == b""


def test_a_passing_fault_asks_for_a_retry_in_a_second(bridge, monkeypatch):
    def fail(*arguments):
        raise StoreUnavailableError("the store is busy")

    monkeypatch.setattr(bridge.bridge.store, "write", fail)
    error = refusal(bridge, traces_body(Trace().spans))
    trailers = dict(error.trailing_metadata())
    assert error.code() is grpc.StatusCode.UNAVAILABLE and "grpc-status-details-bin" in trailers
    assert RetryInfo.FromString(trailers["google.rpc.retryinfo-bin"]).retry_delay.seconds == 1


def test_every_listener_can_use_tls(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    listeners = ("receivers.otlp.protocols.grpc", "receivers.otlp.protocols.http", "exporters.evidence.api")
    with (
        running_bridge(tmp_path, {f"{name}.tls": {"cert_file": cert, "key_file": key} for name in listeners}) as bridge,
        closing(httpx.Client(verify=ssl.create_default_context(cafile=cert), trust_env=False)) as bridge.http,
    ):
        export(bridge, traces_body(Trace("run-a").spans), credentials=grpc.ssl_channel_credentials(cert.read_bytes()))
        bridge.send(Trace("run-b").exports())
        assert bridge.api_url.startswith("https:") and len(bridge.get("/v1/runs").json()["runs"]) == 2
