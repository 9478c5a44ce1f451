"""LiteLLM's `otel` callback: the current conventions without the reply's calls, and a raw span of Python reprs."""

from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Call, Kind, Step
from otel_bridge.processors.reading.dialects.filling import claim, fill_response
from otel_bridge.processors.reading.dialects.genai import MODEL, OUTPUT
from otel_bridge.processors.reading.payloads import (
    Histories,
    Object,
    first_of,
    load_repr,
    make_call,
    numbered,
    read_response,
    read_system,
)

NAME = "litellm"
_CALL_ID = "litellm.call_id"
MARKERS = frozenset({NAME, _CALL_ID, "gen_ai.completion.0.function_call.name"})
READS = {Kind.MODEL: ("llm.*.messages", "llm.*.choices")}
NO_CONTENT = (
    *("litellm.*", "gen_ai.cost.*", "hidden_params", "metadata.user_api_key_*", "metadata.usage_object"),
    *("metadata.team_*", "metadata.requester_ip_address", "metadata.user_agent", "llm.is_streaming"),
    *(f"llm.*.{key}" for key in ("id", "created", "model", "object", "usage")),
)
_COMPLETION = "gen_ai.completion."
_RESPONSE_KEYS = ("choices", "candidates", "output", "content", "usage")


def read(record: Record, step: Step, histories: Histories) -> None:
    if record.is_log:
        return
    if step.kind is Kind.MODEL:
        if OUTPUT in record.attributes and not any(isinstance(item, Call) for item in step.output):
            step.output += _calls(record)
        if record.origin.scope == NAME or _CALL_ID in record.attributes:
            step.dialect = NAME
    elif MODEL not in record.attributes:
        raw = {key.split(".", 2)[-1]: value for key, value in record.attributes.items() if key.startswith("llm.")}
        try:
            _read_raw(raw, step, histories)
        except ValueError:
            # The request's own span says the same.
            step.input = step.system = ()


def _calls(record: Record) -> tuple[Call, ...]:
    """The number counts the calls, which have no id."""
    attributes = record.attributes
    keys = list(attributes)
    if record.origin.scope != NAME:
        # On the caller's span each request overwrites the last, and what it sets moves to the end.
        keys = keys[keys.index(OUTPUT) :]
    calls = numbered({key: attributes[key] for key in keys}, _COMPLETION)
    return tuple(
        make_call(None, call["function_call.name"], call.get("function_call.arguments"))
        for call in calls
        if "function_call.name" in call
    )


def _read_raw(raw: Object, step: Step, histories: Histories) -> None:
    """Where LiteLLM writes on its caller's span, a request may be whole only here."""
    history = first_of(raw, "messages", "contents")
    response: dict[str, Json] = {key: load_repr(raw[key]) for key in _RESPONSE_KEYS if isinstance(raw.get(key), str)}
    response |= {key: raw[key] for key in ("id", "responseId", "model", "role") if key in raw}
    # Without a reply and its id, it could not be told from the request's own span.
    if isinstance(history, str) and (reply := read_response(response)) and reply.id:
        step.input = histories.parse(history, load_repr)
        system = raw.get("system")
        step.system = read_system(load_repr(system) if isinstance(system, str) and system[:2] == "[{" else system)
        claim(step, Kind.MODEL)
        fill_response(step, response, "llm.*")
