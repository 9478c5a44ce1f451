"""Reads the dumps of `xxd`, `hexdump -C`, `od` and their like, where a secret is cut into rows and may stand twice."""

from collections.abc import Iterator
from typing import NamedTuple

from otel_bridge.redaction.matching.rule import local

# The offset of a dump's first or second row, and what follows it.
DUMP_TRIGGER = r"00[012]0:? +(?:[0-9a-f]{2} ?[0-9a-f]{2} |\S   \S )"
_OFFSET = r"(?:0x)?[0-9a-f]{3,15}0:?"
_HEX_ROW = r"[ \t]{1,2}(?P<hex>[0-9a-f]{2}(?:(?:  ?|-)?[0-9a-f]{2}(?=[0-9a-f]{2}\b|\b)){0,15})(?= |$|\\n|\r?\n)"
# A letter, or what `od -c` writes for another byte. An escape may have been decoded by now.
_LETTER = local(r"   ([ -~])|  (\\{1,2}[0a-z]|[\n\r\t])| ([0-7]{3})")
_LETTER_ROW = rf"(?P<letters>(?:{_LETTER.pattern.decode()}){{1,16}})"
_ROW = local(rf"(?:(?<![\w.])|(?<=\\n)){_OFFSET}(?:{_LETTER_ROW}(?=$|\\n|\r?\n)|{_HEX_ROW})")
_HEX_BYTE = local("[0-9a-f]{2}")
_PRINTED = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))
# From the end of a row's digits to its end, with room for the padding of a short row.
_REST_OF_ROW = 80
_ROW_BYTES = 16


class _Row(NamedTuple):
    content: bytes
    # Where each byte is written, and where the column that shows them as text starts, or -1.
    cells: list[tuple[int, int]]
    text_start: int


class Dump:
    """Rows that follow one another, all full but the last."""

    def __init__(self, rows: list[_Row]) -> None:
        self._rows, self.data = rows, b"".join(row.content for row in rows)

    def spans(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Every place where a stretch of the dumped bytes is shown."""
        for index in range(start // _ROW_BYTES, (end - 1) // _ROW_BYTES + 1):
            row, offset = self._rows[index], index * _ROW_BYTES
            first, last = max(0, start - offset), min(len(row.content), end - offset)
            yield row.cells[first][0], row.cells[last - 1][1]
            if row.text_start >= 0:
                yield row.text_start + first, row.text_start + last


def dumps(data: bytes) -> Iterator[Dump]:
    rows: list[_Row] = []
    for match in _ROW.finditer(data):
        if match["hex"]:
            cells = [cell.span() for cell in _HEX_BYTE.finditer(data, *match.span("hex"))]
            content = bytes.fromhex(match["hex"].replace(b"-", b" ").decode())
            shown = data.find(content.translate(_PRINTED), match.end(), match.end() + _REST_OF_ROW)
            rows.append(_Row(content, cells, shown))
        else:
            cells = [cell.span(cell.lastindex or 0) for cell in _LETTER.finditer(data, *match.span("letters"))]
            # Whatever `od -c` can't print ends a word, as a line break does.
            rows.append(
                _Row(b"".join(data[start:end] if end - start == 1 else b"\n" for start, end in cells), cells, -1)
            )
        if len(cells) < _ROW_BYTES:
            yield Dump(rows)
            rows = []
    if rows:
        yield Dump(rows)
