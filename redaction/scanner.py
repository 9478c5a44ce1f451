"""Runs the rules over a text and over what it encodes, and settles their hits into one list."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from otel_bridge.redaction.documents import STARTS_DOCUMENT, document_hits, document_leaves
from otel_bridge.redaction.floods import unjudged_words
from otel_bridge.redaction.gate import BASE64_TRIGGER, NOTHING_TO_DO, Layer, Plan, shared_gate
from otel_bridge.redaction.hits import ESCAPE, Kept, merged, resolved
from otel_bridge.redaction.judging.members import Cue, cued_hits
from otel_bridge.redaction.judging.names import Names
from otel_bridge.redaction.judging.overreach import confined
from otel_bridge.redaction.matching import escapes
from otel_bridge.redaction.matching.decoration import undecorated
from otel_bridge.redaction.matching.dumps import dumps
from otel_bridge.redaction.matching.rule import Hit, Meter, Rule, Trust, all_matches, gate, local, pattern_rule
from otel_bridge.redaction.placeholder import IMITATION
from otel_bridge.redaction.policy import RedactionSettings
from otel_bridge.redaction.rules.fields import field_rules
from otel_bridge.redaction.rules.known_values import known_value_rule
from otel_bridge.redaction.rules.literals import label_rule
from otel_bridge.redaction.rules.nearby import nearby_hits
from otel_bridge.redaction.rules.personal import PERSONAL_RULES
from otel_bridge.redaction.thresholds import JUDGED_BYTES, MEMBERS_PER_WORK, WORK_OF_A_MASK

_holds_marker = gate([BASE64_TRIGGER])
_base64_runs = all_matches(r"(?:[A-Za-z0-9+/]{60,}\r?\n *)*[A-Za-z0-9+/_-]{20,}(?:\r?\n[A-Za-z0-9+/]+=)?")
_IMITATION = local(IMITATION)
# Decoding brings out new escapes only where a backslash or an ampersand was itself written as one.
_STILL_ESCAPED = local(r"\\u[0-9a-fA-F]{4}|&(?:quot|amp);")
_NOT_TEXT = local(r"[\x00-\x08\x0e-\x1a\xf8-\xff]")
_DEEPEST_LAYER = 3


class _Spent(Exception):
    """A document has more suspect strings than its size pays for."""


class Scanner:
    """Finds the secrets in text. Immutable, and safe to share between threads."""

    def __init__(self, settings: RedactionSettings, known_values: Sequence[str]) -> None:
        self.names = Names(settings.keys)
        self._known = known_value_rule(known_values) if known_values else None
        self._plan = shared_gate(self._known.triggers[0] if self._known else None).plan
        self._kept = Kept(settings.keep)
        self._added = [
            pattern_rule(kind, pattern, trust=Trust.VOUCHED, unicode=True)
            for kind, pattern in settings.patterns.items()
        ]
        self._added += [PERSONAL_RULES[kind] for kind in settings.personal_data]
        if ending := self.names.configured_ending:
            self._added += [*field_rules(self.names, ending), label_rule(self.names, ending)]
        self._added_gate = gate([rule.triggers[0] for rule in self._added], unicode=True) if self._added else None
        # In a shorter text, only the built-in rules can find anything.
        self.shortest_added = 0 if self._added else min(map(len, known_values), default=sys.maxsize)

    def scan(self, text: str, cue: Cue | None = None, meter: Meter | None = None, depth: int = 0) -> list[Hit]:
        """The hits in the text's UTF-8, in order, none overlapping. `cue` is what its place in a document says."""
        if cue and cue.lead:
            return self._argument(text, cue.lead, meter, depth)
        data = text.encode("utf-8", "surrogatepass")
        plan = self._plan(data)
        if plan is NOTHING_TO_DO and not cue and not (self._added_gate and self._added_gate(data)):
            return []
        found = self._decoding(data, plan, meter or Meter(len(data)), depth)
        if cue and (cued := cued_hits(data, 0, len(data), cue)):
            found += self._kept.without(data, [resolved(data, part) for hit in cued for part in confined(data, hit)])
        return merged(found) if found else found

    def _argument(self, text: str, lead: str, meter: Meter | None, depth: int) -> list[Hit]:
        """An item of a list of arguments, alone and as the end of its command line."""
        found = self.scan(text, None, meter, depth)
        if len(text) > JUDGED_BYTES:
            return found
        line, offset = escapes.encode(lead + text), len(escapes.encode(lead))
        hits = self._kept.without(line, _run(self._plan(line).rules, line, meter or Meter(len(line))))
        return merged(found + [_at(hit, (hit.start - offset, hit.end - offset)) for hit in hits if hit.start >= offset])

    def _is_clean(self, text: str) -> bool:
        return not self._added and self._plan(escapes.encode(text)) is NOTHING_TO_DO

    def _decoding(self, data: bytes, plan: Plan, meter: Meter, depth: int) -> list[Hit]:
        is_escaped = Layer.ESCAPES in plan.layers and depth <= _DEEPEST_LAYER
        view = escapes.unescaped(data, like_json=Layer.UNLIKE_JSON not in plan.layers) if is_escaped else None
        if not view or view.data == data:
            view, inner = None, plan
        elif (inner := self._plan(view.data)) is NOTHING_TO_DO and not self._added and Layer.KNOWN not in plan.layers:
            return []
        is_nested = view is not None and Layer.ESCAPES in inner.layers and _STILL_ESCAPED.search(view.data)
        found = self._in_document(data, meter, depth) if inner.needs_context or is_nested or self._added else None
        if found is not None:
            # The operator's patterns and values may reach from one string to the next.
            if not (self._added or Layer.KNOWN in plan.layers | inner.layers):
                return found
            inner = Plan(inner.layers & {Layer.KNOWN}, (), needs_context=False)
        written = view.data if view else data
        if is_nested and found is None:
            hits = self._decoding(written, inner, meter, depth + 1)
        else:
            hits = self._as_written(written, inner, meter, depth, shapes_only=found is not None)
        if view:
            hits = [_out_of_string(view, hit) for hit in hits]
            # A known value may itself hold what looks like an escape.
            if self._known and Layer.KNOWN in plan.layers:
                hits = self._kept.without(data, list(self._known.find(data, meter))) + hits
        return (found or []) + hits

    def _in_document(self, data: bytes, meter: Meter, depth: int) -> list[Hit] | None:
        """None if the text is not JSON, or is too crowded to be read string by string."""

        def scan(leaf: str, cue: Cue | None) -> list[Hit]:
            hits = self.scan(leaf, cue, meter, depth)
            meter.left -= WORK_OF_A_MASK * len(hits) if cue else 0
            if meter.left <= 0:
                raise _Spent
            return hits

        is_affordable = STARTS_DOCUMENT.match(data) and data.count(b",") < MEMBERS_PER_WORK * meter.left
        if not (is_affordable and (leaves := document_leaves(data, self.names))):
            return None
        try:
            return document_hits(data, leaves, self._is_clean, scan)
        except _Spent:
            return None

    def _as_written(self, data: bytes, plan: Plan, meter: Meter, depth: int, *, shapes_only: bool) -> list[Hit]:
        """Among hits for the same stretch the first wins, so rules run from the most specific to the least."""
        meter.left -= 1
        found = _run([self._known], data, meter) if self._known and Layer.KNOWN in plan.layers else []
        if self._added_gate:
            plain = escapes.with_plain_quotes(data)
            for rule in (self._added[index] for index in sorted(self._added_gate(plain) or ())):
                if rule.is_shape or not shapes_only:
                    found += _run([rule], plain if rule.is_shape else data, meter)
        if Layer.DECORATION in plan.layers:
            found += self._without_decoration(data, meter)
        found += _run(plan.rules, data, meter)
        if Layer.NEARBY in plan.layers:
            found += [resolved(data, hit) for hit in nearby_hits(data, tuple(found), meter)]
        found += unjudged_words(data, meter) if meter.unjudged else []
        for layer, read in _ENCODINGS.items() if depth < _DEEPEST_LAYER else ():
            if layer in plan.layers:
                found += read(data, partial(self._inside, meter=meter, depth=depth + 1))
        found = self._kept.without(data, found)
        if Layer.IMITATION in plan.layers:
            found += [Hit(match.end() - 1, match.end(), ESCAPE, b"", ()) for match in _IMITATION.finditer(data)]
        return found

    def _without_decoration(self, data: bytes, meter: Meter) -> list[Hit]:
        view = undecorated(data)
        rules = [rule for rule in self._plan(view.data).rules if rule.spans_lines] if view.data != data else []
        hits = _run(rules, view.data, meter)
        hits += unjudged_words(view.data, meter) if meter.unjudged else []
        return [_at(hit, span) for hit in hits for span in view.spans(hit.start, hit.end)]

    def _inside(self, data: bytes, meter: Meter, depth: int) -> list[Hit]:
        """The secrets in decoded bytes."""
        return [hit for hit in self._decoding(data, self._plan(data), meter, depth) if hit.kind != ESCAPE]


