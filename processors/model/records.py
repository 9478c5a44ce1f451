"""A span or log record as it came, whatever brought it: OTLP, a file or the SDK's own objects.

Records hold raw content, so they have no repr and are never stored. Their text is valid Unicode.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from otel_bridge.processors.model.jsontext import Json


class Origin(Struct, frozen=True):
    """What the records of one instrumentation scope in one export share."""

    scope: str = ""
    version: str = ""
    # The resource's attributes.
    resource: Mapping[str, Json] = {}
    # The export's X-AIBeat-Run-ID and X-AIBeat-Case-ID.
    run_header: str | None = None
    case_header: str | None = None

    __repr__ = object.__repr__


class SpanEvent(Struct, gc=False):
    name: str
    attributes: Mapping[str, Json]

    __repr__ = object.__repr__


class Record(Struct, gc=False):
    # Lower-case hex. A log that belongs to no trace, and a root's parent, have "".
    trace_id: str
    span_id: str
    parent_id: str
    # A span's name, or a log's event name.
    name: str
    # A log has its time, then its observed time. Zero is unknown.
    start_ns: int
    end_ns: int
    # Arrays are lists, maps are dicts, and bytes are their text, or base64 if they are not UTF-8.
    attributes: Mapping[str, Json]
    origin: Origin
    events: Sequence[SpanEvent] = ()
    # The status message, perhaps empty, of a span whose status is ERROR.
    error: str | None = None
    is_server: bool = False
    remote_parent: bool = False
    dropped_attributes: int = 0
    dropped_events: int = 0
    is_log: bool = False
    body: Json = None
    # Why the record could not be decoded. Only its ids, where they could be read, are then set.
    refusal: str = ""
    # Bytes that were not UTF-8 were replaced.
    mended: bool = False

    __repr__ = object.__repr__
