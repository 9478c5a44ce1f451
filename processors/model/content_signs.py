"""Signs that a key or a value, of which nothing else is known, holds what somebody said or did."""

import re

_CONTENT_KEY = re.compile(
    r"(?:^|[._:/-])(?:prompts?|completions?|messages?|inputs?|outputs?|contents?|request|response|results?|arguments"
    r"|args|text|body|payload|query|question|answer|reply|command|history|conversation|transcript|tools|instructions)"
    r"(?:[._](?:\d+|json|value|data))*$"
)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_KEY_TAIL_CHARS = 100


def names_content(key: str) -> bool:
    return bool(_CONTENT_KEY.search(last_words_of(key)))


def last_words_of(key: str) -> str:
    """The end of a key, in lower case and with `_` at its humps."""
    return _HUMP.sub("_", key[-_KEY_TAIL_CHARS:]).lower()


def has_words(text: str, count: int) -> bool:
    """Whether it has at least that many. Scripts that set no spaces have about a word in every two characters."""
    if len(text.split(maxsplit=count)) >= count:
        return True
    return not text.isascii() and sum(character >= "\u0e00" for character in text[: count * 20]) >= count * 2
