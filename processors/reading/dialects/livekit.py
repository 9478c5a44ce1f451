"""LiveKit Agents: the current conventions, and the spans around a model call, which name its model too."""

from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    claim,
    fill_tool,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    first_of,
    make_result,
)

NAME = "livekit"
MARKERS = frozenset({"livekit-agents"})
_TOOL = "lk.function_tool."
_OUTPUTS = ("lk.pii.function_tool.output", f"{_TOOL}output")
_ARGUMENTS = ("lk.pii.function_tool.arguments", f"{_TOOL}arguments")
READS = {Kind.TOOL: (*_OUTPUTS, *_ARGUMENTS, f"{_TOOL}*")}
NO_CONTENT = (
    *("lk.*_id", "lk.*_metrics", "*lk.*_state", "lk.*_label", "lk.close*", "lk.*_tools", "lk.tool_sets"),
    "langfuse.observation.completion_start_time",
)


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    get = attributes.get
    if record.is_log:
        return
    if record.name in ("llm_node", "llm_request_run"):
        claim(step, Kind.OTHER, record.name)
    elif f"{_TOOL}name" in attributes and claim(step, Kind.TOOL) is Kind.TOOL:
        call_id, name, failed = get(f"{_TOOL}id"), get(f"{_TOOL}name"), get(f"{_TOOL}is_error") is True
        result = make_result(call_id, name, first_of(attributes, *_OUTPUTS), is_error=failed)
        fill_tool(step, call_id, name, first_of(attributes, *_ARGUMENTS), result)
