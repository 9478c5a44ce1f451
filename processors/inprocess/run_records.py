"""The spans and logs of one run, between a span processor and the run's journal."""

import itertools
import weakref
from collections.abc import Sequence

from opentelemetry.sdk.trace import ReadableSpan

from otel_bridge.processors.inprocess.cancellation import mark_cancelled
from otel_bridge.processors.inprocess.journal import Journal
from otel_bridge.processors.inprocess.sdk_records import RecordMaker
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Loss, Step
from otel_bridge.processors.reading.reader import TraceReader


class RunRecords:
    """The hooks fill it, on any thread. Its `read_` methods are called later, by the journal, one at a time."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.ref = weakref.ref(self)
        self.records = RecordMaker()
        # By the identity of their context, which an ended span shares. Ids can repeat where `random` is seeded.
        self.open: dict[int, ReadableSpan] = {}
        self.span_ids: set[int] = set()
        self.is_cut_off = False
        self.has_span_exporters_noted = self.has_log_exporters_noted = False
        self._log_places = itertools.count()
        self._outer_spans: set[str] = set()
        journal.open_spans.append(self.open)
        journal.before_close(self._cut_off)

    def read_span(self, span: ReadableSpan, reader: TraceReader) -> Sequence[Step]:
        return reader.read((self._record(span),))

    def read_cancelled(self, span: ReadableSpan, reader: TraceReader) -> Sequence[Step]:
        steps = self.read_span(span, reader)
        for step in steps:
            mark_cancelled(step)
        return steps

    def read_log(self, emitted: tuple[Record, bool], reader: TraceReader) -> Sequence[Step]:
        record, is_sampled = emitted
        steps = reader.read((record,))
        for step in steps:
            # Nothing is sent twice in process, so logs that are equal and tie on time are all real.
            step.position = step.occurrence = next(self._log_places)
        span_id = record.span_id
        if steps and span_id and is_sampled and int(span_id, 16) not in self.span_ids:  # noqa: SIM102
            # Its span began before the run did and will never come, which is no gap.
            if span_id not in self._outer_spans:
                self._outer_spans.add(span_id)
                moment = record.start_ns or record.end_ns
                steps.append(Step(record.trace_id, span_id, "", moment, moment, Kind.OTHER))
        return steps

    def _record(self, span: ReadableSpan) -> Record:
        record = self.records.of_span(span)
        record.remote_parent = span.parent is not None and span.parent.span_id not in self.span_ids
        return record

    def _cut_off(self) -> None:
        """What an open span shows so far is evidence: the call of a tool that never returned, above all."""
        self.is_cut_off = True
        for span in self.open.copy().values():
            self.journal.add(span, self._read_unfinished)

    def _read_unfinished(self, span: ReadableSpan, reader: TraceReader) -> Sequence[Step]:
        steps = self.read_span(span, reader)
        for step in steps:
            step.note(Loss.INTERRUPTED, "a span had not ended when the run was sealed.")
        return steps
