"""What OpenLIT adds to the current conventions."""

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Kind, Loss, Step, Text
from otel_bridge.processors.reading.dialects.filling import (
    fill_tool,
    has_content,
    keep_unread,
)
from otel_bridge.processors.reading.dialects.genai import CALL_ID, INPUT, TOOL
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    first_of,
    make_call,
    text_of,
)

NAME = "openlit"
ARGUMENTS, _GIVEN, _OUTPUT, _RESULT = (f"gen_ai.tool.{key}" for key in ("args", "input", "output", "result"))
_OLDER_SCOPE = "openlit.otel.tracing"
MARKERS = frozenset({_OLDER_SCOPE, ARGUMENTS, _GIVEN, _OUTPUT, _RESULT, "openlit.agent.version_hash"})
READS = {Kind.MODEL: (TOOL, CALL_ID, ARGUMENTS)}
NO_CONTENT = ("openlit.agent.version_hash", "gen_ai.sdk.version")


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    if record.origin.scope == _OLDER_SCOPE and step.input and INPUT not in attributes:
        # Lines of "role: text" are not split, since any text could hold such a line.
        step.input = tuple(replace(item, kind="transcript") if isinstance(item, Text) else item for item in step.input)
        step.note(Loss.NOT_OBSERVABLE, "this OpenLIT sends each history, results too, as one text. Upgrade it.")
    if step.kind is Kind.TOOL:
        fill_tool(step, None, None, first_of(attributes, ARGUMENTS, _GIVEN), first_of(attributes, _OUTPUT, _RESULT))
    elif step.kind is Kind.MODEL and attributes.get(ARGUMENTS):
        is_content_on = has_content(step)
        if not is_content_on:
            step.note(Loss.LEAK, ARGUMENTS)
        if not any(isinstance(item, Call) for item in step.output):
            step.output += _joined_calls(attributes, is_content_on)
        if not any(isinstance(item, Call) and item.arguments for item in step.output):
            keep_unread(step, ARGUMENTS, attributes[ARGUMENTS])


def _joined_calls(attributes: Object, is_content_on: bool) -> tuple[Call, ...]:
    """The reply's calls, joined by commas. They stay with content off, and older releases have them nowhere else."""
    ids, names = (text_of(attributes.get(key)).split(", ") for key in (CALL_ID, TOOL))
    if len(ids) != len(names) or not all(names):
        return ()
    arguments = decoded(f"[{attributes[ARGUMENTS]}]") if is_content_on else None
    if not isinstance(arguments, list) or len(arguments) != len(names):
        arguments = [None] * len(names)
    return tuple(map(make_call, ids, names, arguments))
