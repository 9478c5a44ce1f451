"""The words in which two texts differ."""

import re
from itertools import groupby
from typing import NamedTuple

from otel_bridge.query.alignment import matches, stretches
from otel_bridge.redaction.placeholder import PLACEHOLDER

# Chinese and Japanese have no spaces, so each of their characters is a word. Marks and joiners stay in their word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff\u200c\u200d"
_WORD = re.compile(rf" ?(?:{PLACEHOLDER.pattern}|(?:[^\W{_UNSPACED}]|[{_MARKS}])+|\r\n|.\ufe0f?)", re.DOTALL)


class Passage(NamedTuple):
    text: str
    differs: bool


def word_differences(left: str, right: str) -> tuple[list[Passage], list[Passage]]:
    """Each whole text, in passages that the other has too, or has not. Swapping the texts only swaps the answers."""
    if right < left:
        its_passages, my_passages = word_differences(right, left)
        return my_passages, its_passages
    mine, its = ([word[0] for word in _WORD.finditer(text)] for text in (left, right))
    found = list(stretches(matches(mine, its), len(mine), len(its)))
    return (
        _passages([Passage("".join(mine[places]), not is_pair) for is_pair, places, _ in found]),
        _passages([Passage("".join(its[places]), not is_pair) for is_pair, _, places in found]),
    )


def _passages(parts: list[Passage]) -> list[Passage]:
    groups = groupby((part for part in parts if part.text), lambda part: part.differs)
    return [Passage("".join(part.text for part in group), differs) for differs, group in groups]
