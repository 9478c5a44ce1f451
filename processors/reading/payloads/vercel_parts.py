"""The message parts of Vercel's AI SDK. Release 4 says `args` and `result` where 5 says `input` and `output`."""

from msgspec.structs import replace

from otel_bridge.processors.model.steps import Item, Role
from otel_bridge.processors.reading.payloads.items import (
    Object,
    PartReader,
    first_of,
    make_call,
    make_result,
    object_of,
)

_FAILURES = ("error-text", "error-json", "execution-denied")
_OUTPUTS = ("text", "json", "content", *_FAILURES)


def _call(part: Object, role: Role) -> tuple[Item, ...]:
    arguments, hosted = first_of(part, "input", "args"), part.get("providerExecuted") is True
    return (make_call(part.get("toolCallId"), part.get("toolName"), arguments, hosted=hosted),)


def _result(part: Object, role: Role) -> tuple[Item, ...]:
    value, failed = first_of(part, "output", "result"), part.get("isError") is True
    if (kind := object_of(part.get("output")).get("type")) in _OUTPUTS:
        value, failed = value.get("value", value), kind in _FAILURES
    result = make_result(part.get("toolCallId"), part.get("toolName"), "" if value is None else value, is_error=failed)
    return (replace(result, status="denied") if kind == "execution-denied" else result,)


PARTS: dict[str, PartReader] = {"tool-call": _call, "tool-result": _result}
