"""Two values as HTML, with the words that differ marked."""

from markupsafe import Markup

from otel_bridge.display.figures import counted
from otel_bridge.display.visible_text import as_text, unescaped
from otel_bridge.inspector import markup
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.query.comparable import canonical, plain_value
from otel_bridge.query.word_differences import Passage, word_differences

_CONTEXT_CHARS = 160


def difference(left: Json, right: Json, max_chars: int) -> tuple[Markup, Markup]:
    """Long stretches that agree are left out, and so is what follows the first `max_chars` or so."""
    left, right = plain_value(left), plain_value(right)
    if not (markup.has_fields(left) and markup.has_fields(right)):
        return _different_words(left, right, max_chars)
    share = max_chars // max(len(left), len(right))
    both = {key: _different_words(left[key], right[key], share) for key in left if key in right}

    def side_of(value: dict[str, Json], side: int) -> Markup:
        return markup.fields({key: both[key][side] if key in both else _all_of(value[key], share) for key in value})

    return side_of(left, 0), side_of(right, 1)


def _words(value: Json) -> str:
    return unescaped(as_text(value)) or '""'


def _all_of(value: Json, max_chars: int) -> Markup:
    return _marked([Passage(_words(value), True)], value, max_chars)


def _different_words(left: Json, right: Json, max_chars: int) -> tuple[Markup, Markup]:
    if isinstance(left, str) != isinstance(right, str):
        return _all_of(left, max_chars), _all_of(right, max_chars)
    if canonical(left) == canonical(right):
        mine, its = [Passage(_words(left), False)], [Passage(_words(right), False)]
    else:
        mine, its = word_differences(_words(left), _words(right))
    return _marked(mine, left, max_chars), _marked(its, right, max_chars)


def _marked(passages: list[Passage], value: Json, max_chars: int) -> Markup:
    shown: list[str] = []
    room = max(max_chars, markup.PREVIEW_CHARS)
    for words, differs in passages:
        if not differs and len(words) > 3 * _CONTEXT_CHARS:
            skipped = counted(len(words) - 2 * _CONTEXT_CHARS, "equal character")
            head, tail = markup.text(words[:_CONTEXT_CHARS]), markup.text(words[-_CONTEXT_CHARS:])
            shown.append(f'{head}<span class="skipped">{skipped}</span>{tail}')
            room -= 2 * _CONTEXT_CHARS
            continue
        shown.append(f"<mark>{markup.text(words[: max(room, 1)])}</mark>" if differs else markup.text(words))
        room -= len(words)
        if room < 0 and differs:
            shown.append('<span class="skipped">continued on the run’s page</span>')
            break
    return Markup(markup.block(_words(value), markup.kind_of(value), "".join(shown)))
