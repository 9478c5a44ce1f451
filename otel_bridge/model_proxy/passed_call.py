"""One request to a provider and its reply, as they passed. It holds raw content and keys, and is never stored."""

import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from otel_bridge.otlp import UndecodableError
from otel_bridge.otlp.compression import CODINGS, inflate

MAX_BODY_BYTES = 64 << 20
_TOO_LARGE = f"is over {MAX_BODY_BYTES >> 20} MiB"
_CREDENTIAL_NAME = re.compile(r"^(?!idempotency).*(?:authorization|key|token|secret|password)$", re.IGNORECASE)


class UnreadableError(ValueError):
    """The message completes "the request ..." or "the reply ...", and holds no content."""


@dataclass(repr=False)
class Body:
    # Its Content-Encoding.
    coding: str = ""
    received: bytearray = field(default_factory=bytearray)
    # Why it was not kept.
    dropped: str = ""

    def add(self, piece: bytes) -> None:
        if len(self.received) + len(piece) > MAX_BODY_BYTES:
            self.drop(_TOO_LARGE)
        elif not self.dropped:
            self.received += piece

    def drop(self, reason: str) -> None:
        self.dropped, self.received = reason, bytearray()

    def text(self) -> str:
        """As much as came, decompressed. Raises UnreadableError."""
        if self.dropped:
            raise UnreadableError(self.dropped)
        coding = self.coding.strip().lower()
        if coding in ("", "identity"):
            return self.received.decode("utf-8-sig", "replace")
        plain = Body()
        try:
            for piece in _inflated(coding, bytes(self.received)):
                plain.add(piece)
                if plain.dropped:
                    break
        except UndecodableError:
            # What came before a cut is kept, and shows by itself that it is not whole.
            if not plain.received:
                raise UnreadableError("can't be decompressed") from None
        return plain.text()


@dataclass(repr=False)
class PassedCall:
    method: str
    path: str
    query: str
    # The request's, by lower-case name.
    headers: Mapping[str, str]
    request: Body
    reply: Body = field(default_factory=Body)
    # Zero if no reply began.
    status: int = 0
    # Why the reply did not come to its end.
    failure: str = ""
    start_ns: int = field(default_factory=time.time_ns)
    end_ns: int = 0

    @property
    def size(self) -> int:
        return len(self.request.received) + len(self.reply.received)

    def drop_bodies(self, reason: str) -> None:
        self.request.drop(reason)
        self.reply.drop(reason)

    @property
    def keys(self) -> set[str]:
        """The credentials that the request brought, without a scheme such as Bearer."""
        given = [*self.headers.items(), *parse_qsl(self.query)]
        return {value.split()[-1] for name, value in given if value.strip() and _CREDENTIAL_NAME.match(name)}


def _inflated(coding: str, packed: bytes) -> Iterator[bytes]:
    """Raises UndecodableError, or UnreadableError."""
    if coding in CODINGS:
        yield from inflate(coding, [packed])
    elif coding == "br":
        import brotli

        try:
            yield brotli.Decompressor().process(packed, output_buffer_limit=MAX_BODY_BYTES + 1)
        except brotli.error:
            raise UndecodableError from None
    else:
        raise UnreadableError("has an unknown Content-Encoding")
