"""The span processor: decides which run each span and log belongs to, and leaves all reading for later.

A span belongs to the run that was bound when it started; else to its parent's run; else to the run whose binding
its thread or task inherited, though that has been unbound since; else to the processor's own collector, if any.
"""

import logging
import secrets
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, Token
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from otel_bridge.processors.assembled_run import DEFAULT_SOURCE
from otel_bridge.processors.inprocess.cancellation import cancellation_under_way
from otel_bridge.processors.inprocess.collector import EvidenceCollector, checked_source
from otel_bridge.processors.inprocess.probe import ContentCaptureProbe
from otel_bridge.processors.inprocess.raw_exporters import read_log_exporters, read_span_exporters
from otel_bridge.processors.inprocess.run_records import RunRecords
from otel_bridge.processors.model import ids
from otel_bridge.processors.model.ids import UNASSIGNED_CASE
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import Loss, Note, notice
from otel_bridge.processors.reading.dialects import DIALECTS

_STRAY = (
    "a GenAI span with no run and no parent ended during this run, and is not in it. If the agent starts threads, "
    "run their work in contextvars.copy_context(), or pass them the parent span's context."
)
_GENAI_KEYS = frozenset().union(*(dialect.MARKERS for dialect in DIALECTS))

_log = logging.getLogger(__name__)
_Index = dict[int, "weakref.ref[RunRecords]"]


class Binding:
    """A run, as the context of a thread or task holds it."""

    def __init__(self, collector: EvidenceCollector, tap: RunRecords) -> None:
        self.collector, self.tap = collector, tap
        self.since_ns = time.time_ns()
        self.is_live = True
        self.has_stray = False


class BindToken:
    """What `bind` returns, for `unbind`. It alone holds the binding before, so binding anew frees a forgotten run."""

    def __init__(self, binding: Binding, undo: Token[Binding | None]) -> None:
        self.binding = binding
        self.undo: Token[Binding | None] | None = undo


