"""What a rule is, and the single pass that tells which rules a text needs.

Rules read UTF-8 bytes. RE2 does all searching, in linear time. `re` only reads from a known position or looks at a
value of bounded length, where it is several times cheaper to call.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

import re2

from otel_bridge.redaction.thresholds import BYTES_PER_WORK, CROWDED_BYTES, FLOOD_BLOCK, WORK_IN_A_CROWD, WORK_PER_TEXT

# The inside of a character class. Control codes stand for quotes that were escaped: see `escapes`.
QUOTES = r"""\"'`\x01-\x06"""
QUOTE = f"[{QUOTES}]"

Search = Callable[[bytes, int], Any]


class Trust(Enum):
    """How sure it is that a masked value is a secret, which decides what is learned from it."""

    GUESSED = auto()  # a weak cue: its copies are tied to it, and stay
    CUED = auto()  # a strong cue: its copies go, unless it is plain
    VOUCHED = auto()  # its shape or the operator says so: its copies go


class Hit(NamedTuple):
    """A stretch of text to replace."""

    start: int
    end: int
    kind: str
    # The secret itself, where that differs from the text in the stretch.
    value: bytes | None = None
    # What to look for elsewhere in the run. None: the value.
    learn: tuple[bytes, ...] | None = None
    # A JSON number needs quotes around its placeholder.
    quote: bytes = b""
    trust: Trust = Trust.CUED

    def __repr__(self) -> str:
        return f"Hit({self.start}, {self.end}, {self.kind})"


class Meter:
    """Counts the work that one text causes. Once its share is spent, places are only noted: see `floods`."""

    def __init__(self, size: int) -> None:
        self.left = WORK_PER_TEXT + size // BYTES_PER_WORK
        # The blocks of the data being read in which a place was passed over.
        self.unjudged: set[int] = set()

    def allows(self, at: int) -> bool:
        """Whether there is work left to judge a place."""
        self.left -= 1
        if self.left < 0:
            self.unjudged.add(at // FLOOD_BLOCK)
        return self.left >= 0

    def next_match(self, search: Search, data: bytes, at: int) -> Any:
        """The next place to judge."""
        while at < len(data) and (match := search(data, at)):
            start = match.start()
            if start - at < CROWDED_BYTES:
                self.left -= WORK_IN_A_CROWD
            if self.allows(start):
                return match
            at = (start // FLOOD_BLOCK + 1) * FLOOD_BLOCK
        return None

    def matches(self, search: Search, data: bytes) -> Iterator[Any]:
        at = 0
        while match := self.next_match(search, data, at):
            at = match.end()
            yield match


Finder = Callable[[bytes, Meter], Iterable[Hit]]


class Rule(NamedTuple):
    """`find` runs only on text that matches every trigger, so they must match wherever it would find something."""

    name: str
    triggers: tuple[str, ...]
    find: Finder
    # It goes by the form of the secret alone, and so needs no knowledge of the document around it.
    is_shape: bool = False
    # It reads from one line to the next, and so gets the text without line numbers and the like too.
    spans_lines: bool = False


def _options(unicode: bool, groups: bool = True) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.UTF8 if unicode else re2.Options.Encoding.LATIN1
    options.log_errors = False  # RE2 would print the pattern, which may hold a secret.
    options.never_capture = not groups
    options.max_mem = 64 << 20
    return options


def linear(pattern: str, *, unicode: bool = False, groups: bool = True) -> Any:
    """Compile with RE2. A class matches one byte, or one character if `unicode`."""
    return re2.compile(pattern.encode(), _options(unicode, groups))


def literal(data: bytes) -> str:
    """A pattern for just these bytes."""
    return "".join(rf"\x{byte:02x}" for byte in data)


def any_of(words: Iterable[str]) -> str:
    """A pattern for these plain words. RE2 joins the starts of neighbours, so in order they make its states smaller."""
    return "|".join(sorted(word.replace("+", "[+]") for word in words))


def local(pattern: str) -> re.Pattern[bytes]:
    """Compile with `re`, for bytes."""
    return re.compile(pattern.encode())


def searcher(pattern: str, *, unicode: bool = False, groups: bool = True) -> Search:
    """RE2's `search`, compiled at first use: most rules never fire."""
    compiled = cache(lambda: linear(pattern, unicode=unicode, groups=groups))
    return lambda data, at: compiled().search(data, at)


def all_matches(pattern: str, *, unicode: bool = False, groups: bool = True) -> Callable[[bytes], Iterator[Any]]:
    """RE2's `finditer`, for what is never left unjudged."""
    compiled = cache(lambda: linear(pattern, unicode=unicode, groups=groups))
    return lambda data: compiled().finditer(data)


def pattern_rule(
    kind: str,
    pattern: str,
    accept: Callable[[bytes], object] = bool,
    *,
    trigger: str | None = None,
    learn: bool = True,
    trust: Trust = Trust.CUED,
    unicode: bool = False,
) -> Rule:
    """A rule whose secret is the first group that took part in a match, or else the whole match."""
    matches = all_matches(pattern, unicode=unicode)

    def find(data: bytes, _: Meter) -> Iterator[Hit]:
        for match in matches(data):
            start, end = next(
                (match.span(n) for n in range(1, match.re.groups + 1) if match.start(n) >= 0), match.span()
            )
            if start < end and accept(data[start:end]):
                yield Hit(start, end, kind, learn=None if learn else (), trust=trust)

    return Rule(kind, (trigger or pattern,), find, is_shape=True)


def gate(triggers: Sequence[str], *, unicode: bool = False) -> Callable[[bytes], list[int] | None]:
    """A function that gives the indexes of the triggers that match, from one pass over the text.

    Unlike a single RE2 pattern, a set never gives up on its DFA: when memory runs out it starts a new cache.
    """
    patterns = re2.Set.SearchSet(_options(unicode))
    for trigger in triggers:
        patterns.Add(trigger.encode())
    patterns.Compile()
    match: Callable[[bytes], list[int] | None] = patterns.Match
    return match
