"""The limits of `target-evidence-v1`, and its forms of a cut text and a time."""

import time
from functools import lru_cache
from typing import Final, NamedTuple

from otel_bridge.processors.model.jsontext import Json

MAX_EVENTS: Final = 5000
MAX_DOCUMENT_BYTES: Final = 4 << 20
MAX_TEXT_CHARS: Final = 32768
MAX_NAME_CHARS: Final = 256
MAX_SOURCE_CHARS: Final = 160
MAX_LABEL_CHARS: Final = 128
CUT_MARK: Final = "\n[truncated]"
TIMESTAMP_PATTERN: Final = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$"

Event = dict[str, Json]


class Limits(NamedTuple):
    """What a document is cut to: the contract's limits, or lower ones that its collector was given."""

    max_events: int = MAX_EVENTS
    max_bytes: int = MAX_DOCUMENT_BYTES
    # Of any text, also within arguments and results. The contract's own limit is on an event's main text alone.
    max_string_length: int | None = None
    # Of each list and object in arguments and results.
    max_collection_items: int | None = None
    max_depth: int | None = None


CONTRACT_LIMITS: Final = Limits()


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters: the head and tail, around the mark."""
    if len(text) <= limit:
        return text
    kept = limit - len(CUT_MARK) - 1
    return f"{text[: kept - kept // 3]}{CUT_MARK}\n{text[len(text) - kept // 3 :]}"


@lru_cache(maxsize=256)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def timestamp(time_ns: int) -> str:
    seconds, millis = divmod(time_ns // 1_000_000, 1000)
    return f"{_second(seconds)}.{millis:03d}Z"
