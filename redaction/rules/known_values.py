"""Secrets that the operator names outright."""

from collections.abc import Iterable, Iterator

from otel_bridge.redaction.matching import escapes
from otel_bridge.redaction.matching.rule import Hit, Meter, Rule, linear
from otel_bridge.redaction.thresholds import SHORTEST_SWEPT

# In a decoded view, a quote may stand as a control code.
_QUOTES = {ord('"'): r'["\x01-\x05]', ord("'"): r"['\x06]"}


def known_value_rule(values: Iterable[str]) -> Rule:
    """A rule that finds each value as it is, and as JSON, URLs, base64, hex and tag characters write it."""
    meanings: dict[bytes, bytes] = {}
    for value in sorted(values):
        data = escapes.encode(value)
        forms = [*escapes.spellings(value), *(escapes.encoded_forms(data) if len(data) >= SHORTEST_SWEPT else ())]
        meanings |= dict.fromkeys(map(escapes.encode, forms), data)
    # A start is enough for the automaton, which would otherwise grow with every byte of every value.
    by_start: dict[bytes, list[bytes]] = {}
    width = min(8, *map(len, meanings))
    for form in sorted(meanings, key=len, reverse=True):
        by_start.setdefault(form[:width], []).append(form)
    pattern = "|".join("".join(_QUOTES.get(byte) or rf"\x{byte:02x}" for byte in start) for start in sorted(by_start))
    starts = linear(pattern)

    def find(data: bytes, _: Meter) -> Iterator[Hit]:
        data, at = escapes.with_plain_quotes(data), 0
        while match := starts.search(data, at):
            at = match.start() + 1
            for form in by_start[match[0]]:
                if data.startswith(form, match.start()):
                    yield Hit(match.start(), match.start() + len(form), "known_value", meanings[form], ())
                    break

    return Rule("known_value", (pattern,), find, is_shape=True)
