"""Decoded views of a text, which remember where each byte came from.

Rules read the view, and the replacement is made in the original, so all else stays byte for byte. JSON is not parsed:
it may be cut short, nested in itself, or stand in the middle of a log line. All its levels are decoded at once
instead, and a quote that was escaped becomes a control code that tells its depth, so a string still ends at the quote
that matches its first.
"""

import base64
import html
import json
import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from urllib.parse import quote, quote_plus, unquote_to_bytes

from otel_bridge.redaction.matching.rule import local

# Unicode has an invisible twin, a tag character, for each printable ASCII character. Models read them.
TAG_OFFSET = 0xE0000
DOUBLE_QUOTES = b'"\x01\x02\x03\x04\x05'
_PLAIN_QUOTES = bytes.maketrans(b"\x01\x02\x03\x04\x05\x06", b'"""""\'')
_CONTROLS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"/": b"/", b"'": b"\x06", b"": b"\\"}
_ENTITY = "&(?:quot|apos|amp|lt|gt|#3[49]|#x2[27]|#x3[CEce]);"
_COLOUR = r"\[[0-9;]{0,24}[mK]"

ESCAPE_TRIGGER = rf"\\[\\\"'/nrtux]|{_ENTITY}|\x1b\["
# What a JSON decoder would read otherwise than the view does.
UNLIKE_JSON_TRIGGER = rf"\\(?:[\\bf]|u0022|u001[bB])|{_ENTITY}|\x1b\["
_from_json = json.JSONDecoder(strict=False).raw_decode
_BACKSLASHES = (
    # A string that ends in a backslash: part it from the backslashes that belong to the quote.
    r'\\(?:\\(?:\\\\)*(?=")|\\{3}(?:\\{4})*(?=\\")|\\{7}(?:\\{8})*(?=\\{3}")'
    rf"|\\*(?:(?:u001[bB]|x1b){_COLOUR}|u[dD][89abAB][0-9a-fA-F]{{2}}\\+u[dD][c-fC-F][0-9a-fA-F]{{2}}"
    rf"""|u[0-9a-fA-F]{{4}}|["'/nrt])?)"""
)
# `re` skips quickly to a pattern's first byte only where there is just one.
_BACKSLASH_ESCAPE, _ANY_ESCAPE = local(_BACKSLASHES), local(rf"{_BACKSLASHES}|{_ENTITY}|\x1b{_COLOUR}")
PERCENT_TRIGGER = r"%(?:25)?(?:0[9AaDd]|2[0267BbCcDdEeFf]|3[AaDd]|40|5[DdFf])|[Bb]earer\+"
_PERCENT = local(r"%[0-9A-Fa-f]{2}")
_is_unreserved = re.compile(r"[\w.~-]*", re.ASCII).fullmatch
_JSON_ESCAPE = local(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.")
_LINE = local(r"\S(?:.*\S)?")
_LINE_BREAK = local(r"\s+")


class View:
    """`source` with each match of `pattern` replaced by its decoding."""

    def __init__(
        self, source: bytes, pattern: re.Pattern[bytes], decode: Callable[[bytes], bytes], data: bytes | None = None
    ) -> None:
        """`data` is the result, if there was a quicker way to it."""
        self._pattern, self._decode, self.source = pattern, decode, source
        self.data = pattern.sub(lambda match: decode(match[0]), source) if data is None else data

    @cached_property
    def _offsets(self) -> tuple[Sequence[int], Sequence[int]]:
        """Where copied and decoded stretches begin, by turns: in the source and in the view. Most views never ask."""
        outer, inner, decode, lost = array("q", [0]), array("q", [0]), self._decode, 0
        for match in self._pattern.finditer(self.source):
            start, end = match.span()
            outer.append(start)
            outer.append(end)
            inner.append(start - lost)
            lost += end - start - len(decode(match[0]))
            inner.append(end - lost)
        return outer, inner

    def spans(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Where a stretch of the view lies in the source, line by line."""
        for line in _LINE.finditer(self.data, start, end):
            yield self.span(*line.span())

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Where a stretch of the view lies in the source."""
        outer, inner = self._offsets
        first, last = bisect_right(inner, start) - 1, bisect_left(inner, end) - 1
        outer_start = outer[first] + (0 if first % 2 else start - inner[first])
        outer_end = outer[last + 1] if last % 2 else outer[last] + end - inner[last]
        return outer_start, max(outer_start, outer_end)


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:  # Only what came out of base64, hex or a URL can be anything but UTF-8.
        return data.decode("latin-1")


def _decode_escape(token: bytes) -> bytes:
    if token.startswith(b"&"):
        return html.unescape(token.decode()).encode().replace(b'"', b"\x05").replace(b"'", b"\x06")
    tail = token.lstrip(b"\\")
    depth = min((len(token) - len(tail)).bit_length(), 5)
    if b"[" in tail:
        return b""
    if tail.startswith(b"u"):
        units = bytes.fromhex(tail.translate(None, b"\\u").decode())
        tail = encode(units.decode("utf-16-be", "surrogatepass"))
        if tail != b'"':
            return tail
    return DOUBLE_QUOTES[depth : depth + 1] if tail == b'"' else _CONTROLS[tail]


class _Decodings(dict[bytes, bytes]):
    """What each escape of one text stands for."""

    def __init__(self, decode: Callable[[bytes], bytes]) -> None:
        self._decode = decode

    def __missing__(self, token: bytes) -> bytes:
        decoded = self[token] = self._decode(token)
        return decoded


def _as_json_string(data: bytes) -> bytes | None:
    content = data.replace(b'\\"', b"\x01").replace(b'"', b'\\"')
    try:
        return encode(_from_json(f'"{content.decode()}"')[0])
    except ValueError:
        return None


def unescaped(data: bytes, *, like_json: bool = False) -> View:
    """Without backslash escapes, HTML entities for punctuation, and terminal colours.

    `like_json` says that `UNLIKE_JSON_TRIGGER` doesn't match, which makes it ten times cheaper.
    """
    pattern = _ANY_ESCAPE if not like_json and (b"&" in data or b"\x1b" in data) else _BACKSLASH_ESCAPE
    return View(data, pattern, _Decodings(_decode_escape).__getitem__, _as_json_string(data) if like_json else None)


def json_string(source: bytes, value: bytes) -> View:
    """The content of one valid JSON string, whose value is known."""
    return View(source, _JSON_ESCAPE, _Decodings(lambda token: encode(json.loads(b'"%b"' % token))).__getitem__, value)


def percent_decoded(data: bytes) -> View:
    """A plus sign becomes a space, which moves nothing."""
    spaced = data.replace(b"+", b" ")
    return View(spaced, _PERCENT, _Decodings(unquote_to_bytes).__getitem__, unquote_to_bytes(spaced))


def unwrapped(data: bytes) -> View:
    return View(data, _LINE_BREAK, lambda _: b"")


def with_plain_quotes(data: bytes) -> bytes:
    return data.translate(_PLAIN_QUOTES)


def string_content(source: bytes, opening_quote: bytes) -> bytes | None:
    """The exact value of a JSON string's content. The view can't tell a nested line break from a backslash and `n`."""
    if not opening_quote or opening_quote not in DOUBLE_QUOTES:
        return None
    try:
        text = source.decode()
        for _ in range(DOUBLE_QUOTES.index(opening_quote) + 1):
            text = json.loads(f'"{text}"')
    except ValueError:
        return None
    return encode(text)


def from_base64(data: bytes) -> bytes:
    """Decode either alphabet, padded or not. `data` holds nothing else."""
    digits = data.replace(b"=", b"")
    return base64.urlsafe_b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==")


def base64_forms(value: bytes) -> list[str]:
    """The digits that `value` alone decides inside longer base64, at each of the three alignments."""
    return [
        base64.b64encode(bytes(shift) + value).decode()[(shift * 4 + 2) // 3 : (shift + len(value)) * 4 // 3]
        for shift in range(3)
    ]


def encoded_forms(value: bytes) -> list[str]:
    """`value` in base64 of either alphabet, in hex, and in tag characters."""
    base64s = [form for plain in base64_forms(value) for form in (plain, plain.replace("+", "-").replace("/", "_"))]
    hexes = [form for plain in (value.hex(), value.hex(" ")) for form in (plain, plain.upper())]
    tags = ["".join(chr(TAG_OFFSET + byte) for byte in value)] if value.isascii() else []
    return [*base64s, *hexes, *tags]


def spellings(value: str) -> set[str]:
    """`value` as it is, and as JSON, URLs and shells write it."""
    if _is_unreserved(value):
        return {value}
    escaped, data = json.dumps(value)[1:-1], encode(value)
    forms = {escaped, escaped.replace("/", "\\/"), json.dumps(value, ensure_ascii=False)[1:-1]}
    forms |= {json.dumps(escaped)[1:-1], quote(data), quote(data, safe=""), quote(data, safe="!*'()"), quote_plus(data)}
    in_url = quote(data, safe="")
    forms |= {quote(in_url), re.sub("%..", lambda escape: escape[0].lower(), in_url)}
    forms.add(re.sub(r"[ !\"#$&'()*;<>?\[\\\]^`{|}]", r"\\\g<0>", value))
    return {value} | {form for form in forms if value not in form}