def _run(rules: Sequence[Rule], data: bytes, meter: Meter) -> list[Hit]:
    found = []
    for rule in rules:
        for hit in rule.find(data, meter):
            meter.left -= WORK_OF_A_MASK
            if rule.is_shape:
                # In a flood it is not learned. Its shape gives a plain copy away all the same.
                found.append(resolved(data, hit if meter.left >= 0 else hit._replace(learn=())))
            else:
                found += [resolved(data, part) for part in confined(data, hit)]
    return found


def _at(hit: Hit, span: tuple[int, int]) -> Hit:
    return hit._replace(start=span[0], end=span[1], quote=b"")


def _out_of_string(view: escapes.View, hit: Hit) -> Hit:
    start, end = view.span(hit.start, hit.end)
    written, opening = view.source[start:end], view.data[hit.start - 1 : hit.start]
    exact = escapes.string_content(written, opening) if b"\\" in written and hit.learn is None else None
    return hit._replace(start=start, end=end, value=exact or hit.value)


_Scan = Callable[[bytes], list[Hit]]


def _in_percent_encoding(data: bytes, scan: _Scan) -> Iterator[Hit]:
    view = escapes.percent_decoded(data)
    for hit in scan(view.data) if view.data != data else ():
        yield _at(hit, view.span(hit.start, hit.end))


def _in_base64(data: bytes, scan: _Scan) -> Iterator[Hit]:
    """Only the digits that encode a secret go: the rest may encode an instruction."""
    for run in _base64_runs(data):
        digits = escapes.unwrapped(run[0])
        if not _holds_marker(digits.data) or _NOT_TEXT.search(escapes.from_base64(digits.data[:64])):
            continue
        for hit in scan(escapes.from_base64(digits.data)):
            start, end = digits.span(hit.start * 4 // 3, min(len(digits.data), -(-hit.end * 4 // 3)))
            yield _at(hit, (run.start() + start, run.start() + end))


def _in_dumps(data: bytes, scan: _Scan) -> Iterator[Hit]:
    for dump in dumps(data):
        for hit in scan(dump.data):
            yield from (_at(hit, span) for span in dump.spans(hit.start, hit.end))


_ENCODINGS = {Layer.PERCENT: _in_percent_encoding, Layer.BASE64: _in_base64, Layer.DUMP: _in_dumps}
