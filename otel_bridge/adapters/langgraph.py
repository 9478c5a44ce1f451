"""Records a LangGraph run from its stream of updates. It reads them by shape, so it imports no framework."""

import itertools
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

from otel_bridge.adapters.dialogue import Dialogue, Marks
from otel_bridge.adapters.recording import Adapter, Recorder, usage_of
from otel_bridge.processors.assembly.answer import spoken_text
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.python_values import json_value
from otel_bridge.processors.model.steps import Call, Item, Result, Text
from otel_bridge.processors.reading.payloads import Object, object_of, read_messages, text_of

_MESSAGE_KEYS = ("type", "role", "id", "name", "content", "tool_calls", "tool_call_id", "status")
_NOT_IN_UPDATES = (
    "LangGraph's updates don't show the {}. Record it with observe_input(), or use LangChainCallbackHandler."
)
_NOT_UPDATES = 'LangGraphObserver was given parts of another stream mode. Stream with stream_mode="updates".'


def messages_in(value: Any, *, is_channel: bool = False) -> list[Object]:
    """The messages in a value of the state, as JSON. In a channel of messages, LangChain's shorthands count too."""
    if type(value).__name__ == "Overwrite":
        value = getattr(value, "value", None)
    messages: list[Object] = []
    is_many = isinstance(value, list) or (isinstance(value, tuple) and not isinstance(next(iter(value), ""), str))
    for entry in value if is_many else [value]:
        if hasattr(entry, "response_metadata") or (is_channel and isinstance(entry, Mapping)):
            messages.append(json_value(entry))
        elif is_channel and isinstance(entry, tuple) and len(entry) == 2:
            messages.append(json_value({"role": entry[0], "content": entry[1]}))
        elif is_channel and isinstance(entry, str):
            messages.append(json_value({"role": "user", "content": entry}))
        elif is_channel and hasattr(entry, "content"):
            known = {key: getattr(entry, key) for key in _MESSAGE_KEYS if hasattr(entry, key)}
            messages.append(json_value({"type": type(entry).__name__.removesuffix("Message").lower(), **known}))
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


class _Message(NamedTuple):
    id: str
    items: tuple[Item, ...]
    given: Object

    @property
    def is_reply(self) -> bool:
        roles = (item.role for item in self.items if isinstance(item, Text))
        return "assistant" in roles or any(isinstance(item, Call) for item in self.items)

    @property
    def is_only_words(self) -> bool:
        return all(isinstance(item, Text) and item.role == "assistant" for item in self.items)


