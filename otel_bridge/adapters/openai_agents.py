"""Records a run of the OpenAI Agents SDK through its tracing. Needs the `openai-agents` extra."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from otel_bridge.adapters.recording import Adapter, Recorder, returned, usage_of
from otel_bridge.extras import require
from otel_bridge.processors.inprocess.cancellation import cancellation_under_way
from otel_bridge.processors.inprocess.collector import EvidenceCollector
from otel_bridge.processors.model.python_values import json_value
from otel_bridge.processors.model.steps import Kind
from otel_bridge.processors.reading.payloads import (
    make_call,
    object_of,
    read_messages,
    read_response,
    read_system,
    text_of,
)
from otel_bridge.processors.reading.payloads.items import without_bytes

require("agents", "openai-agents")

from agents import FunctionToolResult  # noqa: E402
from agents.tracing import Span, Trace, TracingProcessor, get_current_span, get_trace_provider  # noqa: E402

_KINDS = {"agent": Kind.AGENT, "function": Kind.TOOL, "generation": Kind.MODEL, "response": Kind.MODEL}
_TRACING_OFF = (
    "the OpenAI Agents SDK traced nothing, so its tracing is off or no agent ran. Unset OPENAI_AGENTS_DISABLE_TRACING, "
    "set_tracing_disabled() and RunConfig.tracing_disabled. To send no traces to OpenAI, call set_trace_processors([])."
)
_NO_OUTPUT = "It waits for approval, or it ran and returned None."

_log = logging.getLogger(__name__)


class _SpanProcessor(TracingProcessor):
    """The SDK's hooks that have no use here."""

    def on_trace_start(self, trace: Trace) -> None:
        pass

    def on_trace_end(self, trace: Trace) -> None:
        pass

    def shutdown(self) -> None:
        pass

    def force_flush(self) -> None:
        pass


class OpenAIAgentsTracingProcessor(Adapter, _SpanProcessor):
    """Records one run. Give it to `observe_openai_agents_run`, not to the SDK, whose processors get every run."""

    def __init__(
        self,
        observe: EvidenceCollector | None = None,
        *,
        collector: EvidenceCollector | None = None,
        source: str | None = None,
    ) -> None:
        super().__init__(Recorder(observe or collector, "openai-agents", source))
        self.has_spans = False
        self._call_ids: dict[str, str] = {}
        # The tool spans whose function is known to have been entered.
        self._invoked: set[str] = set()

    def on_span_start(self, span: Span[Any]) -> None:
        with self.recorder.guard():
            self.has_spans = True
            data = span.span_data
            kind, name = _KINDS.get(data.type, Kind.OTHER), text_of(getattr(data, "name", data.type))
            agent = name if kind is Kind.AGENT else ""
            is_check = data.type == "guardrail"
            self.recorder.begin(span.span_id, span.parent_id, kind, is_check=is_check, name=name, agent=agent)
            if kind is Kind.TOOL:
                # The arguments come later. The name alone joins a tool that never ends to the model's request.
                self.recorder.amend(span.span_id, output=(make_call("", json_value(name), None),))

    def on_function_tool_call_id(self, span: Span[Any], call_id: str) -> None:
        self._call_ids[span.span_id] = call_id

    def on_local_tool_start(self, span: Span[Any]) -> None:
        """`span` is the agent's. The tool's is the current one."""
        if tool := get_current_span():
            self._invoked.add(tool.span_id)

    def on_span_end(self, span: Span[Any]) -> None:
        with self.recorder.guard():
            if not (step := self.recorder.running(span.span_id)):
                return
            data, error, observe = span.span_data, _failure(span), self.recorder.observe
            fields: dict[str, Any] = {}
            if step.kind is Kind.MODEL:
                fields = _exchange(data)
            elif step.kind is Kind.TOOL:
                fields = self._execution(span, error)
            elif data.type == "handoff":
                agents = {"from_agent": data.from_agent, "to_agent": data.to_agent}
                observe.lifecycle("handoff", "completed" if data.to_agent else "error", **agents)
            elif data.type == "guardrail":
                status = "triggered" if data.triggered else "passed" if error is None else "error"
                observe.lifecycle("guardrail", status, guardrail=data.name)
            self.recorder.end(span.span_id, error=error, **fields)

    def _execution(self, span: Span[Any], error: str | None) -> dict[str, Any]:
        data = span.span_data
        call = make_call(*json_value([self._call_ids.pop(span.span_id, ""), data.name, data.input]))
        output = data.output.output if isinstance(data.output, FunctionToolResult) else data.output
        if output is None and (data.input is None or error is not None or cancellation_under_way()):
            return {"output": (call,)}
        if output is None and span.span_id not in self._invoked:
            # A call that waits for approval has a span too. If this one ran, the next model call shows its result.
            self.recorder.observe.lifecycle("tool_without_output", tool=call.name, reason=_NO_OUTPUT)
            return {"kind": Kind.OTHER, "output": ()}
        return {"output": (call,), "result": returned(without_bytes(output, 0) if call.name == "computer" else output)}


