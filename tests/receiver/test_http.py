import gzip
import json
import socket
import zlib
from urllib.parse import urlsplit

import pytest
import zstandard
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.support.evidence import finding_ids, story
from tests.support.server import running_bridge, wait_for
from tests.support.telemetry import Trace, as_json, traces_body

STORY = ["call read {}", "result read: fine"]


def one_call(run_id="run-1"):
    trace = Trace(run_id)
    trace.tool(1, "read", "c1", {}, "fine")
    return trace


def status_of(reply, is_json):
    assert reply.headers["content-type"] == ("application/json" if is_json else "application/x-protobuf")
    return reply.json()["message"] if is_json else Status.FromString(reply.content).message


@pytest.mark.parametrize("is_json", [False, True])
def test_good_corrupt_and_unauthorised_exports_are_answered_in_their_own_encoding(tmp_path, is_json):
    body = traces_body(one_call().spans)
    body = as_json("traces", body) if is_json else body
    token = {"Authorization": "Bearer " + "i" * 20}
    with running_bridge(tmp_path, {"receivers.otlp.ingest_token": "i" * 20}) as bridge:
        good = bridge.export("traces", body, is_json, headers=token)
        corrupt = bridge.export("traces", body[:-9], is_json, headers=token, run_id="run-1")
        unauthorised = bridge.export("traces", body, is_json, run_id="run-2")
        assert (good.status_code, good.content) == (200, b"{}" if is_json else b"")
        assert corrupt.status_code == 400 and "not an OTLP" in status_of(corrupt, is_json)
        assert unauthorised.status_code == 401 and "token" in status_of(unauthorised, is_json)
        assert story(bridge.evidence("run-1")) == STORY
        assert finding_ids(bridge.report("run-1")) == ["refused_records"]
        assert bridge.get("/v1/evidence/run-2").status_code == 404
        assert bridge.http.get(f"{bridge.api_url}/v1/evidence/run-1", headers=token).status_code == 401


def test_compressed_bodies_are_read_and_bad_ones_refused(bridge):
    body = traces_body(one_call().spans)
    cases = [
        ("gzip", gzip.compress(body), 200),
        ("GZIP", gzip.compress(body[:50]) + gzip.compress(body[50:]), 200),
        ("deflate", zlib.compress(body), 200),
        ("zlib", zlib.compress(body), 200),
        ("zstd", zstandard.compress(body[:50]) + zstandard.compress(body[50:]), 200),
        ("zstd", zstandard.compress(body)[:-1], 400),
        ("zstd", zstandard.compress(bytes(65 << 20), 1), 413),
        ("gzip", gzip.compress(body)[:-5], 400),
        ("gzip", body, 400),
        ("gzip", gzip.compress(bytes(65 << 20), 1), 413),
        ("br", body, 415),
    ]
    answers = [
        bridge.export("traces", sent, headers={"Content-Encoding": coding}).status_code for coding, sent, _ in cases
    ]
    assert answers == [status for _, _, status in cases]
    assert story(bridge.evidence("run-1")) == STORY
    assert [entry["reason"] for entry in bridge.get("/v1/refusals").json()["refusals"]][:2] == [
        "wrong_type",
        "too_large",
    ]


def test_empty_exports_and_metrics_succeed_and_store_nothing(bridge):
    for signal, body, is_json in [("traces", b"", False), ("logs", b"{}", True), ("metrics", b"\n\x00", False)]:
        assert bridge.export(signal, body, is_json).status_code == 200
    assert bridge.get("/v1/runs").json() == {"runs": [], "next_cursor": None, "unjudged": 0}


def test_wrong_paths_methods_types_and_hosts_are_named(bridge):
    url = bridge.otlp_http_url
    assert bridge.export("spans", b"").status_code == 404
    assert bridge.http.get(f"{url}/v1/traces").status_code == 405
    assert bridge.export("traces", b"", headers={"Content-Type": "text/plain"}).status_code == 415
    assert bridge.export("traces", b"", headers={"Host": "rebound.example"}).status_code == 403
    assert bridge.export("traces", b"", headers={"Host": "localhost:4318"}).status_code == 200


def test_a_span_with_a_bad_id_costs_itself_alone_and_is_counted(bridge):
    trace = one_call()
    trace.tool(2, "lost", "c2").span_id = bytes(8)
    reply = bridge.export("traces", traces_body(trace.spans), run_id="run-1")
    assert ExportTraceServiceResponse.FromString(reply.content).partial_success.rejected_spans == 1
    assert story(bridge.evidence("run-1")) == STORY
    assert bridge.report("run-1")["losses"]["refused_records"] == 1