class LangGraphObserver(Adapter):
    """Reads `stream_mode="updates"`, for one run. Thread-safe; it never raises."""

    def __init__(
        self,
        observe: EvidenceCollector | None = None,
        *,
        collector: EvidenceCollector | None = None,
        source: str | None = None,
    ) -> None:
        super().__init__(Recorder(observe or collector, "langgraph", source))
        self._dialogue, self._interrupts = Dialogue(self.recorder), Interrupts(self.collector)
        # The graph's state, as its updates have shown it.
        self._messages: list[_Message] = []
        self._others: dict[str, Json] = {}
        # The tool of each call, and when it was asked for.
        self._asked: dict[str, tuple[str, int]] = {}
        self._last_said = self._outer_answer = ""
        # A node worked at some time since the update before. So its steps overlap any spans of the same work.
        self._starts = itertools.count(self.recorder.tick())
        self._has_begun = False
        self._lock = threading.Lock()

    def observe_input(self, inputs: object, *, system: str | None = None) -> None:
        """Records what no update shows: the graph's input, and the system prompt that its model is given."""
        with self._lock, self.recorder.guard():
            prompt = _read([{"role": "system", "content": json_value(system)}] if system else [])
            if not any(known.items == message.items for known in self._messages for message in prompt):
                self._follow(prompt, {})
            self._read_update(inputs, {"langgraph.node": "__start__"}, is_input=True)
            self._starts = itertools.count(self.recorder.tick())

    def observe_stream_part(self, part: object) -> None:
        """Takes each part as `stream` or `astream` gives it: with or without subgraphs, other modes or version 2."""
        with self._lock, self.recorder.guard():
            namespace, mode, updates = _unpacked(part)
            if mode == "updates":
                self._read_updates(updates, {"langgraph.namespace": list(namespace)} if namespace else {})

    def observe_updates(self, updates: object) -> None:
        """Takes what some nodes wrote, by their names."""
        with self._lock, self.recorder.guard():
            self._read_updates(updates, {})

    def observe_message(self, message: object, *, node_name: str = "") -> None:
        """Takes one message that a node wrote."""
        self.observe_updates({node_name: {"messages": [message]}})

    def _read_updates(self, updates: object, place: dict[str, Json]) -> None:
        if not self._has_begun:
            self._begin()
        if not isinstance(updates, Mapping):
            self.recorder.gap(_NOT_UPDATES)
            return
        for node, update in updates.items():
            if node == "__interrupt__":
                self._interrupts.record(update, place)
            elif node != "__metadata__":
                self._read_update(update, {"langgraph.node": json_value(node), **place})
        if not place and self._outer_answer not in ("", self._last_said):
            self._dialogue.conclude(self._outer_answer)
            self._last_said = self._outer_answer
        self._starts = itertools.count(self.recorder.tick())

    def _begin(self) -> None:
        """Takes the input from what was recorded by other means, if it was given none."""
        self._has_begun = True
        said = [event["data"] for event in self.collector.to_events() if event["type"] == "message"]
        if not self._messages:
            told = [Text(data["role"], data["text"]) for data in said if data["role"] in ("system", "user")]
            self._messages = [_Message("", (text,), {}) for text in told]
            self._dialogue.history += told
        roles = {data["role"] for data in said}
        for role, what in (("system", "system prompt, if there is one"), ("user", "graph's input")):
            if role not in roles and not (role == "user" and self._others):
                self.recorder.gap(_NOT_IN_UPDATES.format(what))

    def _read_update(self, update: object, marks: dict[str, Json], *, is_input: bool = False) -> None:
        # A node that writes several times, as ToolNode does for commands, gives a list.
        for writes in update if isinstance(update, list) else [update]:
            changed = {}
            for key, value in (writes if isinstance(writes, Mapping) else {"__root__": writes}).items():
                if messages := messages_in(value, is_channel=str(key).endswith("messages")):
                    self._read_messages(_read(messages), marks, is_input=is_input)
                elif (copy := json_value(value)) != self._others.get(key) and copy != []:
                    changed[key] = self._others[key] = copy
            if changed:
                self.collector.lifecycle("state_update", None, **marks, **{"langgraph.update": changed})
                if is_input and not self._dialogue.history:
                    # The input is in the evidence, though it is no message.
                    self._dialogue.history.append(Text("user", ""))

    def _read_messages(self, messages: list[_Message], marks: Marks, *, is_input: bool) -> None:
        """Merges them into the state, as a reducer does. Those after the last known one are what the node added."""
        places = _places_in(self._messages, messages)
        retold = max(places, default=-1) + 1
        if is_input:
            # No model of this run gave the replies in its input.
            answers = (at + 1 for at, message in enumerate(messages) if message.is_reply or _has_result(message))
            retold = max(retold, *answers, 0)
        edited = [at for at, place in places.items() if messages[at].items != self._messages[place].items]
        for at, place in places.items():
            self._messages[place] = messages[at]._replace(id=messages[at].id or self._messages[place].id)
        if edited:
            self._rewritten({**marks, otel.EDITED: True})
        if len(places) < retold:
            self._put_in(messages[:retold], places)
            self._rewritten({**marks} if is_input else {**marks, otel.FROM_HISTORY: True})
        self._follow(messages[retold:], marks)
        if messages and not is_input and "langgraph.namespace" not in marks:
            self._outer_answer = spoken_text(messages[-1].items) or self._outer_answer

    def _put_in(self, retold: list[_Message], places: dict[int, int]) -> None:
        """Each unknown message goes before the known one that follows it."""
        place = len(self._messages)
        before: dict[int, list[_Message]] = {}
        for at in reversed(range(len(retold))):
            if at in places:
                place = places[at]
            else:
                before.setdefault(place, []).append(retold[at])
        for place in sorted(before, reverse=True):
            self._messages[place:place] = reversed(before[place])

    def _rewritten(self, marks: Marks) -> None:
        self._dialogue.rewritten((item for message in self._messages for item in message.items), marks)

    def _follow(self, messages: list[_Message], marks: Marks) -> None:
        self._messages += messages
        name = marks.get("langgraph.node", "")
        for message in messages:
            if message.is_reply:
                self._read_reply(message, marks, name=name, start_ns=next(self._starts))
                continue
            for item in message.items:
                if isinstance(item, Text):
                    self._dialogue.told(item, marks)
                elif isinstance(item, Result):
                    unasked = text_of(message.given.get("name")), next(self._starts)
                    tool, start_ns = self._asked.pop(item.id, unasked)
                    self._dialogue.running(Call(item.id, tool, None), marks, name=name, start_ns=start_ns)
                    self._dialogue.answered(item, marks)

    def _read_reply(self, message: _Message, marks: Marks, **fields: Any) -> None:
        about = object_of(message.given.get("response_metadata"))
        fields |= {"response_id": text_of(about.get("id")), "model": text_of(about.get("model_name"))}
        self._dialogue.replied(message.items, marks, **fields, **usage_of(message.given.get("usage_metadata")))
        self._last_said = spoken_text(message.items) or self._last_said
        self._asked |= {item.id: (item.name, next(self._starts)) for item in message.items if isinstance(item, Call)}


