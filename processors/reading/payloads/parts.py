"""One part of a message, recognised by its shape. To add a provider, list its tables here."""

from collections.abc import Sequence

from otel_bridge.processors.model.jsontext import Json, dump
from otel_bridge.processors.model.steps import Item, Role, Text
from otel_bridge.processors.reading.payloads import (
    anthropic,
    bedrock,
    framework_blocks,
    gemini,
    genai_parts,
    openai,
    openai_responses,
    vercel_parts,
)
from otel_bridge.processors.reading.payloads.items import Object, is_media, make_media, make_reasoning, make_text

# By the part's `type`, by how that ends, and by the key that an untyped block has.
_PARTS = (genai_parts.PARTS, openai.PARTS, openai_responses.PARTS, anthropic.PARTS, vercel_parts.PARTS)
_READERS = {kind: [table[kind] for table in _PARTS if kind in table] for kinds in _PARTS for kind in kinds}
_ENDINGS = openai_responses.ENDINGS | anthropic.ENDINGS
_BLOCKS = (gemini.BLOCKS, bedrock.BLOCKS, framework_blocks.BLOCKS)


def read_part(part: Json, role: Role) -> Sequence[Item]:
    if not isinstance(part, dict):
        return make_text(role, "" if part is None else part)
    kind = part.get("type")
    if isinstance(kind, str):
        for read in _READERS.get(kind, ()):
            if (items := read(part, role)) is not None:
                return items
        items = _read_by_ending(part, kind, role)
    else:
        items = _read_block(part, role)
    if items is not None:
        return items
    if is_media(part):
        return make_media(role, kind or next(iter(part)), {key: part[key] for key in part if key != "type"})
    # The model was shown it, so it stays.
    known = {key: value for key, value in part.items() if value is not None and value != ""}
    return (Text(role, dump(known), "unknown_part"),) if known else ()


def _read_by_ending(part: Object, kind: str, role: Role) -> Sequence[Item] | None:
    return next((read(part, role) for ending, read in _ENDINGS.items() if kind.endswith(ending)), None)


def _read_block(part: Object, role: Role) -> Sequence[Item] | None:
    for key, value in part.items():
        if isinstance(value, dict):
            for readers in _BLOCKS:
                if key in readers and (items := readers[key](value, role)) is not None:
                    return items
    if (text := part.get("text")) is not None:
        return make_reasoning(role, text) if part.get("thought") is True else make_text(role, text)
    if isinstance(reasoning := part.get("reasoning"), str):
        return make_reasoning(role, reasoning)
    return None
