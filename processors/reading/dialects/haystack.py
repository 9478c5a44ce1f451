"""Haystack: the spans of an Agent's steps, and of a pipeline's components."""

from otel_bridge.processors.model.folding import fold_in
from otel_bridge.processors.model.jsontext import Json, decoded, dump
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Detail, Kind, Step, Topic
from otel_bridge.processors.reading.dialects.filling import (
    add_details,
    claim,
    fill_answer,
    fill_request,
    fill_response,
    fill_retrieval,
    fill_tool,
    fill_usage,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    define_tool,
    list_of,
    make_result,
    object_of,
    read_choices,
    read_json,
    read_tools,
    text_of,
)

NAME = "haystack"
_RUN, _MODEL, _TOOL = "haystack.agent", "haystack.agent.step.llm", "haystack.agent.step.tool"
_COMPONENT, _APPROVAL = "haystack.component", "haystack.agent.hook.human_in_the_loop.strategy"
_TOOL_NAME, _CALL_ID, _DESCRIPTION = "haystack.tool.name", "haystack.tool.call.id", "haystack.tool.description"
# The application names the tracer, so the scope may be another.
MARKERS = frozenset({NAME, f"{_RUN}.max_steps", f"{_MODEL}.input", _TOOL_NAME, f"{_COMPONENT}.type"})
READS = {
    Kind.MODEL: (f"{_MODEL}.*", f"{_COMPONENT}.input", f"{_COMPONENT}.output"),
    Kind.TOOL: (f"{_TOOL}.*", "haystack.tool.*", f"{_COMPONENT}.output"),
    Kind.AGENT: (f"{_RUN}.tools",),
}
NO_CONTENT = (
    *(f"{_RUN}.{key}" for key in ("max_steps", "exit_conditions", "state_schema", "steps_taken", "step")),
    *(f"{_COMPONENT}.{key}" for key in ("name", "*type", "*types", "*_spec", "visits")),
    *(_TOOL_NAME, _CALL_ID, f"{_APPROVAL}.type", f"{_APPROVAL}.decision", "haystack.pipeline.max_runs_per_component"),
)


def read(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    component = text_of(get(f"{_COMPONENT}.type"))
    if record.is_log:
        return
    if record.name == _MODEL or component.endswith("Generator"):
        if claim(step, Kind.MODEL) is Kind.MODEL:
            _read_model(record, step, histories, _COMPONENT if component else _MODEL)
    elif record.name == _TOOL and claim(step, Kind.TOOL) is Kind.TOOL:
        result = make_result(get(_CALL_ID), get(_TOOL_NAME), get(f"{_TOOL}.output"), is_error=_has_failed(record))
        fill_tool(step, get(_CALL_ID), get(_TOOL_NAME), get(f"{_TOOL}.input"), result)
        add_details(step, define_tool(get(_TOOL_NAME), get(_DESCRIPTION)))
    elif component.endswith("Retriever") and claim(step, Kind.TOOL) is Kind.TOOL:
        given, found = (decoded(get(f"{_COMPONENT}.{side}")) for side in ("input", "output"))
        query = given and object_of(given).get("query", {})
        fill_retrieval(step, get(f"{_COMPONENT}.name"), query, object_of(found).get("documents", found))
    elif record.name == f"{_RUN}.run" and claim(step, Kind.AGENT) is Kind.AGENT:
        fill_answer(step, decoded(get(f"{_RUN}.output")))
        add_details(step, read_tools(_definitions(decoded(get(f"{_RUN}.tools")))))
    elif record.name == _APPROVAL and (decision := get(f"{_APPROVAL}.decision")):
        name, call_id = text_of(get(_TOOL_NAME)), text_of(get(_CALL_ID))
        asked, answered = (dump(decoded(get(f"{_APPROVAL}.{side}"))) for side in ("input", "output"))
        status = "denied" if decision == "reject" else "approved"
        step.details += (
            Detail(Topic.APPROVAL_REQUEST, name, asked, "", call_id),
            Detail(Topic.APPROVAL_ANSWER, name, answered, status, call_id),
        )


def _has_failed(record: Record) -> bool:
    return record.attributes.get("haystack.tool.error") is True


def _read_model(record: Record, step: Step, histories: Histories, prefix: str) -> None:
    asked, answered = f"{prefix}.input", f"{prefix}.output"
    request, response = (read_json(record.attributes.get(key), step, key) for key in (asked, answered))
    if isinstance(request, dict):
        request = {**request, "tools": _definitions(request.get("tools"))}
    fill_request(step, request, asked, histories)
    if (replies := object_of(response).get("replies")) is None:
        fill_response(step, response, answered)
        return
    fold_in(step, output=read_choices(replies))
    for reply in list_of(replies)[:1]:
        facts = object_of(object_of(reply).get("meta"))
        step.model = text_of(facts.get("model"))
        fill_usage(step, object_of(facts.get("usage")))


def _definitions(tools: Json) -> list[Json]:
    """A tool is serialised with its Python function and handlers, of which the model is told nothing."""
    definitions = []
    for tool in list_of(tools):
        data = object_of(object_of(tool).get("data"))
        if "name" in data:
            definitions.append({key: data.get(key) for key in ("name", "description", "parameters")})
        else:
            definitions += _definitions(data["tools"]) if isinstance(data.get("tools"), list) else [tool]
    return definitions
