"""What the framework adapters share: they turn a framework's events into steps."""

import logging
import secrets
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from msgspec.structs import replace

from otel_bridge.processors.inprocess.cancellation import cancellation_under_way, mark_cancelled
from otel_bridge.processors.inprocess.collector import MANUAL_SOURCE, EvidenceCollector, checked_source
from otel_bridge.processors.model.python_values import json_value, text_form
from otel_bridge.processors.model.steps import Call, Item, Kind, Loss, Note, Result, Step
from otel_bridge.processors.reading.payloads import make_result, object_of, token_counts

_log = logging.getLogger(__name__)


def or_scratch(observe: EvidenceCollector | None) -> EvidenceCollector:
    """At L1 there is no collector, yet an adapter still gives the final response."""
    return observe or EvidenceCollector(run_id="run-unobserved", case_id="case-unobserved")


@contextmanager
def sparing_agent(observe: EvidenceCollector, emitter: str) -> Iterator[None]:
    """An event that can't be read becomes a gap in the evidence, not an exception in the agent."""
    try:
        yield
    except Exception as error:
        _log.warning("could not read a %s event of %s: %s", emitter, observe.run_id, type(error).__name__)
        observe.note(Loss.REFUSED, f"a {emitter} event could not be read")


def returned(value: object, *, is_error: bool = False) -> Result:
    """A tool's return value. None is a value here, not content that was withheld."""
    if value is None:
        return Result("", "", "null", True, is_error)
    return make_result("", "", json_value(value), is_error=is_error)


def usage_of(usage: object) -> dict[str, Any]:
    """A step's token counts, from any provider's usage."""
    return dict(zip(("input_tokens", "output_tokens"), token_counts(object_of(json_value(usage))), strict=True))


class Recorder:
    """One run's steps, under the framework's own keys. Thread-safe.

    Assembly treats them as spans: it removes repeated history, joins calls to results and folds twins.
    """

    def __init__(
        self, observe: EvidenceCollector | None, emitter: str, source: str | None = None, call_id_prefix: str = ""
    ) -> None:
        """`source` is that of the run's events. By default it is `emitter`, unless the run has one already."""
        self.observe, self._emitter, self._prefix = or_scratch(observe), emitter, call_id_prefix
        if source is not None:
            self.observe.telemetry_source = checked_source(source)
        elif self.observe.telemetry_source == MANUAL_SOURCE:
            self.observe.telemetry_source = emitter
        # How many model and tool calls have begun.
        self.call_count = 0
        self._trace_id = secrets.token_hex(16)
        self._span_ids: dict[Hashable, str] = {}
        self._open: dict[Hashable, Step] = {}
        # Guardrails, and the steps below them. What a model says there is not the agent's answer.
        self._checks: set[Hashable] = set()
        self._has_model_calls = False
        self._gaps: set[str] = set()
        self._now = 0
        self._lock = threading.RLock()
        self.observe.journal.before_close(self._end_unfinished)

    def guard(self) -> AbstractContextManager[None]:
        return sparing_agent(self.observe, self._emitter)

    def knows(self, key: Hashable) -> bool:
        return key in self._span_ids

    def running(self, key: Hashable) -> Step | None:
        return self._open.get(key)

    def begin(
        self, key: Hashable, parent: Hashable, kind: Kind = Kind.OTHER, *, is_check: bool = False, **fields: Any
    ) -> None:
        """`fields` are a Step's."""
        with self._lock:
            if key in self._open:
                return
            self._span_ids[key] = span_id = secrets.token_hex(8)
            self.call_count += kind in (Kind.MODEL, Kind.TOOL)
            self._has_model_calls |= kind is Kind.MODEL
            if is_check or parent in self._checks:
                self._checks.add(key)
                fields["side_call"] = "" if kind is Kind.TOOL else "guardrail"
            parent_id = self._span_ids.get(parent, "")
            step = Step(self._trace_id, span_id, parent_id, self.tick(), 0, kind, emitter=self._emitter)
            self._open[key] = _with(step, fields)

    def amend(self, key: Hashable, **fields: Any) -> None:
        with self._lock:
            if key in self._open:
                self._open[key] = _with(self._open[key], fields)

    def end(self, key: Hashable, result: Result | None = None, **fields: Any) -> None:
        """A tool's `result` follows its call. A step that is not running is left as it was."""
        with self._lock:
            if (step := self._open.pop(key, None)) is None:
                return
            step = _with(step, {"end_ns": self.tick(), **fields})
            if result:
                step.output += (result,)
            if cancellation_under_way() and not step.is_unfinished:
                mark_cancelled(step)
            if self._prefix:
                step.input, step.output = self._prefixed(step.input), self._prefixed(step.output)
            if step.kind is Kind.AGENT and step.error is None and not (self._has_model_calls or step.is_unfinished):
                self.gap(f"an agent finished, but {self._emitter} showed none of its model calls.")
            self.observe.add_step(step)

    def gap(self, detail: str) -> None:
        """Reports, once, something that the framework doesn't show."""
        with self._lock:
            if detail not in self._gaps:
                self._gaps.add(detail)
                self.observe.note(Loss.NOT_OBSERVABLE, detail)

    def tick(self) -> int:
        """The order of steps rests on their times, so this neither ties nor runs backwards."""
        self._now = max(self._now + 1, time.time_ns())
        return self._now

    def _prefixed(self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        return tuple(
            replace(item, id=self._prefix + item.id) if isinstance(item, Call | Result) and item.id else item
            for item in items
        )

    def _end_unfinished(self) -> None:
        with self._lock:
            note = Note(Loss.INTERRUPTED, f"the run ended while {self._emitter} was still at work.")
            for key in reversed(list(self._open)):
                self.end(key, notes=(note,))


def _with(step: Step, fields: dict[str, Any]) -> Step:
    return replace(step, **{key: text_form(v) if isinstance(v, str) else v for key, v in fields.items()})


class Adapter:
    """What each adapter offers. It takes its collector as `observe` or as `collector`; None is for L1."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    @property
    def collector(self) -> EvidenceCollector:
        return self.recorder.observe

    @property
    def source(self) -> str:
        return self.collector.telemetry_source

    @property
    def final_response(self) -> str:
        """The outermost agent's last reply, or "". It is not redacted."""
        return self.collector.final_response
