"""Whether a value is made of words, or of random characters.

Two accounts of it are compared by the bits that each needs to spell it out. The statistics of letters come from
`words.txt`, the words that programs use most, which `benchmarks/redaction_words.py` makes.
"""

from collections import Counter
from functools import cache, lru_cache
from importlib.resources import files
from math import log2

from otel_bridge.redaction import thresholds
from otel_bridge.redaction.matching.rule import local

PIECE = local(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_HEX = local(r"[0-9a-f]+|[0-9A-F]+")
_each_trigram = local(r"(?=(...))").findall
_LETTERS = 26


@cache
def _vocabulary() -> frozenset[bytes]:
    return frozenset(files(__package__).joinpath("words.txt").read_bytes().split())


class _Trigrams(dict[bytes, float]):
    """The bits for a letter, or for the end of a word, after two letters. A space stands before and after a word."""

    def __init__(self) -> None:
        self._seen = Counter(_each_trigram(b"  %b " % b" \n  ".join(_vocabulary())))
        self._contexts: Counter[bytes] = Counter()
        for trigram, count in list(self._seen.items()):
            for gram in (trigram[1:], trigram[2:]):
                self._seen[gram] += count
            for context in (trigram[:2], trigram[1:2], b""):
                self._contexts[context] += count

    def __missing__(self, trigram: bytes) -> float:
        chance, weight = 1 / (_LETTERS + 1), thresholds.SMOOTHING
        for gram in (trigram[2:], trigram[1:], trigram):
            chance = (self._seen[gram] + weight * chance) / (self._contexts[gram[:-1]] + weight)
        bits = self[trigram] = -log2(chance)
        return bits


_trigrams = cache(_Trigrams)


def words_of(value: bytes) -> list[bytes]:
    """Its runs of letters, parted also at capitals, in lower case."""
    return [piece.lower() for piece in PIECE.findall(value) if not piece.isdigit()]


@lru_cache(4096)
def is_common(word: bytes) -> bool:
    """Whether a word in lower case is one that programs use, or two of them joined."""
    known = _vocabulary()
    return word in known or any(word[:at] in known and word[at:] in known for at in range(4, min(15, len(word) - 2)))


def common_share(value: bytes) -> float:
    """The share of its letters that are in common words."""
    words = words_of(value)
    return sum(len(word) for word in words if is_common(word)) / max(1, sum(map(len, words)))


@lru_cache(16384)
def _bits(piece: bytes) -> float:
    if piece.isdigit():
        return thresholds.BITS_OF_A_BREAK + len(piece) * log2(10)
    padded, trigrams = b"  %b " % piece.lower(), _trigrams()
    bits = sum([trigrams[padded[at : at + 3]] for at in range(len(piece) + 1)])
    if piece.isupper() or len(piece) < 3:
        # An abbreviation may be any letters.
        bits = min(bits, thresholds.BITS_OF_A_BREAK + len(piece) * thresholds.BITS_OF_AN_INITIAL)
    return min(bits, thresholds.BITS_OF_A_COMMON_WORD) if piece.lower() in _vocabulary() else bits


@lru_cache(1024)
def oddness(value: bytes) -> float:
    """How many more bits its letters and digits take as words than as random characters. Words give less than 0."""
    pieces = PIECE.findall(value, 0, thresholds.SPELLED_BYTES)
    symbols = b"".join(pieces)
    if _HEX.fullmatch(symbols) and not symbols.isalpha():
        alphabet = 16
    else:
        is_one_case = symbols[1:].islower() or symbols.isupper()
        alphabet = _LETTERS * (1 if is_one_case else 2) + (0 if symbols.isalpha() else 10)
    return sum(map(_bits, pieces)) - len(symbols) * log2(alphabet)


def is_random(value: bytes) -> bool:
    is_one_word = value.isalpha() and value[1:].islower()
    rate = thresholds.ODD_BITS_PER_LETTER if is_one_word else thresholds.ODD_BITS_PER_CHARACTER
    return oddness(value) > thresholds.ODD_BITS + rate * min(len(value), thresholds.SPELLED_BYTES)
