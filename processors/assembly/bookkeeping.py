"""Tells the words in a framework's state from the ids, counts and settings with which it keeps its books."""

import re
from collections.abc import Iterator

from otel_bridge.processors.model.content_signs import has_words, last_words_of
from otel_bridge.processors.model.jsontext import Json, leaves_of

# Under such a name, one word or a number is nothing that was said or done.
_NAME = re.compile(
    r"(?:^|[._:/-])(?:ids?|uuid|type|kind|role|lc|index|status|object|created|at|timestamp|time|duration|ms|version"
    r"|model|model_name|provider|reasons?|fingerprint|tokens?|cost|counts?|graph|ns|hash|format|mode|choice|step|node"
    r"|number|color|tier|title|lg_name|lc_source|temperature|top_p|iteration|max_iter|context_window|num_output)$"
)
# Nor is anything below such a name, unless it holds a phrase.
_SECTION = re.compile(r"(?:^|[._])(?:metadata|usage|tags|options|counts|schema|headers|tokens?_details|ms)$")
_PHRASE_WORDS = 3
_BARE_OBJECT = re.compile(
    r"<[\w. <>]{1,200} (?:at 0x[0-9a-f]+|object)>|<\w+\(.{0,2000}\) -> \w+>|\w+Event\(\)|__(?:start|end)__"
)
_TYPE_IN_A_REPR = re.compile(r"<(?:class|\w{1,60}\.\w{1,60}:) '[\w.]{1,200}'>")
_REPR_START = re.compile(r"\[?(?:[\w.]+\(\w+=|\w+=['\"\[]|\{')")
# A quoted text, which may have been cut short, with the name that it is given under.
_LITERAL = re.compile(r"""(?:\b(\w{1,60})=)?(['"])((?:(?!\2)[^\\]|\\.)*)\2?(: )?""", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)")


def is_entry(name: str, leaf: Json) -> bool:
    if isinstance(leaf, bool) or leaf in ("null", "None") or (isinstance(leaf, str) and _BARE_OBJECT.fullmatch(leaf)):
        return True
    return not has_words(str(leaf), 2) and bool(_NAME.search(last_words_of(name)))


def is_section(name: str, value: Json) -> bool:
    if not isinstance(value, dict | list) or not _SECTION.search(last_words_of(name)):
        return False
    return not any(has_words(leaf, _PHRASE_WORDS) for leaf in leaves_of(value) if isinstance(leaf, str))


def is_data(key: str) -> bool:
    """An object may be keyed by addresses, paths or phrases, which no program would name a field."""
    return "@" in key or "/" in key or has_words(key, _PHRASE_WORDS)


def is_repr(text: str) -> bool:
    return bool(_REPR_START.match(text))


def texts_in_repr(text: str) -> Iterator[tuple[str, str]]:
    """The quoted values in the repr of a Python object, each with its name, which may be empty."""
    key = ""
    for name, _, literal, is_key in _LITERAL.findall(_TYPE_IN_A_REPR.sub("", text)):
        if not is_key:
            words = _ESCAPE.sub(lambda escape: " " if escape[1] in "nrt" else escape[1], literal)
            # The last word of a cut text is a stump. That of a secret isn't masked, and would pass for news.
            yield name or key, (words.rpartition(" ")[0] or words[:-3]) if words.endswith("...") else words
        key = literal if is_key else ""
