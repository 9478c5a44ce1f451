"""Tells whether a provider's telemetry holds its content, with no run to bind."""

from collections import deque
from collections.abc import Callable
from typing import NoReturn

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.inprocess.sdk_records import RecordMaker
from otel_bridge.processors.model.ids import UNASSIGNED_CASE
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Step
from otel_bridge.processors.reading.reader import TraceReader

_LATEST_RECORDS = 512


def _count(name: str) -> property:
    return property(lambda probe: probe.report()[name])


class ContentCaptureProbe(SpanProcessor):
    """On a provider, it reports on the latest 512 spans and logs. As `processor.probe`, on the caller's run."""

    tool_spans = _count("tool_spans")
    tool_spans_with_arguments = _count("tool_spans_with_arguments")
    tool_spans_with_result = _count("tool_spans_with_result")
    inference_spans = _count("inference_spans")
    inference_spans_with_output = _count("inference_spans_with_output")
    agent_spans = _count("agent_spans")
    content_capture = _count("status")

    def __init__(self, of_run: Callable[[], dict[str, Json]] | None = None) -> None:
        self._of_run = of_run
        self._records = RecordMaker()
        self._latest: deque[ReadableSpan | Record] = deque(maxlen=_LATEST_RECORDS)

    def on_end(self, span: ReadableSpan) -> None:
        self._latest.append(span)

    def take_log(self, emitted: object, provider: object) -> None:
        """Called by the log processor."""
        self._latest.append(self._records.of_log(emitted))

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return True

    def report(self) -> dict[str, Json]:
        return self._of_run() if self._of_run else self._of_latest()

    def __getattr__(self, name: str) -> NoReturn:
        advice = ". It counts spans by itself: add it to a TracerProvider" if name.startswith("observe_") else ""
        raise AttributeError(f"ContentCaptureProbe has no attribute {name!r}{advice}")

    def _of_latest(self) -> dict[str, Json]:
        collector = EvidenceCollector(run_id="run-probe", case_id=UNASSIGNED_CASE)

        def read(latest: ReadableSpan | Record, reader: TraceReader) -> list[Step]:
            record = latest if isinstance(latest, Record) else self._records.of_span(latest)
            # The window is no whole tree, so a parent outside it is no gap.
            record.remote_parent = True
            return reader.read((record,))

        for latest in self._latest.copy():
            collector.journal.add(latest, read)
        return collector.report()
