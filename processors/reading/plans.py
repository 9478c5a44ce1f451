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

    def __init__(self, record: Record) -> None:
        keys, log_name = tuple(record.attributes), record.name if record.is_log else ""
        markers = _MARKERS.intersection((*keys, record.origin.scope, log_name, *(each.name for each in record.events)))
        # No dialect knows it, though its keys speak of GenAI.
        self.is_stranger = not markers and looks_like_genai((*keys, log_name))
        self._marked = NUMBERED_DIALECTS if self.is_stranger else _dialects_with(markers)
        # Those that are worth calling.
        self.dialects = self._marked
        self.may_have_own_attributes = True
        # It has only infrastructure's attributes, so it gives its outline alone.
        self.is_bare = False
        self._keys = keys
        self._keys_left: dict[Kind, list[str]] = {}

    def readers_of(self, kind: Kind) -> tuple[Dialect, ...]:
        """The dialects that took something, where the record gave this kind of step."""
        return () if self.is_stranger and not kind else self._marked

    def keys_left(self, kind: Kind) -> list[str]:
        if (keys := self._keys_left.get(kind)) is None:
            keys = self._keys_left[kind] = remainder.taken_by(self.readers_of(kind), kind).others(self._keys)
        return keys

    def refine_for_spans(self) -> None:
        """Worth its time for a plan that many spans will use."""
        self.dialects = tuple(
            dialect
            for dialect in self._marked
            if any(key.startswith(getattr(dialect, "PREFIXES", "")) for key in self._keys or [""])
        )
        self.may_have_own_attributes = any(key.startswith("otel_bridge.") for key in self._keys)
        self.is_bare = not (self._marked or self.may_have_own_attributes or self.keys_left(Kind.OTHER))


# By the scope, a log's name or None, and the keys.
_plans: dict[tuple[str | None, ...], ReadingPlan] = {}


def plan_for(record: Record) -> ReadingPlan:
    if record.events or len(record.attributes) > _MAX_KEYS_REMEMBERED:
        return ReadingPlan(record)
    signs = (record.origin.scope, record.name if record.is_log else None, *record.attributes)
    if (plan := _plans.get(signs)) is None:
        plan = ReadingPlan(record)
        if sum(len(sign or "") for sign in signs) <= _MAX_CHARS_REMEMBERED:
            if not record.is_log:
                plan.refine_for_spans()
            if len(_plans) >= _MAX_PLANS:
                _plans.clear()
            _plans[signs] = plan
    return plan


def looks_like_genai(names: Iterable[str]) -> bool:
    return bool(_LOOKS_LIKE_GENAI.search("\n".join(names)))


@lru_cache(maxsize=1024)
def _dialects_with(markers: frozenset[str]) -> tuple[Dialect, ...]:
    return tuple(dialect for dialect in DIALECTS if markers & dialect.MARKERS)
