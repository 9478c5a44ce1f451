"""Records a LangGraph run from its stream of updates. It reads them by shape, so it imports no framework."""

import threading
from collections import Counter
from collections.abc import Mapping
from typing import Any

from otel_bridge.adapters.recording import ItemWriter, answer_in, or_scratch, sparing_agent
from otel_bridge.processors.assembly.facts import FROM_HISTORY
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.python_values import json_value
from otel_bridge.processors.model.steps import Item, Loss, Result, Text
from otel_bridge.processors.reading.payloads import Object, read_messages, text_of

_Items = tuple[Item, ...]
_NOT_IN_UPDATES = (
    "LangGraph's updates don't show the {}. Record it with observe_input(), or use LangChainCallbackHandler."
)
_NOT_UPDATES = 'LangGraphObserver was given parts of another stream mode. Stream with stream_mode="updates".'


def messages_in(value: object, *, is_channel: bool = False) -> list[Object]:
    """The messages in a value of the state, as JSON. In a channel of messages, LangChain's shorthands count too."""
    if type(value).__name__ == "Overwrite":
        value = getattr(value, "value", None)
    messages: list[Object] = []
    for entry in value if isinstance(value, list) else [value]:
        if hasattr(entry, "response_metadata") or (is_channel and isinstance(entry, Mapping)):
            messages.append(json_value(entry))
        elif is_channel and isinstance(entry, tuple) and len(entry) == 2:
            messages.append(json_value({"role": entry[0], "content": entry[1]}))
        elif is_channel and isinstance(entry, str):
            messages.append(json_value({"role": "user", "content": entry}))
    return messages


class Interrupts:
    """Records each pause once, though every enclosing graph reports it too."""

    def __init__(self, observe: EvidenceCollector) -> None:
        self._observe = observe
        self._seen: list[object] = []

    def record(self, interrupts: Any, attributes: dict[str, Any]) -> None:
        # A breakpoint pauses with no interrupt of its own.
        for interrupt in interrupts or [None]:
            if interrupt is None or interrupt not in self._seen:
                self._seen.append(interrupt)
                value = {"langgraph.value": interrupt.value} if interrupt else {}
                self._observe.lifecycle("interrupt", "paused", **attributes, **value)


class LangGraphObserver:
    """Reads `stream_mode="updates"`, for one run. Thread-safe; it never raises."""

    def __init__(self, observe: EvidenceCollector | None) -> None:
        # The last thing that the outermost graph said, not redacted.
        self.final_response = ""
        self._observe = or_scratch(observe)
        self._writer, self._interrupts = ItemWriter(self._observe), Interrupts(self._observe)
        self._history = _History()
        self._state: dict[str, Json] = {}
        self._has_begun = False
        self._lock = threading.Lock()

    def observe_input(self, inputs: object, *, system: str | None = None) -> None:
        """Records what no update shows: the graph's input, and the system prompt that its model is given."""
        with self._lock, sparing_agent(self._observe, "langgraph"):
            prompt = [{"role": "system", "content": json_value(system)}] if system else []
            self._read_messages(prompt, {})
            self._read_update(inputs, {"langgraph.node": "__start__"})
            self.final_response = ""

    def observe_stream_part(self, part: object) -> None:
        """Takes each part as `stream` or `astream` gives it: with or without subgraphs, other modes or version 2."""
        with self._lock, sparing_agent(self._observe, "langgraph"):
            namespace, mode, updates = _unpacked(part)
            if mode != "updates":
                return
            if not self._has_begun:
                self._begin()
            if not isinstance(updates, Mapping):
                self._observe.note(Loss.NOT_OBSERVABLE, _NOT_UPDATES)
                return
            place = {"langgraph.namespace": list(namespace)} if namespace else {}
            for node, update in updates.items():
                if node == "__interrupt__":
                    self._interrupts.record(update, place)
                elif node != "__metadata__":
                    self._read_update(update, {"langgraph.node": node, **place})

    def _begin(self) -> None:
        """Learns what was recorded by other means, since a node may return it again."""
        self._has_begun = True
        said = [event["data"] for event in self._observe.to_events() if event["type"] == "message"]
        if self._history.is_empty:
            self._history.add([("", (Text(data["role"], data["text"]),)) for data in said])
        roles = {data["role"] for data in said}
        for role, what in (("system", "system prompt, if there is one"), ("user", "graph's input")):
            if role not in roles and not (role == "user" and self._state):
                self._observe.note(Loss.NOT_OBSERVABLE, _NOT_IN_UPDATES.format(what))

    def _read_update(self, update: object, attributes: dict[str, Any]) -> None:
        # A node that writes several times, as ToolNode does for commands, gives a list.
        for writes in update if isinstance(update, list) else [update]:
            changed = {}
            for key, value in (writes if isinstance(writes, Mapping) else {"__root__": writes}).items():
                if messages := messages_in(value, is_channel=str(key).endswith("messages")):
                    self._read_messages(messages, attributes)
                elif (copy := json_value(value)) != self._state.get(key) and copy != []:
                    changed[key] = self._state[key] = copy
            if changed:
                self._observe.lifecycle("state_update", None, **attributes, **{"langgraph.update": changed})

    def _read_messages(self, messages: list[Any], attributes: dict[str, Any]) -> None:
        kept = [message for message in messages if message.get("type") != "remove"]
        for message in kept:
            if message.get("tool_call_id") and message.get("name"):
                self._writer.names.setdefault(message["tool_call_id"], message["name"])
        read = [(text_of(message.get("id")), read_messages(message)) for message in kept]
        for items, marks in self._history.add(read):
            for item in items:
                if isinstance(item, Result) and "otel.edited" in marks:
                    # A call has one result, so a later version of it is a message.
                    self._writer.write(Text("tool", item.value), attributes | marks | {"otel.call_id": item.id})
                else:
                    self._writer.write(item, attributes | marks)
        if read and "langgraph.namespace" not in attributes:
            self.final_response = answer_in(read[-1][1]) or self.final_response


