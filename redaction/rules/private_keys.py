"""Private keys in PEM and PGP armour. Only the lines of base64 go, so a false first line swallows nothing."""

import re
from collections.abc import Iterator

from otel_bridge.redaction.judging.ibans import is_iban
from otel_bridge.redaction.judging.values import is_identifier
from otel_bridge.redaction.matching.rule import QUOTE, QUOTES, Hit, Meter, Rule, all_matches, local, pattern_rule

_LABEL = "[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
# Between two lines may stand quotes and commas of source code, a comment or diff mark, or a line number.
_BETWEEN = rf"(?:[\s,>#{QUOTES}]|<br ?/?>|\\|[+-]\s|(?<=\n)-(?!-)|\d{{1,6}}(?:\t|→|[:|] )){{0,100}}"
_BEGINNING = rf"BEGIN {_LABEL}(?:\s+(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n]{{0,80}})*|Private-Lines: \d+"
_beginnings = all_matches(_BEGINNING)
_endings = all_matches(rf"(?:[A-Za-z0-9+/]{{16,}}\s+)+(?:[A-Za-z0-9+/=]+\s*)?-----END {_LABEL}")
_LINE = local(rf"(?=({_BETWEEN}))\1([A-Za-z0-9+/=]+)")  # No backtracking: a line number is not a line.
# Under a prefix that no view knows, such as a log's, a line of the key is the last word of its line.
_PREFIXED_LINE = local(
    r"([^\w\n]{0,80}\n[^\n]{0,200}?[^A-Za-z0-9+/\n])"
    r"([A-Za-z0-9+/]{40,}={0,2}|[A-Za-z0-9+/=]{4,}(?=.*\n.*-END ))(?=[^\w\n]{0,80}(?:\n|$))"
)
_CLOSES = local(rf"{_BETWEEN}(?:=[A-Za-z0-9+/]{{4}}\s*)?-{{4,5}} ?END|$|\.\.\.|…|{QUOTE}")
_LONGEST_LINE = 1024
_HEX = local("[0-9a-f]+")


def _is_key_line(data: bytes, start: int, end: int, follows_line: bool) -> bool:
    line = data[start:end]
    if len(line) < 20:
        is_last = line.endswith(b"=") or _CLOSES.match(data, end)
        completes_key = follows_line and not len(line) % 4 and b"END" in data[end : end + 100]
        return bool(is_last) and (completes_key or not is_identifier(line))
    return not (is_identifier(line) or is_iban(line) or _HEX.fullmatch(line))


def _next_line(data: bytes, at: int, *, follows_line: bool) -> re.Match[bytes] | None:
    if (line := _LINE.match(data, at)) and _is_key_line(data, *line.span(2), follows_line):
        return line
    line = _PREFIXED_LINE.match(data, at, at + _LONGEST_LINE)
    return line if line and not (is_identifier(line[2]) or is_iban(line[2]) or _HEX.fullmatch(line[2])) else None


def _body(data: bytes, at: int) -> list[Hit]:
    stretches: list[list[tuple[int, int]]] = []
    while line := _next_line(data, at, follows_line=bool(stretches)):
        if not stretches or line[1].strip():
            stretches.append([])
        stretches[-1].append(line.span(2))
        at = line.end()
    # However it is wrapped or indented, a key has one fingerprint.
    key = b"".join(data[start:end] for spans in stretches for start, end in spans)
    return [
        Hit(
            spans[0][0],
            spans[-1][1],
            "private_key",
            key[:16384],
            tuple(data[start:end] for start, end in spans[:200] if end - start >= 20),
        )
        for spans in stretches
    ]


def _armoured(data: bytes, _: Meter) -> Iterator[Hit]:
    done = 0
    for match in _beginnings(data):
        if match.end() >= done and (hits := _body(data, match.end())):
            done = hits[-1].end
            yield from hits
    # A key whose start was cut off.
    for match in _endings(data):
        yield from _body(data, match.start())


# The private numbers of a key, as `openssl ... -text` prints them.
_PRIVATE_NUMBER = r"\b(?:priv|private-key|privateExponent|prime[12]|exponent[12]|coefficient):\s+"
_PAIRS = r"(?:[0-9a-f]{2}:\s*){8,}[0-9a-f]{2}\b"
PRIVATE_KEY_TRIGGER = "PRIVATE KEY(?: BLOCK)? ?-|Private-(?:Lines|Key): "
PRIVATE_KEY_RULES = [
    Rule("armoured_private_key", (PRIVATE_KEY_TRIGGER,), _armoured, is_shape=True, spans_lines=True),
    pattern_rule("private_key", f"{_PRIVATE_NUMBER}({_PAIRS})", trigger=f"{_PRIVATE_NUMBER}[0-9a-f]{{2}}:")._replace(
        name="printed_private_key", spans_lines=True
    ),
]
