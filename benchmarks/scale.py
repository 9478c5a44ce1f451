"""Whether a large store, a long run or a trace that many runs share costs more than it should.

python -m benchmarks.scale [--spans 1000000]
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import workload
from benchmarks.served import serving
from otel_bridge.store import Store
from otel_bridge.store.retention import stored_bytes
from tests.support.evidence import events_of, store_exports
from tests.support.telemetry import Trace, traces_body

RUNS = 500


def copies(bodies, traces, number):
    """The same content as other runs, which is far quicker than making more."""
    renamed = {trace: random.randbytes(16) for trace in traces}
    for body in bodies:
        request = ExportTraceServiceRequest.FromString(body)
        for span in request.resource_spans[0].scope_spans[0].spans:
            span.trace_id = renamed[span.trace_id]
            if not span.parent_span_id:
                span.attributes[0].value.string_value += f"-{number}"
        yield request.SerializeToString()


def large_store(spans):
    runs = workload.expected("typical", RUNS)
    bodies = [request.SerializeToString() for request in workload.batches("typical", RUNS)]
    traces, rounds = [bytes.fromhex(run.trace_id) for run in runs], spans // (RUNS * 20)
    print("stored spans, ingest spans/CPU-s, read ms, resident MB: each the median of 3 rounds")
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as bridge:
        figures = []
        for number in range(rounds + 3):
            fresh = list(copies(bodies, traces, number))
            cpu, _ = bridge.cost(lambda fresh=fresh: [bridge.post(body) for body in fresh])
            if number % (rounds // 2) < 3:
                ids = [f"{run.run_id}-{random.randint(0, number)}" for run in runs]
                _, wall = bridge.cost(lambda ids=ids: [bridge.evidence(run_id) for run_id in ids])
                figures.append((RUNS * 20 / cpu, wall / RUNS * 1000, bridge.usage()[1] / 1e6))
            if len(figures) == 3:
                ingest, read, memory = map(statistics.median, zip(*figures, strict=True))
                print(f"{(number - 2) * RUNS * 20:>10,} {ingest:8,.0f} {read:6.2f} {memory:5.0f}")
                figures.clear()


def long_runs():
    print("steps, wire MB, stored MB, ms to load, assemble and write the document, µs a step")
    for steps in (60, 200, 600):
        workload.PROFILES["one"] = steps, 1500
        exports = [
            ("traces", request.SerializeToString())
            for request in workload.batches("one", 1, batch_size=3, concurrent=1)
        ]
        with Store(None) as store:
            store_exports(store, exports)
            [run], seconds = workload.expected("one", 1), []
            for _ in range(5):
                began = time.process_time()
                document = store.document(run.run_id)
                seconds.append(time.process_time() - began)
            assert len(events_of(json.loads(document), "tool.call")) == steps
            with store.database.read() as connection:
                stored = stored_bytes(connection)
        wire = sum(len(body) for _, body in exports)
        best = min(seconds)
        print(f"{steps:>5} {wire / 1e6:7.1f} {stored / 1e6:6.2f} {best * 1e3:7.1f} {best / steps * 1e6:6.0f}")


def shared_trace():
    print("runs in one trace, ms to store one more, ms to read it then, ms to read another")
    trace = Trace()
    with Store(None) as store:
        for number in range(1, 3001):
            trace.spans.clear()
            top = trace.span("case", 1, 5, {"aibeat.run_id": f"run-{number}"})
            trace.tool(2, "read", "c1", {"n": number}, f"ok {number}", parent=top)
            export, times = ("traces", traces_body(trace.spans)), []
            if number + 1 in (30, 300, 3000):
                store.document("run-1")
            times.append(time.process_time())
            store_exports(store, [export])
            if number in (30, 300, 3000):
                for run_id in (f"run-{number}", "run-1"):
                    times.append(time.process_time())
                    assert store.document(run_id)
                times.append(time.process_time())
                print(f"{number:>5}", *(f"{(end - start) * 1e3:7.2f}" for start, end in pairwise(times)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=1_000_000)
    spans = parser.parse_args().spans
    long_runs()
    shared_trace()
    if spans:
        large_store(spans)
