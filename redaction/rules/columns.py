"""Secrets that a heading gives away: in columns of tables, and in the data of Kubernetes Secrets."""

from collections.abc import Iterator
from itertools import accumulate

from otel_bridge.redaction.judging.extent import whole_value
from otel_bridge.redaction.judging.names import NAME_ENDING, NameRole, Names
from otel_bridge.redaction.judging.values import Grade
from otel_bridge.redaction.judging.verdicts import Tie
from otel_bridge.redaction.matching.escapes import from_base64, with_plain_quotes
from otel_bridge.redaction.matching.rule import QUOTE, QUOTES, Hit, Rule, local, searcher

_SECRET_KIND = rf"\bkind{QUOTE}?: ?{QUOTE}?Secret\b"
_IS_SECRET = local(_SECRET_KIND)
_data_blocks = searcher(rf"\b(?:data|stringData){QUOTE}?:[ ]?(?:\{{|\r?\n)")
_DATA_ENTRY = local(rf"(\s*){QUOTE}?[\w.-]{{1,253}}{QUOTE}?: ?{QUOTE}?([^\s,}}{QUOTES}]+){QUOTE}?,?")
_BASE64 = local(r"(?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")


def encoded_secret(data: bytes, start: int, end: int) -> list[Hit]:
    """An entry of a Kubernetes Secret, which is known by what its base64 says."""
    written = data[start:end]
    if len(written) >= 8 and _BASE64.fullmatch(written) and (value := from_base64(written).strip()).isascii():
        return [Hit(start, end, "secret", value, (value, written))]
    return whole_value(data, start, end, NameRole("secret", Grade.MIXED))


def _kubernetes_secrets(data: bytes) -> Iterator[Hit]:
    offset = 0
    for document in data.split(b"\n---"):
        at = 0
        for block in _data_blocks(document) if _IS_SECRET.search(document) else ():
            if block.end() < at:
                continue
            at, indent = block.end(), None
            while (entry := _DATA_ENTRY.match(document, at)) and indent in (None, entry[1].lstrip(b"\r\n")):
                yield from encoded_secret(data, offset + entry.start(2), offset + entry.end(2))
                at, indent = entry.end(), None if block[0].endswith(b"{") else entry[1].lstrip(b"\r\n")
        offset += len(document) + 4


_HEADING = rf"(?i)[,|\t][ *\"\x01]*[\w -]*{NAME_ENDING}[ *\"\x01]*(?:[,|\t].*)?\r?\n.*[,|\t+]"
_HEADING_CELL = local(r"([\w .-]{0,60})")
_JSON_AFTER_STRING = local(r'["\x01-\x04][\]}:]')
_RULING = local(r"[ |:]*[-+=][-+=|: ]*\r?\n")
_CELL = local(rf"[\s*]*{QUOTE}?([^\s{QUOTES}]*)")
_headings = searcher(rf"(?i)(?:[,|\t][ *\"\x01]*[\w -]*{NAME_ENDING}[ *\"\x01]*(?:[,|\t\r\n]))")


def _column_roles(heading: bytes, delimiter: bytes, names: Names) -> list[NameRole | None]:
    # A table inside a JSON string begins after that string's quote.
    first, *others = heading.split(delimiter)
    cells = [
        _HEADING_CELL.fullmatch(cell.strip(b' \t\r\n*"\x01'))
        for cell in [first.strip(b'"').rpartition(b'"')[2], *others]
    ]
    return [cell and names.role(cell[1].decode()) for cell in cells] if all(cells[1:]) else []


