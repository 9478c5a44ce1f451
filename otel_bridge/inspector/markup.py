"""Agent text and JSON values as HTML. Whatever they hold, it comes out as text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice

import msgspec
from markupsafe import Markup, escape

from otel_bridge.display import as_text, counted, is_plain, one_line, pieces
from otel_bridge.inspector.alignment import stretches
from otel_bridge.processors.model.jsontext import Json, shallow
from otel_bridge.redaction import placeholders
from otel_bridge.redaction.placeholder import PLACEHOLDER

_PREVIEW_CHARS, _PREVIEW_LINES = 700, 10
_INLINE_JSON_CHARS, _MAX_FIELDS, _MAX_KEY_CHARS = 120, 24, 64
_MAX_INDENTED_CHARS, _MAX_MARKED_PIECES = 200_000, 4000
_MAX_WORDS, _CONTEXT_CHARS = 3000, 160
_WORD = re.compile(rf" ?(?:{PLACEHOLDER.pattern}|\w+|\r\n|.\ufe0f?)", re.DOTALL)


def spelled(value: object) -> object:
    """What templates do to every plain string, so that none can hide a character."""
    if type(value) is str and not is_plain(value):
        return "".join(piece.text for piece in pieces(value))
    return value


def text(value: str) -> Markup:
    """Escaped, with its placeholders and invisible characters marked."""
    if is_plain(value):
        return escape(value)
    found = pieces(value)
    marked = [
        escape(words) if kind == "plain" else f'<span class="{kind}">{escape(words)}</span>'
        for kind, words in islice(found, _MAX_MARKED_PIECES)
    ]
    # A flood of them is still spelled out, but an element for each would stall the browser.
    return Markup("".join([*marked, escape("".join(piece.text for piece in found))]))


def name(value: str) -> Markup:
    """Isolated, so that a name written right to left does not reorder its neighbours."""
    return Markup(f"<bdi>{text(one_line(value))}</bdi>")


def prose(value: str) -> Markup:
    """A sentence of the report, in which names stand between backticks."""
    parts = map(name, value.split("`"))
    return Markup("".join(f"<code>{part}</code>" if place % 2 else part for place, part in enumerate(parts)))


def body(value: Json, max_chars: int | None = None, elsewhere: str = "") -> Markup:
    """Folded where it is long. A text past `max_chars` is left to the page at `elsewhere`."""
    if _has_fields(value):
        return _fields(
            {key: _folded(item, max_chars and max_chars // len(value), elsewhere) for key, item in value.items()}
        )
    return _folded(value, max_chars, elsewhere)


def _has_fields(value: Json) -> bool:
    return isinstance(value, dict) and 0 < len(value) <= _MAX_FIELDS and max(map(len, value)) <= _MAX_KEY_CHARS


def _fields(shown: dict[str, Markup]) -> Markup:
    rows = "".join(f"<dt>{name(key)}</dt><dd>{item}</dd>" for key, item in shown.items())
    return Markup(f'<dl class="fields">{rows}</dl>')


def _folded(value: Json, max_chars: int | None, elsewhere: str) -> Markup:
    whole, kind = as_text(value) or '""', "text" if isinstance(value, str) and value else "text json"
    if isinstance(value, str):
        preview = "\n".join(whole[:_PREVIEW_CHARS].split("\n")[:_PREVIEW_LINES])
    else:
        preview = whole[:_INLINE_JSON_CHARS]
    if len(whole) - len(preview) <= len(preview) // 4:
        return Markup(f'<div class="{kind}">{text(whole)}</div>')
    size = counted(len(whole), "character")
    if isinstance(value, dict | list):
        size = counted(len(value), "key" if isinstance(value, dict) else "item")
    label = f"Show all ({size}){_hides(whole)}"
    if max_chars is not None and len(whole) > max_chars:
        rest = f'<a class="more" href="{escape(elsewhere)}">{label}</a>'
    else:
        shown = text(_indented(whole))
        rest = f'<details><summary class="more">{label}</summary><div class="{kind}">{shown}</div></details>'
    return Markup(f'<div class="fold"><div class="{kind} preview">{text(preview)}…</div>{rest}</div>')


def _indented(whole: str) -> str:
    """JSON laid out, also where a tool gave it as a string. It is not decoded, which would hide a repeated key."""
    if whole.startswith(("{", "[")) and len(whole) <= _MAX_INDENTED_CHARS and shallow(whole) == whole:
        with suppress(msgspec.DecodeError):
            if len(indented := msgspec.json.format(whole, indent=2)) <= 8 * len(whole):
                return indented
    return whole


def _hides(whole: str) -> str:
    """What a reader would not want to miss for not unfolding."""
    if is_plain(whole):
        return ""
    count = len(set(placeholders(whole)))
    notes = [f' <span class="secret">{counted(count, "secret")}</span>'] if count else []
    if any(piece.kind == "hidden" for piece in pieces(whole)):
        notes.append(' <span class="hidden">invisible characters</span>')
    return "".join(notes)


def difference(left: Json, right: Json, max_chars: int) -> tuple[Markup, Markup]:
    """Both values, with the words that differ marked, and long stretches that agree left out."""
    if not (_has_fields(left) and _has_fields(right)):
        return _different_words(left, right, max_chars)
    share = max_chars // max(len(left), len(right))
    both = {key: _different_words(left[key], right[key], share) for key in left if key in right}
    mine, its = (
        _fields(
            {
                key: both[key][side] if key in both else _block([(False, as_text(item))], item, share)
                for key, item in value.items()
            }
        )
        for side, value in enumerate((left, right))
    )
    return mine, its


def _different_words(left: Json, right: Json, max_chars: int) -> tuple[Markup, Markup]:
    mine, its = ([word[0] for word in _WORD.finditer(as_text(value))] for value in (left, right))
    if isinstance(left, str) != isinstance(right, str):
        return _block([(False, "".join(mine))], left, max_chars), _block([(False, "".join(its))], right, max_chars)
    head = _shared_length(iter(mine), iter(its))
    tail = _shared_length(reversed(mine[head:]), reversed(its[head:]))
    middles = mine[head : len(mine) - tail], its[head : len(its) - tail]
    if max(map(len, middles)) <= _MAX_WORDS:
        found = list(stretches(*middles))
    else:
        found = [(False, range(len(middles[0])), range(len(middles[1])))]
    sides: tuple[list[tuple[bool, str]], ...] = ([], [])
    for is_same, *ranges in found:
        for side, middle, places in zip(sides, middles, ranges, strict=True):
            side.append((is_same, "".join(middle[places.start : places.stop])))
    before, after = (True, "".join(mine[:head])), (True, "".join(mine[len(mine) - tail :]))
    return _block([before, *sides[0], after], left, max_chars), _block([before, *sides[1], after], right, max_chars)


def _shared_length(left: Iterator[str], right: Iterator[str]) -> int:
    count = 0
    for mine, its in zip(left, right, strict=False):
        if mine != its:
            break
        count += 1
    return count


def _block(parts: list[tuple[bool, str]], value: Json, max_chars: int) -> Markup:
    shown, room = [], max(max_chars, _PREVIEW_CHARS)
    for is_same, group in groupby((part for part in parts if part[1]), lambda part: part[0]):
        whole = "".join(words for _, words in group)
        if is_same and len(whole) > 3 * _CONTEXT_CHARS:
            skipped = f'<span class="skipped">{counted(len(whole) - 2 * _CONTEXT_CHARS, "equal character")}</span>'
            shown.append(f"{text(whole[:_CONTEXT_CHARS])}{skipped}{text(whole[-_CONTEXT_CHARS:])}")
            room -= 2 * _CONTEXT_CHARS
            continue
        shown.append(text(whole) if is_same else f"<mark>{text(whole[: max(room, 1)])}</mark>")
        if (room := room - len(whole)) < 0 and not is_same:
            shown.append('<span class="skipped">continued on the run’s page</span>')
            break
    kind = "text" if isinstance(value, str) else "text json"
    return Markup(f'<div class="{kind}">{"".join(shown)}</div>')
