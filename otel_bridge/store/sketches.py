"""Tells, without assembling a run, that it can't hold a text.

A sketch is a Bloom filter of each four letters and digits in a row among all that a run says, after redaction. It may
let through a run that lacks the text, but never rules out one in which `Sought` would find it.
"""

import re
import sys
from array import array
from collections.abc import Iterable, Iterator

from otel_bridge.processors.masking.trails import secrets_in
from otel_bridge.processors.model.contract import Event
from otel_bridge.questions.seen import with_whole_streams
from otel_bridge.questions.sought import Sought, unmasked_texts_of
from otel_bridge.redaction.matching.dumps import dumps
from otel_bridge.redaction.matching.escapes import TAG_OFFSET, base64_forms, encode

_GRAM_BYTES, _BITS_FOR_A_GRAM = 4, 3
# In bits. They are primes, since a gram's bit is its remainder; and few, since a search prepares for each.
_SIZES = (509, 1021, 2039, 4093, 8191, 16381, 32749, 65521, 131071, 262139, 524287, 1048573)
# Without these, an encoded copy reads the same however it is wrapped or spaced, and in either alphabet of base64.
_DROPPED = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_ESCAPED_BREAK = re.compile(r"\\[nx]")
_UNTAGGED = {TAG_OFFSET + code: code for code in range(0x20, 0x7F)}
_TAG = re.compile(f"[{chr(min(_UNTAGGED))}-{chr(max(_UNTAGGED))}]")


def sketch_of(events: list[Event]) -> bytes:
    events = with_whole_streams(events)
    texts = {text for event in events for text in (*unmasked_texts_of(event), *secrets_in(event))}
    grams = _grams("".join(form for text in texts for form in _readings(text)))
    size = next((size for size in _SIZES if size >= _BITS_FOR_A_GRAM * len(grams)), _SIZES[-1])
    digits, one = bytearray(b"0" * size), ord("1")
    for gram in grams:
        digits[gram % size] = one
    return int(digits[::-1], 2).to_bytes(_bytes_for(size), "little")


class SketchTest:
    """Whether a run with a given sketch may hold what is sought."""

    def __init__(self, sought: Sought) -> None:
        self._forms = [_grams(form) for form in {*sought.fingerprints, *_encoded(sought.spellings)}]
        self._places: dict[int, list[list[tuple[int, int]]]] = {}

    def __call__(self, sketch: bytes) -> bool:
        # This is run for every run of a store, and generators would double its time.
        for places in self._places.get(len(sketch)) or self._places_in(len(sketch)):
            for byte, bit in places:
                if not sketch[byte] & bit:
                    break
            else:
                return True
        return False

    def _places_in(self, length: int) -> list[list[tuple[int, int]]]:
        """The bits of each form. A sketch of no known size rules nothing out."""
        size = next((size for size in _SIZES if _bytes_for(size) == length), None)
        places = [[(gram % size >> 3, 1 << gram % size % 8) for gram in form] for form in self._forms] if size else [[]]
        return self._places.setdefault(length, places)


def _bytes_for(bits: int) -> int:
    return (bits + 7) // 8


def _encoded(spellings: Iterable[str]) -> Iterator[str]:
    for spelling in spellings:
        yield from (spelling, encode(spelling).hex(), *base64_forms(encode(spelling)))


def _readings(text: str) -> Iterator[str]:
    """The text, and each other way in which the sweep reads it."""
    yield text
    if not text.isascii() and _TAG.search(text):
        yield (text := text.translate(_UNTAGGED))
    if "\\" in text:
        yield from {text.replace("\\n", ""), _ESCAPED_BREAK.sub("", text)}
    if "0000" in text:
        for dump in dumps(text.encode("latin-1", "replace")):
            yield dump.data.decode("latin-1")


def _grams(text: str) -> set[int]:
    letters = encode(text.casefold()).translate(None, _DROPPED)
    grams: set[int] = set()
    for start in range(min(_GRAM_BYTES, len(letters))):
        numbers = array("I", letters[start : len(letters) - (len(letters) - start) % _GRAM_BYTES])
        if sys.byteorder == "big":
            numbers.byteswap()
        grams.update(numbers)
    return grams
