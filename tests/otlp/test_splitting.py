import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_bridge.otlp import Export, decode
from otel_bridge.otlp.splitting import pieces, split
from tests.support.telemetry import Trace, as_json, logs_body, traces_body

TRACES = [Trace(f"run-{number}") for number in range(3)]
for trace in TRACES:
    trace.log(trace.tool(1, "read", "c1", {"n": 1}, "x" * 500, scope="other", error="no"), "event", {"a": [1.5, False]})
    trace.log(trace.root, "", "line", {"empty": "", "zero": 0})
BODIES = {
    "traces": b"".join(traces_body(trace.spans, {"place": place}) for place, trace in enumerate(TRACES)),
    "logs": logs_body([log for trace in TRACES for log in trace.logs]),
}


@settings(max_examples=15)
@given(st.lists(st.integers(0, 2), min_size=6, max_size=6))
@pytest.mark.parametrize("is_json", [False, True])
@pytest.mark.parametrize("signal", BODIES)
def test_each_share_decodes_to_just_the_records_that_it_was_dealt(signal, is_json, numbers):
    export = Export(signal, as_json(signal, BODIES[signal]) if is_json else BODIES[signal], is_json, "run-9")
    expected = {}
    for number, record in zip(numbers, decode(export), strict=True):
        expected.setdefault(number, []).append(record)
    assert {number: decode(share) for number, share in split(export, lambda ids: numbers).items()} == expected


@pytest.mark.parametrize("max_bytes", [1, 900, 2000, 10**6])
def test_pieces_keep_every_record_in_order_and_only_a_single_record_is_over_the_size(max_bytes):
    bodies = list(pieces("traces", BODIES["traces"], max_bytes))
    assert decode(Export("traces", b"".join(bodies))) == decode(Export("traces", BODIES["traces"]))
    assert all(len(body) <= max_bytes or len(decode(Export("traces", body))) == 1 for body in bodies)
