"""The conventions' operations that are no tool's, and are told as a call and its result all the same."""

from msgspec.structs import replace

from otel_bridge.processors.model.jsontext import Json, decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Step
from otel_bridge.processors.reading.payloads import first_of, make_call, make_result, text_of

_MEMORY = {"store_id": "gen_ai.memory.store.id", "record_id": "gen_ai.memory.record.id"}
_MEMORY_QUERY, _RECORDS, _DOCUMENTS = "gen_ai.memory.query.text", "gen_ai.memory.records", "gen_ai.retrieval.documents"
_WRITE = ({"records": _RECORDS, **_MEMORY}, None)
# For each operation, the attribute of each argument, the chief one first; and the attribute of its result, if any.
CALLS: dict[str, tuple[dict[str, str], str | None]] = {
    "retrieval": ({"query": "gen_ai.retrieval.query.text", "data_source": "gen_ai.data_source.id"}, _DOCUMENTS),
    "search_memory": ({"query": _MEMORY_QUERY, **_MEMORY}, _RECORDS),
    **dict.fromkeys(("create_memory", "update_memory", "upsert_memory"), _WRITE),
    **dict.fromkeys(("delete_memory", "create_memory_store", "delete_memory_store"), (_MEMORY, None)),
    # MCP's methods. The conventions have no attribute for what they return.
    "resources/read": ({"uri": "mcp.resource.uri"}, None),
    "prompts/get": ({"name": "gen_ai.prompt.name"}, None),
}


def read_call(record: Record, step: Step, call_id: Json, name: Json, returned: Json) -> None:
    """Some emitters also give it a tool's id, name or result."""
    attributes = record.attributes
    given, outcome = CALLS[step.operation]
    arguments = {field: attributes[key] for field, key in given.items() if key in attributes}
    if "records" in arguments:
        arguments["records"] = decoded(arguments["records"])
    # Queries and records are opt-in, so without its chief argument the call's content was not captured.
    is_withheld = not arguments.keys() & {"query", "records"} and given.keys() & {"query", "records"}
    call = make_call(call_id, name or step.operation, None if is_withheld else arguments)
    server = text_of(first_of(attributes, "gen_ai.data_source.id", _MEMORY["store_id"])) if is_withheld else ""
    step.output = (replace(call, operation=step.operation, server=server),)
    if returned is not None:
        step.output += (make_result(call_id, call.name, returned),)
    elif outcome:
        step.output += (make_result(call_id, call.name, decoded(attributes.get(outcome))),)
