"""Agent text and JSON values as HTML. Whatever they hold, it comes out as text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from itertools import islice

import msgspec
from markupsafe import Markup

from otel_bridge.display.figures import counted
from otel_bridge.display.visible_text import (
    JSON_STRING,
    as_text,
    direction_of,
    has_hidden,
    has_right_to_left,
    is_json_like,
    is_plain,
    one_line,
    pieces,
    unescaped,
)
from otel_bridge.processors.model.jsontext import Json, shallow
from otel_bridge.redaction import placeholders

PREVIEW_CHARS, _PREVIEW_LINES = 700, 10
_INLINE_JSON_CHARS, _MAX_FIELDS, _MAX_KEY_CHARS = 120, 64, 64
# Past these, a text is still whole and spelled out, but an element for each part would stall the browser.
_MAX_INDENTED_CHARS, _MAX_ELEMENTS = 200_000, 4000
_LINE = re.compile(r"[^\r\n]+")
_UNESCAPED_NOTE = '<p class="muted">JSON escapes are shown as their characters.</p>'


def spelled(value: object) -> object:
    """What templates do to every plain string, so that none can hide a character."""
    if type(value) is str and not is_plain(value):
        return "".join(piece.text for piece in pieces(value))
    return value


def text(value: str) -> Markup:
    """Escaped, with its placeholders and invisible characters marked."""
    return Markup(_html(value))


def _html(value: str) -> str:
    if is_plain(value):
        return escape(value, quote=False)
    found = pieces(value)
    marked = [
        escape(words) if kind == "plain" else f'<span class="{kind}">{escape(words)}</span>'
        for kind, words in islice(found, _MAX_ELEMENTS)
    ]
    return "".join([*marked, escape("".join(piece.text for piece in found))])


def name(value: str) -> Markup:
    """Isolated, so that a name written right to left does not reorder its neighbours."""
    return Markup(f"<bdi>{_html(one_line(value))}</bdi>")


def prose(value: str) -> Markup:
    """A sentence of the report, in which names and commands stand between backticks."""
    parts = map(name, value.split("`"))
    return Markup("".join(f"<code>{part}</code>" if place % 2 else part for place, part in enumerate(parts)))


def block(words: str, kind: str, html: str | None = None) -> str:
    """The one element that holds a text, in the text's own direction. `html` is its content, if it is made already."""
    if not has_right_to_left(words):
        return f'<div class="{kind}">{_html(words) if html is None else html}</div>'
    is_json = "json" in kind or is_json_like(words)
    direction = "ltr" if is_json else direction_of(words)
    if html is None:
        html = "".join(_passages(words, JSON_STRING if is_json else _LINE, direction))
    return f'<div class="{kind}" dir="{direction}">{html}</div>'


def _passages(words: str, passage: re.Pattern[str], direction: str) -> Iterator[str]:
    """Each line of prose, and each string of JSON, may run another way than the whole."""
    end = 0
    for found in islice(passage.finditer(words), _MAX_ELEMENTS):
        if has_right_to_left(found[0]) or direction == "rtl":
            yield text(words[end : found.start()])
            yield f'<bdi dir="{direction_of(found[0])}">{text(found[0])}</bdi>'
            end = found.end()
    yield text(words[end:])


def body(value: Json, max_chars: int | None = None) -> Markup:
    """Folded where it is long. Of a text past `max_chars`, only the start is shown."""
    if has_fields(value):
        return fields({key: _folded(item, max_chars) for key, item in value.items()})
    return Markup(_folded(value, max_chars))


def has_fields(value: Json) -> bool:
    return isinstance(value, dict) and 0 < len(value) <= _MAX_FIELDS and max(map(len, value)) <= _MAX_KEY_CHARS


def fields(shown: dict[str, str]) -> Markup:
    """Each value is HTML."""
    rows = "".join(f"<dt>{name(key)}</dt><dd>{item}</dd>" for key, item in shown.items())
    return Markup(f'<dl class="fields">{rows}</dl>')


def kind_of(value: Json) -> str:
    return "text" if isinstance(value, str) and value else "text json"


def _folded(value: Json, max_chars: int | None) -> str:
    written, kind = as_text(value) or '""', kind_of(value)
    if "\\" not in written and "\n" not in written and len(written) <= _INLINE_JSON_CHARS:
        return block(written, kind)
    whole = unescaped(written)
    note = "" if whole == written else _UNESCAPED_NOTE
    if isinstance(value, str):
        preview = "\n".join(whole[:PREVIEW_CHARS].split("\n")[:_PREVIEW_LINES])
    else:
        preview = whole[:_INLINE_JSON_CHARS]
    if len(whole) - len(preview) <= len(preview) // 4:
        return block(whole, kind) + note
    size = counted(len(whole), "character")
    if isinstance(value, dict | list):
        size = counted(len(value), "key" if isinstance(value, dict) else "item")
    if max_chars is not None and len(whole) > max_chars:
        rest = f'<p class="muted">The run’s page has all of it ({size}).{warnings(whole)}</p>'
    else:
        summary = f'<summary class="more">Show all ({size}){warnings(whole)}</summary>'
        rest = f"<details>{summary}{block(_indented(whole), kind)}</details>"
    return f'<div class="fold">{block(f"{preview}…", f"{kind} preview")}{rest}</div>{note}'


def _indented(whole: str) -> str:
    """JSON laid out, also where a tool gave it as a string. It is not decoded, which would hide a repeated key."""
    if whole.startswith(("{", "[")) and len(whole) <= _MAX_INDENTED_CHARS and shallow(whole) == whole:
        with suppress(msgspec.DecodeError, UnicodeEncodeError):
            if len(indented := msgspec.json.format(whole, indent=2)) <= 8 * len(whole):
                return indented
    return whole


def warnings(folded: str) -> Markup:
    """What a reader would not want to miss for not unfolding a text."""
    count = len(set(placeholders(folded)))
    notes = [f' <span class="secret">{counted(count, "secret")}</span>'] if count else []
    if has_hidden(folded):
        notes.append(' <span class="hidden">invisible characters</span>')
    return Markup("".join(notes))