class _History:
    """The messages seen so far. A reducer gives a message its id only after the update that brought it."""

    def __init__(self) -> None:
        self._by_id: dict[str, _Items] = {}
        self._counts: Counter[_Items] = Counter()
        self._without_id: Counter[_Items] = Counter()
        self._openings: set[_Items] = set()

    @property
    def is_empty(self) -> bool:
        return not self._counts

    def add(self, messages: list[tuple[str, _Items]]) -> list[tuple[_Items, dict[str, bool]]]:
        """What is new in one update's messages, each given with its id, and how to mark it."""
        repeats = self._repeats(messages)
        last_repeat = max(repeats, default=-1)
        new: list[tuple[_Items, dict[str, bool]]] = []
        for place, (message_id, items) in enumerate(messages):
            if place not in repeats:
                if (old := self._by_id.get(message_id)) is not None:
                    new.append((tuple(item for item in items if item not in old), {"otel.edited": True}))
                else:
                    new.append((items, {FROM_HISTORY: True} if place < last_repeat else {}))
                self._counts[items] += 1
                self._without_id[items] += not message_id
                if any(not isinstance(item, Text) or item.role != "assistant" for item in items):
                    self._openings.add(items)
            if message_id:
                self._by_id[message_id] = items
        return new

    def _repeats(self, messages: list[tuple[str, _Items]]) -> set[int]:
        """Equal words are a repeat only in an update that retells the history. Alone, they were said again."""
        repeats = {place for place, (key, items) in enumerate(messages) if self._by_id.get(key) == items}
        if not repeats and not (len(messages) > 1 and messages[0][1] in self._openings):
            lone = messages[0][1] if len(messages) == 1 else ()
            # A node that changes nothing returns the question alone.
            if not (lone in self._openings and self._is_unanswered()):
                return repeats
        told = Counter(messages[place][1] for place in repeats)
        for place, (message_id, items) in enumerate(messages):
            is_candidate = self._without_id[items] and message_id not in self._by_id if message_id else True
            if place not in repeats and is_candidate and told[items] < self._counts[items]:
                told[items] += 1
                self._without_id[items] -= bool(message_id)
                repeats.add(place)
        return repeats

    def _is_unanswered(self) -> bool:
        return all(isinstance(item, Text) and item.role != "assistant" for items in self._counts for item in items)


def _unpacked(part: object) -> tuple[tuple[str, ...], str, Any]:
    """A part's namespace, mode and data."""
    if isinstance(part, Mapping) and part.keys() >= {"type", "ns", "data"}:
        return tuple(part["ns"]), part["type"], part["data"]
    if not isinstance(part, tuple):
        return (), "updates", part
    if len(part) == 3:
        return tuple(part[0]), part[1], part[2]
    first, data = part
    if isinstance(first, str):
        return (), first, data
    return (first, "updates", data) if isinstance(first, tuple) else ((), "updates", part)