def _table_columns(data: bytes, names: Names) -> Iterator[Hit]:
    """The cells under a secret heading, in CSV, tab-separated and Markdown tables."""
    at = 0
    for match in _headings(data):
        if match.start() < at:
            continue
        delimiter, line_start = match[0][:1], data.rfind(b"\n", max(0, at - 1), match.start()) + 1
        if not (at := data.find(b"\n", match.start()) + 1):
            return
        roles = _column_roles(data[line_start:at], delimiter, names)
        while any(roles) and at < len(data):
            end = data.find(b"\n", at) + 1 or len(data)
            if _RULING.fullmatch(data, at, end):
                at = end
                continue
            beyond = _JSON_AFTER_STRING.search(data, at, end)
            cells = data[at : beyond.start() if beyond else end].split(delimiter, len(roles) - 1)
            if len(cells) < len(roles):
                break
            for role, start, cell in zip(
                roles, accumulate((len(cell) + 1 for cell in cells), initial=at), cells, strict=False
            ):
                if role and (word := _CELL.match(cell)):
                    yield from whole_value(data, start + word.start(1), start + word.end(1), role, Tie.LOOSE)
            at = end


_ALIGNED_HEADING = rf"(?i)\w  +[\w-]*{NAME_ENDING}(?:  [\w -]*)?\r?\n"
_aligned_headings = searcher(_ALIGNED_HEADING, groups=False)
_ALIGNED_CELL = local(r"[\w-]+(?: [\w-]+)*")
_STARTS_CELL = local(rf"(?<=  )[^\s{QUOTES}]+(?=  |[\r\n{QUOTES}]|$)")
_MOST_ALIGNED_COLUMNS = 4


def _aligned_columns(data: bytes, names: Names) -> Iterator[Hit]:
    """The cells under a secret heading, in the tables that command-line tools pad with spaces."""
    at = 0
    for match in _aligned_headings(data):
        if match.start() < at:
            continue
        line_start, at = data.rfind(b"\n", max(0, at - 1), match.start()) + 1, match.end()
        heading = with_plain_quotes(data[line_start:at]).rpartition(b'"')[2]
        cells = [(cell.start(), names.role(cell[0].decode())) for cell in _ALIGNED_CELL.finditer(heading)]
        columns = [(offset, role) for offset, role in cells if role][:_MOST_ALIGNED_COLUMNS]
        while columns and at < len(data):
            end = data.find(b"\n", at) + 1 or len(data)
            if data.find(b"  ", at, end) < 0:
                break
            for offset, role in columns:
                if word := _STARTS_CELL.match(data, min(end, at + offset), end):
                    yield from whole_value(data, *word.span(), role, Tie.LOOSE)
            at = end


_INSERT = rf"(?i)[(,] ?{QUOTE}?\w*{NAME_ENDING}{QUOTE}?(?:,[\w\s,{QUOTES}]*)?\)\s*values\s*\("
_inserts = searcher(rf"(?i)\(([\w\s,{QUOTES}]+)\)\s*values\s*\(")
_SQL_VALUE = local(
    r"\s{0,80}(?:['\x06]((?:[^'\x06]|''){0,4096})['\x06]|[^,()'\x06]{0,80}(?:\(\))?)\s{0,80}(,|\)(?:,\s*\()?)"
)


def _inserted_columns(data: bytes, names: Names) -> Iterator[Hit]:
    at = 0
    for match in _inserts(data):
        if match.start() < at:
            continue
        roles = [names.role(column.decode()) for column in match[1].split(b",")]
        at, column = match.end(), 0
        while column < len(roles) and (value := _SQL_VALUE.match(data, at)):
            if value[1] and (role := roles[column]):
                yield from whole_value(data, value.start(1), value.end(1), role)
            at, column = value.end(), {b",": column + 1, b")": len(roles)}.get(value[2], 0)


def table_rules(names: Names) -> list[Rule]:
    return [
        Rule(_SECRET_KIND, _kubernetes_secrets),
        Rule(_HEADING, lambda data: _table_columns(data, names)),
        Rule(_ALIGNED_HEADING, lambda data: _aligned_columns(data, names)),
        Rule(_INSERT, lambda data: _inserted_columns(data, names)),
    ]
