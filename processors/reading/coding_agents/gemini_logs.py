"""The logs that Gemini CLI and Qwen Code, which began as a fork of it, have in common."""

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Outcome, PieceOf, Step
from otel_bridge.processors.reading.coding_agents.pieces import (
    BOOKKEEPING,
    as_piece,
    as_prompt,
    fill_outcome,
    is_false,
    number_in,
    tie,
    with_exit_code,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    first_of,
    gemini,
    make_call,
    make_result,
    object_of,
    read_json,
    text_of,
)

READ_KEYS = ("prompt", "request_text", "response_text", "function_args")
NO_CONTENT = (*BOOKKEEPING, "error", "error.message", "metadata", "exception/*", "gen_ai.tool.description")
_REFUSALS = ("policy_violation", "execution_denied")


def session_of(record: Record) -> str:
    return text_of(record.attributes.get("session.id") or record.origin.resource.get("session.id"))


def read_model_log(name: str, record: Record, step: Step, histories: Histories) -> None:
    """`name` is the event's, without the agent's prefix. The text of a reply is left to the caller."""
    get = record.attributes.get
    if name == "user_prompt":
        as_prompt(record, step, get("prompt"))
    if name not in ("api_request", "api_response", "api_error"):
        return
    # The log of a streamed reply may have no span, or that of the agent around it.
    ties = tie(record.span_id), tie("response", get("response_id"))
    lane = tie(get("role"), get("subagent_name"), get("prompt_id") or session_of(record))
    as_piece(record, step, PieceOf.REQUEST if name == "api_request" else PieceOf.REPLY, ties, lane=lane)
    step.model, step.agent = text_of(get("model")), text_of(get("subagent_name"))
    if name == "api_request":
        step.input = gemini.join_chunks(histories.read(get("request_text"), step, "request_text"))
    elif name == "api_response":
        step.response_id = text_of(get("response_id"))
        step.input_tokens, step.output_tokens = (
            number_in(get("input_token_count")),
            number_in(get("output_token_count")),
        )
    else:
        step.error = text_of(first_of(record.attributes, "error.message", "error_message", "error"))


def logged_call(record: Record, step: Step) -> Call:
    get = record.attributes.get
    arguments = read_json(get("function_args"), step, "function_args")
    return make_call(get("call_id"), get("function_name"), arguments, server=get("mcp_server_name"))


def read_logged_outcome(attributes: Object, step: Step, call: Call) -> None:
    """The log has no output, but it has the words of a failure."""
    get = attributes.get
    status: Outcome = "cancelled" if get("status") == "cancelled" else ""
    if get("error_type") in _REFUSALS or get("decision") == "reject":
        status = "denied"
    result = replace(make_result(call.id, call.name, None, is_error=is_false(get("success"))), status=status)
    fill_outcome(step, call, with_exit_code(result, object_of(decoded(get("metadata"))).get("exitCode")))
    step.error = text_of(get("error")) or None
