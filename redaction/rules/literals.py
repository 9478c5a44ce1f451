"""Members that a sibling gives away, in text that is not one JSON value: in logs, reprs, calls and tags."""

from collections.abc import Iterator

from otel_bridge.redaction.judging.extent import read_value
from otel_bridge.redaction.judging.members import RECORDS, VALUE_NAMES, cued_hits, member_cue
from otel_bridge.redaction.judging.names import Names
from otel_bridge.redaction.matching.escapes import decode
from otel_bridge.redaction.matching.rule import QUOTE, QUOTES, Hit, Meter, Rule, local, searcher

# How far from its tag a member is looked for: a private key's are long, and a label's value is near.
_REACH_OF_A_RECORD, _REACH_OF_A_LABEL = 8192, 512
_ASSIGNS = rf"{QUOTE}? ?(?:=>|[:=]) ?b?"
_MEMBER = local(rf"\b(\w{{1,40}}){_ASSIGNS}(?:({QUOTE})((?:(?!\2).)*)\2)|([{{(<])|([}})>])")
_BRACKET = local(r"[{(<]|(?<!=)>|[})]")


def _rule(name: str, tag: str, reach: int, names: Names, *more_triggers: str) -> Rule:
    tags = searcher(tag, groups=False)

    def find(data: bytes, meter: Meter) -> Iterator[Hit]:
        done = 0
        while match := meter.next_match(tags, data, done):
            start = _literal_start(data, max(done, match.start() - reach), match.start())
            spans, end = _members(data, start, match.end() + reach)
            members = {member: decode(data[first:last]) for member, first, last in spans}
            meter.left -= len(spans)
            for member, first, last in spans:
                # A member that its own name gives away is left to the rules for fields.
                if not names.role(member) and (cue := member_cue(members, member, None, names)):
                    yield from cued_hits(data, first, last, cue)
            done = max(end, match.end())

    return Rule(name, (tag, *more_triggers), find, spans_lines=True)


def _literal_start(data: bytes, earliest: int, at: int) -> int:
    """Just inside the bracket that is open at `at`, or else the start of the line."""
    depth = 0
    for bracket in reversed(list(_BRACKET.finditer(data, earliest, at))):
        depth += 1 if bracket[0] in b"})>" else -1
        if depth < 0:
            return bracket.end()
    return max(earliest, data.rfind(b"\n", earliest, at))


def _members(data: bytes, start: int, end: int) -> tuple[list[tuple[str, int, int]], int]:
    """The name and the extent of each string that is the literal's own, and where the literal ends."""
    spans: list[tuple[str, int, int]] = []
    depth = 0
    for member in _MEMBER.finditer(data, start, end):
        depth += bool(member[4]) - bool(member[5])
        if depth < 0:
            return spans, member.end()
        if member[1] and not depth:
            spans.append((member[1].decode(), *member.span(3)))
    return spans, start


def record_rules(names: Names) -> list[Rule]:
    return [
        _rule(name, rf"\b{record.tag}{_ASSIGNS}{QUOTE}{record.says}", _REACH_OF_A_RECORD, names)
        for name, record in RECORDS.items()
    ]


def label_rule(names: Names, ending: str) -> Rule:
    """For an object that has a value, and a string that ends in the pattern `ending`."""
    label = rf"(?i)(?:{ending}|password[ _-]?(?:field|input|box|textbox))[^\w\s{QUOTES}]?{QUOTE}[^\w:=]"
    return _rule("labelled_member", label, _REACH_OF_A_LABEL, names, rf"(?:{VALUE_NAMES}){_ASSIGNS}[{QUOTES}\d{{\[]")


_YAML_LABEL = local(rf"(?:name|key): {QUOTE}?([\w.-]{{1,100}})")


def yaml_rule(names: Names) -> Rule:
    """For an item of a YAML list whose value comes before its name. The other order is a rule of `fields`."""
    items = searcher(r"- value: (.+)\n(?: +\w+: .*\n){0,3}? +((?:name|key): .+)")

    def find(data: bytes, meter: Meter) -> Iterator[Hit]:
        for item in meter.matches(items, data):
            label = _YAML_LABEL.match(item[2])
            if label and (cue := member_cue({"name": label[1].decode()}, "value", None, names)) and cue.role:
                yield from read_value(data, item.start(1), cue.role, cue.tie)

    return Rule("value_then_name", ("- value: ",), find, spans_lines=True)
