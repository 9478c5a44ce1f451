"""Codex 0.177. Its logs have the prompt, the tools' calls and the final answer. Its spans are its internals."""

import re

from msgspec.structs import replace

from otel_bridge.processors.model.ids import run_of_session
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Kind, Loss, PieceOf, Step
from otel_bridge.processors.reading.coding_agents.pieces import (
    BOOKKEEPING,
    add_decision,
    as_piece,
    as_prompt,
    fill_outcome,
    is_false,
    is_true,
    number_in,
    reach_back,
    tie,
    with_exit_code,
)
from otel_bridge.processors.reading.payloads import Histories, Object, make_call, make_result, make_text, text_of

NAME = "codex-cli"
SCOPE_STARTS = ("codex_", "codex-")
MARKERS: frozenset[str] = frozenset()
STORED_BY_TRACE = KEEPS_BARE_SPANS = False
READS = {Kind.FRAGMENT: ("prompt", "arguments", "output", "response")}
# What one agent tells another, in `content`, is also in the call that sends it.
NO_CONTENT = (*BOOKKEEPING, "originator", "slug", "content", "*error.message", "target", "*_ns", "*/code.*")

_SESSION, _RESULT, _MAIN_AGENT = "conversation.id", "codex.tool_result", "/root"
_CUT = re.compile(r"\s*\[\.\.\. telemetry preview truncated \.\.\.\]\s*$")
# In the lines with which Codex heads a command's output.
_EXIT_CODE = re.compile(r"(?:(?:Chunk ID|Wall time): .*\n)*(?:Process exited with code|Exit code:) (-?\d{1,9})\n")
# A call that a rule forbids has no decision, only Codex's own words in place of an output.
_REFUSAL = re.compile(r'\w+ failed[^\n]{0,80}"Rejected\(|[\w ]{0,20}rejected(?: by user|:)')


def session_of(record: Record) -> str:
    if not record.is_log:
        return text_of(_result_among_events(record).get(_SESSION))
    return text_of(record.attributes.get(_SESSION) or record.attributes.get("receiver_thread_id"))


def _result_among_events(span: Record) -> Object:
    """A span repeats the log of a tool's end, without its content."""
    return next((event.attributes for event in span.events if event.attributes.get("event.name") == _RESULT), {})


def read(record: Record, step: Step, histories: Histories) -> None:
    step.parent_id = ""
    if record.is_log:
        step.span_id = ""
        _read_log(record, step)
        if step.kind:
            step.conversation = tie(session_of(record))
    elif attributes := _result_among_events(record):
        step.kind = Kind.TOOL
        _read_result(record, step, attributes)


def _read_log(record: Record, step: Step) -> None:
    attributes, name = record.attributes, record.name.removeprefix("codex.")
    get = attributes.get
    if name == "user_prompt":
        as_prompt(record, step, get("prompt"))
    elif name == "agent_communication" and get("kind") == "spawn" and "content" in attributes:
        as_prompt(record, step, attributes["content"])
        step.parent_session_run = run_of_session(text_of(get("sender_thread_id")))
    elif name == "tool_result":
        _read_result(record, step, attributes)
        reach_back(record, step)
    elif name == "tool_decision":
        _read_decision(record, step)
    elif name == "websocket_request" or (
        name == "api_request" and "responses" in text_of(get("endpoint", "responses"))
    ):
        _as_part_of_a_call(record, step, PieceOf.REQUEST)
        reach_back(record, step)
        step.error = text_of(get("error.message")) or None
    elif name in ("sse_event", "websocket_event") and "input_token_count" in attributes:
        _as_part_of_a_call(record, step, PieceOf.REPLY)
        step.input_tokens, step.output_tokens = (
            number_in(get("input_token_count")),
            number_in(get("output_token_count")),
        )
    elif name == "agent_response":
        _read_answer(record, step)


def _as_part_of_a_call(record: Record, step: Step, of: PieceOf) -> None:
    """Nothing ties these logs but their order."""
    as_piece(record, step, of, lane=tie(session_of(record)))
    step.model = text_of(record.attributes.get("model"))


def _read_answer(record: Record, step: Step) -> None:
    get = record.attributes.get
    _as_part_of_a_call(record, step, PieceOf.REPLY_TEXT)
    response = get("response")
    step.output = make_text("assistant", _CUT.sub("", response) if isinstance(response, str) else response)
    if is_true(get("response_truncated")):
        step.note(Loss.CUT_JSON, "response")
    if parent := text_of(get("parent.conversation.id")):
        step.agent, step.parent_session_run = text_of(get("agent.type")), run_of_session(parent)


def _call(attributes: Object) -> Call:
    get = attributes.get
    namespace = get("tool_namespace") if get("tool_namespace") != "functions" else None
    return make_call(get("call_id"), get("tool_name"), get("arguments"), server=get("mcp_server") or namespace)


def _read_decision(record: Record, step: Step) -> None:
    call, get = _call(record.attributes), record.attributes.get
    is_denied = not text_of(get("decision")).lower().startswith("approved")
    as_piece(record, step, PieceOf.TOOL, [tie(call.id)])
    add_decision(step, call, get("source"), is_denied=is_denied)


def _read_result(record: Record, step: Step, attributes: Object) -> None:
    call, get = _call(attributes), attributes.get
    result = make_result(call.id, call.name, get("output"), is_error=is_false(get("success")))
    output = result.value or ""
    if result.is_error and _REFUSAL.match(output):
        result = replace(result, status="denied")
    elif not call.server and (code := _EXIT_CODE.match(output)):
        result = with_exit_code(result, int(code[1]))
    if output and is_true(get("output_truncated")):
        result = replace(result, value=_CUT.sub("", output), is_partial=True)
    as_piece(record, step, PieceOf.TOOL, [tie(call.id)])
    fill_outcome(step, call, result)
    step.agent = "" if (agent := text_of(get("agent_name"))) == _MAIN_AGENT else agent
