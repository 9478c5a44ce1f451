"""opencode 1.19. The conversation is in the Vercel AI SDK's spans, among thousands that are its internals.

It often ends before its last spans are sent. Its log of each model call's start is sent sooner, and shows that gap.
"""

from msgspec.structs import replace

from otel_bridge.processors.model.ids import run_of_session
from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Kind, PieceOf, Result, Step
from otel_bridge.processors.reading.coding_agents.pieces import as_piece, fill_outcome, tie, with_exit_code
from otel_bridge.processors.reading.dialects import vercel
from otel_bridge.processors.reading.dialects.filling import keep_unread
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    list_of,
    make_call,
    make_result,
    object_of,
    text_of,
)

NAME = "opencode"
MARKERS = frozenset({NAME})
STORED_BY_TRACE, KEEPS_BARE_SPANS = True, False
# The span around a model call repeats it.
READS = {**vercel.READS, Kind.FRAGMENT: (*vercel.READS[Kind.MODEL], vercel.PROMPT)}
NO_CONTENT = (*vercel.NO_CONTENT, "exception/*", "plugin.id")

# The agents of its own that make side calls.
_SIDE_CALLS = {"title": "title", "summary": "summary", "compaction": "summary"}
_REFUSALS = ("PermissionDeniedError", "PermissionRejectedError", "PermissionCorrectedError")
# What is beside a tool's output, for the terminal.
_FOR_DISPLAY = ("output", "title", "metadata")


def session_of(record: Record) -> str:
    return text_of((_logged(record)[1] if record.is_log else record.attributes).get("session.id"))


def _logged(log: Record) -> tuple[str, Object]:
    """A log's body is its message, then the JSON of its fields."""
    parts = list_of(log.body)
    return text_of(parts[0]) if parts else "", object_of(decoded(parts[1])) if len(parts) > 1 else {}


def read(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    step.parent_id = ""
    if record.is_log:
        _read_log(record, step)
    elif record.name == "Tool.execute":
        # It is sent whether or not the SDK's spans are on.
        step.kind, call = Kind.TOOL, make_call(get("tool.call_id"), get("tool.name"), None)
        _end_tool(record, step, call, make_result(call.id, call.name, None))
    elif vercel.OPERATION_ID in record.attributes:
        _read_sdk_span(record, step, histories)


def _read_sdk_span(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    step.parent_session_run = run_of_session(text_of(get("ai.request.headers.x-opencode-parent-session-id")))
    if get(vercel.OPERATION_ID) in ("ai.streamText", "ai.generateText"):
        # It only ties the call below it to the log above it.
        as_piece(record, step, PieceOf.REQUEST, [tie(record.span_id), tie(record.parent_id)])
        step.kind = Kind.FRAGMENT
        return
    vercel.read(record, step, histories)
    if step.kind is Kind.MODEL:
        as_piece(record, step, PieceOf.REQUEST, [tie(record.parent_id)])
        step.conversation = tie(session_of(record))
    elif step.kind is Kind.TOOL and isinstance(call := step.output[0], Call):
        returned = object_of(decoded(get("ai.toolCall.result")))
        result = step.output[-1]
        if "output" in returned:
            result = make_result(call.id, call.name, returned["output"])
            result = with_exit_code(result, object_of(returned.get("metadata")).get("exit"))
            keep_unread(step, "ai.toolCall.result", {key: returned[key] for key in returned if key not in _FOR_DISPLAY})
        if isinstance(result, Result):
            _end_tool(record, step, call, result)


def _end_tool(record: Record, step: Step, call: Call, result: Result) -> None:
    if any(event.attributes.get("exception.type") in _REFUSALS for event in record.events):
        result = replace(result, status="denied")
    as_piece(record, step, PieceOf.TOOL, [tie(call.id)])
    fill_outcome(step, call, result)


def _read_log(record: Record, step: Step) -> None:
    message, fields = _logged(record)
    if message in ("stream", "stream error"):
        record.name, agent = message, text_of(fields.get("agent"))
        as_piece(record, step, PieceOf.REQUEST if message == "stream" else PieceOf.REPLY, [tie(record.span_id)])
        step.model, step.side_call = text_of(fields.get("modelID")), _SIDE_CALLS.get(agent, "")
        step.agent = agent if fields.get("mode") == "subagent" else ""
        step.conversation = tie(session_of(record))
        step.error = text_of(fields.get("error")) if message == "stream error" else None
    elif message == "evaluated" and not (pattern := text_of(fields.get("pattern"))).endswith("*"):
        # Where the tool's span is lost or has no content, this is all that tells of the command or the path.
        record.name = message
        keep_unread(step, f"{text_of(fields.get('permission'))}.request", pattern)
    step.span_id = ""
