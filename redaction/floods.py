"""Finds the stretches of a text that are so crowded with cues that judging each would stall the bridge.

A cue is a place where a rule has to read a value, such as `token=`. Each costs tens of microseconds, so a text may have
one for every `_BYTES_PER_CUE` bytes and some hundreds more, up to `_MOST_CUES`. Past that, a crowd of them is masked
whole, unjudged. A cue that stands alone is always judged.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from heapq import merge
from operator import methodcaller

from otel_bridge.redaction.matching.rule import Hit, local, searcher
from otel_bridge.redaction.placeholder import FLOOD

_BYTES_PER_CUE = 16
# Cues within one word each read the rest of it.
_BYTES_PER_CUE_IN_A_WORD = 48
_SPARE_BYTES = 4096
_MOST_CUES = 50_000
_SHORTEST_FLOODED = 1024
# Longer text between two cues parts their crowds, and stays.
_WIDEST_GAP = 32
# The end of a flood is judged as well, since a value may begin there and reach past it.
_SHORTEST_TAIL, _LONGEST_TAIL = 64, 1024
_FINGERPRINTED_BYTES = 4096
_PARTS_WORDS = local(r"[\x00-\x20\"'&,;\x80-\xff]")
_BACKWARD_WORD = local(r"[!#-&(-+\--9;=?-Z^-z~]*")
_searcher = lru_cache(512)(partial(searcher, groups=False))


def _crowds(data: bytes, cues: Iterable[str]) -> Iterator[tuple[int, int, int]]:
    """Where the first and the last cue of each crowd start, and the bytes that would pay for all of them."""
    first = last = last_end = cost = 0
    for start, end in merge(*(map(methodcaller("span"), _searcher(cue)(data)) for cue in cues)):
        if not cost or start - last_end > _WIDEST_GAP:
            yield first, last, cost
            first, cost = start, 0
        cost += _BYTES_PER_CUE_IN_A_WORD if cost and not _PARTS_WORDS.search(data, last, start) else _BYTES_PER_CUE
        last, last_end = start, end
    yield first, last, cost


def floods(data: bytes, cues: Iterable[str]) -> list[Hit]:
    """`cues` are patterns."""
    found: list[Hit] = []
    spent = masked = 0
    for first, last, cost in _crowds(data, cues) if len(data) >= _SHORTEST_FLOODED else ():
        too_dense = spent + cost > _SPARE_BYTES + last - masked and cost > last - first
        if last - first > _SHORTEST_TAIL and (too_dense or spent + cost > _MOST_CUES * _BYTES_PER_CUE):
            masked += last - first
            # The first cue may stand inside a secret.
            behind = data[max(found[-1].end if found else 0, first - 256) : first][::-1]
            first -= word.end() if (word := _BACKWARD_WORD.match(behind)) else 0
            found.append(Hit(first, last, FLOOD, data[first : min(last, first + _FINGERPRINTED_BYTES)], ()))
        else:
            spent += cost
    return found


def drained(data: bytes, found: list[Hit]) -> bytes:
    """The text with spaces in place of its floods, so that all else keeps its offset."""
    result = bytearray(data)
    for flood in found:
        end = flood.end - max(_SHORTEST_TAIL, min(_LONGEST_TAIL, (flood.end - flood.start) // 8))
        result[flood.start : end] = b" " * (end - flood.start)
    return bytes(result)
