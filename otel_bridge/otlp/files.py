"""OTLP in files: a protobuf or JSON export, or the Collector's JSON Lines or framed protobuf, gzipped or not."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

import msgspec
from google.protobuf.message import DecodeError
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from otel_bridge.otlp import salvage
from otel_bridge.otlp.decoding import Export, UndecodableError
from otel_bridge.otlp.protos import REQUESTS, Signal

MAX_EXPORT_BYTES = 1 << 30
_SIGNAL_KEY = re.compile(rb'"resource(Spans|Logs|Metrics)"\s*:')
_JSON_START = re.compile(rb'\s*(?:\[\s*)?\{\s*["}]')
_SIGNALS: dict[bytes, Signal] = {b"Spans": "traces", b"Logs": "logs"}


def read_exports(stream: IO[bytes]) -> Iterator[tuple[str, Export | UndecodableError]]:
    """Each export with its place in the file, or what is wrong there. A bad line costs that line alone."""
    reader: io.BufferedReader[Any] = io.BufferedReader(stream)
    try:
        if reader.peek(2).startswith(b"\x1f\x8b"):
            reader = io.BufferedReader(gzip.GzipFile(fileobj=reader))
        head = reader.peek(4096)
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            # As PowerShell's `>` saves it.
            yield from _json_exports(
                io.BytesIO(_bounded(reader.read(MAX_EXPORT_BYTES + 1)).decode("utf-16", "replace").encode())
            )
        elif _JSON_START.match(head.removeprefix(codecs.BOM_UTF8)):
            yield from _json_exports(reader)
        elif head[:1] == b"\0":
            while size := reader.read(4):
                yield (
                    "",
                    _protobuf_export(_bounded(reader.read(min(int.from_bytes(size, "big"), MAX_EXPORT_BYTES + 1)))),
                )
        elif head.removeprefix(codecs.BOM_UTF8).strip():
            yield "", _protobuf_export(_bounded(reader.read(MAX_EXPORT_BYTES + 1)))
    except (EOFError, zlib.error, gzip.BadGzipFile):
        yield "", UndecodableError("its gzip data is corrupt or cut short")
    except UndecodableError as error:
        yield "", error


def _bounded(body: bytes) -> bytes:
    if len(body) > MAX_EXPORT_BYTES:
        raise UndecodableError(f"one export in it is over {MAX_EXPORT_BYTES >> 30} GiB")
    return body


def _json_exports(reader: IO[bytes]) -> Iterator[tuple[str, Export | UndecodableError]]:
    """One export a line, or one laid out over many lines, or a list of them."""
    reads = iter(lambda: _bounded(reader.readline(MAX_EXPORT_BYTES + 1)), b"")
    lines = (line.removeprefix(codecs.BOM_UTF8) for read in reads for line in read.splitlines())
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    head = list(islice(numbered, 3))
    # The first line may be a broken one.
    if any(_is_whole(line) for _, line in head) and not (head and head[0][1].lstrip().startswith(b"[")):
        for number, line in chain(head, numbered):
            yield from _json_export(f"line {number}", line)
        return
    text = _bounded(b"\n".join(line for _, line in chain(head, numbered)))
    try:
        listed = msgspec.json.decode(text, type=list[msgspec.Raw])
    except (ValueError, RecursionError):
        yield from _json_export("", text)
    else:
        for number, entry in enumerate(listed, 1):
            yield from _json_export(f"entry {number}", bytes(entry))


def _is_whole(line: bytes) -> bool:
    return line.lstrip().startswith(b"{") and line.rstrip().endswith(b"}") and bool(_SIGNAL_KEY.search(line))


def _json_export(place: str, text: bytes) -> Iterator[tuple[str, Export | UndecodableError]]:
    if not (key := _SIGNAL_KEY.search(text)):
        if text.strip() not in (b"{}", b""):
            yield place, UndecodableError("it has neither resourceSpans nor resourceLogs")
    elif key[1] in _SIGNALS:
        yield place, Export(_SIGNALS[key[1]], text, is_json=True)


def _protobuf_export(body: bytes) -> Export | UndecodableError:
    """Traces and logs are alike down to the record, whose first field is a span's trace id but a log's time."""
    try:
        request = salvage.parse_leniently(REQUESTS["traces"], body)
    except DecodeError:
        return UndecodableError("it is not OTLP, in protobuf or JSON")
    if not request.resource_spans:
        return UndecodableError("it is not OTLP, in protobuf or JSON")
    records = (
        record for resource in request.resource_spans for scope in resource.scope_spans for record in scope.spans
    )
    trace_id_tag = bytes([Span.TRACE_ID_FIELD_NUMBER << 3 | 2])
    return Export("traces" if any(record.startswith(trace_id_tag) for record in records) else "logs", body)
