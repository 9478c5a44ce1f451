"""Strands Agents. Its span events have the old conventions' names, and hold Bedrock's content blocks as JSON."""

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    add_details,
    claim,
    fill_tool,
)
from otel_bridge.processors.reading.dialects.genai import ARGUMENTS, CALL_ID, OPERATION, RESULT, TOOL
from otel_bridge.processors.reading.dialects.genai_events import CHOICE, ROLES, fill_events
from otel_bridge.processors.reading.payloads import (
    Histories,
    define_tool,
    is_placeholder,
    make_result,
    read_json,
    read_system,
    text_of,
)

NAME = "strands"
_SCHEMA = "gen_ai.tool.json_schema"
MARKERS = frozenset({"strands.telemetry.tracer"})
READS = {Kind.TOOL: ("gen_ai.tool.message/content", f"{CHOICE}/message", _SCHEMA), Kind.AGENT: ("system_prompt",)}
NO_CONTENT = ("event_loop.*_id", "gen_ai.event.*_time", "gen_ai.agent.tools", "gen_ai.tool.status", "*/id", "*/role")
_KINDS = {"chat": Kind.MODEL, "execute_tool": Kind.TOOL, "invoke_agent": Kind.AGENT}


def read(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    # Older releases name no operation on the spans of their event loop.
    named = text_of(get(OPERATION)) or "execute_event_loop_cycle"
    if record.is_log or not claim(step, _KINDS.get(named, Kind.OTHER), named):
        return
    contents: list[tuple[str, Json]] = [
        (event.name, event.attributes.get("message" if event.name == CHOICE else "content"))
        for event in record.events
        if event.name in ROLES or event.name == CHOICE
    ]
    if step.kind is Kind.TOOL:
        # Here the tool's message holds the arguments, and the choice its result.
        said, status = dict(contents), get("gen_ai.tool.status", get("tool.status"))
        value = read_json(get(RESULT, said.get(CHOICE)), step, RESULT)
        result = make_result(get(CALL_ID), get(TOOL), value, is_error=status == "error")
        fill_tool(step, get(CALL_ID), get(TOOL), get(ARGUMENTS, said.get("gen_ai.tool.message")), result)
        add_details(step, define_tool(get(TOOL), get("gen_ai.tool.description"), get(_SCHEMA)))
        return
    step.system = read_system(get("system_prompt"))
    fill_events(step, [(name, {"content": _blocks(name, content, step)}) for name, content in contents])


def _blocks(name: str, content: Json, step: Step) -> Json:
    is_bare_answer = name == CHOICE and step.kind is Kind.AGENT
    return content if is_bare_answer or is_placeholder(content) else read_json(content, step, name)
