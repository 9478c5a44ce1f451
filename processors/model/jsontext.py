"""JSON as emitters really write it: cut short, with NaN or half a surrogate pair, or nested without end.

Whatever `load` returns and `dump` writes is valid Unicode, and what `dump` writes is at most MAX_DEPTH deep.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import msgspec

Json: TypeAlias = Any
MAX_DEPTH = 64

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=str).encode
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE = re.compile(r"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"?'
_TOKEN = re.compile(_STRING + r"|([\[{])|([\]}])", re.DOTALL)
_NUMBER = re.compile(_STRING + r"|(NaN|-?Infinity|-?\d[\d.eE+-]*)", re.DOTALL)
# What goes on with a letter or a quote is in a string, as a hexadecimal id is.
_LONG_NUMBER = re.compile(r'[0-9](?:[0-9.]{15}|[eE][+-]?[0-9]{3}(?![0-9]*[A-Za-z"]))')
_DIGITS_OF_A_DOUBLE = 15
_ESCAPED_COLON = re.compile(r"\\\\|(\\u003[aA])")
_ORDINARY_NUMBER = re.compile(r"-?[\d.]{1,100}(?:[eE][+-]?\d{0,2})?")


def valid_text(text: str) -> str:
    """The text with U+FFFD for each lone surrogate."""
    try:
        # Encoding is several times quicker than a search.
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text


def standard(text: str) -> str:
    """JSON text with U+FFFD for each lone surrogate, escaped or not, and with NaN and its like as strings."""
    return _NUMBER.sub(_quoted_if_odd, _ESCAPE.sub(lambda match: match[1] or "\ufffd", valid_text(text)))


def load(text: str, *, partial: bool = False) -> Json:
    """Parse JSON, or raise ValueError. With `partial`, text that was cut short gives what came before the cut."""
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        # It is slow to import, and most runs never need it.
        import pydantic_core

        mended = shallow(standard(text))
        return pydantic_core.from_json(mended, allow_partial="trailing-strings" if partial else False)


def load_exact(text: str) -> Json:
    """Parse JSON whose value holds all that the text does, or raise ValueError.

    A value can't hold a key twice, nor a number with more digits than a double, nor anything below MAX_DEPTH.
    """
    return _exact(text)[0]


def rewrite_exact(text: str) -> str:
    """As `dump(load_exact(text))`."""
    return _exact(text)[1]


def _exact(text: str) -> tuple[Json, str]:
    if shallow(text) != text:
        raise ValueError("nested too deeply")
    written = _encode(value := _decode(text)).decode()
    if _repeats_a_key(text, written):
        raise ValueError("a key is repeated")
    if _LONG_NUMBER.search(text):
        json.loads(text, parse_int=_check_number, parse_float=_check_number)
    return value, written


def _repeats_a_key(text: str, rewritten: str) -> bool:
    if text == rewritten:
        return False
    # Each member has one colon, so a member that was dropped shows in their count.
    colons = text.count(":")
    if "\\u003" in text:
        colons += sum(bool(escape[1]) for escape in _ESCAPED_COLON.finditer(text))
    return rewritten.count(":") != colons


def _check_number(text: str) -> None:
    if len(text) <= _DIGITS_OF_A_DOUBLE and "e" not in text.lower():
        return
    from decimal import Decimal

    if not _ORDINARY_NUMBER.fullmatch(text) or Decimal(text) != Decimal(repr(float(text))):
        raise ValueError("a number has too many digits")


def _quoted_if_odd(token: re.Match[str]) -> str:
    """A number that JSON can't hold is kept as its text."""
    return token[0] if not token[1] or _ORDINARY_NUMBER.fullmatch(token[1]) else f'"{token[1]}"'


def decoded(value: Json) -> Json:
    """The value that a JSON string holds. Anything else comes back as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "[", '"'):
        try:
            return load(value)
        except ValueError:
            pass
    return value


def structure_in(value: Json) -> Json:
    """The object or list that a text holds as JSON, where nothing is lost by parsing it. Else the value as it is."""
    if isinstance(value, str) and value[:1] in ("{", "[") and value.rstrip()[-1:] in ("}", "]"):
        try:
            if not _repeats_a_key(value, _encode(parsed := load(value)).decode()):
                return parsed
        except (ValueError, RecursionError):
            pass
    return value


def dump(value: Json) -> str:
    try:
        return shallow(_encode(value).decode())
    except RecursionError:
        return _encode(_pruned(value)).decode()


def _pruned(value: Json) -> Json:
    """For a value that was just shallow enough to parse: a copy with JSON text for what lies below MAX_DEPTH."""
    top = [value]
    level: list[Json] = [top]
    for depth in range(MAX_DEPTH + 1):
        holders, level = level, []
        for holder in holders:
            for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
                if isinstance(inner := holder[key], dict | list):
                    holder[key] = inner.copy() if depth < MAX_DEPTH else _encode(inner).decode()
                    level.append(holder[key])
    return top[0]


def shallow(text: str) -> str:
    """JSON text in which whatever lies below MAX_DEPTH has become a string. Nothing is lost."""
    if len(text) <= MAX_DEPTH or text.count("[") + text.count("{") <= MAX_DEPTH:
        return text
    pieces, copied, depth = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[1]:
            depth += 1
            if depth == MAX_DEPTH + 1:
                pieces.append(text[copied : token.start()])
                copied = token.start()
        elif token[2]:
            depth -= 1
            if depth == MAX_DEPTH:
                pieces.append(_encode(text[copied : token.end()]).decode())
                copied = token.end()
    rest = text[copied:]
    return "".join([*pieces, _encode(rest).decode() if depth > MAX_DEPTH else rest])


def leaves_of(value: Json) -> Iterator[Json]:
    """Its texts and numbers, also those inside text that is JSON."""
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, dict):
            stack += item.values()
        elif isinstance(item, list):
            stack += item
        elif (inner := decoded(item)) is not item:
            stack.append(inner)
        else:
            yield item