def test_a_refused_span_is_counted_in_the_run_that_its_trace_names(bridge):
    body = json.loads(as_json("traces", traces_body((trace := one_call()).spans)))
    spans = body["resourceSpans"][0]["scopeSpans"][0]["spans"]
    spans += [
        {"traceId": trace.id.hex(), "spanId": "ab" * 8, "attributes": "none"},
        {**spans[1], "spanId": "cd" * 8, "endTimeUnixNano": -1},
    ]
    reply = bridge.export("traces", json.dumps(body), True)
    assert reply.json()["partialSuccess"]["rejectedSpans"] == "2"
    report = bridge.report("run-1")
    assert (story(bridge.evidence("run-1")), report["losses"]["refused_records"], report["status"]) == (
        STORY,
        2,
        "partial",
    )


@pytest.mark.parametrize(
    ("is_json", "bad"), [(False, b"\xff\xfe\xfd\xfc\xfb\xfa"), (True, b"\\ud83d"), (True, b"\xff")]
)
def test_text_that_is_not_unicode_is_mended_and_reported(bridge, is_json, bad):
    trace = one_call()
    trace.tool(2, "odd", "c2", {}, "a BADBAD z")
    body = traces_body(trace.spans)
    bridge.send([("traces", (as_json("traces", body) if is_json else body).replace(b"BADBAD", bad), is_json)])
    lines = story(bridge.evidence("run-1"))
    assert lines[:2] == STORY and lines[3].replace("\ufffd", "") == "result odd: a  z"
    assert finding_ids(bridge.report("run-1")) == ["invalid_unicode"]


def test_json_may_have_upper_case_ids_numbers_nulls_and_unknown_fields(bridge):
    body = json.loads(as_json("traces", traces_body(one_call().spans)))
    for span in body["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        span.update(
            traceId=span["traceId"].upper(), endTimeUnixNano=int(span["endTimeUnixNano"]), status=None, future=[1]
        )
    bridge.send([("traces", json.dumps(body), True)])
    assert (story(bridge.evidence("run-1")), bridge.report("run-1")["findings"]) == (STORY, [])


def test_json_nested_without_end_is_refused(bridge):
    reply = bridge.export("traces", b'{"resourceSpans":[{"x":' + b"[" * 100_000 + b"]" * 100_000 + b"}]}", True)
    assert reply.status_code == 400 and "nested too deeply" in reply.json()["message"]


def half_sent(bridge, size, sent):
    address = urlsplit(bridge.otlp_http_url)
    connection = socket.create_connection((address.hostname, address.port), timeout=60)
    head = "POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-protobuf\r\n"
    head += f"Content-Length: {size}\r\n\r\n"
    connection.sendall(head.encode() + bytes(sent))
    return connection


def test_a_slow_sender_is_cut_off_while_others_are_served(tmp_path):
    with running_bridge(tmp_path, {"receivers.otlp.read_timeout": "1s"}) as bridge, half_sent(bridge, 100, 1) as slow:
        bridge.send(one_call().exports())
        assert slow.recv(100).startswith(b"HTTP/1.1 408")


def test_a_full_queue_asks_a_large_export_to_retry_and_still_takes_a_small_one(tmp_path):
    limits = {"receivers.otlp.max_request_mib": 1, "receivers.otlp.max_queued_mib": 1}
    with running_bridge(tmp_path, limits) as bridge:
        with half_sent(bridge, 1 << 20, (1 << 20) - 1):
            wait_for(lambda: bridge.bridge.export_service.limits.queued_bytes == (1 << 20) - 1)
            large = "traces", traces_body(one_call().spans * 500)
            reply = bridge.export(*large)
            bridge.send(one_call().exports())
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
        wait_for(lambda: bridge.export(*large).status_code == 200)


@pytest.mark.parametrize("is_json", [False, True])
def test_an_export_of_too_many_records_is_refused(tmp_path, is_json):
    bodies = [traces_body(one_call().spans * copies) for copies in (2, 3)]
    with running_bridge(tmp_path, {"receivers.otlp.max_request_records": 4}) as bridge:
        replies = [bridge.export("traces", as_json("traces", body) if is_json else body, is_json) for body in bodies]
    assert [reply.status_code for reply in replies] == [200, 413] and "over 4 records" in status_of(replies[1], is_json)
