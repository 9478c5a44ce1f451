import base64
import json

import pytest
from google.protobuf.json_format import MessageToJson

from otel_bridge.otlp import Export, decode
from otel_bridge.otlp.protos import REQUESTS
from tests.support.telemetry import Trace

TRACE_ID, SPAN_ID = b"\xfb\xff" * 8, b"\xfb\xff" * 4


def decoded(**fields):
    """`fields` are JSON text, so that numbers stay as they are written."""
    fields = {"traceId": f'"{TRACE_ID.hex()}"', "spanId": f'"{SPAN_ID.hex()}"'} | fields
    span = ",".join(f'"{name}":{text}' for name, text in fields.items())
    [record] = decode(Export("traces", b'{"resourceSpans":[{"scopeSpans":[{"spans":[{%b}]}]}]}' % span.encode(), True))
    return record


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("1.7e18", 1_700_000_000_000_000_000),
        ('"1.7e18"', 1_700_000_000_000_000_000),
        ("1700000000123456789.0", 1_700_000_000_123_456_789),
        ('"1.700000000123456789E+18"', 1_700_000_000_123_456_789),
    ],
)
def test_an_integer_may_have_an_exponent_and_keeps_every_digit(written, expected):
    assert decoded(startTimeUnixNano=written).start_ns == expected


@pytest.mark.parametrize("written", ["1.5", '"soon"', '"NaN"', '"Infinity"', "1e999999999", '"1e999999999"', "1e30"])
def test_what_is_no_time_costs_that_span(written):
    assert decoded(startTimeUnixNano=written).refusal


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ('{"bytesValue":"Pz8-Pg=="}', "??>>"),
        ('{"bytesValue":"Pz8+Pg"}', "??>>"),
        ('{"bytesValue":"Pz8_"}', "???"),
        ('{"intValue":"18446744073709551615"}', 2**64 - 1),
        ('{"intValue":1e3}', 1000),
        ('{"doubleValue":"-Infinity"}', float("-inf")),
        ('{"doubleValue":0.1,"stringValue":null}', 0.1),
    ],
)
def test_values_are_read_in_each_form_that_protobuf_allows(value, expected):
    assert decoded(attributes=f'[{{"key":"a_b","value":{value}}}]').attributes == {"a_b": expected}


@pytest.mark.parametrize("encode", [base64.b64encode, lambda raw: base64.urlsafe_b64encode(raw).rstrip(b"=")])
def test_ids_may_be_in_base64(encode):
    record = decoded(traceId=json.dumps(encode(TRACE_ID).decode()), spanId=json.dumps(encode(SPAN_ID).decode()))
    assert (record.trace_id, record.span_id, record.refusal) == (TRACE_ID.hex(), SPAN_ID.hex(), "")


@pytest.mark.parametrize("written", ['"not an id"', '"größe"', '"===="', f'"{"z" * 32}"'])
def test_an_id_in_neither_form_is_refused(written):
    assert decoded(traceId=written).refusal


@pytest.mark.parametrize("keeps_names", [False, True])
def test_what_protobufs_own_printer_writes_is_read_as_the_protobuf_is(keeps_names):
    trace = Trace("run-1")
    trace.log(trace.tool(1, "read", "c1", {"a_b": 1}, "ok", error="no"), "event", {"c_d": [1.5, True]}, observed=2)
    for signal, body in trace.exports():
        printed = MessageToJson(REQUESTS[signal].FromString(body), preserving_proto_field_name=keeps_names)
        assert decode(Export(signal, printed.encode(), True)) == decode(Export(signal, body))


def test_a_fault_in_a_field_that_the_evidence_does_not_use_costs_nothing():
    assert not decoded(links='"none"', traceState="7", droppedLinksCount="[]").refusal
