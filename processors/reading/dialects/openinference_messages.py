"""OpenInference's flattened messages, as the chat messages that they were made of."""

from collections.abc import Sequence

from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.steps import Item, Result
from otel_bridge.processors.reading.dialects.flattened import message_of
from otel_bridge.processors.reading.payloads import (
    Object,
    make_result,
    numbered,
    object_of,
    read_message,
)

# The fields of a message that are read.
FIELDS = ("role", "content", "contents.*", "tool_calls.*", "tool_call_id", "name", "function_call_*")


def read_flat(fields: Object, before: Sequence[Item]) -> Sequence[Item]:
    if "function.0" in fields:
        # AutoGen's results share one message, each as JSON.
        results = (decoded(group.get("")) for group in numbered(fields, "function."))
        return list(map(_autogen_result, results))
    return read_message(unflattened(fields, None), "user")


def _autogen_result(result: Json) -> Result:
    fields = object_of(result)
    failed = fields.get("is_error") is True
    return make_result(fields.get("call_id"), fields.get("name"), fields.get("content", result), is_error=failed)


def unflattened(fields: Object, role: str | None) -> dict[str, Json]:
    get = fields.get
    # AutoGen calls the text beside a call its thought.
    content = get("message.content") or get("thought", "")
    calls = [_call(call) for call in numbered(fields, "message.tool_calls.")]
    if parts := [_part(part) for part in numbered(fields, "message.contents.")]:
        # Some instrumentors write the text in both places.
        has_text = any(part.get("type") == "text" and part["text"] for part in parts)
        content = parts if has_text or not content else [{"type": "text", "text": content}, *parts]
    if "message.function_call_name" in fields:
        calls.append(
            {"name": get("message.function_call_name"), "arguments": get("message.function_call_arguments_json")}
        )
    return message_of(get("message.role", role), content, calls, get("message.tool_call_id"), get("message.name"))


def _call(fields: Object) -> dict[str, Json]:
    name, arguments = fields.get("tool_call.function.name"), fields.get("tool_call.function.arguments")
    return {"type": "tool_call", "id": fields.get("tool_call.id"), "name": name, "arguments": arguments}


def _part(fields: Object) -> dict[str, Json]:
    if "tool_call.function.name" in fields:
        return _call(fields)
    part = {key.removeprefix("message_content."): value for key, value in fields.items()}
    if part.get("type", "text") in ("text", "input_text", "output_text"):
        return {"type": "text", "text": part.get("text", "")}
    return part
