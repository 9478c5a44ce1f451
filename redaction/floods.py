"""What is done with text that is so crowded with cues that judging each would stall the bridge.

Every word there that could be a secret goes, unjudged, and is not learned. Plain words stay, so an instruction or a
command can still be read in the middle of a flood.
"""

from collections.abc import Iterator
from itertools import groupby

from otel_bridge.redaction.matching.rule import QUOTES, Hit, Meter, local
from otel_bridge.redaction.placeholder import FLOOD
from otel_bridge.redaction.thresholds import FLOOD_BLOCK, JUDGED_BYTES, SHORTEST_MIXED

_IN_A_WORD = rf"[^\x00-\x20{QUOTES},;&|<>()\[\]{{}}\\\x7f-\xff]"
_CHARACTER, _REST_OF_WORD = local(_IN_A_WORD), local(f"{_IN_A_WORD}*")
_NAMED = r"(?i:pass(?:word|wd|phrase)|pwd)"
# As files and tests are named.
_NAME = r"(?:(?:[a-z]{2,20}\d{0,3}[_./:-]{1,2}){2,20}[a-z]{2,20}\d{0,3}|[Tt]est\w{1,100})"
# Letters with digits, or with capitals among them; a login; and whatever is given as a password.
_UNPLAIN = (
    rf"(?<!{_IN_A_WORD})(?={_IN_A_WORD}{{{SHORTEST_MIXED}}})(?!{_NAME}(?!{_IN_A_WORD}))"
    rf"{_IN_A_WORD}*?(?:[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z]{{2}}|://[^/:\s]{{0,64}}:[^/@\s]{{1,64}}@|{_NAMED}[=:]\w){_IN_A_WORD}*"
    rf"|{_NAMED}[{QUOTES}]? ?[=:] ?[{QUOTES}]?(?P<value>[A-Za-z]{_IN_A_WORD}{{3,}})"
)
_UNPLAIN_WORDS = local(_UNPLAIN)
# Masks with no more than this between them become one.
_NO_WORD = local(rf"[^A-Za-z{QUOTES}\x80-\xff]{{0,2}}")


def unjudged_words(data: bytes, meter: Meter) -> list[Hit]:
    """Masks for the blocks that the meter has noted, which it then forgets."""
    spans: list[list[int]] = []
    for start, end in _stretches(data, meter.unjudged):
        for word in _UNPLAIN_WORDS.finditer(data, start, end):
            first, last = word.span(word.lastindex or 0)
            if spans and _NO_WORD.fullmatch(data, spans[-1][1], first):
                spans[-1][1] = last
            else:
                spans.append([first, last])
    meter.unjudged = set()
    return [Hit(start, end, FLOOD, data[start : min(end, start + JUDGED_BYTES)], ()) for start, end in spans]


def _stretches(data: bytes, blocks: set[int]) -> Iterator[tuple[int, int]]:
    """The blocks, each with the next, since a value may lie there. They are widened to whole words."""
    covered, end = sorted(blocks | {block + 1 for block in blocks}), 0
    for _, run in groupby(enumerate(covered), lambda pair: pair[1] - pair[0]):
        numbers = [block for _, block in run]
        start = max(end, numbers[0] * FLOOD_BLOCK)
        while start > end and _CHARACTER.match(data, start - 1):
            start -= 1
        rest = _REST_OF_WORD.match(data, max(start, (numbers[-1] + 1) * FLOOD_BLOCK))
        end = rest.end() if rest else len(data)
        yield start, end
