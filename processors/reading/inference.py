"""Reads a record's leftovers by their shape, where no dialect knows their keys.

It only adds: the leftovers stay in the remainder, so a wrong guess loses nothing. Text inside a value is never parsed,
since a model or a tool may have written it.
"""

import re
from collections.abc import Iterator
from itertools import islice

from otel_bridge.processors.model.content_signs import has_words, names_input, names_outcome, only_entry
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.steps import (
    INFERRED_DIALECT,
    OPERATIONS,
    Call,
    Item,
    Kind,
    Result,
    Step,
    Text,
    is_captured,
)
from otel_bridge.processors.reading.dialects.filling import fill_request, fill_response, fill_tool
from otel_bridge.processors.reading.payloads import numbered, object_of, read_request, read_response

_FLAT_MEMBERS = ("role", "content", "tool_call_id")
_MAX_FLATTENED = 4
_OUTPUT_KEY = re.compile(r"output|response|completion|result|repl(?:y|ies)", re.IGNORECASE)
_MODEL_KEY = re.compile(r"(?:^|[._])model(?:_name|_id)?$")
_FIRST_ROLE = re.compile(r"(.*\.)0\.((?:message\.)?)role")
_MESSAGE_BODIES = ("content", "parts", "tool_calls")


def read_by_shape(step: Step, left: list[tuple[str, Json]], *, is_log: bool) -> None:
    if step.kind is Kind.TOOL:
        _infer_tool_content(step, left)
    else:
        _infer_model_call(step, left, is_log=is_log)


def _infer_tool_content(step: Step, left: list[tuple[str, Json]]) -> None:
    """A tool's span takes what it lacks from the one key that is named so."""
    if len(step.output) != 2 or not isinstance(call := step.output[0], Call):
        return
    given = None if is_captured(call) else only_entry(left, names_input)
    outcome = None if is_captured(step.output[1]) else only_entry(left, names_outcome)
    if given or outcome:
        fill_tool(step, None, None, given and given[1], outcome and outcome[1])
        step.is_inferred = True


def _infer_model_call(step: Step, left: list[tuple[str, Json]], *, is_log: bool) -> None:
    """An unknown record needs both a request and a reply. A model span takes whichever it lacks."""
    is_unknown = not step.kind and not step.operation
    lacks_input, lacks_output = (not any(map(is_captured, items)) for items in (step.input, step.output))
    if not (is_unknown or (step.kind is Kind.MODEL and (lacks_input or lacks_output))):
        return
    values = [*_with_members(left), *_unflattened(left)]
    request = next(((key, value) for key, value in values if not _OUTPUT_KEY.search(key) and _is_request(value)), None)
    replies = ((key, _unwrapped(value)) for key, value in values if _is_reply(_unwrapped(value)))
    reply = max(replies, key=lambda found: bool(_OUTPUT_KEY.search(found[0])), default=None)
    is_a_models = not is_unknown or any(_MODEL_KEY.search(key) for key, _ in left)
    if not reply and is_a_models and (only := only_entry(left, names_outcome)) and isinstance(only[1], str):
        reply = only if has_words(only[1], 2) else None
    if is_unknown:
        if not (request and reply):
            return
        step.kind = Kind.FRAGMENT if is_log else Kind.MODEL
        step.operation, step.dialect = OPERATIONS[Kind.MODEL], INFERRED_DIALECT
    if request and lacks_input:
        fill_request(step, request[1], request[0])
        step.is_inferred = True
    if reply and lacks_output:
        fill_response(step, reply[1], reply[0])
        step.is_inferred = True


def _with_members(left: list[tuple[str, Json]]) -> Iterator[tuple[str, Json]]:
    """A log's body, or one attribute, may hold both sides."""
    structures = [(key, value) for key, value in left if isinstance(value, dict | list)]
    yield from structures
    for key, value in structures:
        if isinstance(value, dict) and not _is_request(value) and "role" not in value:
            yield from ((f"{key}.{name}", inner) for name, inner in value.items() if isinstance(inner, dict | list))


def _unflattened(left: list[tuple[str, Json]]) -> Iterator[tuple[str, Json]]:
    """Messages whose roles and texts have keys of their own, such as `PREFIX.0.role`."""
    attributes = dict(left)
    for found in islice(filter(None, map(_FIRST_ROLE.fullmatch, attributes)), _MAX_FLATTENED):
        prefix, inner = found.groups()
        groups = numbered(attributes, prefix)
        yield prefix, [{name: fields.get(inner + name) for name in _FLAT_MEMBERS} for fields in groups]


def _is_message(value: Json) -> bool:
    return isinstance(object_of(value).get("role"), str) and any(key in value for key in _MESSAGE_BODIES)


def _is_request(value: Json) -> bool:
    """It has messages, and somebody other than the model speaks last."""
    lists = (
        [value] if isinstance(value, list) else [object_of(value).get(key) for key in ("messages", "input", "contents")]
    )
    if not any(isinstance(messages, list) and messages and _is_message(messages[0]) for messages in lists):
        return False
    request = read_request(value)
    return request is not None and _is_understood(request.input) and not _is_the_models(request.input[-1])


def _unwrapped(value: Json) -> Json:
    if isinstance(value, list) and value and all(_is_message(object_of(choice).get("message")) for choice in value):
        return {"choices": value}
    return value["messages"] if object_of(value).keys() == {"messages"} else value


def _is_reply(value: Json) -> bool:
    if not isinstance(value, dict) and not (isinstance(value, list) and all(map(_is_message, value))):
        return False
    if isinstance(value, list) and any(message["role"] not in ("assistant", "model") for message in value):
        return False
    output = response.output if (response := read_response(value)) else ()
    return _is_understood(output) and any(map(_is_the_models, output)) and not isinstance(output[0], Result)


def _is_understood(items: tuple[Item, ...]) -> bool:
    return bool(items) and not any(isinstance(item, Text) and item.kind == "unknown_part" for item in items)


def _is_the_models(item: Item) -> bool:
    return isinstance(item, Call) or (isinstance(item, Text) and item.role == "assistant")
