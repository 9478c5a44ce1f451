"""Signs that a key or a value, of which nothing else is known, holds what somebody said or did."""

import re
from collections.abc import Callable, Iterable

from otel_bridge.processors.model.jsontext import Json

# What stands before the keys of a resource's attributes, in the remainder.
RESOURCE = "(resource)"

_CONTENT_KEY = re.compile(
    r"(?:^|[._:/-])(?:prompts?|completions?|messages?|inputs?|outputs?|contents?|request|response|results?|arguments"
    r"|args|text|body|payload|query|question|answer|reply|command|history|conversation|transcript|tools|instructions"
    r"|stdout|stderr|tool_calls?)"
    r"(?:[._](?:\d+|json|value|data))*$"
)
_INPUT_KEY = re.compile(r"(?:^|[._:/])(?:input|args|arguments|command)(?:[._](?:json|value))?$")
_OUTCOME_KEY = re.compile(r"(?:^|[._:/])(?:output|response|result)(?:[._](?:json|value))?$")
_TOOL_KEY = re.compile(r"(?:^|[._:/])(?:tool|(?:tool|tool_call|function_call)[._/]name)$")
_CALL_KEY = re.compile(r"(?:^|[._:/])(?:args|arguments|tool_calls?|function_call|tool[._]input)$")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_KEY_TAIL_CHARS = 100


def names_content(key: str) -> bool:
    return bool(_CONTENT_KEY.search(last_words_of(key)))


def names_input(key: str) -> bool:
    return bool(_INPUT_KEY.search(last_words_of(key)))


def names_outcome(key: str) -> bool:
    return bool(_OUTCOME_KEY.search(last_words_of(key)))


def names_a_tool(key: str) -> bool:
    return bool(_TOOL_KEY.search(last_words_of(key)))


def names_a_call(key: str) -> bool:
    """A whole call, or its arguments."""
    return bool(_CALL_KEY.search(last_words_of(key)))


def only_entry(entries: Iterable[tuple[str, Json]], is_named_so: Callable[[str], bool]) -> tuple[str, Json] | None:
    """Of two such keys, nothing says which one is meant."""
    found = [(key, value) for key, value in entries if is_named_so(key)]
    return found[0] if len(found) == 1 else None


def last_words_of(key: str) -> str:
    """The end of a key, in lower case and with `_` at its humps."""
    return _HUMP.sub("_", key[-_KEY_TAIL_CHARS:]).lower()


def has_words(text: str, count: int) -> bool:
    """Whether it has at least that many. Scripts that set no spaces have about a word in every two characters."""
    if len(text.split(maxsplit=count)) >= count:
        return True
    return not text.isascii() and sum(character >= "\u0e00" for character in text[: count * 20]) >= count * 2
