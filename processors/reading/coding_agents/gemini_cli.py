"""Gemini CLI 0.72. Its logs hold each request and reply whole. Its spans repeat them, cut, and add the tools' ids."""

import re

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Item, Kind, PieceOf, Step
from otel_bridge.processors.reading.coding_agents import gemini_logs
from otel_bridge.processors.reading.coding_agents.pieces import (
    as_piece,
    fill_outcome,
    reach_back,
    tie,
    with_exit_code,
    without_mark,
)
from otel_bridge.processors.reading.dialects import genai
from otel_bridge.processors.reading.dialects.filling import add_details
from otel_bridge.processors.reading.payloads import (
    Histories,
    count_of,
    gemini,
    list_of,
    make_call,
    make_result,
    object_of,
    read_json,
    read_messages,
    read_response,
    text_of,
)

NAME = "gemini-cli"
MARKERS = frozenset({NAME})
STORED_BY_TRACE, KEEPS_BARE_SPANS = False, True
READS = {Kind.FRAGMENT: gemini_logs.READ_KEYS}
# The conventions' keys are read on the spans of calls. Anywhere else they repeat those, or the agent's own logs.
NO_CONTENT = (*gemini_logs.NO_CONTENT, *genai.READS[Kind.MODEL], "reasoning", "decision_source", "phases")
session_of = gemini_logs.session_of

_CUT = re.compile(r"\.\.\.\[TRUNCATED: original length \d+\]$")
# The purpose of each `utility_` role. Any other is "other".
_SIDE_CALLS = {
    **dict.fromkeys(("utility_router", "utility_next_speaker"), "routing"),
    **dict.fromkeys(("utility_compressor", "utility_summarizer", "utility_state_snapshot_processor"), "summary"),
}


def read(record: Record, step: Step, histories: Histories) -> None:
    if record.is_log:
        _read_log(record, step, histories)
    elif record.name == "llm_call":
        _read_model_span(record, step, histories)
    elif record.name == "tool_call":
        _read_tool_span(record, step)
    elif record.name == "agent_call":
        step.agent = text_of(object_of(decoded(record.attributes.get(genai.INPUT))).get("agent_name")) or "subagent"


def _read_log(record: Record, step: Step, histories: Histories) -> None:
    attributes, name = record.attributes, record.name.removeprefix("gemini_cli.")
    if name == "tool_call":
        call = gemini_logs.logged_call(record, step)
        _as_part_of_a_tool_call(record, step, call, batch=record.span_id)
        gemini_logs.read_logged_outcome(attributes, step, call)
        reach_back(record, step)
    elif name == genai.DETAILS:
        # It is sent again with the reply. Only the instructions are in no other log.
        if genai.SYSTEM in attributes and attributes.keys().isdisjoint(("gen_ai.response.model", "error.type")):
            as_piece(record, step, PieceOf.REQUEST, [tie(record.span_id)], lane=tie(session_of(record)))
            step.system = histories.read_system(attributes[genai.SYSTEM], step, genai.SYSTEM)
    else:
        gemini_logs.read_model_log(name, record, step, histories)
        if step.kind and (role := text_of(attributes.get("role"))).startswith("utility_"):
            step.side_call = _SIDE_CALLS.get(role, "other")
        if name == "api_response":
            _read_chunks(read_json(attributes.get("response_text"), step, "response_text"), step)


def _read_chunks(chunks: Json, step: Step) -> None:
    items: list[Item] = []
    for chunk in list_of(chunks):
        # A chunk with no candidates has only counts, or says why the prompt was blocked.
        if response := read_response(chunk):
            items += response.output
            step.response_id = step.response_id or response.id
        elif reason := object_of(object_of(chunk).get("promptFeedback")).get("blockReason"):
            step.error = f"The prompt was blocked: {text_of(reason)}"
    step.output = gemini.join_chunks(items)


def _value(record: Record, step: Step, key: str) -> tuple[Json, bool]:
    """What a span's attribute holds, and whether that was cut."""
    notes = step.notes
    text = without_mark(record.attributes.get(key), _CUT, step, key)
    is_cut, step.notes = step.notes is not notes, notes
    return read_json(text, step, key), is_cut


def _read_model_span(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    step.kind, step.operation, step.model = Kind.MODEL, "generate_content", text_of(get(genai.MODEL))
    as_piece(record, step, PieceOf.REQUEST, [tie(record.span_id)])
    step.system = histories.read_system(get(genai.SYSTEM), step, genai.SYSTEM) if get(genai.SYSTEM) else ()
    step.input = gemini.join_chunks(read_messages(_value(record, step, genai.INPUT)[0]))
    step.output = gemini.join_chunks(read_messages(_value(record, step, genai.OUTPUT)[0], "assistant"))
    add_details(step, histories.read_tools(get(genai.DEFINITIONS), step, genai.DEFINITIONS))
    step.input_tokens = count_of(get("gen_ai.usage.input_tokens"))
    step.output_tokens = count_of(get("gen_ai.usage.output_tokens"))


def _as_part_of_a_tool_call(record: Record, step: Step, call: Call, batch: str) -> None:
    """A call's log has no id. It has the span of the batch, which is the parent of the call's own."""
    same_call = tie(batch, call.name, None if call.is_partial else call.arguments)
    as_piece(record, step, PieceOf.TOOL, [same_call], lane=tie(call.name, batch))


def _read_tool_span(record: Record, step: Step) -> None:
    get, notes = record.attributes.get, step.notes
    (request, is_request_cut), (outcome, is_cut) = (_value(record, step, key) for key in (genai.INPUT, genai.OUTPUT))
    # The model's call and its next input have them whole, so a cut is no gap unless those are missing too.
    step.notes = notes
    arguments = object_of(request).get("args")
    # Without its arguments, two calls of one tool can't be told apart, and the id might go to the other's log.
    call_id = gemini.models_id(get("gen_ai.tool.call_id"), get(genai.TOOL)) if arguments is not None else None
    call = replace(make_call(call_id, get(genai.TOOL), arguments), is_partial=is_request_cut)
    response = object_of(object_of(outcome).get("response"))
    parts = (object_of(object_of(part).get("functionResponse")) for part in list_of(response.get("responseParts")))
    value = next((part["response"] for part in parts if part.get("response")), None)
    failed = object_of(outcome).get("status") == "error" or gemini.is_failure(value)
    result = replace(make_result(call.id, call.name, value, is_error=failed), is_partial=is_cut)
    step.kind, step.operation = Kind.TOOL, "execute_tool"
    _as_part_of_a_tool_call(record, step, call, batch=record.parent_id)
    fill_outcome(step, call, with_exit_code(result, object_of(response.get("data")).get("exitCode")))
