"""Reads the JSON in an attribute, and reads a repeated history only once."""

from otel_bridge.processors.jsontext import Json, decoded, load
from otel_bridge.processors.observations import Item, Loss, Step
from otel_bridge.processors.payloads.items import is_placeholder
from otel_bridge.processors.payloads.messages import read_messages

# Enough for a few agents that take turns in one trace.
_REMEMBERED = 4


def read_json(value: Json, step: Step, key: str) -> Json:
    """The value of an attribute that should hold JSON; None for a placeholder.

    JSON that was cut short gives what came before the cut, and a note on the step. Plain text stays text.
    """
    if is_placeholder(value):
        return None
    if not isinstance(value, str) or value.lstrip()[:1] not in ("[", "{", '"'):
        return value
    try:
        return decoded(load(value))
    except ValueError:
        pass
    try:
        rest = load(value, partial=True) if value.lstrip("[ \n")[:1] in ("{", '"') and value[0] != '"' else value
    except ValueError:
        return value
    if rest is not value:
        step.note(Loss.CUT_JSON, key)
    return rest


class Histories:
    """The latest histories of one trace. Each model call repeats the last one's, so only the tail is parsed."""

    def __init__(self) -> None:
        # The text of a list without its closing bracket, and its items.
        self._seen: list[tuple[str, tuple[Item, ...]]] = []

    def read(self, value: Json, step: Step, key: str) -> tuple[Item, ...]:
        """The items of the attribute `key`, whose value is a list of messages or its JSON text."""
        if not (isinstance(value, str) and value.startswith("[{") and value.endswith("}]")):
            return read_messages(read_json(value, step, key))
        known: tuple[Item, ...] = ()
        tail = value
        for place, (head, items) in enumerate(self._seen):
            if value.startswith(head) and value[len(head) : len(head) + 1] in (",", "]"):
                known, tail = items, "[" + value[len(head) :].removeprefix(",")
                del self._seen[place]
                break
        try:
            items = known + read_messages(load(tail))
        except ValueError:
            return read_messages(read_json(value, step, key))
        self._seen = [(value[:-1], items), *self._seen[: _REMEMBERED - 1]]
        return items

    @property
    def size(self) -> int:
        return sum(len(head) for head, _ in self._seen)
