"""Reads JSON text as the value that it holds, so that the two lose the same secrets. The text keeps its layout."""

import json
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from otel_bridge.redaction.judging.members import Cue, item_cues, member_cue
from otel_bridge.redaction.judging.names import Names
from otel_bridge.redaction.matching import escapes
from otel_bridge.redaction.matching.rule import Hit, local

STARTS_DOCUMENT = local(r'\s*(?:\{\s*"|\[\s*[\[{"\dtfn-]|")')
_LEAF = local(r'"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*')
_LEAVES_AT_ONCE = 12


class _Number(str):
    """As it was written."""


class _Members(dict[str, Any]):
    """An object, with every member even where two have one name."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


_decode = json.JSONDecoder(object_pairs_hook=_Members, parse_int=_Number, parse_float=_Number).decode
_Leaves = list[tuple[str, Cue | None]]


def document_leaves(data: bytes, names: Names) -> _Leaves | None:
    """Every name, string and number in order, each with its cue. None if the text is not one JSON value."""
    leaves: _Leaves = []
    try:
        _gather(_decode(data.decode("utf-8", "surrogatepass")), None, names, leaves)
    except (ValueError, RecursionError):
        return None
    return leaves


def _gather(value: Any, cue: Cue | None, names: Names, leaves: _Leaves) -> None:
    if isinstance(value, str):
        leaves.append((value, cue))
    elif isinstance(value, _Members):
        for name, item in value.pairs:
            leaves.append((name, None))
            _gather(item, member_cue(value, name, cue, names), names, leaves)
    elif isinstance(value, list):
        for item, item_cue in zip(value, item_cues(value, cue, names), strict=True):
            _gather(item, item_cue, names, leaves)


def _suspects(leaves: _Leaves, is_clean: Callable[[str], bool]) -> Iterator[int]:
    """The indexes of the leaves that need a look. Most are cleared in groups, which is several times quicker."""
    for first in range(0, len(leaves), _LEAVES_AT_ONCE):
        group = leaves[first : first + _LEAVES_AT_ONCE]
        are_clean = is_clean('"{}"'.format('"\n"'.join([leaf for leaf, _ in group])))
        yield from (index for index, (_, cue) in enumerate(group, first) if cue or not are_clean)


def document_hits(
    data: bytes, leaves: _Leaves, is_clean: Callable[[str], bool], scan: Callable[[str, Cue | None], list[Hit]]
) -> list[Hit]:
    """What `scan` finds in each leaf, at its place in the text."""
    found: list[Hit] = []
    tokens, passed = _LEAF.finditer(data), 0
    for index in _suspects(leaves, is_clean):
        leaf, cue = leaves[index]
        is_number = isinstance(leaf, _Number)
        if (is_number and not cue) or not (hits := scan(leaf, cue)):
            continue
        token, passed = next(islice(tokens, index - passed, None)), index + 1
        if is_number:
            found.append(hits[0]._replace(start=token.start(), end=token.end(), quote=b'"'))
            continue
        offset, written = token.start() + 1, token[0][1:-1]
        view = escapes.json_string(written, escapes.encode(leaf)) if b"\\" in written else None
        for hit in hits:
            start, end = view.span(hit.start, hit.end) if view else (hit.start, hit.end)
            quote = hit.quote.replace(b"\\", b"\\\\").replace(b'"', b'\\"')
            found.append(hit._replace(start=offset + start, end=offset + end, quote=quote))
    return found
