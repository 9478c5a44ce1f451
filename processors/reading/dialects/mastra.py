"""Mastra's exporter. A step has the reply that its `chat` span lacks, and both have only an outline of the history."""

import re

from otel_bridge.processors.model.folding import fold_in
from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Item, Kind, Loss, Result, Step, Text
from otel_bridge.processors.reading.dialects.filling import (
    fill_answer,
    fill_request,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    make_text,
    object_of,
    read_json,
    read_message,
)

NAME = "mastra"
_KIND, _INPUT, _OUTPUT = "mastra.span.type", "mastra.model_step.input", "mastra.model_step.output"
_ANSWER = "mastra.agent_run.output"
MARKERS = frozenset({_KIND, "@mastra/otel-exporter"})
READS = {Kind.MODEL: (_INPUT, _OUTPUT)}
NO_CONTENT = (
    *(_KIND, "mastra.completion_start_time", "mastra.model_step.step_index", "mastra.model_step.is_continued"),
    *(f"mastra.metadata.{key}" for key in ("runId", "headers", "modelMetadata", "toolCallId", "toolName")),
    *("mastra.traceId", "mastra.spanId"),
    # A tool's failure is logged with the logger's own state.
    *(f"mastra.log.{key}" for key in ("tracing", "loggerVNext", "metrics", "model", "*Id", "domain", "category")),
)
_REPLY_KEYS = frozenset({"text", "toolCalls", "object"})
_OUTLINE = re.compile(r" ?\[(?:(?:tool|tool-result): [\w.-]{1,128}|reasoning)\]")


def read(record: Record, step: Step, histories: Histories) -> None:
    """It reads after the conventions, and mends what they gave."""
    get = record.attributes.get
    named = get(_KIND)
    if named == "model_step":
        step.kind, step.operation = Kind.MODEL, "chat"
        fill_request(step, read_json(get(_INPUT), step, _INPUT), _INPUT, histories)
        _read_reply(step, read_json(get(_OUTPUT), step, _OUTPUT))
    elif named == "agent_run" and not step.output:
        fill_answer(step, object_of(decoded(get(_ANSWER))).get("text"))
    if step.kind is Kind.MODEL:
        step.input = tuple(kept for item in step.input for kept in _without_outline(item))


def _read_reply(step: Step, reply: Json) -> None:
    fields = object_of(reply)
    if reply and (not fields or any(value for key, value in fields.items() if key not in _REPLY_KEYS)):
        step.note(Loss.UNKNOWN_DIALECT, _OUTPUT)
    message = {"content": fields.get("text") or fields.get("object"), "tool_calls": fields.get("toolCalls")}
    fold_in(step, output=tuple(read_message(message, "assistant")))


def _without_outline(item: Item) -> tuple[Item, ...]:
    """Calls and results are only named in the history. Their own spans tell them."""
    if isinstance(item, Text) and item.role == "assistant" and item.text and "[" in item.text:
        return make_text("assistant", _OUTLINE.sub("", item.text), item.kind)
    if isinstance(item, Result) and not item.id and item.value and not _OUTLINE.sub("", item.value):
        return ()
    return (item,)
