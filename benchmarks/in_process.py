"""What evidence costs in the agent's own process, beside the SDK alone and the SDK's own OTLP export.

    python -m benchmarks.in_process [--profile typical] [--runs 100] [--rounds 9]

Times are CPU time for each span, the median of rounds that take turns, so other work on the machine matters little.
The exporter sends to a process that discards what it gets, whose CPU is not counted.
"""

import argparse
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import NamedTuple

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from benchmarks import workload
from otel_bridge import EvidenceCollector
from otel_bridge.adapters.otel import OTelGenAISpanProcessor, RedactingSpanExporter
from otel_bridge.otlp import Export, decode
from otel_bridge.processors.model.records import Record


class Span(NamedTuple):
    record: Record
    children: list["Span"]


def trees(profile: str, runs: int) -> list[Span]:
    exports = (Export("traces", batch.SerializeToString()) for batch in workload.batches(profile, runs))
    spans = {record.span_id: Span(record, []) for export in exports for record in decode(export)}
    for span in spans.values():
        if span.record.parent_id:
            spans[span.record.parent_id].children.append(span)
    return [span for span in spans.values() if not span.record.parent_id]


def play(tracer: trace.Tracer, span: Span, parent: trace.Span | None = None) -> None:
    """The cheapest way to make spans that the SDK has, so that the hooks' share is not flattered."""
    context = parent and trace.set_span_in_context(parent)
    started = tracer.start_span(span.record.name, context, attributes=span.record.attributes)
    for child in span.children:
        play(tracer, child, started)
    started.end()


def tracer_with(*processors: SpanProcessor) -> trace.Tracer:
    provider = TracerProvider(shutdown_on_exit=False)
    for processor in processors:
        provider.add_span_processor(processor)
    return provider.get_tracer("workload")


def bare(runs: list[Span]) -> dict[str, float]:
    tracer, start = tracer_with(), time.thread_time()
    for run in runs:
        play(tracer, run)
    return {"bare": time.thread_time() - start}


def bridged(runs: list[Span]) -> dict[str, float]:
    tracer = tracer_with(processor := OTelGenAISpanProcessor())
    hooked, start = 0.0, time.process_time()
    for run in runs:
        token = processor.bind(collector := EvidenceCollector(run_id="run-benchmark", case_id="case-benchmark"))
        began = time.thread_time()
        play(tracer, run)
        hooked += time.thread_time() - began
        processor.unbind(token)
        if not any(event["type"] == "tool.result" for event in collector.finalize()["events"]):
            raise SystemExit("a run's document has no results")
    return {"hooked": hooked, "document": time.process_time() - start}


def exported(runs: list[Span], url: str, *, redacting: bool) -> dict[str, float]:
    exporter = OTLPSpanExporter(url)
    processor = BatchSpanProcessor(RedactingSpanExporter(exporter) if redacting else exporter, max_queue_size=10**6)
    tracer, start = tracer_with(processor), time.process_time()
    for run in runs:
        play(tracer, run)
    processor.force_flush()
    spent = time.process_time() - start
    processor.shutdown()
    return {"redacting" if redacting else "exported": spent}


class Discard(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments: object) -> None:
        pass


def discard(ports: "multiprocessing.Queue[int]") -> None:
    with HTTPServer(("127.0.0.1", 0), Discard) as server:
        ports.put(server.server_port)
        server.serve_forever()


@contextmanager
def sink() -> Iterator[str]:
    ports: multiprocessing.Queue[int] = multiprocessing.Queue()
    (process := multiprocessing.Process(target=discard, args=(ports,), daemon=True)).start()
    try:
        yield f"http://127.0.0.1:{ports.get()}/v1/traces"
    finally:
        process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description="Times the span processor.")
    parser.add_argument("--profile", choices=workload.PROFILES, default="typical")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    count = sum(run.span_count for run in workload.expected(options.profile, options.runs))
    samples: dict[str, list[float]] = {}
    with sink() as url:
        trials: list[Callable[[list[Span]], dict[str, float]]] = [
            bare,
            bridged,
            lambda runs: exported(runs, url, redacting=False),
            lambda runs: exported(runs, url, redacting=True),
        ]
        for trial in trials * options.rounds:
            # New strings each time: Python remembers a string's hash and its UTF-8 form.
            for name, seconds in trial(trees(options.profile, options.runs)).items():
                samples.setdefault(name, []).append(seconds / count * 1e6)
    alone = statistics.median(samples.pop("bare"))
    added = {name: statistics.median(values) - alone for name, values in samples.items()}

    print(f"{options.profile}: {count:,} spans in {options.runs} runs; CPU microseconds a span")
    print(f"  the SDK alone                     {alone:7.1f}")
    print(f"  + our hooks                       {added['hooked']:7.1f}  {added['hooked'] / alone:.0%} of the SDK alone")
    print(f"  + batch processor, OTLP exporter  {added['exported']:7.1f}")
    for name, label in (("document", "all of ours, up to the document"), ("redacting", "the exporter, wrapped")):
        print(f"  + {label:32}{added[name]:7.1f}  {added[name] / added['exported']:.2f} times the exporter")


if __name__ == "__main__":
    main()
