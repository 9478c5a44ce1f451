"""A session stands in for the trace where traces don't mark runs: for coding agents, and for logs with no trace."""

from otel_bridge.processors.model.records import Record
from otel_bridge.processors.model.steps import WITNESS_SCOPE
from otel_bridge.processors.reading.coding_agents import coding_agent_of
from otel_bridge.processors.reading.payloads import text_of

SESSION_ATTRIBUTE = "session.id"


def session_of(record: Record) -> str:
    """The id of the session that stands in for the record's trace, or ""."""
    if agent := coding_agent_of(record.origin.scope):
        return agent.session_of(record)
    if record.trace_id and record.origin.scope != WITNESS_SCOPE:
        return ""
    get = record.attributes.get
    named = get(SESSION_ATTRIBUTE) or record.origin.resource.get(SESSION_ATTRIBUTE) or get("gen_ai.conversation.id")
    return text_of(named)


def is_stored_by_trace(scope: str) -> bool:
    """Otherwise each call has a trace of its own, and a session's history would be scanned and stored for each."""
    return (agent := coding_agent_of(scope)) is None or agent.STORED_BY_TRACE
