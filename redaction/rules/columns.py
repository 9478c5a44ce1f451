"""Secrets that a heading gives away: in columns of tables, and in the data of Kubernetes Secrets."""

import re
from collections.abc import Generator, Iterator
from functools import partial
from itertools import accumulate

from otel_bridge.redaction.judging.extent import encoded_secret, whole_value
from otel_bridge.redaction.judging.names import AFTER_A_NAME, NAME_ENDING, NameRole, Names
from otel_bridge.redaction.judging.verdicts import Tie
from otel_bridge.redaction.matching.escapes import with_plain_quotes
from otel_bridge.redaction.matching.rule import QUOTE, QUOTES, Hit, Meter, Rule, local, searcher
from otel_bridge.redaction.rules.nearby import CUE_TRIGGER

_Roles = list[NameRole | None]

_SECRET_KIND = rf"\bkind{QUOTE}?: ?{QUOTE}?Secret\b"
_IS_SECRET = local(_SECRET_KIND)
_DATA_BLOCK = local(rf"\b(?:data|stringData){QUOTE}?:[ ]?(?:\{{|\r?\n)")
_DATA_ENTRY = local(rf"(\s*){QUOTE}?[\w.-]{{1,253}}{QUOTE}?: ?{QUOTE}?([^\s,}}{QUOTES}]+){QUOTE}?,?")


def _kubernetes_secrets(data: bytes, meter: Meter) -> Iterator[Hit]:
    offset = 0
    for document in data.split(b"\n---"):
        at = 0
        for block in _DATA_BLOCK.finditer(document) if _IS_SECRET.search(document) else ():
            if block.end() < at:
                continue
            at, indent = block.end(), None
            while (entry := _DATA_ENTRY.match(document, at)) and indent in (None, entry[1].lstrip(b"\r\n")):
                if meter.allows(offset + at):
                    yield from encoded_secret(data, offset + entry.start(2), offset + entry.end(2))
                at, indent = entry.end(), None if block[0].endswith(b"{") else entry[1].lstrip(b"\r\n")
        offset += len(document) + 4


_DELIMITER, _PADDING = r"[,;|&\t]", rf"[ *{QUOTES}]*"
# A secret name as a cell among others, in a line that has another below it.
_HEADING_CELL = (
    rf"(?i){_DELIMITER}{_PADDING}[\w -]*{NAME_ENDING}{_PADDING}(?:[,;|&\t\r\n]|\\)"
    rf"|(?m:^){_PADDING}[\w-]*{NAME_ENDING}{QUOTE}?[,;|\t]{QUOTE}?\w"
)
_HAS_CELLS = rf"[|\t]|\w[,;]\w| & |\w{QUOTE}\r?\n[\w{QUOTES}]"
_headings = searcher(_HEADING_CELL, groups=False)
_DELIMITERS, _LABEL = local(_DELIMITER), local(r"[\w .()/#-]{0,60}")
_JSON_AFTER_STRING = local(r'["\x01-\x04][\]}:]')
_RULING = local(r"[ |:]*(?:[-+=][-+=|: ]*|\\\w+)\r?\n")
_CELL = local(rf"[\s*]*{QUOTE}?([^\s{QUOTES}]*)")
_LONGEST_HEADING = 4096


def _lines(data: bytes, at: int) -> Iterator[tuple[int, int]]:
    while at < len(data):
        start, at = at, data.find(b"\n", at) + 1 or len(data)
        if not _RULING.fullmatch(data, start, at):
            yield start, at


def _heading_line(data: bytes, match: re.Match[bytes], done: int) -> tuple[bytes, int]:
    """The line of a match, and where the next starts. A table inside a JSON string begins after that string's quote."""
    start = max(done, match.start() - _LONGEST_HEADING, data.rfind(b"\n", done, match.start() + 1) + 1)
    end = data.find(b"\n", match.end() - 1) + 1 or len(data)
    return data[start : min(end, start + 2 * _LONGEST_HEADING)], end


def _column_roles(heading: bytes, delimiter: bytes, names: Names) -> _Roles:
    first, *others = heading.split(delimiter)
    cells = [cell.strip(b" \t\r\n*\"'\\\x01\x06") for cell in [first.strip(b'"').rpartition(b'"')[2], *others]]
    labels = [_LABEL.fullmatch(cell) for cell in cells]
    return [label and names.role(label[0].decode()) for label in labels] if all(labels[1:]) else []


def _rows(data: bytes, at: int, delimiter: bytes, roles: _Roles, meter: Meter) -> Generator[Hit, None, int]:
    """The cells under secret headings. Returns where the table ends."""
    for start, end in _lines(data, at):
        beyond = _JSON_AFTER_STRING.search(data, start, end)
        cells = data[start : beyond.start() if beyond else end].split(delimiter, len(roles) - 1)
        if len(cells) < len(roles):
            return start
        offsets = accumulate((len(cell) + 1 for cell in cells), initial=start)
        for role, offset, cell in zip(roles, offsets, cells, strict=False):
            if role and (word := _CELL.match(cell)) and meter.allows(offset):
                yield from whole_value(data, offset + word.start(1), offset + word.end(1), role, Tie.LOOSE)
    return len(data)


