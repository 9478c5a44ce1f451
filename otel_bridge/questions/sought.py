"""Finds a value in a run's events, whether it stands there in plain, encoded or masked."""

from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from otel_bridge.processors.masking.trails import secrets_in
from otel_bridge.processors.model import event_attributes as otel
from otel_bridge.processors.model.contract import Event
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.redaction import Sweeper, placeholders
from otel_bridge.redaction.matching.escapes import spellings
from otel_bridge.redaction.placeholder import PLACEHOLDER

if TYPE_CHECKING:
    from otel_bridge.redaction import Redactor

# Gives the fingerprints that a value bears where it was masked. It needs the key of the run's store.
Fingerprints = Callable[[str], Collection[str]]

MAX_VALUE_CHARS = 65536
_ANY_KEY = b"sought"
# The attributes that hold another version of what an event says. The rest are the bridge's own words.
_VERSIONS = (
    *(otel.EXECUTED_NAME, otel.EXECUTED_ARGUMENTS, otel.SHOWN_TO_MODEL, otel.TOOL_RETURNED),
    *(otel.OTHER_VERSIONS, otel.CONTENT, otel.SUBJECT, otel.SERVER),
)
_NO_CONTENT = ("attributes", "call_id", "role", "is_error", "status")


def checked_value(value: str) -> str:
    if not (isinstance(value, str) and value.strip() and len(value) <= MAX_VALUE_CHARS):
        raise ValueError(f"the value to look for must be text of 1 to {MAX_VALUE_CHARS:,} characters")
    return value


def fingerprints_under(key: bytes, value: str) -> list[str]:
    """Those of the whole value, of each word, and of each part that a rule would mask, such as a URL's password."""
    redactor = _redactor(key)
    of_parts = {fingerprint for _, fingerprint in placeholders(redactor.text(value, set()))}
    return sorted(of_parts | {redactor.fingerprint(word) for word in (value, *value.split())})


def texts_of(event: Event) -> Iterator[str]:
    """Each text, key and number that an event says, in any of its versions."""
    data = event["data"]
    for key, value in data.items():
        if key not in _NO_CONTENT and (key != "name" or event["type"] != "lifecycle"):
            yield from _leaves(value)
    for key in _VERSIONS:
        if key in data["attributes"]:
            yield from _leaves(data["attributes"][key])


def unmasked_texts_of(event: Event) -> Iterator[str]:
    """Without placeholders, since a short value may be a piece of a fingerprint by chance."""
    return (PLACEHOLDER.sub(" ", text) for text in texts_of(event))


def _leaves(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


class Sought:
    """A value to look for. A placeholder may stand for it, and then no key is needed."""

    def __init__(self, value: str, fingerprints: Fingerprints | None = None, *, any_case: bool = False) -> None:
        self.value = checked_value(value)
        self._folded = value.casefold() if any_case else None
        self._is_placeholder = bool(given := PLACEHOLDER.fullmatch(value))
        self.fingerprints = frozenset([given[2]] if given else fingerprints(value) if fingerprints else ())
        # Without the key, any placeholder may be this value.
        self.sees_through_masks = bool(self.fingerprints)
        # The sweep knows a value's encodings. Nothing that it makes here is kept, so any key will do.
        self._encodings = Sweeper(_ANY_KEY, () if given else _redactor(_ANY_KEY).learn(value))
        self.spellings = set() if given else spellings(value)

    __repr__ = object.__repr__

    def is_in(self, event: Event) -> bool:
        if not self.fingerprints.isdisjoint(secrets_in(event)):
            return True
        return not self._is_placeholder and any(map(self._is_written_in, unmasked_texts_of(event)))

    def _is_written_in(self, text: str) -> bool:
        is_plain = self._folded in text.casefold() if self._folded else self.value in text
        return is_plain or self._encodings.text(text) is not text

    def may_be_in(self, event: Event) -> bool:
        """Whether a mask that it can't see through could hide it."""
        return not self.sees_through_masks and any(PLACEHOLDER.search(text) for text in texts_of(event))


@lru_cache(maxsize=8)
def _redactor(key: bytes) -> "Redactor":
    from otel_bridge.redaction import Redactor

    return Redactor(key=key)