def _failure(span: Span[Any]) -> str | None:
    if span.error is None:
        return None
    details = object_of(json_value(span.error.get("data")))
    cause = text_of(details.get("error") or details or None)
    return f"{span.error['message']}: {cause}".removesuffix(": ")


def _exchange(data: Any) -> dict[str, Any]:
    """A Responses call has its whole response. A generation has its messages, or a response if it was streamed."""
    reply = json_value(data.response if data.type == "response" else data.output)
    if isinstance(reply, list) and len(reply) == 1 and object_of(reply[0]).get("object") == "response":
        reply = reply[0]
    response = read_response(reply)
    fields: dict[str, Any] = {
        "input": read_messages(json_value(data.input)),
        "output": response.output if response else (),
    }
    if data.type == "generation":
        return fields | usage_of(data.usage) | {"model": text_of(data.model)}
    fields["system"] = read_system(object_of(reply).get("instructions"))
    return fields | (
        usage_of(response.usage) | {"model": response.model, "response_id": response.id} if response else {}
    )


_current: ContextVar[OpenAIAgentsTracingProcessor | None] = ContextVar("otel_bridge_openai_agents", default=None)


class _Router(_SpanProcessor):
    """The one processor that the SDK is given. It sends each span to the run in whose context the span began."""

    def __init__(self) -> None:
        self._owners: dict[str, OpenAIAgentsTracingProcessor] = {}
        self._provider: object = None
        self._lock = threading.Lock()

    def install(self) -> None:
        """Adds itself beside the user's processors, and again if `set_trace_processors` has since removed it."""
        with self._lock:
            provider = get_trace_provider()
            # Not every supported release can list its processors in public.
            listed = getattr(getattr(provider, "_multi_processor", None), "_processors", (self,))
            if provider is not self._provider or self not in listed:
                provider.register_processor(self)
                self._provider = provider

    def on_span_start(self, span: Span[Any]) -> None:
        if owner := _current.get():
            self._owners[span.span_id] = owner
            owner.on_span_start(span)

    def on_function_tool_call_id(self, span: Span[Any], call_id: str) -> None:
        if owner := self._owners.get(span.span_id):
            owner.on_function_tool_call_id(span, call_id)

    def on_local_tool_start(self, span: Span[Any]) -> None:
        if owner := self._owners.get(span.span_id):
            owner.on_local_tool_start(span)

    def on_span_end(self, span: Span[Any]) -> None:
        if owner := self._owners.pop(span.span_id, None):
            owner.on_span_end(span)


_router = _Router()


@contextmanager
def observe_openai_agents_run(processor: OpenAIAgentsTracingProcessor) -> Iterator[OpenAIAgentsTracingProcessor]:
    """Sends the spans of the agents that start inside the block to `processor`, and no others."""
    with processor.recorder.guard():
        _router.install()
    token = _current.set(processor)
    try:
        yield processor
    finally:
        _current.reset(token)
        if not processor.has_spans:
            _log.warning("no evidence was recorded: %s", _TRACING_OFF)
            processor.recorder.gap(_TRACING_OFF)
