"""The marker that stands where a secret stood."""

import hashlib
import re
from typing import NamedTuple

PLACEHOLDER = re.compile(r"\[redacted:([a-z0-9_]+):([0-9a-f]{12})\]")


class Secret(NamedTuple):
    """All that is kept of a secret in order to find a bare copy of it."""

    fingerprint: str
    length: int
    prefix: str


def fingerprint(key: bytes, value: str) -> str:
    return hashlib.blake2s(value.encode("utf-8", "surrogatepass"), key=key[:32], digest_size=6).hexdigest()


def placeholders(text: str) -> list[tuple[str, str]]:
    """The kind and fingerprint of each placeholder in redacted text."""
    return PLACEHOLDER.findall(text)
