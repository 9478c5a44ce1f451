"""Runs the rules over a text and over what it encodes, and settles their findings into one list."""

import re
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache

from otel_bridge.redaction.floods import drained, floods
from otel_bridge.redaction.judging.names import NAME_ENDING, Names
from otel_bridge.redaction.matching import escapes
from otel_bridge.redaction.matching.rule import Finder, Hit, Rule, Trust, gate, local, pattern_rule, searcher
from otel_bridge.redaction.placeholder import IMITATION
from otel_bridge.redaction.policy import RedactionSettings
from otel_bridge.redaction.rules.columns import table_rules
from otel_bridge.redaction.rules.commands import carrier_rules
from otel_bridge.redaction.rules.fields import field_rules, qualified_rule
from otel_bridge.redaction.rules.known_values import known_value_rule
from otel_bridge.redaction.rules.members import record_rules
from otel_bridge.redaction.rules.personal import PERSONAL_RULES
from otel_bridge.redaction.rules.private_keys import PRIVATE_KEY_RULE
from otel_bridge.redaction.rules.shapes import shape_rules

# Base64 is decoded only where it encodes one of these, so images and hashes cost nothing.
_WORTH_DECODING = (
    "ghp_ gho_ ghs_ github_pat_ glpat- sk-proj- sk-ant- sk-or- sk_live_ xoxb- xoxp- AKIA AIzaSy gsk_ eyJhbG PRIVATE"
    ' assword PASSWORD ecret SECRET oken" TOKEN _KEY= _key" Bearer postgres mongodb mysql: "auth"'
)
_BASE64_TRIGGER = "|".join(
    re.escape(form) for marker in _WORTH_DECODING.split() for form in escapes.base64_forms(marker.encode())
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
_ESCAPES, _UNLIKE_JSON, _PERCENT, _BASE64, _IMITATES, _KNOWN, _FIRST_RULE = range(7)
_LAYER_CUES = (_BASE64, _BASE64_TRIGGER), (_IMITATES, IMITATION)
_NOTHING = r"[^\x00-\xff]"
ESCAPE = ""  # The kind of a finding that marks where an imitated placeholder is to be escaped.

Gate = Callable[[bytes], list[int] | None]


@cache
def _built_in_rules() -> list[Rule]:
    names = Names()
    return [
        *shape_rules(),
        PRIVATE_KEY_RULE,
        *carrier_rules(),
        *table_rules(names),
        *record_rules(),
        *field_rules(names, NAME_ENDING),
        qualified_rule(names),
    ]


@lru_cache(maxsize=4)
def _gate(known: str) -> Gate:
    """Known values share the one pass of the built-in rules, so they add nothing to the cost of clean text."""
    layers = [escapes.ESCAPE_TRIGGER, escapes.UNLIKE_JSON_TRIGGER, escapes.PERCENT_TRIGGER, _BASE64_TRIGGER]
    return gate([*layers, IMITATION, known, *(rule.trigger for rule in _built_in_rules())])


class Scanner:
    """Finds the secrets in UTF-8 text. Immutable, and safe to share between threads."""

    def __init__(self, settings: RedactionSettings, known_values: Sequence[str]) -> None:
        self.names = Names(settings.keys)
        self._known = known_value_rule(known_values) if known_values else None
        self._gate, self._rules = _gate(self._known.trigger if self._known else _NOTHING), _built_in_rules()
        self._kept = [searcher(pattern, unicode=True) for pattern in settings.keep]
        self._added = [
            pattern_rule(kind, pattern, trust=Trust.VOUCHED, unicode=True)
            for kind, pattern in settings.patterns.items()
        ]
        self._added += [PERSONAL_RULES[kind] for kind in settings.personal_data]
        self._added = [rule._replace(find=_on_plain_quotes(rule.find)) for rule in self._added]
        if ending := self.names.configured_ending:
            self._added += field_rules(self.names, ending)
        self._added_gate = gate([rule.trigger for rule in self._added], unicode=True) if self._added else None
        # Only the built-in rules can find anything in a text of fewer characters.
        self.shortest_added = 0 if self._added else min(map(len, known_values), default=sys.maxsize)
        # Gives something false for most clean text, and never for any other.
        self.suspects: Callable[[bytes], list[int] | None] = self._suspects if self._added else self._gate

    def _suspects(self, data: bytes) -> list[int] | None:
        return self._gate(data) or ([_KNOWN] if self._added_gate and self._added_gate(data) else None)

    def scan(self, data: bytes, hits: Sequence[int] | None, named: Finder | None = None) -> list[Hit]:
        """Findings in order, none overlapping.

        `hits` is what `suspects` gave. `named` finds what the name of the text's field gives away.
        """
        found = self._with_escapes(data, 0, hits) if hits else []
        if named:
            found += self._without_kept(data, [_resolved(data, finding) for finding in named(data)])
        return _merged(found) if found else found

    def _with_escapes(self, data: bytes, depth: int, hits: Sequence[int]) -> list[Hit]:
        is_escaped = _ESCAPES in hits and depth <= _DEEPEST_LAYER
        view = escapes.unescaped(data, like_json=_UNLIKE_JSON not in hits) if is_escaped else None
        if not view or view.data == data:
            return self._as_written(data, depth, hits)
        if not (inner_hits := self._gate(view.data) or ()) and not self._added and _KNOWN not in hits:
            return []
        if _ESCAPES in inner_hits and _STILL_ESCAPED.search(view.data):
            inner = self._with_escapes(view.data, depth + 1, inner_hits)
        else:
            inner = self._as_written(view.data, depth, inner_hits)
        # A known value may itself hold what looks like an escape.
        known = self._without_kept(data, list(self._known.find(data))) if self._known and _KNOWN in hits else []
        return known + [_out_of_string(view, finding) for finding in inner]

    def _as_written(self, data: bytes, depth: int, hits: Sequence[int]) -> list[Hit]:
        """Among findings for the same stretch the first wins, so rules run from the most specific to the least."""
        rules = [self._known] if self._known and _KNOWN in hits else []
        if self._added_gate:
            rules += [self._added[hit] for hit in sorted(self._added_gate(escapes.with_plain_quotes(data)) or ())]
        rules += [self._rules[hit - _FIRST_RULE] for hit in sorted(hits) if hit >= _FIRST_RULE]
        cues = [cue for hit, cue in _LAYER_CUES if hit in hits] + [rule.cue for rule in rules if rule.cue]
        found = floods(data, cues) if cues else []
        calm = drained(data, found) if found else data
        found += [_resolved(data, finding) for rule in rules for finding in rule.find(calm if rule.cue else data)]
        if _PERCENT in hits and depth < _DEEPEST_LAYER:
            found += self._in_percent_encoding(calm, depth + 1)
        if _BASE64 in hits and depth < _DEEPEST_LAYER:
            found += self._in_base64(calm, depth + 1)
        found = self._without_kept(data, found)
        if _IMITATES in hits:
            # What is kept may lie within a flood.
            imitations = _imitations(data if self._kept else calm)
            found += [Hit(match.end() - 1, match.end(), ESCAPE, b"", ()) for match in imitations]
        return found

    def _in_percent_encoding(self, data: bytes, depth: int) -> Iterator[Hit]:
        view = escapes.percent_decoded(data)
        read = self._with_escapes if b"%5C" in data or b"%5c" in data else self._as_written
        for finding in read(view.data, depth, self._gate(view.data) or ()):
            start, end = view.span(finding.start, finding.end)
            if finding.kind != ESCAPE:
                yield finding._replace(start=start, end=end, quote=b"")

    def _in_base64(self, data: bytes, depth: int) -> Iterator[Hit]:
        """Only the digits that encode a secret go: the rest may encode an instruction."""
        for run in _base64_runs(data):
            digits = escapes.unwrapped(run[0])
            if _NOT_TEXT.search(escapes.from_base64(digits.data[:64])) or not _HOLDS_MARKER.search(digits.data):
                continue
            decoded = escapes.from_base64(digits.data)
            for finding in self._with_escapes(decoded, depth, self._gate(decoded) or ()):
                if finding.kind != ESCAPE:
                    start, end = digits.span(finding.start * 4 // 3, min(len(digits.data), -(-finding.end * 4 // 3)))
                    yield finding._replace(start=run.start() + start, end=run.start() + end, quote=b"")

    def _without_kept(self, data: bytes, found: list[Hit]) -> list[Hit]:
        if not (found and self._kept):
            return found
        plain = escapes.with_plain_quotes(data)
        kept = _merged(
            [Hit(match.start(), match.end(), "kept") for matches in self._kept for match in matches(plain) if match[0]]
        )
        ends = [stretch.end for stretch in kept]
        return [part for finding in found for part in _outside(data, finding, kept, bisect_right(ends, finding.start))]


def _on_plain_quotes(find: Finder) -> Finder:
    return lambda data: find(escapes.with_plain_quotes(data))


def _outside(data: bytes, finding: Hit, kept: list[Hit], index: int) -> Iterator[Hit]:
    """The parts of a finding that no kept stretch covers, so a canary shelters nothing beside it."""
    if index == len(kept) or kept[index].start >= finding.end:
        yield finding
        return
    start = finding.start
    while start < finding.end:
        end = min(kept[index].start, finding.end) if index < len(kept) else finding.end
        if _WORD_CHARACTER.search(data, start, end):
            yield _resolved(data, Hit(start, end, finding.kind, learn=()))
        start, index = kept[index].end if index < len(kept) else finding.end, index + 1


def _resolved(data: bytes, finding: Hit) -> Hit:
    if finding.value is not None:
        return finding
    return finding._replace(value=escapes.with_plain_quotes(data[finding.start : finding.end]))


def _out_of_string(view: escapes.View, finding: Hit) -> Hit:
    start, end = view.span(finding.start, finding.end)
    written, opening = view.source[start:end], view.data[finding.start - 1 : finding.start]
    exact = escapes.string_content(written, opening) if b"\\" in written and finding.learn is None else None
    return finding._replace(start=start, end=end, value=exact or finding.value)


def _merged(found: list[Hit]) -> list[Hit]:
    """Overlapping findings become one, which takes after the longest, or else the first: the most specific rule's."""
    merged: list[Hit] = []
    for finding in sorted(found, key=lambda finding: (finding.start, -finding.end, finding.kind == ESCAPE)):
        if not merged or finding.start >= merged[-1].end:
            merged.append(finding)
        elif finding.end > (last := merged[-1]).end:
            longest = finding if finding.end - finding.start > last.end - last.start else last
            merged[-1] = longest._replace(start=last.start, end=finding.end)
    return merged
