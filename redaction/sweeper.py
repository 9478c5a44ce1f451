"""Masks bare copies of secrets that were recognised elsewhere in a run, without holding the secrets."""

import re
from collections.abc import Iterable, Iterator
from itertools import compress, count
from operator import add
from typing import Any

from otel_bridge.redaction.json_values import rebuilt_dict, rebuilt_list
from otel_bridge.redaction.placeholder import PLACEHOLDER, Fingerprinter, Secret, placeholder

# With more prefixes, one walk in Python is faster than a search for each.
_MOST_SEARCHES = 48
_REMEMBERED_WINDOWS = 4096
# The characters that may be hashed for a text: this many, and some more for each of its own.
_BASE_ALLOWANCE, _ALLOWANCE_PER_CHARACTER, _COST_OF_A_HASH = 20_000_000, 400, 200
_WORD_ENDS = re.compile(r"[\s\"'`,;&@<>()\[\]{}\\]|[.:!?](?!\S)|$")


class Sweeper:
    """Immutable, and safe to share between threads.

    Give it redacted text. It leaves placeholders alone, so sweeping twice changes nothing, and secrets may be applied
    together or one after another. The exception is where copies of two secrets overlap: together, the one that starts
    first goes, the longer on a tie; one after another, the one applied first.
    """

    def __init__(self, key: bytes, secrets: Iterable[Secret]) -> None:
        self._fingerprint = Fingerprinter(key)
        self._secrets = frozenset(secrets)
        lengths: dict[str, set[int]] = {}
        for _, length, prefix in self._secrets:
            lengths.setdefault(prefix, set()).add(length)
        self._lengths = {prefix: sorted(found, reverse=True) for prefix, found in lengths.items()}
        self._costs = {prefix: sum(found) + _COST_OF_A_HASH * len(found) for prefix, found in lengths.items()}

    def text(self, text: str) -> str:
        """The text with each copy masked; the same object if it holds none."""
        pieces, copied = [], 0
        for start, (fingerprint, length, _) in self._copies(text):
            pieces += [text[copied:start], placeholder("credential", fingerprint)]
            copied = start + length
        return "".join([*pieces, text[copied:]]) if pieces else text

    def value(self, value: Any) -> Any:
        """The JSON value with each copy masked, in names too; the same object if it holds none."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return rebuilt_dict(value, map(self.value, value), list(map(self.value, value.values())))
        if isinstance(value, list | tuple):
            return rebuilt_list(value, list(map(self.value, value)))
        return value

    def _starts(self, text: str) -> Iterable[int]:
        if len(self._lengths) > _MOST_SEARCHES:
            return compress(count(), map(self._lengths.__contains__, map(add, text, text[1:])))
        starts = []
        for prefix in self._lengths:
            at = -1
            while (at := text.find(prefix, at + 1)) >= 0:
                starts.append(at)
        return sorted(starts)

    def _copies(self, text: str) -> Iterator[tuple[int, Secret]]:
        if not (starts := self._starts(text)):
            return
        markers = (match.span() for match in PLACEHOLDER.finditer(text))
        done = marker_start = marker_end = spent = 0
        seen: dict[str, Secret | None] = {}
        for start in starts:
            while marker_end <= start:
                marker_start, marker_end = next(markers, (len(text), len(text)))
            if start < done or start >= marker_start:
                continue
            prefix = text[start : start + 2]
            window = text[start : min(start + self._lengths[prefix][0], marker_start)]
            if window in seen:
                secret = seen[window]
            elif spent < _BASE_ALLOWANCE + _ALLOWANCE_PER_CHARACTER * start:
                spent += self._costs[prefix]
                if len(seen) >= _REMEMBERED_WINDOWS:
                    seen.clear()
                secret = seen[window] = self._first(window, self._lengths[prefix])
            else:
                # Text built to stall us: many lengths under a prefix that it is full of. Try the word alone.
                end = None if text[start - 1].isalnum() else _WORD_ENDS.search(window, 0, 256)
                secret = self._first(window, [end.start()]) if end else None
            if secret:
                yield start, secret
                done = start + secret.length

    def _first(self, window: str, lengths: list[int]) -> Secret | None:
        for length in lengths:
            if (
                length <= len(window)
                and (found := (self._fingerprint(window[:length]), length, window[:2])) in self._secrets
            ):
                return Secret(*found)
        return None
