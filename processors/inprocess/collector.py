"""The evidence of one run in the agent's own process: events recorded by hand, spans and adapters' steps."""

import itertools
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta, timezone

import msgspec

from otel_bridge.processors.assembled_run import DEFAULT_CHANNELS, Run
from otel_bridge.processors.inprocess.journal import Journal
from otel_bridge.processors.inprocess.manual_events import checked_data
from otel_bridge.processors.inprocess.own_secrets import own_redactor
from otel_bridge.processors.inprocess.redact_hook import Redact, RedactHook
from otel_bridge.processors.model import ids
from otel_bridge.processors.model.contract import (
    MAX_DOCUMENT_BYTES,
    MAX_EVENTS,
    MAX_SOURCE_CHARS,
    Event,
    Limits,
    timestamp,
)
from otel_bridge.processors.model.jsontext import Json, dump
from otel_bridge.processors.model.python_values import json_value, text_form
from otel_bridge.processors.model.steps import Detail, Kind, Loss, ManualEvent, Note, Step, Topic, notice
from otel_bridge.processors.report.findings import add_late_records
from otel_bridge.redaction import RedactionSettings, Redactor

MANUAL_SOURCE = "otel-bridge"
_EPOCH = datetime.fromtimestamp(0, timezone.utc)
# Less leaves no room for the mark of a cut, or for the event that reports it.
_LEAST = {"max_bytes": 1024, "max_string_length": 128}

# None for a message with no text, which records nothing.
Recorded = Event | None


def checked_count(name: str, value: object, least: int = 1) -> int:
    if type(value) is not int or value < least:
        raise ValueError(f"{name} must be a whole number, {least} or more")
    return value


def checked_moment(moment: datetime | str) -> datetime:
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment.replace("Z", "+00:00"))
    if not isinstance(moment, datetime) or moment.tzinfo is None or moment <= _EPOCH:
        raise ValueError("a time must have a time zone, and be after 1970")
    return moment


def checked_source(source: object) -> str:
    if not (isinstance(source, str) and 0 < len(source) <= MAX_SOURCE_CHARS):
        raise ValueError(f"source must be text of 1 to {MAX_SOURCE_CHARS} characters")
    return text_form(source)


def checked_channels(channels: Iterable[str]) -> tuple[str, ...]:
    given = set(channels)
    if given - {"files"} != set(DEFAULT_CHANNELS):
        raise ValueError("observed_channels must hold 'messages' and 'tools', and may hold 'files'")
    return (*DEFAULT_CHANNELS, "files") if "files" in given else DEFAULT_CHANNELS


