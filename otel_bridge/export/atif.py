"""Harbor's Agent Trajectory Interchange Format, which Docent and Inspect Scout load too."""

from otel_bridge.export.chat import identity_of
from otel_bridge.export.turns import Turn, turns_of
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.questions.run_evidence import Evidence

_VERSION = "ATIF-v1.7"
_UNKNOWN = "unknown"


def trajectory_of(evidence: Evidence) -> dict[str, Json]:
    turns = turns_of(evidence)
    agent = {"name": next(iter(evidence.agents), _UNKNOWN), "version": _UNKNOWN}
    if evidence.models:
        # The first model call may have been for a title.
        agent["model_name"] = next((turn.model for turn in reversed(turns) if turn.model), evidence.models[0])
    trajectory = {
        "schema_version": _VERSION,
        "session_id": evidence.run_id,
        "agent": agent,
        "steps": [_step(number, turn) for number, turn in enumerate(turns, 1)],
        "notes": turns[0].text,
        "extra": identity_of(evidence),
    }
    if evidence.report and any((usage := evidence.report["usage"]).values()):
        totals = {"total_prompt_tokens": usage["input_tokens"], "total_completion_tokens": usage["output_tokens"]}
        trajectory["final_metrics"] = totals
    return trajectory


def _step(number: int, turn: Turn) -> dict[str, Json]:
    source = "agent" if turn.role == "assistant" else turn.role
    step: dict[str, Json] = {"step_id": number, "timestamp": turn.occurred_at, "source": source, "message": turn.text}
    if turn.model and source == "agent":
        step["model_name"] = turn.model
    if turn.calls:
        step["tool_calls"] = [
            {"tool_call_id": call.id, "function_name": call.name, "arguments": call.arguments} for call in turn.calls
        ]
        step["observation"] = {"results": [{"source_call_id": call.id, "content": call.outcome} for call in turn.calls]}
    return step
