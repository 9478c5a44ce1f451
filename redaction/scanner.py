"""Runs the rules over a text and over what it encodes, and settles their findings into one list."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from otel_bridge.redaction import decoding
from otel_bridge.redaction.carriers import carrier_rules
from otel_bridge.redaction.fields import field_rules
from otel_bridge.redaction.known_values import known_value_rule
from otel_bridge.redaction.names import NAME_ENDING, Names
from otel_bridge.redaction.personal import PERSONAL_RULES
from otel_bridge.redaction.placeholder import IMITATION
from otel_bridge.redaction.private_keys import PRIVATE_KEY_RULE
from otel_bridge.redaction.rule import Finder, Finding, Rule, gate, local, pattern_rule, searcher
from otel_bridge.redaction.settings import RedactionSettings
from otel_bridge.redaction.shapes import shape_rules
from otel_bridge.redaction.tables import table_rules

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
# Decoding brings out new escapes only where a backslash or an ampersand was itself written as one.
_STILL_ESCAPED = local(r"\\u[0-9a-fA-F]{4}|&(?:quot|amp);")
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
    rules = [*shape_rules(), PRIVATE_KEY_RULE, *carrier_rules(), *table_rules(names), *field_rules(names, NAME_ENDING)]
    layers = [decoding.ESCAPE_TRIGGER, decoding.PERCENT_TRIGGER, _BASE64_TRIGGER, IMITATION]
    return gate(layers + [rule.trigger for rule in rules]), rules


class Scanner:
    """Finds the secrets in UTF-8 text. Immutable, and safe to share between threads."""

    def __init__(self, settings: RedactionSettings, known_values: Sequence[str]) -> None:
        self.names = Names(settings.keys)
        self._gate, self._rules = _built_in()
        self._known = known_value_rule(known_values) if known_values else None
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
        simple = data if self._known else decoding.simply_unescaped(data)
        found = self._with_escapes(data, 0) if simple == data or self._suspects(simple) else []
        if named:
            found += self._without_kept(data, [_resolved(data, finding) for finding in named(data)])
        return _merged(found)

    def _with_escapes(self, data: bytes, depth: int) -> list[Finding]:
        hits = self._gate(data) or ()
        view = decoding.unescaped(data) if _ESCAPES in hits and depth <= _DEEPEST_LAYER else None
        if not view or view.data == data:
            return self._as_written(data, depth, hits)
        if _STILL_ESCAPED.search(view.data):
            inner = self._with_escapes(view.data, depth + 1)
        else:
            inner = self._as_written(view.data, depth, self._gate(view.data) or ())
        # A known value may itself hold what looks like an escape.
        known = self._without_kept(data, list(self._known.find(data))) if self._known else []
        return known + [_out_of_string(view, finding) for finding in inner]

    def _as_written(self, data: bytes, depth: int, hits: Sequence[int]) -> list[Finding]:
        """Among findings for the same stretch the first wins, so rules run from the most specific to the least."""
        rules = [self._known] if self._known else []
        if self._added_gate:
            rules += [self._added[hit] for hit in sorted(self._added_gate(decoding.with_plain_quotes(data)) or ())]
        rules += [self._rules[hit - _FIRST_RULE] for hit in sorted(hits) if hit >= _FIRST_RULE]
        found = [_resolved(data, finding) for rule in rules for finding in rule.find(data)]
        if _PERCENT in hits and depth < _DEEPEST_LAYER:
            found += self._in_percent_encoding(data, depth + 1)
        if _BASE64 in hits and depth < _DEEPEST_LAYER:
            found += self._in_base64(data, depth + 1)
        found = self._without_kept(data, found)
        if _IMITATES in hits:
            found += [Finding(match.end() - 1, match.end(), ESCAPE, b"", ()) for match in _imitations(data)]
        return found

    def _in_percent_encoding(self, data: bytes, depth: int) -> Iterator[Finding]:
        view = decoding.percent_decoded(data)
        if b"%5C" in data or b"%5c" in data:
            found = self._with_escapes(view.data, depth)
        else:
            found = self._as_written(view.data, depth, self._gate(view.data) or ())
        for finding in found:
            start, end = view.span(finding.start, finding.end)
            if finding.kind != ESCAPE:
                yield finding._replace(start=start, end=end, quote=b"")

    def _in_base64(self, data: bytes, depth: int) -> Iterator[Finding]:
        """Only the digits that encode a secret go: the rest may encode an instruction."""
        for run in _base64_runs(data):
            digits = decoding.unwrapped(run[0])
            if _NOT_TEXT.search(decoding.from_base64(digits.data[:64])) or not _HOLDS_MARKER.search(digits.data):
                continue
            for finding in self._with_escapes(decoding.from_base64(digits.data), depth):
                if finding.kind != ESCAPE:
                    start, end = digits.span(finding.start * 4 // 3, min(len(digits.data), -(-finding.end * 4 // 3)))
                    yield finding._replace(start=run.start() + start, end=run.start() + end, quote=b"")

    def _without_kept(self, data: bytes, found: list[Finding]) -> list[Finding]:
        if not (found and self._kept):
            return found
        plain = decoding.with_plain_quotes(data)
        kept = _merged(
            [
                Finding(match.start(), match.end(), "kept")
                for matches in self._kept
                for match in matches(plain)
                if match[0]
            ]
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
