"""Undoes gzip, zlib and zstd a step at a time, so that the caller can stop a bomb early."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import zstandard

from otel_bridge.otlp.exports import UndecodableError


class _Codec(NamedTuple):
    start: Callable[[], Any]
    # At the format's best ratio, this much input gives about 16 MiB.
    step_bytes: int


_GZIP = _Codec(lambda: zlib.decompressobj(16 + zlib.MAX_WBITS), 16 << 10)
_ZLIB = _Codec(zlib.decompressobj, 16 << 10)
_ZSTD = _Codec(lambda: zstandard.ZstdDecompressor().decompressobj(), 512)
# By their names in Content-Encoding.
CODINGS = {"gzip": _GZIP, "x-gzip": _GZIP, "deflate": _ZLIB, "zlib": _ZLIB, "zstd": _ZSTD}
_MAGIC_NUMBERS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}


def coding_of(head: bytes) -> str | None:
    """The compression that a file's first bytes announce."""
    return next((coding for magic, coding in _MAGIC_NUMBERS.items() if head.startswith(magic)), None)


def inflate(coding: str, packed: Iterable[bytes]) -> Iterator[bytes]:
    """The data, of one member or several in a row. A piece may be empty. Raises UndecodableError."""
    codec, inflater = CODINGS[coding], None
    fault = f"the {coding} data is corrupt or cut short"
    for chunk in packed:
        for at in range(0, len(chunk), codec.step_bytes):
            rest = chunk[at : at + codec.step_bytes]
            while rest:
                if inflater is None or inflater.eof:
                    inflater = codec.start()
                try:
                    yield inflater.decompress(rest)
                except (zlib.error, zstandard.ZstdError):
                    raise UndecodableError(fault) from None
                rest = inflater.unused_data
    if inflater and not inflater.eof:
        raise UndecodableError(fault)
