"""Runs the rules over a text and over what it encodes, and settles their findings into one list."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from otel_bridge.redaction import decoding
from otel_bridge.redaction.carriers import carrier_rules
from otel_bridge.redaction.fields import field_rules
from otel_bridge.redaction.names import NAME_ENDING, Names
from otel_bridge.redaction.personal import PERSONAL_RULES
from otel_bridge.redaction.placeholder import IMITATION
from otel_bridge.redaction.private_keys import PRIVATE_KEY_RULE
from otel_bridge.redaction.rule import Finder, Finding, Rule, gate, linear, local, pattern_rule, searcher
from otel_bridge.redaction.settings import RedactionSettings
from otel_bridge.redaction.shapes import shape_rules

# Base64 is decoded only where it encodes one of these, so images and hashes cost nothing.
_WORTH_DECODING = (
    "ghp_ gho_ ghs_ github_pat_ glpat- sk-proj- sk-ant- sk-or- sk_live_ xoxb- xoxp- AKIA AIzaSy gsk_ eyJhbG PRIVATE"
    ' assword PASSWORD ecret SECRET oken" TOKEN _KEY= _key" Bearer postgres mongodb mysql: "auth"'
)
_BASE64_TRIGGER = "|".join(
    re.escape(form) for marker in _WORTH_DECODING.split() for form in decoding.base64_forms(marker.encode())
)
_HOLDS_MARKER = local(_BASE64_TRIGGER)
_base64_runs = searcher(r"(?:[A-Za-z0-9+/]{60,}\r?\n *)*[A-Za-z0-9+/_-]{20,}(?:\r?\n[A-Za-z0-9+/]+=)?")
_imitations = searcher(IMITATION)
_NOT_TEXT = local(r"[\x00-\x08\x0e-\x1a\xf8-\xff]")
_WORD_CHARACTER = local(r"[\w\x80-\xff]")
_DEEPEST_LAYER = 3

# The first triggers of the gate call for decoding; the others belong to rules.
_ESCAPES, _PERCENT, _BASE64, _IMITATES, _FIRST_RULE = range(5)
ESCAPE = ""  # The kind of a finding that marks where an imitated placeholder is to be escaped.

Gate = Callable[[bytes], list[int] | None]


@cache
def _built_in() -> tuple[Gate, list[Rule]]:
    names = Names()
    rules = [*shape_rules(), PRIVATE_KEY_RULE, *carrier_rules(names), *field_rules(names, NAME_ENDING)]
    layers = [decoding.ESCAPE_TRIGGER, decoding.PERCENT_TRIGGER, _BASE64_TRIGGER, IMITATION]
    return gate(layers + [rule.trigger for rule in rules]), rules


def _known_value_rule(values: Iterable[str]) -> Rule:
    meanings: dict[bytes, bytes] = {}
    for value in sorted(values):
        data = decoding.encode(value)
        forms = [*decoding.spellings(value), *(decoding.base64_forms(data) if len(data) >= 8 else ())]
        meanings |= dict.fromkeys(map(decoding.encode, forms), data)
    # A start is enough for the automaton, which would otherwise grow with every byte of every value.
    by_start: dict[bytes, list[bytes]] = {}
    width = min(8, *map(len, meanings))
    for form in sorted(meanings, key=len, reverse=True):
        by_start.setdefault(form[:width], []).append(form)
    pattern = "|".join("".join(rf"\x{byte:02x}" for byte in start) for start in sorted(by_start))
    starts = linear(pattern)

    def find(data: bytes) -> Iterator[Finding]:
        data, at = decoding.with_plain_quotes(data), 0
        while match := starts.search(data, at):
            at = match.start() + 1
            for form in by_start[match[0]]:
                if data.startswith(form, match.start()):
                    yield Finding(match.start(), match.start() + len(form), "known_value", meanings[form], ())
                    break

    return Rule(pattern, find)


class Scanner:
    """Finds the secrets in UTF-8 text. Immutable, and safe to share between threads."""

    def __init__(self, settings: RedactionSettings, known_values: Sequence[str]) -> None:
        self.names = Names(settings.keys)
        self._gate, self._rules = _built_in()
        self._known = _known_value_rule(known_values) if known_values else None
        self._kept = [searcher(pattern, unicode=True) for pattern in settings.keep]
        self._added = [pattern_rule(kind, pattern, unicode=True) for kind, pattern in settings.patterns.items()]
        self._added += [PERSONAL_RULES[kind] for kind in settings.personal_data]
        self._added = [rule._replace(find=_on_plain_quotes(rule.find)) for rule in self._added]
        if ending := self.names.configured_ending:
            self._added += field_rules(self.names, ending)
        self._added_gate = gate([rule.trigger for rule in self._added], unicode=True) if self._added else None
        self.is_built_in = not (self._added or self._known)
        # Gives something false for most clean text, and never for any other.
        self.suspects: Callable[[bytes], object] = self._gate if self.is_built_in else self._suspects

    def _suspects(self, data: bytes) -> object:
        return (
            self._gate(data)
            or (self._added_gate and self._added_gate(data))
            or (self._known and any(self._known.find(data)))
        )

    def scan(self, data: bytes, named: Finder | None = None) -> list[Finding]:
        """Findings in order, none overlapping. `named` finds what the name of the text's field gives away."""
        return _merged(self._layer(data, 0, named))

    def _layer(self, data: bytes, depth: int, named: Finder | None = None) -> list[Finding]:
        hits = self._gate(data) or ()
        found: list[Finding] = list(self._known.find(data)) if self._known else []
        view = decoding.unescaped(data) if _ESCAPES in hits and depth <= _DEEPEST_LAYER else None
        if view and view.data != data:
            # Decoding can only bring out new escapes where a backslash or a letter was itself written as one.
            if b"\\u" in view.data or b"&amp;" in data:
                inner = self._layer(view.data, depth + 1)
            else:
                inner = list(self._known.find(view.data)) if self._known else []
                inner = self._direct(view.data, self._gate(view.data) or (), depth, inner)
            found = self._without_kept(data, found) + [_out_of_string(view, finding) for finding in inner]
        else:
            found = self._direct(data, hits, depth, found)
        if named:
            found += self._without_kept(data, [_resolved(data, finding) for finding in named(data)])
        return found

    def _direct(self, data: bytes, hits: Sequence[int], depth: int, found: list[Finding]) -> list[Finding]:
        rules = (
            [self._added[hit] for hit in sorted(self._added_gate(decoding.with_plain_quotes(data)) or ())]
            if self._added_gate
            else []
        )
        rules += [self._rules[hit - _FIRST_RULE] for hit in sorted(hits) if hit >= _FIRST_RULE]
        found += [_resolved(data, finding) for rule in rules for finding in rule.find(data)]
        if depth < _DEEPEST_LAYER:
            if _PERCENT in hits:
                found += self._within(decoding.percent_decoded(data), depth)
            if _BASE64 in hits:
                found += self._in_base64(data, depth)
        found = self._without_kept(data, found)
        if _IMITATES in hits:
            found += [Finding(match.end() - 1, match.end(), ESCAPE, b"", ()) for match in _imitations(data)]
        return found

    def _within(self, view: decoding.View, depth: int) -> Iterator[Finding]:
        for finding in self._layer(view.data, _DEEPEST_LAYER if depth else 2):
            if finding.kind != ESCAPE:
                yield Finding(*view.span(finding.start, finding.end), *finding[2:5])

    def _in_base64(self, data: bytes, depth: int) -> Iterator[Finding]:
        """Only the digits that encode a secret go: the rest may encode an instruction."""
        for run in _base64_runs(data):
            digits = decoding.unwrapped(run[0])
            if _NOT_TEXT.search(decoding.from_base64(digits.data[:64])) or not _HOLDS_MARKER.search(digits.data):
                continue
            for finding in self._layer(decoding.from_base64(digits.data), depth + 2):
                if finding.kind != ESCAPE:
                    start, end = digits.span(finding.start * 4 // 3, min(len(digits.data), -(-finding.end * 4 // 3)))
                    yield Finding(run.start() + start, run.start() + end, *finding[2:5])

    def _without_kept(self, data: bytes, found: list[Finding]) -> list[Finding]:
        if not (found and self._kept):
            return found
        plain = decoding.with_plain_quotes(data)
        kept = _merged(
            [Finding(*match.span(), "kept") for matches in self._kept for match in matches(plain) if match[0]]
        )
        ends = [stretch.end for stretch in kept]
        return [part for finding in found for part in _outside(data, finding, kept, bisect_right(ends, finding.start))]


def _on_plain_quotes(find: Finder) -> Finder:
    return lambda data: find(decoding.with_plain_quotes(data))


def _outside(data: bytes, finding: Finding, kept: list[Finding], index: int) -> Iterator[Finding]:
    """The parts of a finding that no kept stretch covers, so a canary shelters nothing beside it."""
    if index == len(kept) or kept[index].start >= finding.end:
        yield finding
        return
    start = finding.start
    while start < finding.end:
        end = min(kept[index].start, finding.end) if index < len(kept) else finding.end
        if _WORD_CHARACTER.search(data, start, end):
            yield _resolved(data, Finding(start, end, finding.kind, learn=()))
        start, index = kept[index].end if index < len(kept) else finding.end, index + 1


def _resolved(data: bytes, finding: Finding) -> Finding:
    if finding.value is not None:
        return finding
    return finding._replace(value=decoding.with_plain_quotes(data[finding.start : finding.end]))


def _out_of_string(view: decoding.View, finding: Finding) -> Finding:
    start, end = view.span(finding.start, finding.end)
    written, opening = view.source[start:end], view.data[finding.start - 1 : finding.start]
    exact = decoding.string_content(written, opening) if b"\\" in written and finding.learn is None else None
    return finding._replace(start=start, end=end, value=exact or finding.value)


def _merged(found: list[Finding]) -> list[Finding]:
    """Overlapping findings become one, which takes after the longest, or else the first: the most specific rule's."""
    merged: list[Finding] = []
    for finding in sorted(found, key=lambda finding: (finding.start, -finding.end, finding.kind == ESCAPE)):
        if not merged or finding.start >= merged[-1].end:
            merged.append(finding)
        elif finding.end > (last := merged[-1]).end:
            longest = finding if finding.end - finding.start > last.end - last.start else last
            merged[-1] = longest._replace(start=last.start, end=finding.end)
    return merged
