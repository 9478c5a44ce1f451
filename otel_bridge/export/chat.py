"""A compact chat transcript for a model judge, with messages as OpenAI's Chat Completions has them."""

from otel_bridge.display.visible_text import as_text
from otel_bridge.export.turns import Turn, turns_of
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.questions.run_evidence import Evidence


def identity_of(evidence: Evidence) -> dict[str, Json]:
    return {
        "run_id": evidence.run_id,
        "case_id": evidence.case_id,
        "models": evidence.models,
        "agents": evidence.agents,
        "labels": evidence.labels,
        "gaps": [gap.id for gap in evidence.gaps],
    }


def chat_messages(evidence: Evidence) -> list[dict[str, Json]]:
    """Every call has its `tool` message, which says so if the call never ran."""
    return [message for turn in turns_of(evidence) for message in _messages_of(turn)]


def _messages_of(turn: Turn) -> list[dict[str, Json]]:
    message: dict[str, Json] = {"role": turn.role, "content": turn.text}
    if turn.calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": as_text(call.arguments)}}
            for call in turn.calls
        ]
    return [message, *({"role": "tool", "tool_call_id": call.id, "content": call.outcome} for call in turn.calls)]
