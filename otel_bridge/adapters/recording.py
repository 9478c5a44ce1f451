"""What the framework adapters share: they turn a framework's events into steps, or into events of the contract."""

import logging
import secrets
import threading
import time
from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from msgspec.structs import replace

from otel_bridge.processors.assembly.equivalence import value_of
from otel_bridge.processors.assembly.tool_calls import UNKNOWN_TOOL
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.model.jsontext import load
from otel_bridge.processors.model.python_values import json_value, text_form
from otel_bridge.processors.model.steps import Call, Item, Kind, Loss, Note, Result, Step, Text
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


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {text_form(error)}".removesuffix(": ")


def returned(value: object, *, is_error: bool = False) -> Result:
    """A tool's return value. None is a value here, not content that was withheld."""
    if value is None:
        return Result("", "", "null", True, is_error)
    return make_result("", "", json_value(value), is_error=is_error)


def usage_of(usage: object) -> dict[str, Any]:
    """A step's token counts, from any provider's usage."""
    return dict(zip(("input_tokens", "output_tokens"), token_counts(object_of(json_value(usage))), strict=True))


def answer_in(items: Iterable[Item]) -> str:
    texts = (item for item in items if isinstance(item, Text) and item.role == "assistant")
    return "".join(item.text or "" for item in texts if item.kind in ("", "refusal") and not item.choice)


class Recorder:
    """One run's steps, under the framework's own keys. Thread-safe.

    Assembly treats them as spans: it removes repeated history, joins calls to results and folds twins.
    """

    def __init__(self, observe: EvidenceCollector | None, emitter: str) -> None:
        self.observe, self._emitter = or_scratch(observe), emitter
        # The last thing that the outermost agent said, not redacted.
        self.final_response = ""
        # How many model and tool calls have begun.
        self.call_count = 0
        self._trace_id = secrets.token_hex(16)
        self._span_ids: dict[Hashable, str] = {}
        self._open: dict[Hashable, Step] = {}
        # Tools and checks, and the steps below them. What a model says there is not the agent's answer.
        self._inner: set[Hashable] = set()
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
            if is_check or kind is Kind.TOOL or parent in self._inner:
                self._inner.add(key)
            parent_id = self._span_ids.get(parent, "")
            step = Step(self._trace_id, span_id, parent_id, self._tick(), 0, kind, emitter=self._emitter)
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
            step = _with(step, {**fields, "end_ns": self._tick()})
            if result:
                step.output += (result,)
            if key not in self._inner and (answer := answer_in(step.output)):
                self.final_response = answer
            if step.kind is Kind.AGENT and step.error is None and not (self._has_model_calls or step.is_unfinished):
                self.gap(f"an agent finished, but {self._emitter} showed none of its model calls.")
            self.observe.add_step(step)

    def gap(self, detail: str) -> None:
        """Reports, once, something that the framework doesn't show."""
        with self._lock:
            if detail not in self._gaps:
                self._gaps.add(detail)
                self.observe.note(Loss.NOT_OBSERVABLE, detail)

    def _tick(self) -> int:
        """The order of steps rests on their times, so this neither ties nor runs backwards."""
        self._now = max(self._now + 1, time.time_ns())
        return self._now

    def _end_unfinished(self) -> None:
        with self._lock:
            note = Note(Loss.INTERRUPTED, f"the run ended while {self._emitter} was still at work.")
            for key in reversed(list(self._open)):
                self.end(key, notes=(note,))


def _with(step: Step, fields: dict[str, Any]) -> Step:
    return replace(step, **{key: text_form(v) if isinstance(v, str) else v for key, v in fields.items()})


class ItemWriter:
    """Records items as the contract's events, for frameworks that show a conversation but not its model calls."""

    def __init__(self, observe: EvidenceCollector) -> None:
        self._observe = observe
        # The tool of each call so far, by its id.
        self.names: dict[str, str] = {}

    def write(self, item: Item, attributes: dict[str, Any], status: str | None = None) -> None:
        if isinstance(item, Text) and item.text:
            self._observe.message(item.role, item.text, **attributes, **({"otel.part": item.kind} if item.kind else {}))
        elif isinstance(item, Call):
            call_id = item.id or item.name or UNKNOWN_TOOL
            name = self.names[call_id] = item.name or UNKNOWN_TOOL
            hosted = {"otel.hosted": True} if item.hosted else {}
            self._observe.tool_call(call_id, name, load(item.arguments or "{}"), **attributes, **hosted)
        elif isinstance(item, Result):
            call_id = item.id or item.name or UNKNOWN_TOOL
            name = self.names.get(call_id) or item.name or UNKNOWN_TOOL
            self._observe.tool_result(call_id, name, value_of(item), item.is_error, status, **attributes)
