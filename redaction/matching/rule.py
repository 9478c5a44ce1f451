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

# The inside of a character class. Control codes stand for quotes that were escaped: see `escapes`.
QUOTES = r"""\"'`\x01-\x06"""
QUOTE = f"[{QUOTES}]"


class Trust(Enum):
    """How sure it is that a masked value is a secret, which decides what is learned from it."""

    GUESSED = auto()  # a weak cue: its copies are tied to it, and stay
    CUED = auto()  # a shape or a strong cue: its copies go, unless it is plain
    VOUCHED = auto()  # the operator said so: its copies go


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


Finder = Callable[[bytes], Iterable[Hit]]


class Rule(NamedTuple):
    """`find` runs only on text that matches `trigger`, so the trigger must match wherever it would find something."""

    trigger: str
    find: Finder
    # Where `find` stops to judge a value, if a text can be crowded with such places: see `floods`.
    cue: str = ""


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


def local(pattern: str) -> re.Pattern[bytes]:
    """Compile with `re`, for bytes."""
    return re.compile(pattern.encode())


def searcher(pattern: str, *, unicode: bool = False, groups: bool = True) -> Callable[[bytes], Iterator[Any]]:
    """RE2's `finditer`, compiled at first use: most rules never fire."""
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
    matches = searcher(pattern, unicode=unicode)

    def find(data: bytes) -> Iterator[Hit]:
        for match in matches(data):
            start, end = next(
                (match.span(n) for n in range(1, match.re.groups + 1) if match.start(n) >= 0), match.span()
            )
            if start < end and accept(data[start:end]):
                yield Hit(start, end, kind, learn=None if learn else (), trust=trust)

    return Rule(trigger or pattern, find)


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
