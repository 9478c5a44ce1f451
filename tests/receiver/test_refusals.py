import gzip

import grpc
import pytest

from otel_bridge.otlp.protos import GRPC_SERVICES
from tests.support.evidence import finding_ids
from tests.support.server import wait_for
from tests.support.telemetry import Trace, as_json, fake_github_token, traces_body

NAMED = traces_body(Trace().spans, {"service.name": "agent", "aibeat.run_id": "run-1", "aibeat.case_id": "case-1"})


def listed(bridge, *keys):
    return [tuple(entry[key] for key in keys) for entry in bridge.get("/v1/refusals").json()["refusals"]]


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (NAMED, {}),
        (gzip.compress(NAMED), {"Content-Encoding": "gzip"}),
        (as_json("traces", NAMED), {}),
        (b"", {"X-AIBeat-Run-ID": "run-1", "X-AIBeat-Case-ID": "case-1"}),
    ],
    ids=["resource", "compressed", "json", "headers"],
)
def test_a_refusal_names_what_arrived_and_shows_in_its_runs_report(bridge, body, headers):
    bridge.export("traces/v1/traces", body, headers={"Content-Type": "application/protobuf", **headers})
    assert listed(bridge, "reason", "run_id", "path", "content_type") == [
        ("wrong_path", "run-1", "/v1/traces/v1/traces", "application/protobuf")
    ]
    assert "refused_records" in finding_ids(bridge.report("run-1"))
    assert bridge.evidence("run-1")["case_id"] == "case-1"


def test_what_loses_no_evidence_or_may_not_write_is_listed_and_in_no_report(bridge):
    bridge.export("metrics", NAMED, headers={"Content-Encoding": "br"})
    bridge.export("traces", NAMED, headers={"Host": "rebound.example"})
    bridge.export("traces", NAMED, headers={"Origin": "https://page.example", "Content-Type": "text/plain"})
    assert len(listed(bridge, "reason")) == 3 and bridge.get("/v1/runs").json()["runs"] == []


def test_text_in_a_span_names_no_run(bridge):
    trace = Trace()
    trace.tool(1, "read", "c1", {}, "\n\raibeat.run_id\x12\x07\n\x05run-1")
    bridge.export("traces", traces_body(trace.spans)[:-1])
    assert listed(bridge, "reason", "run_id") == [("undecodable", None)]


def test_repeats_are_counted_and_push_nothing_out(bridge):
    bridge.export("traces", b"\xff")
    for number in range(30):
        bridge.export(f"path-{number}", b"")
        bridge.export("spans", b"")
    entries = listed(bridge, "path", "count")
    assert (entries[0], entries[-1], len(entries)) == (("/v1/spans", 30), ("/v1/traces", 1), 21)


def test_a_secret_in_a_path_is_masked(bridge):
    bridge.export(secret := fake_github_token(), b"")
    [(path,)] = listed(bridge, "path")
    assert path.startswith("/v1/[redacted:") and secret not in path


def test_otlp_sent_to_the_api_port_is_told_so_and_listed(bridge):
    headers = {"Content-Type": "application/x-protobuf"}
    reply = bridge.http.post(f"{bridge.api_url}/v1/traces", content=NAMED, headers=headers)
    assert reply.status_code == 421 and b"this is the API port" in reply.content
    assert listed(bridge, "reason", "protocol", "run_id") == [("wrong_port", "http", "run-1")]


@pytest.mark.parametrize(("url", "name"), [("otlp_http_url", "OTLP/HTTP"), ("api_url", "API")])
def test_grpc_sent_to_an_http_port_is_listed(bridge, url, name):
    address = getattr(bridge, url).removeprefix("http://")
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel, pytest.raises(grpc.RpcError):
        channel.unary_unary(f"/{GRPC_SERVICES['traces']}/Export")(NAMED, timeout=60)
    [(reason, protocol, message)] = wait_for(lambda: listed(bridge, "reason", "protocol", "message"))
    assert (reason, protocol) == ("wrong_port", "grpc") and f"this is the {name} port" in message
