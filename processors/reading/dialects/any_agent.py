"""any-agent: the current conventions, with a reply or a result in an attribute of its own."""

from otel_bridge.processors.model.folding import fold_in
from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Item, Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    claim,
    fill_tool,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    list_of,
    make_call,
    make_text,
    object_of,
)

NAME = "any-agent"
_OPERATION, _ARGUMENTS, _OUTPUT = "gen_ai.operation.name", "gen_ai.tool.args", "gen_ai.output"
MARKERS = frozenset({"any_agent"})
READS = {Kind.MODEL: (_OUTPUT,), Kind.TOOL: (_ARGUMENTS, _OUTPUT)}
NO_CONTENT = ("any_agent.version",)


def read(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    if record.is_log:
        return
    if get(_OPERATION) == "execute_tool" and claim(step, Kind.TOOL) is Kind.TOOL:
        fill_tool(step, get("gen_ai.tool.call.id"), get("gen_ai.tool.name"), get(_ARGUMENTS), get(_OUTPUT))
    elif get(_OPERATION) == "call_llm" and claim(step, Kind.MODEL) is Kind.MODEL:
        fold_in(step, output=_reply(get(_OUTPUT, "")))


def _reply(output: Json) -> tuple[Item, ...]:
    calls = [object_of(call) for call in list_of(decoded(output))]
    if calls and all(call.keys() == {"tool.name", "tool.args"} for call in calls):
        return tuple(make_call(None, call["tool.name"], call["tool.args"]) for call in calls)
    return make_text("assistant", output)
