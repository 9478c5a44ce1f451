"""Compresses what is stored, with a checksum, so that damage is noticed."""

import math
import threading
from collections.abc import Callable
from typing import TypeVar

import msgspec
import zstandard

from otel_bridge.errors import StoreError

T = TypeVar("T")


class DamagedRowError(StoreError):
    """A row is not as it was written."""


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()


def compress(content: bytes) -> bytes:
    return _codecs.compress(content)


def decompress(blob: bytes) -> bytes:
    """Raises DamagedRowError."""
    try:
        return _codecs.decompress(blob)
    # Damage to the header can make it claim any size.
    except (zstandard.ZstdError, MemoryError, OverflowError, TypeError):
        raise DamagedRowError("a stored row is damaged") from None


def content_size(blob: bytes) -> float:
    """What its header says. Infinite if that is damaged."""
    try:
        size: int = zstandard.frame_content_size(blob)
    except (zstandard.ZstdError, TypeError):
        return math.inf
    return size if size >= 0 else math.inf


def decoded(blob: bytes, decode: Callable[[bytes], T]) -> T:
    """Raises DamagedRowError."""
    try:
        return decode(decompress(blob))
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise DamagedRowError("a stored row is damaged") from None
