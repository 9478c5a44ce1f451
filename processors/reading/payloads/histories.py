"""Each model call repeats the last one's history. These read only what is new in it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import msgspec

from otel_bridge.processors.model.jsontext import Json, load
from otel_bridge.processors.model.steps import Item, Step
from otel_bridge.processors.reading.payloads.embedded_json import read_json
from otel_bridge.processors.reading.payloads.items import Object, list_of
from otel_bridge.processors.reading.payloads.messages import read_messages, read_system
from otel_bridge.processors.reading.payloads.tool_definitions import read_tools

# Reads one flattened message, given the items before it.
FlatReader: TypeAlias = Callable[[Object, Sequence[Item]], Sequence[Item]]
# Enough for a few agents that take turns in one trace.
_REMEMBERED = 4
_encode = msgspec.json.Encoder().encode


def numbered(attributes: Object, prefix: str) -> list[dict[str, Json]]:
    """The fields under `PREFIX<number>.`, for each number in numeric order. Numbers may be sparse, or of any size."""
    return [fields for _, fields in _groups(attributes, prefix, attributes)]


def _groups(attributes: Object, prefix: str, keys: Iterable[str]) -> list[tuple[tuple[int, str], dict[str, Json]]]:
    groups: dict[str, dict[str, Json]] = {}
    start = len(prefix)
    for key in keys:
        if key.startswith(prefix):
            number, _, field = key[start:].partition(".")
            if number in groups:
                groups[number][field] = attributes[key]
            elif number.isdigit():
                groups[number] = {field: attributes[key]}
    return sorted(((len(number), number), fields) for number, fields in groups.items())


def _as_text(values: Json) -> str:
    """The JSON text of a list. Empty for anything else, and for what is nested too deeply to write."""
    try:
        return _encode(values).decode() if isinstance(values, list) else ""
    except RecursionError:
        return ""


class _Flattened(NamedTuple):
    prefix: str
    attributes: dict[str, Json]
    last: tuple[int, str]
    items: tuple[Item, ...]
    size: int


class Histories:
    """The latest histories of one trace. What it gives doesn't depend on what it remembers."""

    def __init__(self) -> None:
        # The text of a list without its closing bracket, how it was parsed, and its items.
        self._lists: list[tuple[str, Callable[[str], Json], tuple[Item, ...]]] = []
        self._flattened: list[_Flattened] = []
        self._system: tuple[str, tuple[Item, ...]] = ("", ())
        self._tools: tuple[Json, tuple[Item, ...]] = (None, ())

    def read_tools(self, value: Json, step: Step, key: str) -> tuple[Item, ...]:
        """The definitions in the attribute `key`, whose value is a list of them or its JSON text."""
        if value == self._tools[0]:
            return self._tools[1]
        notes = step.notes
        tools = read_tools(read_json(value, step, key))
        # Only text is remembered, since 1 and true are equal as values.
        if step.notes is notes and all(isinstance(text, str) for text in list_of(value)):
            self._tools = value, tools
        return tools

    def read_system(self, value: Json, step: Step, key: str) -> tuple[Item, ...]:
        """The items of the attribute `key`, whose value is a list of parts, its JSON text or the bare instructions."""
        if value == self._system[0]:
            return self._system[1]
        notes = step.notes
        parts = read_json(value, step, key)
        # Bare instructions may themselves be JSON.
        items = read_system(value if isinstance(parts, dict) else parts)
        if isinstance(value, str) and step.notes is notes:
            self._system = value, items
        return items

    def read(self, value: Json, step: Step, key: str) -> tuple[Item, ...]:
        """The items of the attribute `key`, whose value is a list of messages or its JSON text."""
        if isinstance(value, str) and value.startswith("[{") and value.endswith("}]"):
            try:
                return self.parse(value, load)
            except ValueError:
                pass
        return read_messages(read_json(value, step, key))

    def read_decoded(self, messages: Json) -> tuple[Item, ...]:
        """For a history that was parsed with its whole request. Writing it again is far quicker than reading it."""
        if isinstance(messages, list) and len(messages) == 1 and isinstance(messages[0], list):
            # LangChain nests its messages in one more list.
            messages = messages[0] if all(isinstance(message, dict) for message in messages[0]) else messages
        text = _as_text(messages)
        return self.parse(text, load) if text.startswith("[{") and text.endswith("}]") else read_messages(messages)

    def read_decoded_tools(self, tools: Json) -> tuple[Item, ...]:
        if not (text := _as_text(tools)):
            return read_tools(tools)
        if text != self._tools[0]:
            self._tools = text, read_tools(tools)
        return self._tools[1]

    def parse(self, text: str, parser: Callable[[str], Json]) -> tuple[Item, ...]:
        """The items of a list of messages, as text. Raises ValueError where the parser does."""
        known: tuple[Item, ...] = ()
        tail = text
        for place, (head, parsed_by, items) in enumerate(self._lists):
            if parsed_by is parser and text.startswith(head) and text[len(head) : len(head) + 1] in (",", "]"):
                known, tail = items, "[" + text[len(head) :].removeprefix(",")
                del self._lists[place]
                break
        items = known + read_messages(parser(tail))
        if text.endswith("}]"):
            self._lists = [(text[:-1], parser, items), *self._lists[: _REMEMBERED - 1]]
        return items

    def read_flattened(self, attributes: Object, prefix: str, read: FlatReader) -> tuple[Item, ...]:
        """The items of the messages under `PREFIX<number>.`."""
        known = _Flattened(prefix, {}, (0, ""), (), 0)
        for place, seen in enumerate(self._flattened):
            if seen.prefix == prefix and seen.attributes.items() <= attributes.items():
                known = self._flattened.pop(place)
                break
        keys = [key for key in attributes.keys() - known.attributes.keys() if key.startswith(prefix)]
        groups = _groups(attributes, prefix, sorted(keys))
        if groups and groups[0][0] <= known.last:
            # An earlier message changed.
            return self.read_flattened(attributes, prefix, read)
        items = list(known.items)
        for _, fields in groups:
            items += read(fields, items)
        result = tuple(items)
        if groups or known.attributes:
            known.attributes.update({key: attributes[key] for key in keys})
            size = known.size + sum(len(key) + len(str(attributes[key])) for key in keys)
            latest = _Flattened(prefix, known.attributes, groups[-1][0] if groups else known.last, result, size)
            self._flattened = [latest, *self._flattened[: _REMEMBERED - 1]]
        return result

    @property
    def size(self) -> int:
        lists = sum(len(head) for head, _, _ in self._lists)
        tools = sum(map(len, list_of(self._tools[0])))
        return lists + sum(seen.size for seen in self._flattened) + len(self._system[0]) + tools
