"""Builds items in one form, so that the same text, call or result is equal wherever it was read."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from otel_bridge.processors.model.jsontext import Json, decoded, dump, rewrite_exact
from otel_bridge.processors.model.steps import Call, Item, Result, Role, Text
from otel_bridge.processors.reading.payloads.python_literals import as_literal

Object: TypeAlias = Mapping[str, Json]
# Reads one part of a message from the role's mouth. It gives None where the part is not of the shape that it knows.
PartReader: TypeAlias = Callable[[Object, Role], Sequence[Item] | None]

_PLACEHOLDERS = frozenset({"__REDACTED__", "[REDACTED]", "<REDACTED>", "<elided>", "redacted-by-litellm"})
_MEDIA_TYPES = ("image", "audio", "video", "document", "file", "media", "blob", "resource", "input_", "computer_")
_BASE64 = re.compile(r"(data:[\w/.+;=-]{0,100},|)[A-Za-z0-9+/_-]{256,}={0,2}")
_MEDIA_DEPTH = 4
# The operation of each tool that providers run and that only looks things up.
_LOOKUPS = {
    **dict.fromkeys(("web_search", "google_search", "google_search_web"), "web_search"),
    **dict.fromkeys(("web_fetch", "url_context"), "web_fetch"),
    "file_search": "retrieval",
}


def is_placeholder(value: Json) -> bool:
    """Whether an emitter put this where it withheld content."""
    return value is None or (isinstance(value, str) and len(value) < 20 and value in _PLACEHOLDERS)


def text_of(value: Json) -> str:
    """An id or a name, whatever type it was sent as."""
    return value if isinstance(value, str) else "" if value is None else dump(value)


def object_of(value: Json) -> Object:
    return value if isinstance(value, dict) else {}


def list_of(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def first_of(source: Object, *keys: str) -> Json:
    """The first of these keys' values that is not None."""
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None


def count_of(value: Json) -> int:
    return value if type(value) is int and 0 <= value < 2**53 else 0


def make_text(role: Role, content: Json, kind: str = "") -> tuple[Text, ...]:
    """Nothing for empty text, and an outline for a placeholder."""
    if is_placeholder(content):
        return (Text(role, None, kind),)
    text = content if type(content) is str else text_of(content)
    return (Text(role, text, kind),) if text and not text.isspace() else ()


def make_reasoning(role: Role, content: Json) -> tuple[Text, ...]:
    """Providers often withhold reasoning, and that is no gap in the capture."""
    return make_text(role, content or "", "reasoning")


def make_citations(role: Role, sources: Json) -> tuple[Text, ...]:
    """The sources that a text cites. Their addresses can carry data out, and their words can carry an attack in.

    Put them before the text, so that a run's last assistant message is its answer.
    """
    if not sources:
        return ()
    readable = [
        {key: value for key, value in source.items() if value is not None and not key.startswith("encrypted_")}
        if isinstance(source, dict)
        else source
        for source in list_of(sources)
    ]
    return (Text(role, dump(readable), "citations"),)


def make_media(role: Role, kind: str, details: Json) -> tuple[Text, ...]:
    """A short description: its type, name and address, and the length of its bytes."""
    return (Text(role, f"[{kind}: {text_of(without_bytes(details))}]", "media"),)


def without_bytes(value: Json, depth: int = _MEDIA_DEPTH) -> Json:
    """A media block with a note in place of its base64. Whatever can be read stays, since a model may have read it."""
    if isinstance(value, str):
        match = _BASE64.fullmatch(value)
        return f"{match[1]}<{len(value) - len(match[1])} characters of base64>" if match else value
    if isinstance(value, dict) and depth:
        return {key: without_bytes(inner, depth - 1) for key, inner in value.items() if inner is not None}
    return value


def is_media(block: Json) -> bool:
    if not isinstance(block, dict) or not block:
        return False
    kind = block.get("type", next(iter(block)))
    return isinstance(kind, str) and kind.startswith(_MEDIA_TYPES)


def make_call(call_id: Json, name: Json, arguments: Json, *, hosted: bool = False, server: Json = None) -> Call:
    """`arguments` is an object, its repr, JSON text that may be encoded twice, or None where it was not captured."""
    written = dump(arguments) if isinstance(arguments, dict) else _arguments_text(arguments)
    if not (type(call_id) is type(name) is str):
        call_id, name = text_of(call_id), text_of(name)
    if server is None and not hosted:
        return Call(call_id, name, written)
    return Call(call_id, name, written, hosted, 0, text_of(server), _LOOKUPS.get(name, "") if hosted else "")


def _arguments_text(arguments: Json) -> str | None:
    if is_placeholder(arguments):
        return None
    if isinstance(arguments, str) and arguments.startswith('"'):
        arguments = decoded(arguments)
    if not isinstance(arguments, str):
        return dump({"_unparsed": arguments})
    if not arguments.lstrip().startswith("{"):
        return dump({"_unparsed": decoded(arguments)}) if arguments else "{}"
    try:
        return rewrite_exact(arguments)
    except (ValueError, RecursionError):
        pass
    if isinstance(value := decoded(arguments), dict):
        # Of a key that is written twice, parsers differ in which they take, so the tool may have seen either.
        return dump({**value, "_unparsed": arguments})
    value = as_literal(arguments)
    return dump(value if isinstance(value, dict) else {"_unparsed": value})


def make_result(call_id: Json, name: Json, value: Json, *, is_error: bool = False) -> Result:
    """Text stays text, even where it holds JSON. A list of text blocks becomes their text."""
    call_id = call_id if type(call_id) is str else text_of(call_id)
    name = "" if call_id else text_of(name)
    if is_placeholder(value):
        return Result(call_id, name, None, False, is_error)
    if isinstance(value, list) and value:
        texts = list(map(_text_in, value))
        if None not in texts:
            value = "\n".join(map(str, texts))
        else:
            value = [without_bytes(block) if is_media(block) else block for block in value]
    if isinstance(value, str):
        return Result(call_id, name, value, False, is_error)
    return Result(call_id, name, dump(value), True, is_error)


def _text_in(block: Json) -> str | None:
    """The text of a block that holds nothing else."""
    if not isinstance(block, dict) or block.get("type", "text") not in ("text", "input_text", "output_text"):
        return None
    held = [key for key, value in block.items() if value is not None and key not in ("type", "cache_control")]
    is_text = held == ["text"] or (held == ["content"] and "type" in block)
    return text if is_text and isinstance(text := block[held[0]], str) else None
