"""A user's own `redact(key, value)`. It is applied after the built-in redaction, so it can only hide more."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from otel_bridge.processors.masking.text_fields import CONTENT, STEP_ITEMS, holds_json
from otel_bridge.processors.model.event_types import EVENT_TYPES
from otel_bridge.processors.model.jsontext import Json, decoded, dump, load
from otel_bridge.processors.model.python_values import json_value
from otel_bridge.processors.model.steps import Call, Detail, Item, Loss, ManualEvent, Result, Step, Topic

Redact = Callable[[str, Any], Any]

WITHHELD = "[redacted]"
# These hold a document together.
_NOT_CONTENT = ("role", "call_id", "name", "is_error", "exit_code")


class RedactHook:
    """The hook gets each value of an event's content, from the outside in, with its key; in a list that is ""."""

    def __init__(self, redact: Redact) -> None:
        if not callable(redact):
            raise ValueError("redact must be a function that takes a key and a value, and returns the value to keep")
        self._redact = redact
        self._failure = ""

    def apply(self, step: Step, known: dict[Item, Item]) -> None:
        """`known` remembers what became of each item, since history repeats them."""
        for name in STEP_ITEMS:
            items = getattr(step, name)
            setattr(step, name, tuple(known.get(item) or known.setdefault(item, self._item(item)) for item in items))
        if step.error:
            step.error = self._as(str, "error", step.error)
        if self._failure:
            step.note(Loss.NOT_OBSERVABLE, f"the redact hook raised {self._failure}, so a value was withheld.")
            self._failure = ""

    def data(self, event_type: str, data: dict[str, Json]) -> dict[str, Json]:
        types = {"attributes": dict, **{name: key.type for name, key in EVENT_TYPES[event_type].items()}}
        return {key: value if key in _NOT_CONTENT else self._as(types[key], key, value) for key, value in data.items()}

    def _item(self, item: Item) -> Item:
        if not (content := getattr(item, field := CONTENT[type(item)])):
            return item
        if isinstance(item, ManualEvent):
            changed = dump(self.data(item.type, load(content)))
        elif isinstance(item, Call):
            changed = dump(self._as(dict, "arguments", load(content)))
        elif isinstance(item, Detail):
            key = item.name if item.topic in (Topic.LABEL, Topic.UNREAD, Topic.ATTRIBUTE) else "value"
            changed = dump(self._walk(key, load(content)))
        elif holds_json(item):
            changed = dump(self._walk("result", load(content)))
        else:
            changed = self._as(str, "result" if isinstance(item, Result) else "text", content)
        return item if changed == content else replace(item, **{field: changed})

    def _as(self, kind: type, key: str, value: Json) -> Json:
        """Whatever the hook returns, the event keeps the shape that the contract gives it."""
        kept = self._walk(key, value)
        if kind is str:
            return (kept if isinstance(kept, str) else "") or (value and WITHHELD)
        if isinstance(kept, kind):
            return kept
        return [kept] if kind is list else {"_unparsed": kept}

    def _walk(self, key: str, value: Json) -> Json:
        try:
            value = json_value(self._redact(key, value))
        except Exception as error:
            self._failure = type(error).__name__
            return WITHHELD
        return self._within(value)

    def _within(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {key: self._walk(key, inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._walk("", inner) for inner in value]
        # Tools return JSON as text, and a model is shown it so. Its keys count too.
        if isinstance(held := decoded(value), dict | list) and (kept := self._within(held)) != decoded(value):
            return dump(kept)
        return value
