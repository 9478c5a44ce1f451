"""What OpenLIT adds to the current conventions."""

from otel_bridge.processors.dialects.filling import fill_tool, has_content
from otel_bridge.processors.dialects.genai import CALL_ID, TOOL
from otel_bridge.processors.observations import Call, Kind, Loss, Step
from otel_bridge.processors.payloads import Histories, first_of, text_of
from otel_bridge.processors.records import Record

NAME = "openlit"
ARGUMENTS, _INPUT, _OUTPUT, _RESULT = (f"gen_ai.tool.{key}" for key in ("args", "input", "output", "result"))
MARKERS = frozenset({ARGUMENTS, _INPUT, _OUTPUT, _RESULT})


def read(record: Record, step: Step, histories: Histories) -> None:
    attributes = record.attributes
    if step.kind is Kind.TOOL:
        fill_tool(step, None, None, first_of(attributes, ARGUMENTS, _INPUT), first_of(attributes, _OUTPUT, _RESULT))
    elif step.kind is Kind.MODEL and not has_content(step) and attributes.get(ARGUMENTS):
        step.note(Loss.LEAK, ARGUMENTS)
        # The reply's calls stay on the model's span, joined by commas.
        ids, names = (text_of(attributes.get(key)).split(", ") for key in (CALL_ID, TOOL))
        if len(ids) == len(names) and all(names):
            step.output = tuple(Call(call_id, name, None) for call_id, name in zip(ids, names, strict=True))
