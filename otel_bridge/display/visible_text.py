"""Makes agent text safe to look at: nothing in it is invisible, moves the cursor or changes direction."""

import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

import msgspec

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.redaction.placeholder import PLACEHOLDER

# Controls but tab and newline, format and direction characters, blank fillers, and the private-use areas.
_UNSEEN = (
    "\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2\u115f\u1160\u17b4\u17b5"
    "\u180b-\u180f\u2000-\u200f\u2028-\u202e\u205f-\u206f\u2800\u3164\ud800-\uf8ff\ufe00-\ufe0f\ufeff\uffa0"
    "\ufff0-\ufffb\ufffe\uffff\U000110bd\U000110cd\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    "\U000e0000-\U0010ffff"
)
_SPECIAL = re.compile(f"(?P<secret>{PLACEHOLDER.pattern})|(?P<hidden>[{_UNSEEN}]+)")
_ASCII_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f]")
_encode = msgspec.json.Encoder().encode
_TAG_OFFSET = 0xE0000
_JOINER, _NON_JOINER, _AS_EMOJI, _KEYCAP = "\u200d", "\u200c", "\ufe0f", "\u20e3"
# Arabic, the scripts of South and South-East Asia, and Mongolian, whose spelling needs the joiners.
_JOINING_SCRIPT = re.compile("[\u0620-\u109f\u1780-\u18af\ufb50-\ufdff\ufe70-\ufefc]")
_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_RIGHT_TO_LEFT_LETTER = re.compile(f"[{_RIGHT_TO_LEFT}]")
# An address or a path counts once, however many letters and parts it has.
_LETTERED = re.compile(r"[^\W\d_]\S*")
JSON_STRING = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?')


class Piece(NamedTuple):
    kind: Literal["plain", "hidden", "secret"]
    text: str


def pieces(text: str) -> Iterator[Piece]:
    """The whole text, in pieces that are each safe to print."""
    text, end = text.replace("\r\n", "\n"), 0
    for found in _SPECIAL.finditer(text):
        start = found.start()
        if _is_spelling(text[start - 1 : start], found[0], text[found.end() : found.end() + 1]):
            continue
        if start > end:
            yield Piece("plain", text[end:start])
        yield Piece("secret", found[0]) if found["secret"] else Piece("hidden", _spelled(found[0]))
        end = found.end()
    if end < len(text):
        yield Piece("plain", text[end:])


def is_plain(text: str) -> bool:
    """Whether it surely has no piece but a plain one."""
    if text.isascii():
        return "[redacted:" not in text and (text.isprintable() or not _ASCII_CONTROL.search(text))
    return not _SPECIAL.search(text)


def has_hidden(text: str) -> bool:
    """Also where JSON has escaped it."""
    text = unescaped(text)
    return not is_plain(text) and any(piece.kind == "hidden" for piece in pieces(text))


def _is_spelling(before: str, unseen: str, after: str) -> bool:
    """Whether the characters shape their neighbours, as in a Persian word or an emoji, and so hide nothing."""
    if unseen == _AS_EMOJI:
        return _is_emoji(before) or after == _KEYCAP
    if unseen in (_JOINER, _AS_EMOJI + _JOINER) and _is_emoji(before) and _is_emoji(after):
        return True
    if unseen in (_JOINER, _NON_JOINER) and _JOINING_SCRIPT.match(before):
        # After a mark such as the virama, a joiner may also end the word.
        return bool(_JOINING_SCRIPT.match(after)) or unicodedata.category(before) == "Mn"
    return False


def _is_emoji(character: str) -> bool:
    return "\u2190" <= character <= "\u2bff" or "\U0001f000" <= character <= "\U0001faff"


def _spelled(unseen: str) -> str:
    """Unicode's tag characters mirror ASCII, and models read them, so they are shown as what they say."""
    words = []
    for is_tag, group in groupby(map(ord, unseen), lambda code: 0x20 <= code - _TAG_OFFSET < 0x7F):
        if is_tag:
            words.append("hidden text: " + "".join(chr(code - _TAG_OFFSET) for code in group))
            continue
        for code, same in groupby(group):
            count = sum(1 for _ in same)
            words.append(f"U+{code:04X}×{count}" if count > 1 else f"U+{code:04X}")
    return f"⟨{' '.join(words)}⟩"


def one_line(text: str) -> str:
    """For a name: a line break in it must not look like the start of something else."""
    return text.replace("\n", "↵").replace("\t", "⇥")


def as_text(value: Json) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else msgspec.json.format(_encode(value), indent=0).decode()


def is_json_like(text: str) -> bool:
    """JSON, also where it was cut short or follows some words."""
    return text.startswith(('["', "[[", "[\n", "{\n", '"')) or '{"' in text


def unescaped(text: str) -> str:
    r"""JSON text with the characters that its `\u` escapes stand for. Any other text comes back as it is."""
    if "\\u" not in text or not is_json_like(text):
        return text
    return JSON_STRING.sub(_unescaped_string, text)


def _unescaped_string(found: re.Match[str]) -> str:
    written = found[0]
    if "\\u" not in written:
        return written
    try:
        # The standard library's parser, since it takes half a surrogate pair.
        plain = json.dumps(unescaped(json.loads(written)), ensure_ascii=False)
    except ValueError:
        return written
    is_forgery = PLACEHOLDER.findall(plain) != PLACEHOLDER.findall(written)
    return written if is_forgery else plain


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and bool(_RIGHT_TO_LEFT_LETTER.search(text))


def direction_of(text: str) -> Literal["ltr", "rtl"]:
    """That of most of its words. The first letter is a poor guide: an Arabic sentence may open with a Latin name."""
    if not has_right_to_left(text):
        return "ltr"
    words = _LETTERED.findall(text)
    return "rtl" if 2 * sum(map(has_right_to_left, words)) >= len(words) else "ltr"
