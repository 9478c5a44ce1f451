"""Makes one record by hand, and reads it as the receiver would."""

import json

from otel_bridge.processors.masking.masker import Masker
from otel_bridge.processors.model.records import Origin, Record, SpanEvent
from otel_bridge.processors.model.steps import Call, Detail, Result, Text, Topic
from otel_bridge.processors.reading.reader import TraceReader
from otel_bridge.redaction import Redactor

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "pay"}
LLM = {"openinference.span.kind": "LLM"}


def new_reader():
    return TraceReader(Masker(Redactor(key=bytes(32))).redact)


def as_attributes(values):
    return {key: json.dumps(value) if isinstance(value, dict | list) else value for key, value in values.items()}


def span(attributes, *, name="span", scope="app", events=(), **fields):
    """Objects and lists become JSON text, as emitters send them."""
    events = [SpanEvent(event, as_attributes(values)) for event, values in events]
    return Record("1" * 32, "2" * 16, "", name, 1, 2, as_attributes(attributes), Origin(scope), events, **fields)


def read(attributes, **options):
    (step,) = new_reader().read([span(attributes, **options)])
    return step


def flatten(prefix, messages):
    """`messages` maps each number to its fields."""
    return {f"{prefix}.{number}.{key}": value for number, fields in messages.items() for key, value in fields.items()}


def plain(items):
    """Items as tuples, since they have no repr to show in a failure."""
    return [_plain(item) for item in items if getattr(item, "topic", None) not in (Topic.LABEL, Topic.UNREAD)]


def _plain(item):
    if isinstance(item, Text):
        return (item.role, item.text, *filter(None, (item.kind, item.choice)))
    if isinstance(item, Call):
        arguments = item.arguments and json.loads(item.arguments)
        return ("hosted" if item.hosted else "call", item.id, item.name, arguments, *filter(None, [item.choice]))
    if isinstance(item, Detail):
        return (item.topic.value, item.name, json.loads(item.value), *filter(None, (item.status, item.call_id)))
    assert isinstance(item, Result)
    value = json.loads(item.value) if item.structured else item.value
    return (item.status or ("failure" if item.is_error else "result"), item.id or item.name, value)


def unread(step):
    """The keys of its remainder."""
    return list(dict.fromkeys(item.name for item in step.details if getattr(item, "topic", None) is Topic.UNREAD))


def losses(step):
    return [(note.loss.value, note.detail) for note in step.notes]
