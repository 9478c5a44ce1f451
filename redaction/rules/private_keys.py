"""Private keys in PEM and PGP armour. Only the lines of base64 go, so a false first line swallows nothing."""

from collections.abc import Iterator

from otel_bridge.redaction.judging.ibans import is_iban
from otel_bridge.redaction.judging.values import is_identifier
from otel_bridge.redaction.matching.rule import QUOTE, QUOTES, Hit, Rule, local, searcher

_LABEL = "[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
# Between two lines may stand quotes and commas of source code, a comment or diff mark, or a line number.
_BETWEEN = rf"(?:[\s,>#{QUOTES}]|<br ?/?>|\\|[+-]\s|(?<=\n)-(?!-)|\d{{1,6}}(?:\t|→|[:|] )){{0,100}}"
_BEGINNING = rf"BEGIN {_LABEL}(?:\s+(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n]{{0,80}})*|Private-Lines: \d+"
_beginnings = searcher(_BEGINNING)
_endings = searcher(rf"(?:[A-Za-z0-9+/]{{16,}}\s+)+(?:[A-Za-z0-9+/=]+\s*)?-----END {_LABEL}")
_LINE = local(rf"(?=({_BETWEEN}))\1([A-Za-z0-9+/=]+)")  # No backtracking: a line number is not a line.
_CLOSES = local(rf"{_BETWEEN}(?:=[A-Za-z0-9+/]{{4}}\s*)?-{{4,5}} ?END|$|\.\.\.|…|{QUOTE}")
_HEX = local("[0-9a-f]+")


def _is_key_line(data: bytes, start: int, end: int, follows_line: bool) -> bool:
    line = data[start:end]
    if len(line) < 20:
        is_last = line.endswith(b"=") or _CLOSES.match(data, end)
        return bool(is_last) and (not is_identifier(line) or (follows_line and b"END" in data[end : end + 100]))
    return not (is_identifier(line) or is_iban(line) or _HEX.fullmatch(line))


def _body(data: bytes, at: int) -> list[Hit]:
    stretches: list[list[tuple[int, int]]] = []
    while (line := _LINE.match(data, at)) and _is_key_line(data, *line.span(2), bool(stretches)):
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


def _find(data: bytes) -> Iterator[Hit]:
    for match in _beginnings(data):
        yield from _body(data, match.end())
    # A key whose start was cut off.
    for match in _endings(data):
        yield from _body(data, match.start())


PRIVATE_KEY_RULE = Rule("PRIVATE KEY(?: BLOCK)? ?-|Private-Lines: ", _find, _BEGINNING)
