"""One part of a message, recognised by its shape. To add a provider, list its tables here."""

import json
from collections.abc import Sequence

from msgspec.structs import astuple

from otel_bridge.processors.model.content_signs import has_words, names_input
from otel_bridge.processors.model.jsontext import Json, dump, leaves_of
from otel_bridge.processors.model.steps import Call, Item, Role, Text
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
from otel_bridge.processors.reading.payloads.items import (
    Object,
    is_media,
    is_placeholder,
    make_media,
    make_reasoning,
    make_text,
)

# By the part's `type`, by how that ends, and by the key that an untyped block has.
_PARTS = (genai_parts.PARTS, openai.PARTS, openai_responses.PARTS, anthropic.PARTS, vercel_parts.PARTS)
_READERS = {kind: [table[kind] for table in _PARTS if kind in table] for kinds in _PARTS for kind in kinds}
_ENDINGS = openai_responses.ENDINGS | anthropic.ENDINGS
_PLAIN_MEMBERS = frozenset({"type", "id", "name", "content", "arguments", "response"})
_WORDS_OF_A_PHRASE = 3
_SAID = ("text", "error", "stdout", "stderr")
_BLOCKS = (gemini.BLOCKS, bedrock.BLOCKS, framework_blocks.BLOCKS)


def read_part(part: Json, role: Role) -> Sequence[Item]:
    if not isinstance(part, dict):
        return make_text(role, "" if part is None else part)
    kind = part.get("type")
    if isinstance(kind, str):
        for read in _READERS.get(kind, ()):
            if (items := read(part, role)) is not None:
                is_plain = len(part) == 2 or _PLAIN_MEMBERS.issuperset(part)
                return items if is_plain else (*items, *other_members(part, items, role))
        items = _read_by_ending(part, kind, role)
    else:
        items = _read_block(part, role)
    if items is not None:
        return items if len(part) == 1 else (*items, *other_members(part, items, role))
    if is_media(part):
        return make_media(role, kind or next(iter(part)), {key: part[key] for key in part if key != "type"})
    # The model was shown it, so it stays.
    known = {key: value for key, value in part.items() if value is not None and value != ""}
    return (Text(role, dump(known), "unknown_part"),) if known else ()


def other_members(members: Object, taken: Sequence[Item], role: Role) -> tuple[Item, ...]:
    """Those that say something which the items lack."""
    held = "\n".join(text for item in taken for text in astuple(item) if isinstance(text, str))
    is_a_call = any(isinstance(item, Call) for item in taken)

    def is_held(text: str) -> bool:
        return text in held or dump(text)[1:-1] in held or json.dumps(text)[1:-1] in held

    def is_other(key: str, value: Json) -> bool:
        # A call's arguments are rewritten where they came as text.
        if isinstance(value, str) and (value in held or (is_a_call and names_input(key))):
            return False
        return any(_is_content(key, leaf) and not is_held(leaf) for leaf in leaves_of(value) if isinstance(leaf, str))

    others = {key: value for key, value in members.items() if key != "type" and value and is_other(key, value)}
    return (Text(role, dump(others), "unknown_part"),) if others else ()


def _is_content(key: str, text: str) -> bool:
    """Under most names, a word or two is an id, a name or a time."""
    if has_words(text, _WORDS_OF_A_PHRASE):
        return True
    return key in _SAID and has_words(text, 1) and not is_placeholder(text)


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
