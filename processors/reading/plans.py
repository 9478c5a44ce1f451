"""Which dialects read a record, and which of its keys they leave. An agent's spans have the same few sets of keys."""

import re
from collections.abc import Iterable
from functools import lru_cache

from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind
from otel_bridge.processors.reading import remainder
from otel_bridge.processors.reading.dialects import DIALECTS, NUMBERED_DIALECTS, Dialect

_MARKERS = frozenset().union(*(dialect.MARKERS for dialect in DIALECTS))
_LOOKS_LIKE_GENAI = re.compile(
    r"(?:^|[\n._])(?:gen_?ai|llm|prompts?|completions?|tool_?calls?|chat_?messages?)(?:$|[\n._])", re.IGNORECASE
)
# Flattened messages give each span other keys, and many.
_MAX_KEYS_REMEMBERED, _MAX_CHARS_REMEMBERED = 40, 4000
_MAX_PLANS = 1024


class ReadingPlan:
    """Thread-safe."""

    def __init__(self, keys: tuple[str, ...], scope: str, log_name: str, event_names: Iterable[str] = ()) -> None:
        markers = _MARKERS.intersection((*keys, scope, log_name, *event_names))
        # No dialect knows it, though its keys speak of GenAI.
        self.is_stranger = not markers and looks_like_genai((*keys, log_name))
        self.dialects = NUMBERED_DIALECTS if self.is_stranger else _dialects_with(markers)
        self._keys = keys
        self._keys_left: dict[Kind, list[str]] = {}

    def readers_of(self, kind: Kind) -> tuple[Dialect, ...]:
        """The dialects that took something, where the record gave this kind of step."""
        return () if self.is_stranger and not kind else self.dialects

    def keys_left(self, kind: Kind) -> list[str]:
        if (keys := self._keys_left.get(kind)) is None:
            keys = self._keys_left[kind] = remainder.taken_by(self.readers_of(kind), kind).others(self._keys)
        return keys


_plans: dict[tuple[tuple[str, ...], str, str], ReadingPlan] = {}


def plan_for(record: Record) -> ReadingPlan:
    keys, scope, log_name = signs = tuple(record.attributes), record.origin.scope, record.name if record.is_log else ""
    if record.events or len(keys) > _MAX_KEYS_REMEMBERED:
        return ReadingPlan(keys, scope, log_name, [event.name for event in record.events])
    if (plan := _plans.get(signs)) is None:
        plan = ReadingPlan(keys, scope, log_name)
        if sum(map(len, (*keys, scope, log_name))) <= _MAX_CHARS_REMEMBERED:
            if len(_plans) >= _MAX_PLANS:
                _plans.clear()
            _plans[signs] = plan
    return plan


def looks_like_genai(names: Iterable[str]) -> bool:
    return bool(_LOOKS_LIKE_GENAI.search("\n".join(names)))


@lru_cache(maxsize=1024)
def _dialects_with(markers: frozenset[str]) -> tuple[Dialect, ...]:
    return tuple(dialect for dialect in DIALECTS if markers & dialect.MARKERS)
