"""Tells whether a value could be a piece of text that `keep` protects, so that no sweep masks it there."""

from collections.abc import Sequence
from itertools import takewhile

import re2

from otel_bridge.redaction.matching.rule import linear

_LONGEST_START = 256
# Fewer characters could be shared by chance.
_SHORTEST_OVERLAP = 4


def _fixed_start(pattern: str) -> bytes:
    """What every match begins with."""
    try:
        least, most = linear(pattern.removeprefix(r"\b"), unicode=True).possiblematchrange(_LONGEST_START)
    except re2.error:
        return b""
    return bytes(pair[0] for pair in takewhile(lambda pair: pair[0] == pair[1], zip(least, most, strict=False)))


class Canaries:
    """Only what a pattern spells out can be told: a piece of a random part looks like any real secret."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._spelled = [pattern.replace("\\", "").encode() for pattern in patterns]
        starts = map(_fixed_start, patterns)
        self._overlaps = tuple(start[at:] for start in starts for at in range(len(start) - _SHORTEST_OVERLAP + 1))

    def may_hold(self, value: bytes) -> bool:
        return value.startswith(self._overlaps) or any(value in spelled for spelled in self._spelled)
