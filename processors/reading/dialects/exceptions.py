"""A failure that only an exception shows: a span event where the status was left unset, or a log."""

from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step, is_captured
from otel_bridge.processors.reading.dialects import genai, openinference
from otel_bridge.processors.reading.payloads import Histories, Object, text_of

NAME = genai.NAME
# The conventions first had one event, and now have one for each operation.
_OPERATIONS = ("client.operation", "client.inference", *genai.KINDS)
_LOGS = frozenset(f"gen_ai.{operation}.exception" for operation in _OPERATIONS)
MARKERS = genai.MARKERS | openinference.MARKERS | _LOGS
PREFIXES = ()


def read(record: Record, step: Step, histories: Histories) -> None:
    if record.is_log and record.name in _LOGS:
        step.kind, step.error = Kind.FRAGMENT, describe(record.attributes)
    # An exception beside a reply or a result was dealt with.
    elif record.events and step.kind in (Kind.MODEL, Kind.TOOL) and not any(map(is_captured, step.output[-1:])):
        thrown = (describe(event.attributes) for event in record.events if event.name == "exception")
        step.error = step.error or next(thrown, step.error)


def describe(exception: Object) -> str:
    return ": ".join(filter(None, (text_of(exception.get(key)) for key in ("exception.type", "exception.message"))))
