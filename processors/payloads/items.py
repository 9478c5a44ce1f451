"""Builds items in one form, so that the same call or result is equal wherever it was read."""

from otel_bridge.processors.jsontext import Json, decoded, dump
from otel_bridge.processors.observations import Call, Result

_PLACEHOLDERS = frozenset({"__REDACTED__", "[REDACTED]", "<elided>"})


def is_placeholder(value: Json) -> bool:
    """Whether an emitter put this where it withheld content."""
    return value is None or (isinstance(value, str) and len(value) < 16 and value in _PLACEHOLDERS)


def text_of(value: Json) -> str:
    """An id or a name, whatever type it was sent as."""
    return value if isinstance(value, str) else "" if value is None else dump(value)


def make_call(call_id: Json, name: Json, arguments: Json, *, hosted: bool = False) -> Call:
    """`arguments` is an object, JSON text that may be encoded twice, or None where it was not captured."""
    if is_placeholder(arguments):
        return Call(text_of(call_id), text_of(name), None, hosted)
    value = arguments if isinstance(arguments, dict) else decoded(decoded(arguments))
    if not isinstance(value, dict):
        value = {} if value == "" else {"_unparsed": value}
    return Call(text_of(call_id), text_of(name), dump(value), hosted)


def make_result(call_id: Json, name: Json, value: Json, *, is_error: bool = False) -> Result:
    """Text stays text, even where it holds JSON. A list of text blocks becomes their text."""
    call_id = text_of(call_id)
    name = "" if call_id else text_of(name)
    if is_placeholder(value):
        return Result(call_id, name, None, False, is_error)
    if isinstance(value, list) and value and all(map(_is_text_block, value)):
        value = "\n".join(block["text"] for block in value)
    if isinstance(value, str):
        return Result(call_id, name, value, False, is_error)
    return Result(call_id, name, dump(value), True, is_error)


def _is_text_block(block: Json) -> bool:
    return isinstance(block, dict) and isinstance(block.get("text"), str) and block.keys() <= {"type", "text"}
