"""Settles the hits of all rules: what the operator keeps is taken out of them, and those that overlap become one."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from otel_bridge.redaction.matching.escapes import with_plain_quotes
from otel_bridge.redaction.matching.rule import Hit, all_matches, local
from otel_bridge.redaction.placeholder import FLOOD, GUESSED

# The kind of a hit that marks where an imitated placeholder is to be escaped.
ESCAPE = ""
_WORD_CHARACTER = local(r"[\w\x80-\xff]")
# Of hits for the same stretch, that of a rule which knows what it found names the mask.
_WEAKNESS = {GUESSED: 1, FLOOD: 2, ESCAPE: 3}


def resolved(data: bytes, hit: Hit) -> Hit:
    """The hit with its value, which can then leave the text where it was found."""
    return hit if hit.value is not None else hit._replace(value=with_plain_quotes(data[hit.start : hit.end]))


def merged(hits: list[Hit]) -> list[Hit]:
    """Overlapping hits become one, which takes after the longest, or else the first: the most specific rule's."""
    result: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end, _WEAKNESS.get(hit.kind, 0))):
        if not result or hit.start >= result[-1].end:
            result.append(hit)
        elif hit.end > (last := result[-1]).end:
            longest = hit if hit.end - hit.start > last.end - last.start else last
            result[-1] = longest._replace(start=last.start, end=hit.end)
    return result


class Kept:
    """The text that the patterns of `keep` match."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [all_matches(pattern, unicode=True) for pattern in patterns]

    def without(self, data: bytes, hits: list[Hit]) -> list[Hit]:
        if not (hits and self._patterns):
            return hits
        plain = with_plain_quotes(data)
        matches = (match for pattern in self._patterns for match in pattern(plain))
        kept = merged([Hit(match.start(), match.end(), "kept") for match in matches if match[0]])
        ends = [stretch.end for stretch in kept]
        return [part for hit in hits for part in _outside(data, hit, kept, bisect_right(ends, hit.start))]


def _outside(data: bytes, hit: Hit, kept: list[Hit], index: int) -> Iterator[Hit]:
    """The parts of a hit that no kept stretch covers, so a canary shelters nothing beside it."""
    if index == len(kept) or kept[index].start >= hit.end:
        yield hit
        return
    start = hit.start
    while start < hit.end:
        end = min(kept[index].start, hit.end) if index < len(kept) else hit.end
        if _WORD_CHARACTER.search(data, start, end):
            yield resolved(data, Hit(start, end, hit.kind, learn=()))
        start, index = kept[index].end if index < len(kept) else hit.end, index + 1
