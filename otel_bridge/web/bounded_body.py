"""Reads an HTTP body that may be of any length."""

from collections.abc import AsyncIterable


async def read_within(pieces: AsyncIterable[bytes], max_bytes: int) -> bytes | None:
    """None as soon as it is longer."""
    body = bytearray()
    async for piece in pieces:
        body += piece
        if len(body) > max_bytes:
            return None
    return bytes(body)
