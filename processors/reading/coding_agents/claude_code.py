"""Claude Code 2.1. Its logs hold the provider's bodies, and its spans the tools' output; either may come alone."""

import re

from msgspec.structs import replace

from otel_bridge.processors.model.folding import fold_in
from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Item, Kind, PieceOf, Step
from otel_bridge.processors.reading.coding_agents.pieces import (
    BOOKKEEPING,
    add_decision,
    as_piece,
    as_prompt,
    fill_outcome,
    is_false,
    number_in,
    reach_back,
    tie,
    without_mark,
)
from otel_bridge.processors.reading.dialects import genai
from otel_bridge.processors.reading.dialects.filling import fill_request, fill_response, keep_unread
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    first_of,
    make_call,
    make_result,
    make_text,
    object_of,
    read_json,
    read_tools,
    text_of,
)

NAME = "claude-code"
MARKERS = frozenset({"com.anthropic.claude_code.events", "com.anthropic.claude_code.tracing"})
STORED_BY_TRACE = KEEPS_BARE_SPANS = True
_OUTPUT_EVENT, _NEW_CONTEXT, _REPLY = "tool.output", "new_context", "response.model_output"
READS = {
    Kind.FRAGMENT: ("prompt", "prompt_text", "body", "response", "system_prompt", "tool_input", "tool_parameters"),
    Kind.AGENT: ("user_prompt", _NEW_CONTEXT),
    Kind.MODEL: (*genai.READS[Kind.MODEL], _NEW_CONTEXT, _REPLY, "system_reminders", "user_system_prompt", "tools"),
    Kind.TOOL: ("tool_input", "full_command", "file_path", _NEW_CONTEXT, f"{_OUTPUT_EVENT}/*"),
}
NO_CONTENT = (*BOOKKEEPING, "anthropic.*", "cost_*", "query_source*", "error", "tool", "system_prompt_preview")

_CUT = re.compile(r"\s*\[TRUNCATED - Content exceeds \w+ limit\]$")
# How a long string ends in a tool's input.
_SHORTENED = re.compile(r"…\[\d+ chars\]")
_TOOL_LABEL = re.compile(r"\[TOOL (?:INPUT|RESULT): [^\]\n]*\]\n")
_CONTEXT_LABEL = re.compile(r"(?:^|\n\n---\n\n)\[(?:USER|TOOL RESULT: ([^\]\n]*))\]\n")
_SETTINGS = ("metadata", "context_management", "output_config", "betas", "stop_details")
# The argument that each of these attributes repeats.
_ARGUMENTS = {"full_command": "command", "file_path": "file_path"}
# By a word in the call's source.
_SIDE_CALLS = {"title": "title", "compact": "summary", "summary": "summary", "suggestion": "other"}


def session_of(record: Record) -> str:
    return text_of(record.attributes.get("session.id"))


def read(record: Record, step: Step, histories: Histories) -> None:
    get, name = record.attributes.get, record.name.removeprefix("claude_code.")
    step.order = number_in(get("event.sequence"))
    if not record.is_log:
        _read_span(name, record, step, histories)
    elif name == "user_prompt":
        as_prompt(record, step, get("prompt"))
    elif name == "system_prompt":
        as_piece(record, step, PieceOf.PROMPT)
        step.system = make_text("system", _uncut(record, step, "system_prompt"))
    elif name == "tool":
        step.details += read_tools(get("tool"))
    elif name in ("tool_decision", "tool_result"):
        _read_tool_log(name, record, step)
    else:
        _read_model_log(name, record, step, histories)


def _read_span(name: str, record: Record, step: Step, histories: Histories) -> None:
    if name == "interaction":
        step.kind, step.operation = Kind.AGENT, "invoke_agent"
        step.input = make_text("user", _uncut(record, step, "user_prompt"))
    elif name == "llm_request":
        genai.read(record, step, histories)
        step.kind, step.operation = Kind.MODEL, "chat"
        _as_part_of_a_call(record, step, PieceOf.REQUEST)
        _read_detailed_call(record, step)
    elif name == "tool":
        _read_tool_span(record, step)
    elif name in ("tool.blocked_on_user", "tool.execution") and (call := _call(record.attributes, None)).id:
        # The tool's own span shows neither a refusal nor a failure.
        as_piece(record, step, PieceOf.TOOL, [tie(call.id)])
        if name == "tool.execution":
            fill_outcome(step, call, make_result(call.id, None, None))
            step.error = record.error
        else:
            add_decision(step, call, None, is_denied=record.attributes.get("decision") == "reject")


def _uncut(record: Record, step: Step, key: str) -> Json:
    return without_mark(record.attributes.get(key), _CUT, step, key)


def _as_part_of_a_call(record: Record, step: Step, of: PieceOf) -> None:
    get = record.attributes.get
    # Spans have `agent.builtin.NAME` where logs have `agent:builtin:NAME`.
    source = text_of(get("query_source") or get("query_source_safe")).replace(":", ".")
    ties = tie("request", get("request_id")), tie("body", get("request_body_id"))
    as_piece(record, step, of, ties, lane=tie(session_of(record), source or "main"))
    step.model = step.model or text_of(get("model"))
    if source.startswith("agent."):
        step.agent = source.rpartition(".")[2]
    else:
        step.side_call = next((purpose for word, purpose in _SIDE_CALLS.items() if word in source), "")


