"""The encodings in which a copy is sought. Each tells how a copy would start, and reads on from such a place."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from otel_bridge.redaction.matching.escapes import base64_forms, encode, from_base64
from otel_bridge.redaction.placeholder import SWEPT

_BASE64_DIGITS = re.compile(r"[A-Za-z0-9+/_-]*")
_BASE64_END = re.compile(r"[A-Za-z0-9+/_-]?={1,2}|[A-Za-z0-9+/_-](?![A-Za-z0-9+/_-])")
_URL_SAFE = str.maketrans("+/", "-_")
_HEX_SEPARATORS = ("", " ", ":", "\\x", "%")
_HEX_BYTE = re.compile(r"(?:[ :%]|\\x)?([0-9A-Fa-f]{2})")
_HEX_BYTES = re.compile(r"(?:(?:[ :%]|\\x)?[0-9A-Fa-f]{2})*")
_NO_SEPARATORS = str.maketrans("", "", " :%\\x")
_BYTES_OF_A_CHARACTER = 4


class Encoding(NamedTuple):
    kind: str
    # What a copy starts with, given the secret's first characters.
    starts: Callable[[str], Iterable[str]]
    # What the text says from a start on: at least so many characters, if it has them.
    read: Callable[[str, int, int], str]
    # Where a copy that starts there ends, given its value.
    end: Callable[[str, int, str], int]


def _read_text(read: Callable[[str, int, int], bytes], text: str, at: int, length: int) -> str:
    data = read(text, at, length)
    return (data if data.isascii() else read(text, at, _BYTES_OF_A_CHARACTER * length)).decode("utf-8", "replace")


def _base64_starts(shift: int, prefix: str) -> set[str]:
    start = base64_forms(encode(prefix))[shift]
    return {start, start.translate(_URL_SAFE)}


def _read_base64(shift: int, text: str, at: int, size: int) -> bytes:
    """`shift` bytes of the first group of digits come before the copy, and share one digit with it."""
    first = at - bool(shift)
    digits = _BASE64_DIGITS.match(text, first, at + size * 4 // 3 + 2) if first >= 0 else None
    return from_base64(b"A" * shift + digits[0].encode())[shift:] if digits else b""


def _base64_end(shift: int, text: str, at: int, value: str) -> int:
    """A digit that the copy shares with its neighbour stays, so that the neighbour can still be decoded."""
    size = shift + len(encode(value))
    end = at - (shift * 4 + 2) // 3 + size * 4 // 3
    rest = _BASE64_END.match(text, end) if size % 3 else None
    return rest.end() if rest else end


def _hex_starts(prefix: str) -> set[str]:
    first, second = (f"{byte:02x}" for byte in encode(prefix)[:2])
    return {case(first) + gap + case(second) for gap in _HEX_SEPARATORS for case in (str.lower, str.upper)}


def _read_hex(text: str, at: int, size: int) -> bytes:
    digits = _HEX_BYTES.match(text, at, at + len("\\x00") * size)
    return bytes.fromhex(digits[0].translate(_NO_SEPARATORS)) if digits else b""


def _hex_end(text: str, at: int, value: str) -> int:
    for _, byte in zip(encode(value), _HEX_BYTE.finditer(text, at), strict=False):
        at = byte.end()
    return at


PLAIN = Encoding(
    SWEPT,
    lambda prefix: (prefix,),
    lambda text, at, length: text[at : at + length],
    lambda _, at, value: at + len(value),
)


def _base64(shift: int) -> Encoding:
    read = partial(_read_text, partial(_read_base64, shift))
    return Encoding(f"{SWEPT}_in_base64", partial(_base64_starts, shift), read, partial(_base64_end, shift))


HEX = Encoding(f"{SWEPT}_in_hex", _hex_starts, partial(_read_text, _read_hex), _hex_end)
ENCODED = (_base64(0), _base64(1), _base64(2), HEX)
