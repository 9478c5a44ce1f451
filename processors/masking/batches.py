"""Reads the records of an export trace by trace, remembering recent traces so that their history is scanned once."""

import threading
from collections.abc import Hashable, Iterable

from msgspec import Struct

from otel_bridge.processors.masking.masker import Masker
from otel_bridge.processors.model.attribution import named_run
from otel_bridge.processors.model.ids import CASE_ATTRIBUTE, RUN_ATTRIBUTE, UNTRACED_RUN
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Step
from otel_bridge.processors.reading.reader import TraceReader
from otel_bridge.processors.reading.session_runs import is_stored_by_trace, session_of
from otel_bridge.redaction import Redactor, Secret

_MEMORY_CHARS = 16 << 20
# What an empty reader weighs, so that many small traces are bounded too.
_READER_CHARS = 4096


class Batch(Struct):
    """Redacted steps that are stored together."""

    # Their trace's id; or their run's, for steps that are not kept by trace and for a run recorded in this process.
    key: str
    steps: list[Step]
    learned: frozenset[Secret] = frozenset()
    # How many of its items, not seen before, held a secret.
    redacted: int = 0

    __repr__ = object.__repr__


class _Trace:
    """One trace's reader and masker."""

    def __init__(self, redactor: Redactor) -> None:
        self.masker = Masker(redactor)
        self.reader = TraceReader(self.masker.redact)


def _untraced_key(record: Record) -> Hashable:
    """Equal for the records of one session, or of none, that name the same run in the same way."""
    if not (session := session_of(record)) and record.trace_id:
        return record.trace_id
    origin = record.origin
    places = (record.attributes, origin.resource)
    named = (str(place.get(key)) for place in places for key in (RUN_ATTRIBUTE, CASE_ATTRIBUTE))
    return session, origin.run_header, origin.case_header, *named


def _run_of(step: Step) -> str:
    return named_run(step) or step.session_run or UNTRACED_RUN


class BatchReader:
    """Thread-safe. What it remembers saves time and changes no result."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._lock = threading.Lock()
        self._recent: dict[Hashable, tuple[_Trace, int]] = {}
        self._size = 0

    def read(self, records: Iterable[Record]) -> list[Batch]:
        groups: dict[Hashable, list[Record]] = {}
        origin, is_by_trace = None, True
        for record in records:
            if record.origin is not origin:
                origin, is_by_trace = record.origin, is_stored_by_trace(record.origin.scope)
            key = (is_by_trace and record.trace_id) or _untraced_key(record)
            groups.setdefault(key, []).append(record)
        # Reading all and then masking all is a tenth quicker than taking turns: each stage stays in the CPU's caches.
        drafts = []
        for trace, group in groups.items():
            # A trace's root is the last of it to end.
            goes_on = bool(group[-1].parent_id) or group[-1].is_log or not isinstance(trace, str)
            known = self._take(trace)
            drafts.append((trace, known, known.reader.draft(group), goes_on))
            group.clear()
        batches = []
        for trace, known, draft, goes_on in drafts:
            redacted = known.masker.redacted
            if steps := known.reader.finish(draft):
                stored_under = trace if isinstance(trace, str) else _run_of(steps[0])
                batches.append(
                    Batch(stored_under, steps, frozenset(known.masker.learned), known.masker.redacted - redacted)
                )
            if goes_on:
                self._keep(trace, known)
        return batches

    def _take(self, trace: Hashable) -> _Trace:
        with self._lock:
            known, size = self._recent.pop(trace, (None, 0))
            self._size -= size
        return known or _Trace(self._redactor)

    def _keep(self, trace: Hashable, known: _Trace) -> None:
        with self._lock:
            self._size += (size := known.reader.size + known.masker.size + _READER_CHARS) - self._recent.pop(
                trace, (None, 0)
            )[1]
            self._recent[trace] = known, size
            while self._size > _MEMORY_CHARS:
                self._size -= self._recent.pop(next(iter(self._recent)))[1]