def _read_model_log(name: str, record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    if name == "api_request_body":
        _as_part_of_a_call(record, step, PieceOf.REQUEST)
        fill_request(step, _body(record, step), "body", histories)
    elif name == "api_response_body":
        _as_part_of_a_call(record, step, PieceOf.REPLY)
        fill_response(step, _body(record, step), "body")
    elif name == "assistant_response":
        _as_part_of_a_call(record, step, PieceOf.REPLY_TEXT)
        step.output = make_text("assistant", _uncut(record, step, "response"))
    elif name in ("api_request", "api_error"):
        _as_part_of_a_call(record, step, PieceOf.REPLY)
        reach_back(record, step)
        step.input_tokens, step.output_tokens = number_in(get("input_tokens")), number_in(get("output_tokens"))
        step.error = text_of(get("error")) if name == "api_error" else None


def _body(record: Record, step: Step) -> Json:
    notes = step.notes
    text = _uncut(record, step, "body")
    is_cut = step.notes is not notes
    if is_cut:
        step.notes = notes  # Reading it notes the cut.
    body = read_json(text, step, "body")
    if not isinstance(body, dict):
        return body
    if is_cut and isinstance(tools := body.get("tools"), list) and next(reversed(body)) == "tools":
        # Half a definition would read as a tool that has changed.
        del tools[-1:]
    return {key: value for key, value in body.items() if key not in _SETTINGS}


def _read_detailed_call(record: Record, step: Step) -> None:
    """Detailed tracing gives what is new since the last call, behind labels that a tool's output could imitate.

    So this is the input only where no body came, and each part stays, whatever it is taken for.
    """
    attributes = record.attributes
    if _REPLY in attributes:
        fold_in(step, output=make_text("assistant", _uncut(record, step, _REPLY)))
    if "user_system_prompt" in attributes:
        fold_in(step, system=make_text("system", attributes["user_system_prompt"]))
    before, *labelled = _CONTEXT_LABEL.split(text_of(_uncut(record, step, _NEW_CONTEXT)))
    reminders = text_of(_uncut(record, step, "system_reminders")).split("\n\n---\n\n")
    items: list[Item] = []
    for call_id, text in zip(labelled[::2], labelled[1::2], strict=True):
        items += [make_result(call_id, None, text)] if call_id else make_text("user", text)
    fold_in(step, input=(*items, *make_text("user", before)))
    for reminder in reminders:
        keep_unread(step, "system_reminders", reminder)


def _call(attributes: Object, arguments: Json) -> Call:
    call_id, name = first_of(attributes, "tool_use_id", genai.CALL_ID), first_of(attributes, "tool_name", genai.TOOL)
    return make_call(call_id, name, arguments)


def _call_with(attributes: Object, given: Json, repeated: Object) -> Call:
    """`given` is the tool's input, in which long strings are cut. `repeated` are some of its arguments, whole."""
    if not isinstance(given, dict):
        return replace(_call(attributes, repeated or None), is_partial=bool(repeated))
    arguments = {
        key: repeated[key] if key in repeated and _SHORTENED.search(text_of(value)) else value
        for key, value in given.items()
    }
    call = _call(attributes, arguments)
    return replace(call, is_partial=bool(_SHORTENED.search(call.arguments or "")))


def _repeated_arguments(attributes: Object) -> dict[str, Json]:
    return {argument: attributes[key] for key, argument in _ARGUMENTS.items() if key in attributes}


def _read_tool_log(name: str, record: Record, step: Step) -> None:
    attributes = record.attributes
    get = attributes.get
    parameters = object_of(decoded(get("tool_parameters")))
    call = _call_with(attributes, read_json(get("tool_input"), step, "tool_input"), _repeated_arguments(parameters))
    call = replace(call, server=text_of(parameters.get("mcp_server_name")))
    as_piece(record, step, PieceOf.TOOL, [tie(call.id)], asked_by=tie("request", get("request_id")))
    if name == "tool_result":
        reach_back(record, step)
        fill_outcome(step, call, make_result(call.id, call.name, None))
        step.error = text_of(get("error") or get("error_type")) if is_false(get("success")) else None
    else:
        add_decision(step, call, get("source"), is_denied=get("decision") == "reject")


def _read_tool_span(record: Record, step: Step) -> None:
    attributes = record.attributes
    repeated = _repeated_arguments(attributes)
    shown = {
        key: value for event in record.events if event.name == _OUTPUT_EVENT for key, value in event.attributes.items()
    }
    if attributes.get("tool_name") == "Write" and "content" in shown:
        # What it wrote, and not what it returned.
        repeated["content"] = _CUT.sub("…", text_of(shown.pop("content")))
    # The tool's own structure, of which the event has the part that the model is shown.
    returned = _unlabelled(attributes.get(_NEW_CONTEXT))
    output = shown.pop("output" if "output" in shown else "content", None)
    call = _call_with(attributes, _unlabelled(attributes.get("tool_input")), repeated)
    result = make_result(call.id, call.name, returned if output is None else output)
    if result.value and _CUT.search(result.value):
        result = replace(result, value=_CUT.sub("", result.value), is_partial=True)
    step.kind, step.operation, step.output = Kind.TOOL, "execute_tool", (call, result)
    as_piece(record, step, PieceOf.TOOL, [tie(call.id)])
    if output is not None:
        keep_unread(step, _NEW_CONTEXT, returned)
    keep_unread(step, _OUTPUT_EVENT, {key: value for key, value in shown.items() if value not in repeated.values()})


def _unlabelled(value: Json) -> Json:
    return decoded(value[label.end() :]) if isinstance(value, str) and (label := _TOOL_LABEL.match(value)) else value
