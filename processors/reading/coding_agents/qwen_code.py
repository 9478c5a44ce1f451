"""Qwen Code. In 0.24 its spans follow the GenAI conventions, and its logs repeat them. 0.15 has only the logs."""

import re

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Detail, Item, Kind, PieceOf, Result, Step, Text, Topic
from otel_bridge.processors.reading.coding_agents import gemini_logs
from otel_bridge.processors.reading.coding_agents.pieces import as_piece, fill_outcome, reach_back, tie, without_mark
from otel_bridge.processors.reading.dialects import genai
from otel_bridge.processors.reading.payloads import Histories, make_result, make_text, object_of, text_of

NAME = "qwen-code"
MARKERS = frozenset({NAME})
STORED_BY_TRACE = KEEPS_BARE_SPANS = True
READS = {
    **genai.READS,
    Kind.AGENT: (*genai.READS[Kind.AGENT], "new_context"),
    Kind.FRAGMENT: gemini_logs.READ_KEYS,
}
NO_CONTENT = (*gemini_logs.NO_CONTENT, "execution_summary")
session_of = gemini_logs.session_of

_CUT = re.compile(r"\.\.\.\[truncated\]$")
_END_OF_REASONING = "\n[Thought: true]"


def read(record: Record, step: Step, histories: Histories) -> None:
    if record.is_log:
        _read_log(record, step, histories)
        return
    if genai.OPERATION in record.attributes:
        genai.read(record, step, histories)
    if step.kind is Kind.MODEL:
        as_piece(record, step, PieceOf.REQUEST, [tie(record.span_id), tie("response", step.response_id)])
    elif step.kind is Kind.TOOL:
        _read_tool_span(record, step)


def _read_log(record: Record, step: Step, histories: Histories) -> None:
    get, name = record.attributes.get, record.name.removeprefix("qwen-code.")
    if name == "tool_call":
        call = gemini_logs.logged_call(record, step)
        as_piece(record, step, PieceOf.TOOL, [tie(call.id)], asked_by=tie("response", get("response_id")))
        gemini_logs.read_logged_outcome(record.attributes, step, call)
        reach_back(record, step)
        return
    gemini_logs.read_model_log(name, record, step, histories)
    if step.kind:
        step.side_call = _side_call(text_of(get("prompt_id")), step.agent)
    if name == "api_request":
        step.input = tuple(part for item in step.input for part in _with_reasoning_apart(item))
    elif name == "api_response" and get("response_text"):
        step.output = make_text("assistant", without_mark(get("response_text"), _CUT, step, "response_text"))


def _side_call(prompt_id: str, agent: str) -> str:
    """Its own agents, such as the one that updates its memory, work after the answer."""
    if not (prompt_id.startswith("side-query:") or agent.startswith("managed-")):
        return ""
    return "title" if "title" in prompt_id else "summary" if "compress" in prompt_id else "other"


def _with_reasoning_apart(item: Item) -> tuple[Item, ...]:
    """The logged history has a turn's reasoning at the start of its text."""
    if not (isinstance(item, Text) and item.role == "assistant" and item.text and _END_OF_REASONING in item.text):
        return (item,)
    reasoning, _, said = item.text.partition(_END_OF_REASONING)
    return make_text("assistant", reasoning, "reasoning") + make_text("assistant", said)


def _read_tool_span(record: Record, step: Step) -> None:
    call, result = step.output[0], step.output[-1]
    if not (isinstance(call, Call) and isinstance(result, Result)):
        return
    as_piece(record, step, PieceOf.TOOL, [tie(call.id)])
    # It has the start of the tool's description, which would read as another tool of that name.
    step.details = tuple(
        item for item in step.details if not (isinstance(item, Detail) and item.topic is Topic.TOOL_DEFINITION)
    )
    # The model is shown what is inside.
    if (wrapper := object_of(decoded(record.attributes.get(genai.RESULT)))).keys() == {"output"}:
        result = make_result(call.id, call.name, wrapper["output"])
    if (failure := text_of(record.attributes.get("tool.failure_kind"))).endswith(("_denied", "_blocked")):
        result = replace(result, status="denied")
    elif failure == "cancelled":
        result = replace(result, status="cancelled")
    fill_outcome(step, call, result)