def _delimited_columns(names: Names, data: bytes, meter: Meter) -> Iterator[Hit]:
    """In CSV, tab-separated values, Markdown, and the boxes that database shells draw."""
    at = 0
    while match := meter.next_match(_headings, data, at):
        heading, at = _heading_line(data, match, at)
        delimiter = _DELIMITERS.search(match[0])
        if delimiter and any(roles := _column_roles(heading, delimiter[0], names)):
            at = yield from _rows(data, at, delimiter[0], roles, meter)


_ALIGNED_HEADING = rf"(?i)\w  +(?:\w+ )*[\w-]*{NAME_ENDING}(?: [\w -]*)?\r?\n"
_aligned_headings = searcher(_ALIGNED_HEADING, groups=False)
_ALIGNED_LABEL, _ALIGNED_CELL = local(r"[\w-]+(?: (?i:key))?"), local(rf"[^\s{QUOTES}]+")
_MOST_ALIGNED_COLUMNS = 4


def _aligned_columns(names: Names, data: bytes, meter: Meter) -> Iterator[Hit]:
    """In tables that are padded with spaces, whether to the left or to the right."""
    at = 0
    while match := meter.next_match(_aligned_headings, data, at):
        heading, at = _heading_line(data, match, at)
        labels = _ALIGNED_LABEL.finditer(with_plain_quotes(heading).rpartition(b'"')[2])
        columns = [(label, role) for label in labels if (role := names.role(label[0].decode()))]
        for start, end in _lines(data, at) if columns else ():
            if data.find(b"  ", start, end) < 0:
                break
            at = end
            for label, role in columns[:_MOST_ALIGNED_COLUMNS] if meter.allows(start) else ():
                cells = _ALIGNED_CELL.finditer(data, start, end)
                cell = next((cell for cell in cells if cell.end() - start > label.start()), None)
                if cell and cell.start() - start < label.end():
                    yield from whole_value(data, *cell.span(), role, Tie.LOOSE)


_column_lists = searcher(rf"(?i)\(([\w\s,{QUOTES}]+)\)\s*(?:values\s*\(|(from stdin;\r?\n))")
_SQL_NAME = rf"{QUOTE}?([\w.]+){QUOTE}?"
_statements = searcher(
    rf"(?i)\bcreate table (?:if not exists )?{_SQL_NAME}\s*\(([^;]*)|\binsert into {_SQL_NAME} values\s*\("
)
_IN_BRACKETS, _COLUMN = local(r"\([^()]*\)"), local(rf"(?:^|,)\s*{_SQL_NAME}")
_SQL_VALUE = local(
    r"\s{0,80}(?:['\x06]((?:[^'\x06]|''){0,4096})['\x06]|[^,()'\x06]{0,80}(?:\(\))?)\s{0,80}(,|\)(?:,\s*\()?)"
)


def _sql_values(data: bytes, at: int, roles: _Roles, meter: Meter) -> Generator[Hit, None, int]:
    column = 0
    while column < len(roles) and (value := _SQL_VALUE.match(data, at)):
        if value[1] and (role := roles[column]) and meter.allows(at):
            yield from whole_value(data, value.start(1), value.end(1), role)
        at, column = value.end(), {b",": column + 1, b")": len(roles)}.get(value[2], 0)
    return at


def _listed_columns(names: Names, data: bytes, meter: Meter) -> Iterator[Hit]:
    """In an INSERT, or a COPY, that names its columns."""
    at = 0
    while match := meter.next_match(_column_lists, data, at):
        roles, at = [names.role(column.decode()) for column in match[1].split(b",")], match.end()
        if any(roles):
            at = yield from _rows(data, at, b"\t", roles, meter) if match[2] else _sql_values(data, at, roles, meter)


def _declared_columns(names: Names, data: bytes, meter: Meter) -> Iterator[Hit]:
    """In a dump, where each INSERT goes by the CREATE TABLE before it."""
    tables: dict[bytes, _Roles] = {}
    at = 0
    while match := meter.next_match(_statements, data, at):
        at = match.end()
        if match[1]:
            tables[match[1]] = [names.role(name.decode()) for name in _COLUMN.findall(_IN_BRACKETS.sub(b"", match[2]))]
        elif any(roles := tables.get(match[3], [])):
            at = yield from _sql_values(data, at, roles, meter)


def table_rules(names: Names) -> list[Rule]:
    # Triggers start at the name. One that had to remember what came before it would double the states of the gate.
    name, line_end = AFTER_A_NAME, r" *\r?\n"
    delimited = rf"{name}(?:{_PADDING}[;|&\t\\]|{QUOTE}?(?:,{QUOTE}?\w|{line_end}))"
    listed = r"(?i)\)\s*(?:values\s*\(|from stdin)"
    return [
        Rule("kubernetes_data", (_SECRET_KIND,), _kubernetes_secrets, spans_lines=True),
        Rule("delimited_table", (delimited, _HAS_CELLS), partial(_delimited_columns, names), spans_lines=True),
        Rule(
            "aligned_table",
            (f"{name}(?:  |{line_end})", r"\w  +\w"),
            partial(_aligned_columns, names),
            spans_lines=True,
        ),
        Rule("sql_column_list", (listed, CUE_TRIGGER), partial(_listed_columns, names), spans_lines=True),
        Rule("sql_dump", ("(?i)create table ", "(?i)insert into ", CUE_TRIGGER), partial(_declared_columns, names)),
    ]
