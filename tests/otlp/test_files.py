import gzip
import io

import pytest
import zstandard
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from otel_bridge.otlp import Export, decode
from otel_bridge.otlp.files import read_exports
from tests.support.telemetry import Trace, as_json

TRACE = Trace("run-1")
TRACE.log(TRACE.tool(1, "read", "c1", {}, "ok"), "event", "words", observed=2)
PROTOBUF = [body for _, body in TRACE.exports()]
JSON = [as_json(*export) for export in TRACE.exports()]
RECORDS = [record for export in TRACE.exports() for record in decode(Export(*export))]
METRIC = {"name": "http.calls.total", "description": "requests, in all", "sum": {}}
METRICS = ExportMetricsServiceRequest(resource_metrics=[{"scope_metrics": [{"metrics": [METRIC]}]}]).SerializeToString()


def framed(bodies):
    return b"".join(len(body).to_bytes(4, "big") + body for body in bodies)


def read(content):
    """The records, and the faults with their places."""
    found = list(read_exports(io.BytesIO(content)))
    records = [record for _, export in found if isinstance(export, Export) for record in decode(export)]
    return records, [f"{place}: {fault}" for place, fault in found if not isinstance(fault, Export)]


FILES = {
    "proto, with metrics": framed([METRICS, *PROTOBUF]),
    "proto, zstd": framed(map(zstandard.compress, PROTOBUF)),
    "json, zstd": framed(map(zstandard.compress, JSON)),
    "json, framed": framed(JSON),
    "proto, native zstd": zstandard.compress(framed(PROTOBUF)),
    "json, native zstd, appended to": b"".join(zstandard.compress(body + b"\n") for body in JSON),
    "proto, gzipped afterwards": gzip.compress(framed(PROTOBUF)),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_of_the_collectors_file_exporter_is_read(name):
    assert read(FILES[name]) == (RECORDS, [])


def test_a_first_frame_may_be_over_16_mib():
    large = Trace()
    large.tool(1, "read", "c1", {}, "x" * (17 << 20))
    records, faults = read(framed([large.exports()[0][1], *PROTOBUF]))
    assert (records[2:], faults) == (RECORDS, [])


def test_a_bad_frame_is_named_and_costs_nothing_else():
    packed = [zstandard.compress(body) for body in PROTOBUF]
    content = framed([packed[0], packed[0][:-3], packed[1]]) + framed(PROTOBUF[:1])[:-1]
    assert read(content) == (RECORDS, ["frame 2: the zstd data is corrupt or cut short", "frame 4: it is cut short"])


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_compressed_file_that_is_cut_short_gives_what_came_before_and_says_so(compress):
    records, [fault] = read(compress(b"\n".join(JSON) + b"\n") + compress(JSON[0])[:20])
    assert records == RECORDS and "corrupt or cut short" in fault


def test_json_lines_may_start_in_the_middle_of_a_line():
    records, [fault] = read(b"\n".join([JSON[0][-50:], *JSON]))
    assert records == RECORDS and fault.startswith("line 1: ")
