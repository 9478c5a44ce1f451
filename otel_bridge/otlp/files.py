"""OTLP in files: a protobuf or JSON export, or whatever the Collector's file exporter writes; plain, gzip or zstd."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from typing import IO, Any

import msgspec
from google.protobuf.message import DecodeError

from otel_bridge.otlp.compression import coding_of, inflate
from otel_bridge.otlp.exports import Export, Signal, UndecodableError, groups_of
from otel_bridge.otlp.protos import REQUESTS
from otel_bridge.otlp.wire_protobuf import parse_leniently

MAX_EXPORT_BYTES = 1 << 30
_CHUNK_BYTES = 1 << 16
_SIZE_BYTES = 4
_SIGNAL_KEY = re.compile(rb'"resource_?([Ss]pans|[Ll]ogs|[Mm]etrics)"\s*:')
_SIGNALS: dict[bytes, Signal] = {b"spans": "traces", b"logs": "logs"}
_JSON_START = re.compile(rb'\s*(?:\[\s*)?\{\s*["}]')
# The first line may be the end of one, as `tail -c` leaves it.
_LATER_JSON_LINE = re.compile(rb'\n\{\s*"resource')
# The tag of a request's one field, its length, and the tag of one of that field's own.
_PROTOBUF_START = re.compile(rb"\n[\x80-\xff]{0,4}[\x00-\x7f][\n\x12\x1a]")
# The signals are alike down to the record. A span starts with its ids, a metric with its name, a log with neither.
_SPAN_START = re.compile(rb"\n\x10.{16}\x12\x08", re.DOTALL)
_METRIC_START = re.compile(rb"\n[\x80-\xff]?[\x01-\x7f][A-Za-z][\w./-]*[\x12\x1a\x2a\x3a\x4a\x52\x5a]")

_Found = Iterator[tuple[str, Export | UndecodableError]]


def read_exports(stream: IO[bytes]) -> _Found:
    """Each export with its place in the file, or what is wrong there. A bad line or frame costs that one alone."""
    content = Uncompressed(stream)
    reader: io.BufferedReader[Any] = io.BufferedReader(content, _CHUNK_BYTES)
    head = reader.peek()
    try:
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            # As PowerShell's `>` saves it.
            text = _read_up_to(reader).decode("utf-16", "replace")
            yield from _json_exports(io.BytesIO(text.encode()))
        elif _JSON_START.match(head.removeprefix(codecs.BOM_UTF8)):
            yield from _json_exports(reader)
        elif _is_framed(head):
            yield from _framed_exports(reader)
        elif _LATER_JSON_LINE.search(head) and not _PROTOBUF_START.match(head):
            yield from _json_exports(reader)
        elif head.removeprefix(codecs.BOM_UTF8).strip():
            yield from _protobuf_export("", _read_up_to(reader))
    except UndecodableError as error:
        yield "", error
    if content.fault:
        yield "", content.fault


class Uncompressed(io.RawIOBase):
    """A stream's content. A fault in its compression ends it, so that what came before is still read."""

    def __init__(self, stream: IO[bytes]) -> None:
        first = stream.read(_CHUNK_BYTES)
        chunks: Iterable[bytes] = chain([first], iter(lambda: stream.read(_CHUNK_BYTES), b""))
        if coding := coding_of(first):
            chunks = inflate(coding, chunks)
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")
        self.fault: UndecodableError | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            rest = self._rest or memoryview(next(self._chunks, b""))
        except UndecodableError as error:
            self.fault = error
            return 0
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def _is_framed(head: bytes) -> bool:
    """A frame is its size, in four bytes, and then an export, which may be compressed by itself."""
    if head.startswith(b"\0"):
        return True
    first = head[_SIZE_BYTES:]
    holds_export = coding_of(first) or _JSON_START.match(first) or _PROTOBUF_START.match(first)
    return bool(holds_export) and not _PROTOBUF_START.match(head)


def _framed_exports(reader: IO[bytes]) -> _Found:
    for number in count(1):
        if not (prefix := reader.read(_SIZE_BYTES)):
            return
        place, size = f"frame {number}", int.from_bytes(prefix, "big")
        frame = _read_up_to(reader, size)
        if len(prefix) < _SIZE_BYTES or len(frame) < size:
            yield place, UndecodableError("it is cut short")
            return
        content = Uncompressed(io.BytesIO(frame))
        body = _read_up_to(content)
        if content.fault:
            yield place, content.fault
        elif body:
            yield from (_json_export if body.startswith(b"{") else _protobuf_export)(place, body)


def _read_up_to(reader: IO[bytes] | Uncompressed, size: int = MAX_EXPORT_BYTES + 1) -> bytes:
    """One `read` would set all of that memory aside first."""
    pieces, left = [], min(size, MAX_EXPORT_BYTES + 1)
    while left and (piece := reader.read(min(left, _CHUNK_BYTES))):
        pieces.append(piece)
        left -= len(piece)
    return _bounded(b"".join(pieces))


def _bounded(body: bytes) -> bytes:
    if len(body) > MAX_EXPORT_BYTES:
        raise UndecodableError(f"one export in it is over {MAX_EXPORT_BYTES >> 30} GiB")
    return body


def _json_exports(reader: IO[bytes]) -> _Found:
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


def _json_export(place: str, text: bytes) -> _Found:
    if not (key := _SIGNAL_KEY.search(text)):
        if text.strip() not in (b"{}", b""):
            yield place, UndecodableError("it has neither resourceSpans nor resourceLogs")
    elif signal := _SIGNALS.get(key[1].lower()):
        yield place, Export(signal, text, is_json=True)


def _protobuf_export(place: str, body: bytes) -> _Found:
    try:
        request = parse_leniently(REQUESTS["traces"], body)
    except DecodeError:
        request = None
    if request is None or not request.resource_spans:
        yield place, UndecodableError("it is not OTLP, in protobuf or JSON")
        return
    starts = [record[:300] for group in groups_of(request, "traces") for record in group.messages]
    if any(map(_SPAN_START.match, starts)):
        yield place, Export("traces", body)
    elif not all(map(_METRIC_START.match, starts)):
        yield place, Export("traces" if any(start.startswith(b"\n") for start in starts) else "logs", body)