class EvidenceCollector:
    """Thread-safe. Size never raises: the document is cut, and says so. A value of the wrong shape raises ValueError.

    Keywords beyond those that a method names become the event's attributes. Values are copied at the call.
    """

    def __init__(
        self,
        *,
        run_id: str,
        case_id: str,
        source: str = MANUAL_SOURCE,
        observed_channels: Iterable[str] = DEFAULT_CHANNELS,
        redaction: RedactionSettings | Redactor | None = None,
        started_at: datetime | str | None = None,
        clock: Callable[[], datetime] | None = None,
        redact: Redact | None = None,
        max_events: int = MAX_EVENTS,
        max_bytes: int = MAX_DOCUMENT_BYTES,
        max_string_length: int | None = None,
        max_collection_items: int | None = None,
        max_depth: int | None = None,
    ) -> None:
        """`redact(key, value)` returns the value to keep. It is applied after the built-in redaction, never instead."""
        if not ids.is_run_id(run_id):
            raise ValueError(f"run_id must match {ids.RUN_PATTERN}, in at most {ids.MAX_RUN_CHARS} characters")
        if not ids.is_case_id(case_id):
            raise ValueError(f"case_id must match {ids.CASE_PATTERN}, in at most {ids.MAX_CASE_CHARS} characters")
        self.run_id, self.case_id = run_id, case_id
        self.source, self.observed_channels = checked_source(source), checked_channels(observed_channels)
        # The source of the events that were not recorded by hand. A span processor or an adapter sets its own.
        self.telemetry_source = self.source
        redactor = redaction if isinstance(redaction, Redactor) else own_redactor(redaction)
        self.journal = Journal(run_id, case_id, redactor, None if redact is None else RedactHook(redact))
        self.limits = _checked_limits(Limits(max_events, max_bytes, max_string_length, max_collection_items, max_depth))
        self._clock = clock
        self._places = itertools.count()
        self.journal.add(notice(time_ns=(start_ns := self._time_ns(started_at))))
        self.started_at = timestamp(start_ns)

    def event(
        self,
        type: str,
        data: Mapping[str, object],
        source: str | None = None,
        *,
        occurred_at: datetime | str | None = None,
        **attributes: object,
    ) -> Recorded:
        """Records any of the contract's events, from its `data`.

        Returns it redacted, and numbered among those recorded by hand. In the document, spans' events may come between.
        """
        if attributes and isinstance(data, Mapping) and isinstance(own := data.get("attributes", {}), Mapping):
            data = {**data, "attributes": {**own, **attributes}}
        emitter = self.source if source is None else checked_source(source)
        if (checked := checked_data(type, data)) is None:
            return None
        now, place, output = self._time_ns(occurred_at), next(self._places), (ManualEvent(type, dump(checked)),)
        self.add_step(Step("", "", "", now, now, Kind.MANUAL, emitter=emitter, order=place, output=output))
        return {
            "event_id": f"{self.run_id}:event:{place}",
            "sequence": place,
            "occurred_at": timestamp(now),
            "source": emitter,
            "type": type,
            "data": self.journal.preview(type, checked),
        }

    def message(self, role: str = "assistant", text: str | None = None, **attributes: object) -> Recorded:
        return self.event("message", {"role": role, "text": text, "attributes": attributes})

    def message_delta(self, role: str = "assistant", delta: str | None = None, **attributes: object) -> Recorded:
        return self.event("message.delta", {"role": role, "delta": delta, "attributes": attributes})

    def tool_call(self, call_id: str, name: str, arguments: object, **attributes: object) -> Recorded:
        return self.event(
            "tool.call", {"call_id": call_id, "name": name, "arguments": arguments, "attributes": attributes}
        )

    def tool_result(
        self,
        call_id: str,
        name: str,
        result: object = None,
        is_error: bool = False,
        status: str | None = None,
        error: object = None,
        **attributes: object,
    ) -> Recorded:
        data = {"call_id": call_id, "name": name, "result": result, "is_error": is_error, "attributes": attributes}
        return self.event("tool.result", data | _given(status=status, error=_in_words(error)))

    def command_result(
        self, command: str, exit_code: int, output: str | bytes, status: str | None = None, **attributes: object
    ) -> Recorded:
        data = {"command": command, "exit_code": exit_code, "output": output, "attributes": attributes}
        return self.event("command.result", data | _given(status=status))

    def file_change(
        self,
        path: object,
        diff: str | None = None,
        changes: list[object] | None = None,
        status: str | None = None,
        **attributes: object,
    ) -> Recorded:
        data = {"path": path, "attributes": attributes}
        return self.event("file.change", data | _given(diff=diff, changes=changes, status=status))

    def lifecycle(self, name: str, status: str | None = None, **attributes: object) -> Recorded:
        return self.event("lifecycle", {"name": name, "attributes": attributes} | _given(status=status))

    def error(
        self, message: str | BaseException = "", *, error: str | BaseException = "", **attributes: object
    ) -> Recorded:
        """Takes the failure under either name. Given both, `error` is an attribute."""
        if message and error:
            attributes["error"] = _in_words(error)
        # `str(error)` is empty for many exceptions, and a failure must not be lost to that.
        words = _in_words(message or error) or "The run failed."
        return self.event("run.error", {"message": words, "attributes": attributes})

    def label(self, labels: Mapping[str, object]) -> None:
        """Describes the run by some short values, such as its model or its suite. They are in its report."""
        step = notice()
        step.details = tuple(Detail(Topic.LABEL, name, dump(value)) for name, value in json_value(labels).items())
        self.add_step(step)

    def add_step(self, step: Step) -> None:
        """For adapters: a step, not yet redacted, that counts as a span would. Don't change it afterwards."""
        self.journal.add(step)

    def note(self, loss: Loss, detail: str = "", count: int = 1) -> None:
        """For adapters: something that the evidence lacks. The detail must hold no content."""
        self.add_step(notice(Note(loss, text_form(detail), count), time_ns=self._time_ns()))

    @property
    def final_response(self) -> str:
        """The outermost agent's last reply, or "". It is for the evaluator, so it is not redacted."""
        return self.journal.final_response(self.telemetry_source, self.observed_channels, self.limits) or ""

    def report(self) -> dict[str, Json]:
        """The capture report, of what is known now."""
        report: dict[str, Json] = _copy(self._run().report) | {"sealed": self.journal.is_closed}
        if any(self.journal.open_spans) and not self.journal.is_closed:
            report["ended"] = False
        if late := self.journal.late_count:
            report = add_late_records(report, late, fix="Wait for the agent's work before finalizing.")
        return report

    def to_events(self) -> list[dict[str, Json]]:
        """The document's events, as they stand now."""
        events: list[dict[str, Json]] = _copy(self._run().document["events"])
        return events

    def close(self, *, finished_at: datetime | str | None = None) -> None:
        """Ends the run, and leaves assembling it for when it is read."""
        self.journal.close(self._time_ns(finished_at))

    def finalize(self, *, finished_at: datetime | str | None = None) -> dict[str, Json]:
        """Ends the run and returns its document. Safe to repeat. What comes later is only counted, in the report."""
        self.close(finished_at=finished_at)
        document: dict[str, Json] = _copy(self._run().document)
        return document

    def _run(self) -> Run:
        return self.journal.run(self.telemetry_source, self.observed_channels, self.limits)

    def _time_ns(self, moment: datetime | str | None = None) -> int:
        if moment is None:
            return self._time_ns(self._clock()) if self._clock else time.time_ns()
        return (checked_moment(moment) - _EPOCH) // timedelta(microseconds=1) * 1000


def _checked_limits(limits: Limits) -> Limits:
    for name, value in limits._asdict().items():
        if value is not None or Limits._field_defaults[name] is not None:
            checked_count(name, value, _LEAST.get(name, 1))
    # Whatever is asked for, the document keeps the contract.
    return limits._replace(
        max_events=min(limits.max_events, MAX_EVENTS), max_bytes=min(limits.max_bytes, MAX_DOCUMENT_BYTES)
    )


def _copy(value: Json) -> Json:
    return msgspec.json.decode(msgspec.json.encode(value))


def _given(**values: object) -> dict[str, object]:
    return {key: value for key, value in values.items() if value is not None}


def described(error: BaseException) -> str:
    """An exception's type and words."""
    words = text_form(error)
    return f"{type(error).__name__}: {words}" if words else type(error).__name__


def _in_words(error: object) -> object:
    return described(error) if isinstance(error, BaseException) else error
