"""Finds every copy of some secrets in a text, by their first characters and their fingerprints."""

import re
import sys
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from otel_bridge.redaction.matching.dumps import dumps
from otel_bridge.redaction.matching.escapes import TAG_OFFSET, encode
from otel_bridge.redaction.matching.rule import gate, literal
from otel_bridge.redaction.placeholder import PLACEHOLDER, SWEPT, Fingerprinter
from otel_bridge.redaction.sweeping.encodings import ENCODED, HEX, PLAIN, Encoding
from otel_bridge.redaction.sweeping.secret import FreshSecret, Reach, Secret
from otel_bridge.redaction.thresholds import (
    COST_OF_A_HASH,
    COST_OF_DECODING,
    HASHED_PER_CHARACTER,
    HASHED_PER_TEXT,
    SHORTEST_SWEPT,
)

# With more starts than this, one pass over each block tells which of them to search for in it.
_MOST_SEARCHES, _BLOCK, _LONGEST_START = 32, 2048, 32
_REMEMBERED_WINDOWS = 4096
_WORD_END = re.compile(r"[\s\"'`,;&@<>()\[\]{}\\]|[.:!?](?!\S)|$")
# An escape ends a word, though its last character is a letter or a digit.
_WORD_START = re.compile(r"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=\\u[0-9a-fA-F]{4})")
_WORD_GOES_ON = re.compile(r"[A-Za-z0-9]")
_TAG = re.compile(f"[{chr(TAG_OFFSET + 0x20)}-{chr(TAG_OFFSET + 0x7E)}]")
_UNTAGGED = {TAG_OFFSET + code: code for code in range(0x20, 0x7F)}
# The break after a full line of base64 or hex, written or escaped.
_WRAP = re.compile(r"(\n(?<=[A-Za-z0-9+/]{60}\n)|\r\n(?<=[A-Za-z0-9+/]{60}\r\n)|\\n(?<=[A-Za-z0-9+/]{60}\\n))")


class Copy(NamedTuple):
    start: int
    end: int
    fingerprint: str
    kind: str = SWEPT


class _Lead(NamedTuple):
    """Secrets that share their first characters, and an encoding in which they may stand."""

    prefix: str
    encoding: Encoding
    lengths: list[int]
    cost: int


