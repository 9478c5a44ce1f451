"""Records a CrewAI run from its event bus. Needs the `crewai` extra.

The bus runs `on` handlers later, on a pool of threads: out of order, and perhaps after the run has returned. So this
listens with a sink, which the bus calls as it emits, on the emitting thread, for the sink's own context alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from otel_bridge.adapters.recording import Adapter, Recorder, returned, usage_of
from otel_bridge.extras import require
from otel_bridge.processors.inprocess.collector import EvidenceCollector, described
from otel_bridge.processors.model.jsontext import Json
from otel_bridge.processors.model.python_values import json_value, text_form
from otel_bridge.processors.model.steps import Item, Kind
from otel_bridge.processors.reading.payloads import load_repr, make_call, make_text, object_of, read_messages, text_of

require("crewai", "crewai")

from crewai.events.stream_context import add_stream_sink, reset_stream_sinks  # noqa: E402

# CrewAI writes whatever lies this deep in a model call's event as its repr. A reply's models count for one more level.
_HISTORY_DEPTH, _REPLY_DEPTH = 5, 4
_TEXT_DROPPED = "CrewAI discards any text that a model says beside its tool calls. With LLM(stream=True) it is seen."
_NO_CALLS = "CrewAI reported no model or tool call. Kick the crew off inside the observe_crewai_run block."


class CrewAIObserver(Adapter):
    """Reads one run's events, on whichever thread emits them. It never raises."""

    def __init__(self, observe: EvidenceCollector | None) -> None:
        super().__init__(Recorder(observe, "crewai"))
        # Scopes nest, but only some are steps. For each scope: the step that it is, or else is in.
        self._steps: dict[str | None, str | None] = {}
        # The pieces of text that each running model call has streamed.
        self._streamed: dict[str, list[str]] = {}

    def observe_event(self, source: object, event: Any) -> None:
        with self.recorder.guard():
            if event.type.endswith("_started"):
                self._steps[event.event_id] = self._begin(event) or self._steps.get(event.parent_event_id)
            elif event.type.startswith("llm_"):
                self._read_model_event(event)
            else:
                self._end(event)

    def _begin(self, event: Any) -> str | None:
        key: str = event.event_id
        fields: dict[str, Any]
        match event.type:
            case "llm_call_started":
                key, history = event.call_id, read_messages(_restored(json_value(event.messages), _HISTORY_DEPTH))
                fields = {"kind": Kind.MODEL, "name": "llm_call", "model": text_of(event.model), "input": history}
            case "tool_usage_started":
                call = make_call("", *json_value([event.tool_name, event.tool_args]))
                fields = {"kind": Kind.TOOL, "name": call.name, "output": (call,)}
            case "agent_execution_started":
                fields = _agent(event.agent.role, event.task_prompt)
            case "lite_agent_execution_started":
                fields = _agent(event.agent_info.get("role"), event.messages)
            case "llm_guardrail_started":
                fields = {"name": "guardrail", "is_check": True}
            case _:
                return None
        self.recorder.begin(key, self._steps.get(event.parent_event_id), **fields)
        return key

    def _read_model_event(self, event: Any) -> None:
        match event.type:
            case "llm_stream_chunk":
                self._streamed.setdefault(event.call_id, []).append("" if event.tool_call else event.chunk)
            case "llm_call_completed":
                reply, response_id = self._reply(event), text_of(event.response_id)
                self.recorder.end(event.call_id, output=reply, response_id=response_id, **usage_of(event.usage))
            case "llm_call_failed":
                self.recorder.end(event.call_id, output=self._take_streamed(event.call_id), error=event.error)
            case "llm_guardrail_completed":
                details = {"guardrail": event.guardrail_name, "error": event.error}
                self.recorder.observe.lifecycle("guardrail", "passed" if event.success else "triggered", **details)
                self.recorder.end(event.started_event_id)

    def _reply(self, event: Any) -> tuple[Item, ...]:
        was_streamed, said = event.call_id in self._streamed, self._take_streamed(event.call_id)
        response = json_value(event.response)
        if not isinstance(response, list):
            # With a tool call, this is what the tool returned, and the tool has events of its own.
            return said if event.call_type.value == "tool_call" else make_text("assistant", response)
        if not was_streamed:
            self.recorder.gap(_TEXT_DROPPED)
        return (*said, *read_messages([_as_message(call) for call in response], "assistant"))

    def _take_streamed(self, call_id: str) -> tuple[Item, ...]:
        return make_text("assistant", text_form("".join(self._streamed.pop(call_id, ()))))

    def _end(self, event: Any) -> None:
        key = event.started_event_id
        match event.type:
            case "tool_usage_finished":
                self.recorder.end(key, returned(event.output), error=event.failure and event.failure.message)
            case "tool_usage_error" | "agent_execution_error" | "lite_agent_execution_error":
                error = event.error
                self.recorder.end(key, error=described(error) if isinstance(error, BaseException) else text_form(error))
            case "agent_execution_completed" | "lite_agent_execution_completed":
                self.recorder.end(key, output=make_text("assistant", json_value(event.output)))


def _agent(role: object, prompt: object) -> dict[str, Any]:
    name = text_of(role).strip()
    return {"kind": Kind.AGENT, "name": name, "agent": name, "input": read_messages(json_value(prompt))}


def _as_message(call: Json) -> Json:
    """An entry of a reply that asks for tools, in its provider's shape."""
    if "function" in object_of(call) or "arguments" in object_of(call):
        return {"role": "assistant", "tool_calls": [call]}
    return {"toolUse": call} if "toolUseId" in object_of(call) else _restored(call, _REPLY_DEPTH - 1)


def _restored(value: Json, depth: int) -> Json:
    """The value, with what lies `depth` levels down read back from its repr."""
    if depth == 0 and isinstance(value, str):
        with suppress(ValueError):
            return load_repr(value)
    elif depth and isinstance(value, dict):
        return {key: _restored(inner, depth - 1) for key, inner in value.items()}
    elif depth and isinstance(value, list):
        return [_restored(inner, depth - 1) for inner in value]
    return value


@contextmanager
def observe_crewai_run(observe: EvidenceCollector | None) -> Iterator[CrewAIObserver]:
    """Records the crews, flows and agents that are kicked off inside the block, and no others."""
    observer = CrewAIObserver(observe)
    token = add_stream_sink(observer.observe_event)
    try:
        yield observer
    finally:
        reset_stream_sinks(token)
        if not observer.recorder.call_count:
            observer.recorder.gap(_NO_CALLS)
