"""Fills in a step, so that dialects which share a span add to each other."""

from msgspec.structs import replace

from otel_bridge.processors.model.folding import fold_in
from otel_bridge.processors.model.jsontext import Json, dump, structure_in
from otel_bridge.processors.model.steps import (
    OPERATIONS,
    Call,
    Detail,
    Item,
    Kind,
    Loss,
    Outcome,
    Result,
    Step,
    Topic,
    is_captured,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    closing_text,
    is_placeholder,
    make_call,
    make_result,
    make_text,
    object_of,
    read_request,
    read_response,
    text_of,
    token_counts,
)


def claim(step: Step, kind: Kind, operation: str = "") -> Kind:
    """Says what the span is, unless an earlier dialect has. An operation on a step of no kind says it is no call."""
    if not step.kind and not step.operation:
        step.kind, step.operation = kind, OPERATIONS.get(kind, operation)
    return step.kind


def has_content(step: Step) -> bool:
    return any(map(is_captured, step.output)) or any(map(is_captured, step.input))


def is_whole(step: Step) -> bool:
    """A quick look: it has a reply, and the latest message of its input has content."""
    return bool(step.input and step.output) and is_captured(step.input[-1]) and is_captured(step.output[-1])


def is_withheld(value: Json) -> bool:
    """For emitters that leave an empty object in place of content."""
    return is_placeholder(value) or value in ("", "{}", "[]", {}, [])


def fill_tool(step: Step, call_id: Json, name: Json, arguments: Json, outcome: Json) -> None:
    """`outcome` is the tool's value, or a Result that came with its own id and failure mark."""
    result = outcome if isinstance(outcome, Result) else make_result(call_id, name, outcome)
    call = make_call(call_id or result.id, name, arguments)
    if step.output and isinstance(known := step.output[0], Call) and isinstance(answer := step.output[-1], Result):
        _keep_what_differs(step, known, call, answer, result)
        call = replace(
            known, id=known.id or call.id, name=known.name or call.name, arguments=known.arguments or call.arguments
        )
        result = answer if answer.value is not None or answer.is_error else result
    if result.id != call.id or not (result.id or result.name):
        result = replace(result, id=call.id, name="" if call.id else call.name)
    step.output = (call, result)


def mark_outcome(step: Step, status: Outcome, words: Json = None) -> None:
    """Says that a tool did not run to its end. `words` stand for its result, where it has none."""
    if step.output and isinstance(result := step.output[-1], Result):
        if result.value is None:
            result = make_result(result.id, result.name, words)
        step.output = (*step.output[:-1], replace(result, status=status))


def fill_retrieval(step: Step, name: Json, query: Json, documents: Json) -> None:
    """A search for documents is told as a call and its result."""
    arguments = query if isinstance(query, dict) or is_placeholder(query) else {"query": query}
    call = replace(make_call(None, name, arguments), operation="retrieval")
    step.operation, step.output = call.operation, (call, make_result(None, name, documents))


def add_guardrail(step: Step, name: Json, given: Json, outcome: Json, status: str = "") -> None:
    seen = {key: value for key, value in (("input", given), ("output", outcome)) if not is_withheld(value)}
    step.details += (Detail(Topic.GUARDRAIL, text_of(name), dump(seen or None), status),)


def fill_answer(step: Step, returned: Json) -> None:
    """From what an agent returned: its text, or a state whose messages end with that."""
    is_text = isinstance(returned, str)
    step.output = make_text("assistant", returned) if is_text else closing_text(object_of(returned).get("messages"))


def _keep_what_differs(step: Step, known: Call, call: Call, answer: Result, result: Result) -> None:
    """A later dialect mostly sees the same values in their wrapping. Of what it sees, assembly shows only the news."""
    if known.arguments and call.arguments and known.arguments != call.arguments:
        step.details += (Detail(Topic.UNREAD, "tool.arguments", call.arguments),)
    if (answer.value is not None or answer.is_error) and result.value and answer.value != result.value:
        value = result.value if result.structured else dump(structure_in(result.value))
        step.details += (Detail(Topic.UNREAD, "tool.result", value),)


def call_arguments(wrapper: Json) -> Json:
    """The arguments in `{"args": [...], "kwargs": {...}}`, as decorators record a Python call."""
    if not isinstance(wrapper, dict) or not isinstance(keywords := wrapper.get("kwargs"), dict):
        return wrapper
    if not (positional := wrapper.get("args")):
        return keywords
    if not keywords and isinstance(positional, list) and len(positional) == 1:
        return positional[0]
    return {"_unparsed": positional, **keywords}


def fill_request(step: Step, request: Json, key: str, histories: Histories | None = None) -> None:
    """From a provider's request in the attribute `key`."""
    if is_placeholder(request) or request == {}:
        return
    if (read := read_request(request, histories)) is None:
        step.note(Loss.UNKNOWN_DIALECT, key)
        return
    fold_in(step, system=read.system, input=read.input)
    add_details(step, read.tools)
    keep_unread(step, key, read.rest)
    step.model = step.model or text_of(object_of(request).get("model"))


def fill_response(step: Step, response: Json, key: str) -> None:
    """From a provider's response in the attribute `key`."""
    if is_placeholder(response) or response == {}:
        return
    if (read := read_response(response)) is None:
        step.note(Loss.UNKNOWN_DIALECT, key)
        return
    fold_in(step, output=read.output)
    keep_unread(step, key, read.rest)
    step.response_id, step.model = step.response_id or read.id, step.model or read.model
    fill_usage(step, object_of(read.usage))


def keep_unread(step: Step, key: str, rest: Json) -> None:
    """For a key that is declared as read: the part of its value that was not."""
    if rest:
        step.details += (Detail(Topic.UNREAD, key, dump(rest)),)


def add_details(step: Step, details: tuple[Item, ...]) -> None:
    """Dialects that share a span may each give the same ones."""
    step.details = tuple(dict.fromkeys(step.details + details)) if step.details else details


def fill_usage(step: Step, usage: Object) -> None:
    if not (step.input_tokens or step.output_tokens):
        step.input_tokens, step.output_tokens = token_counts(usage)
