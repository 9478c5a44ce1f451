"""Spring AI's spans of tools and vector stores. Its model spans follow the GenAI conventions, and hold no content."""

from otel_bridge.processors.model.jsontext import decoded
from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import Kind, Step
from otel_bridge.processors.reading.dialects.filling import (
    add_details,
    claim,
    fill_retrieval,
    fill_tool,
)
from otel_bridge.processors.reading.payloads import (
    Histories,
    define_tool,
    read_encoded,
)

NAME = "spring-ai"
_KIND, _DEFINITION, _CALL = "spring.ai.kind", "spring.ai.tool.definition.", "spring.ai.tool.call."
_QUERY, _DOCUMENTS = "db.vector.query.content", "db.vector.query.response.documents"
MARKERS = frozenset({_KIND})
READS = {
    Kind.TOOL: (
        *(_DEFINITION + key for key in ("name", "description", "schema")),
        *(_CALL + key for key in ("id", "arguments", "result")),
    )
}
NO_CONTENT = (
    *(_KIND, "spring.ai.tool.type", "spring.ai.advisor.*", "spring.ai.*.tool.names"),
    *(f"spring.ai.chat.client.{key}" for key in ("advisors", "stream", "conversation.id")),
)


def read(record: Record, step: Step, histories: Histories) -> None:
    get = record.attributes.get
    if record.is_log:
        return
    if get(_KIND) == "tool_call" and claim(step, Kind.TOOL) is Kind.TOOL:
        name = get(f"{_DEFINITION}name")
        # A result is converted to JSON, so a text arrives in quotes.
        outcome = read_encoded(get(f"{_CALL}result"), step, f"{_CALL}result")
        fill_tool(step, get(f"{_CALL}id"), name, get(f"{_CALL}arguments"), outcome)
        add_details(step, define_tool(name, get(f"{_DEFINITION}description"), get(f"{_DEFINITION}schema")))
    elif _QUERY in record.attributes and claim(step, Kind.TOOL) is Kind.TOOL:
        fill_retrieval(step, get("db.collection.name") or record.name, get(_QUERY), decoded(get(_DOCUMENTS)))
