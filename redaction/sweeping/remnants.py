"""Finds what is left of a new secret's copy where an earlier sweep has masked another secret that overlaps it.

So a text comes out the same whichever of the two was learned first. What lies under a placeholder can't be hashed
again, which is why this needs the new secret's own text.
"""

from collections.abc import Callable, Collection, Iterator

from otel_bridge.redaction.placeholder import PLACEHOLDER, SWEPT
from otel_bridge.redaction.sweeping.search import Copy
from otel_bridge.redaction.sweeping.secret import FreshSecret, Secret
from otel_bridge.redaction.thresholds import SHORTEST_REMNANT

# Each secret is indexed at every place where it could be cut.
_LONGEST_CUT = 256

# A secret, and where another's placeholder would cut it.
_Cuts = dict[str, list[tuple[FreshSecret, int]]]


class Remnants:
    def __init__(self, new: Collection[FreshSecret], earlier: Collection[Secret], sweep: Callable[[str], str]) -> None:
        """`sweep` is the earlier sweep."""
        self._earlier: dict[str, list[Secret]] = {}
        for secret in earlier:
            self._earlier.setdefault(secret.shown, []).append(secret)
        self._around = {swept: secret for secret in new if (swept := sweep(secret.text)) != secret.text}
        self._heads: _Cuts = {}
        self._tails: _Cuts = {}
        for secret in new:
            for cut in range(1, min(secret.length, _LONGEST_CUT)):
                self._heads.setdefault(secret.text[:cut][-SHORTEST_REMNANT:], []).append((secret, cut))
                self._tails.setdefault(secret.text[cut : cut + SHORTEST_REMNANT], []).append((secret, cut))

    def copies(self, text: str) -> Iterator[Copy]:
        for swept, secret in self._around.items():
            at = -1
            while (at := text.find(swept, at + 1)) >= 0:
                yield Copy(at, at + len(swept), secret.shown)
        start, left = 0, None
        for marker in PLACEHOLDER.finditer(text):
            right = self._earlier.get(marker[2]) if marker[1] == SWEPT else None
            yield from self._in_gap(text[start : marker.start()], start, left, right)
            start, left = marker.end(), right
        yield from self._in_gap(text[start:], start, left, None)

    def _in_gap(self, gap: str, at: int, left: list[Secret] | None, right: list[Secret] | None) -> Iterator[Copy]:
        """`left` and `right` are the spellings of the secrets that were swept on either side of the gap."""
        if len(gap) < SHORTEST_REMNANT:
            return
        for secret, cut in self._heads.get(gap[-SHORTEST_REMNANT:], ()) if right else ():
            if gap.endswith(secret.text[:cut]) and _may_start(right, secret.text[cut:]):
                yield Copy(at + len(gap) - cut, at + len(gap), secret.shown)
        for secret, cut in self._tails.get(gap[:SHORTEST_REMNANT], ()) if left else ():
            tail = secret.text[cut:]
            goes_on = tail.startswith(gap) and _may_start(right, tail[len(gap) :])
            if (goes_on or gap.startswith(tail)) and any(cut < old.length for old in left or ()):
                yield Copy(at, at + min(len(gap), len(tail)), secret.shown)


def _may_start(masked: list[Secret] | None, piece: str) -> bool:
    return any(len(piece) < old.length and old.prefix.startswith(piece[: len(old.prefix)]) for old in masked or ())