class Search:
    """Immutable, and safe to share between threads."""

    def __init__(self, fingerprint: Fingerprinter, secrets: Collection[Secret]) -> None:
        self._fingerprint = fingerprint
        # Of one value that was learned twice, the widest reach counts.
        self._secrets = {(secret.fingerprint, secret.length): secret for secret in sorted(secrets, reverse=True)}
        self._all = secrets
        # No encoding makes a copy shorter.
        self._shortest = min((secret.length for secret in secrets), default=sys.maxsize)

    @cached_property
    def _leads(self) -> dict[str, list[_Lead]]:
        lengths: dict[tuple[str, Encoding], set[int]] = {}
        for secret in self._all:
            prefix = secret.text[:SHORTEST_SWEPT] if isinstance(secret, FreshSecret) else secret.prefix
            is_telling = secret.length >= SHORTEST_SWEPT and secret.reach != Reach.TIED
            for encoding in (PLAIN, *ENCODED) if is_telling else (PLAIN,):
                # A start in hex is two bytes, and each longer prefix under it would be one more thing to try.
                lengths.setdefault((prefix[:2] if encoding is HEX else prefix, encoding), set()).add(secret.length)
        leads: dict[str, list[_Lead]] = {}
        for (prefix, encoding), found in lengths.items():
            lead = _Lead(prefix, encoding, sorted(found, reverse=True), sum(found) + COST_OF_A_HASH * len(found))
            for start in encoding.starts(prefix):
                leads.setdefault(start, []).append(lead)
        return leads

    @cached_property
    def _starts_in(self) -> Callable[[str], list[str]]:
        starts = sorted(self._leads)
        present = gate([literal(encode(start)) for start in starts])
        return lambda text: [starts[index] for index in present(encode(text)) or ()]

    def copies(self, text: str) -> list[Copy]:
        """In no order, and they may overlap each other. None touches a placeholder."""
        if len(text) < self._shortest:
            return []
        found = self._outside_placeholders(text)
        if not text.isascii() and _TAG.search(text):
            hidden = set(self._outside_placeholders(text.translate(_UNTAGGED), text)).difference(found)
            found += [copy._replace(kind=f"{SWEPT}_in_tag_characters") for copy in hidden]
        return found

    def _outside_placeholders(self, text: str, written: str = "") -> list[Copy]:
        if "[redacted:" in (written := written or text):
            pieces, copied = [], 0
            for marker in PLACEHOLDER.finditer(written):
                pieces += [text[copied : marker.start()], "\0" * len(marker[0])]
                copied = marker.end()
            text = "".join([*pieces, text[copied:]])
        found = list(self._scan(text))
        if ("\n" in text or "\\n" in text) and len(pieces := _WRAP.split(text)) > 1:
            found += self._over_line_breaks(pieces[::2], pieces[1::2])
        if "0000" in text:
            found += self._in_dumps(text)
        return found

    def _in_dumps(self, text: str) -> Iterator[Copy]:
        for dump in dumps(text.encode("latin-1", "replace")):
            for copy in self._scan(dump.data.decode("latin-1")):
                for start, end in dump.spans(copy.start, copy.end):
                    yield Copy(start, end, copy.fingerprint, HEX.kind)

    def _over_line_breaks(self, lines: list[str], breaks: list[str]) -> Iterator[Copy]:
        ends, skipped = list(accumulate(map(len, lines))), [0, *accumulate(map(len, breaks))]
        for copy in self._scan("".join(lines)):
            first, last = bisect_right(ends, copy.start), bisect_right(ends, copy.end - 1)
            if first < last:
                yield copy._replace(start=copy.start + skipped[first], end=copy.end + skipped[last])

    def _places(self, text: str) -> Iterator[tuple[int, str]]:
        """Where a copy may start, block by block."""
        is_few = len(self._leads) <= _MOST_SEARCHES
        for offset in range(0, len(text), _BLOCK):
            block = text[offset : offset + _BLOCK + _LONGEST_START]
            for start in self._leads if is_few else self._starts_in(block):
                at = -1
                while 0 <= (at := block.find(start, at + 1)) < _BLOCK:
                    yield offset + at, start

    def _scan(self, text: str) -> Iterator[Copy]:
        spent = 0
        seen: dict[tuple[str, str], list[Secret]] = {}
        for at, start in self._places(text):
            for prefix, encoding, lengths, cost in self._leads[start]:
                can_pay = spent < HASHED_PER_TEXT + HASHED_PER_CHARACTER * at
                if encoding is not PLAIN:
                    if not can_pay:
                        continue
                    spent += COST_OF_DECODING * (COST_OF_A_HASH + lengths[0])
                window = encoding.read(text, at, lengths[0])[: lengths[0]]
                if not window.startswith(prefix):
                    continue
                secrets = seen.get((prefix, window))
                if secrets is None and can_pay:
                    spent += cost
                    if len(seen) >= _REMEMBERED_WINDOWS:
                        seen.clear()
                    secrets = seen[prefix, window] = self._starting(window, lengths)
                elif secrets is None:
                    # Text built to stall us. Try the word alone.
                    end = None if text[at - 1].isalnum() else _WORD_END.search(window, 0, 256)
                    secrets = self._starting(window, [end.start()]) if end else []
                for secret in secrets:
                    copy = Copy(at, encoding.end(text, at, window[: secret.length]), secret.shown, encoding.kind)
                    if secret.reach == Reach.ANYWHERE or encoding is not PLAIN or _is_word(text, copy):
                        yield copy
                        break

    def _starting(self, window: str, lengths: list[int]) -> list[Secret]:
        """The secrets that the window starts with, the longest first."""
        keys = ((self._fingerprint(window[:length]), length) for length in lengths if length <= len(window))
        return [self._secrets[key] for key in keys if key in self._secrets]


def _is_word(text: str, copy: Copy) -> bool:
    return bool(_WORD_START.match(text, copy.start)) and not _WORD_GOES_ON.match(text, copy.end)
