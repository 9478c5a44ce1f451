"""Whether unread content is a gap: it may be an action or a turn that the other events lack.

A wrong answer changes the report's status alone. The content is in the events either way.
"""

import re
from collections import Counter
from collections.abc import Iterator

from otel_bridge.processors.assembly.holdings import Holdings
from otel_bridge.processors.assembly.remainder_pieces import Entry
from otel_bridge.processors.model.content_signs import (
    RESOURCE,
    has_words,
    names_a_call,
    names_a_tool,
    names_content,
    names_input,
)
from otel_bridge.processors.model.jsontext import Json, leaves_of
from otel_bridge.processors.model.steps import Kind, Loss, Step

_SENTENCE_WORDS = 8
_FLATTENED = re.compile(r"\.\d+\.")
# One word under such a name is as likely a state, as in `cache.result=hit`.
_MAY_NAME_A_STATE = ("request", "response", "result", "result.value")
# The members of a structured log that hold its line for people.
_LOG_LINE = ("message", "msg", "event", "color_message")
# A verdict on the run, and no part of it.
_EVALUATION = "gen_ai.evaluation."


def may_be_an_action(step: Step, news: list[Entry]) -> bool:
    """An application's own attributes are a few names and numbers, under keys that don't speak of content."""
    if any(note.loss is Loss.UNKNOWN_DIALECT for note in step.notes):
        return any(not key.startswith(_EVALUATION) for key, _ in news)
    if step.kind is Kind.NOTICE and not step.name:
        return any(_is_said(key, value) or _is_done(key, value) for key, value in _beside_the_line(news))
    return any(
        _is_said(key, value) or _is_done(key, value) or (isinstance(value, dict) and any(_texts(value)))
        for key, value in news
        if not describes(key) and not (isinstance(value, dict) and all(map(describes, value)))
    )


def may_be_more_than_a_wrapper(news: list[Entry], holdings: Holdings) -> bool:
    """For an unknown span around known calls, which mostly tells them again in its own way."""
    return any(
        not holdings.has_most_of(text) and (_is_said(key, text) or _is_done(key, text))
        for key, value in news
        if not describes(key)
        for text in _texts(value)
    )


def may_be_the_content(step: Step, news: list[Entry], is_near_a_lack: bool) -> bool:
    """A dialect knows the record. So what is left matters if that gave up, or it may be what is missing."""
    losses = {note.loss for note in step.notes}
    if Loss.UNKNOWN_DIALECT in losses:
        return bool(news)
    if step.kind is Kind.MODEL and any(_FLATTENED.search(key) and names_content(key) for key, _ in news):
        return True
    if Loss.LEAK in losses:
        return False
    if step.kind is not Kind.TOOL and any(names_a_call(key) and any(_texts(value)) for key, value in news):
        return True
    if not is_near_a_lack:
        return False
    # A mask puts one text in the place of every value.
    uses = Counter(value for _, value in news if isinstance(value, str))
    return any(
        names_content(key) or (step.kind and isinstance(value, str) and has_words(value, _SENTENCE_WORDS))
        for key, value in news
        if any(_texts(value)) and not describes(key) and not (isinstance(value, str) and uses[value] > 1)
    )


def describes(key: str) -> bool:
    """These say what something is, and are sent whether or not content is on."""
    endings = ("description", "tools", "parameters", "schema", "instructions", "exception.message")
    return key.endswith((*endings, "title", ".msg", ".msg_template")) or key.startswith(RESOURCE)


def _is_said(key: str, value: Json) -> bool:
    words = 2 if key.endswith(_MAY_NAME_A_STATE) else 1
    return any(has_words(text, words if names_content(key) else _SENTENCE_WORDS) for text in _texts(value))


def _is_done(key: str, value: Json) -> bool:
    return names_a_tool(key) or names_a_call(key) or (names_input(key) and any(_texts(value)))


def _beside_the_line(news: list[Entry]) -> Iterator[Entry]:
    """A log with no event name is a line for people, with fields in its body or its attributes."""
    for key, value in news:
        members = value.items() if isinstance(value, dict) and not names_a_call(key) else [(key, value)]
        for name, inner in members:
            if not describes(name) and not (name in _LOG_LINE and isinstance(inner, str)):
                yield name, inner


def _texts(value: Json) -> Iterator[str]:
    return (leaf for leaf in leaves_of(value) if isinstance(leaf, str))