class OTelGenAISpanProcessor(SpanProcessor):
    """Add it to your own TracerProvider. Thread-safe. Its hooks never raise."""

    def __init__(self, collector: EvidenceCollector | None = None, *, source: str = DEFAULT_SOURCE) -> None:
        """`collector` takes the spans that belong to no other run."""
        self.source = checked_source(source)
        self.probe = ContentCaptureProbe(self.content_capture_report)
        self._bound: ContextVar[Binding | None] = ContextVar("otel_bridge_bound", default=None)
        self._latest: ContextVar[Binding | None] = ContextVar("otel_bridge_latest", default=None)
        self._lock = threading.Lock()
        self._taps: weakref.WeakKeyDictionary[EvidenceCollector, weakref.ref[RunRecords]] = weakref.WeakKeyDictionary()
        self._live: weakref.WeakSet[Binding] = weakref.WeakSet()
        # Both hold runs weakly, and lose a run's entries when the run itself is freed.
        self._by_context: _Index = {}
        self._by_span_id: _Index = {}
        self.collector = collector

    @property
    def collector(self) -> EvidenceCollector | None:
        return self._default.collector if self._default else None

    @collector.setter
    def collector(self, collector: EvidenceCollector | None) -> None:
        self._default = None if collector is None else self._binding(collector)

    def bind(self, collector: EvidenceCollector | None) -> BindToken:
        """Spans that this thread or task starts from now on go to `collector`, as do those of tasks that it starts.

        With None, as at L1, they go to the processor's own collector, or to one that only serves the report.
        """
        binding = self._binding(collector or self.collector or _scratch())
        token = BindToken(binding, self._bound.set(binding))
        self._latest.set(binding)
        with self._lock:
            self._live.add(binding)
        return token

    def unbind(self, token: BindToken) -> None:
        """The run stays the one that this thread or task reads the report and final response of."""
        token.binding.is_live = False
        with self._lock:
            self._live.discard(token.binding)
        # A generator may be closed in another context than it began in.
        with suppress(ValueError):
            if token.undo:
                self._bound.reset(token.undo)
        token.undo = None
        self._latest.set(token.binding)

    @contextmanager
    def capture(
        self, run_id: str | None = None, case_id: str = UNASSIGNED_CASE, **options: Any
    ) -> Iterator[EvidenceCollector]:
        """Binds a new collector, made with `options`, and ends its run with the block. An exception is recorded.

        The ids may be any names, such as a test's. One that is no legal id is mapped to one, and kept as a label.
        """
        run_id = run_id or f"run-{secrets.token_hex(8)}"
        collector = EvidenceCollector(run_id=ids.as_run_id(run_id), case_id=ids.as_case_id(case_id), **options)
        if names := ids.original_names(run_id, case_id):
            collector.label(names)
        token = self.bind(collector)
        try:
            yield collector
        except BaseException as error:
            collector.error(error)
            raise
        finally:
            self.unbind(token)
            collector.close()

    @property
    def final_response(self) -> str:
        """The outermost agent's last reply in the caller's run, or "". It is not redacted."""
        binding = self._latest.get() or self._default
        return binding.collector.final_response if binding else ""

    def content_capture_report(self) -> dict[str, Json]:
        """Of the caller's run: the one that this thread or task last bound or unbound."""
        binding = self._latest.get() or self._default
        return (binding.collector if binding else _scratch()).report()

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        try:
            binding = self._bound.get()
            if binding is not None and binding.is_live:
                tap = binding.tap
            elif (found := self._inherited(span.parent and span.parent.span_id, binding)) is not None:
                tap = found
            else:
                return
            context = span.get_span_context()
            tap.open[key := id(context)] = span
            tap.span_ids.add(span_id := context.span_id)
            self._by_context[key] = self._by_span_id[span_id] = tap.ref
            # A run lives for as long as the agent holds one of its spans, so that a late end or child is counted.
            span._otel_bridge_run = tap  # type: ignore[attr-defined]
            if cause := cancellation_under_way():
                # It is part of the cleaning up, so that cancellation is not its own.
                span._otel_bridge_began_in = id(cause)  # type: ignore[attr-defined]
            if not tap.has_span_exporters_noted:
                tap.has_span_exporters_noted = True
                tap.journal.add(span, read_span_exporters)
        except Exception as error:
            _log.warning("could not follow a span: %s", type(error).__name__)

    def on_end(self, span: ReadableSpan) -> None:
        try:
            ref = self._by_context.pop(key := id(span.context), None)
            if ref is None or (tap := ref()) is None:
                if self._live and span.parent is None:
                    self._note_stray(span)
                return
            started, read = tap.open.pop(key), tap.read_span
            if (cause := cancellation_under_way()) and id(cause) != getattr(started, "_otel_bridge_began_in", None):
                read = tap.read_cancelled
            if not tap.is_cut_off:
                tap.journal.add(span, read)
                return
            tap.journal.add_late(span, read)
            # Its run has ended, and must not grow with each span of a task that was left behind.
            tap.span_ids.discard(span_id := span.context.span_id)
            self._by_span_id.pop(span_id, None)
        except Exception as error:
            _log.warning("could not follow a span: %s", type(error).__name__)

    def take_log(self, emitted: Any, provider: object) -> None:
        """Called by the log processor. A log is part of its span, so its span's run comes first."""
        log, binding = emitted.log_record, self._bound.get()
        if binding and log.span_id in binding.tap.span_ids:
            tap = binding.tap
        elif (found := self._inherited(log.span_id, binding)) is not None:
            tap = found
        else:
            return
        if not tap.has_log_exporters_noted:
            tap.has_log_exporters_noted = True
            tap.journal.add(provider, read_log_exporters)
        try:
            # Copied now: unlike an ended span, a log can still be changed.
            tap.journal.add((tap.records.of_log(emitted), bool((log.trace_flags or 0) & 1)), tap.read_log)
        except Exception:
            tap.journal.add(notice(Note(Loss.REFUSED, "a log could not be read")))

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        """Nothing waits here: a span is in its run as soon as it has ended."""
        return True

    def _inherited(self, span_id: int | None, binding: Binding | None) -> RunRecords | None:
        if span_id and (ref := self._by_span_id.get(span_id)) and (tap := ref()):
            return tap
        binding = binding or self._default
        return binding.tap if binding else None

    def _binding(self, collector: EvidenceCollector) -> Binding:
        if not isinstance(collector, EvidenceCollector):
            raise ValueError("bind an EvidenceCollector, such as context.observe, or None")
        with self._lock:
            if not ((ref := self._taps.get(collector)) and (tap := ref())):
                tap = RunRecords(collector.journal)
                self._taps[collector] = tap.ref
                collector.telemetry_source = self.source
                weakref.finalize(tap, _forget, tap.ref, self._by_context, self._by_span_id, tap.span_ids).atexit = False
        return Binding(collector, tap)

    def _note_stray(self, span: ReadableSpan) -> None:
        """A plain thread inherits no context, so its spans can't be told from those of other work. Say so."""
        if _GENAI_KEYS.isdisjoint(span.attributes or ()):
            return
        with self._lock:
            bindings = list(self._live)
        for binding in bindings:
            if not binding.has_stray and binding.since_ns <= (span.start_time or 0):
                binding.has_stray = True
                binding.collector.note(Loss.NOT_OBSERVABLE, _STRAY)


def _scratch() -> EvidenceCollector:
    return EvidenceCollector(run_id="run-unassigned", case_id=UNASSIGNED_CASE)


def _forget(ref: "weakref.ref[RunRecords]", by_context: _Index, by_span_id: _Index, span_ids: set[int]) -> None:
    for index, keys in ((by_context, by_context.copy()), (by_span_id, span_ids)):
        for key in keys:
            if index.get(key) is ref:
                index.pop(key, None)