def _read(messages: list[Any]) -> list[_Message]:
    kept = (message for message in messages if message.get("type") != "remove")
    return [_Message(text_of(message.get("id")), read_messages(message), message) for message in kept]


def _has_result(message: _Message) -> bool:
    return any(isinstance(item, Result) for item in message.items)


def _places_in(state: list[_Message], update: list[_Message]) -> dict[int, int]:
    """For each message of an update that the state holds already, its place there.

    A reducer gives a message its id only after the update that brought it, so content has to tell too. Equal content is
    the same message only in an update that retells the history. Alone, it was said again.
    """
    by_id = {message.id: place for place, message in enumerate(state) if message.id}
    places = {at: by_id[message.id] for at, message in enumerate(update) if message.id in by_id}
    if not (places or _opens_like(state, update)):
        return places
    taken = set(places.values())
    by_content: dict[tuple[Item, ...], list[int]] = {}
    for place, message in enumerate(state):
        if place not in taken:
            by_content.setdefault(message.items, []).append(place)
    for at, message in enumerate(update):
        equal = [] if at in places else by_content.get(message.items, [])
        if (same := next((place for place in equal if not (message.id and state[place].id)), None)) is not None:
            equal.remove(same)
            places[at] = same
    return places


def _opens_like(state: list[_Message], update: list[_Message]) -> bool:
    if not update or update[0].is_only_words or not any(known.items == update[0].items for known in state):
        return False
    # A node that changes nothing returns the question alone.
    return len(update) > 1 or not any(known.is_reply for known in state)


def _unpacked(part: object) -> tuple[tuple[str, ...], str, Any]:
    """A part's namespace, mode and data."""
    if isinstance(part, Mapping) and isinstance(part.get("type"), str) and "data" in part:
        return tuple(part.get("ns", ())), part["type"], part["data"]
    if not isinstance(part, tuple):
        return (), "updates", part
    if len(part) == 3:
        return tuple(part[0]), part[1], part[2]
    first, data = part
    if isinstance(first, str):
        return (), first, data
    return (first, "updates", data) if isinstance(first, tuple) else ((), "updates", part)
