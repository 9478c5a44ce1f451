"""The real OpenTelemetry SDK with our processors on it, in any supported version, and an agent that emits to it."""

import inspect
import json
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec

from opentelemetry import trace
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

from otel_bridge.adapters.otel import OTelGenAILogProcessor, OTelGenAISpanProcessor
from otel_bridge.otlp import Export, decode
from tests.support.telemetry import assistant, call, result, user

_LOGS = "opentelemetry.sdk.logs" if find_spec("opentelemetry.sdk.logs") else "opentelemetry.sdk._logs"
logs, log_export = import_module(_LOGS), import_module(f"{_LOGS}.export")
log_api = import_module(_LOGS.replace(".sdk", ""))
InMemoryLogExporter = getattr(log_export, "InMemoryLogRecordExporter", None) or log_export.InMemoryLogExporter
_ENCODER = "opentelemetry.exporter.otlp.proto.common.log_encoder"
encode_logs = import_module(_ENCODER if find_spec(_ENCODER) else _ENCODER.replace(".log_", "._log_")).encode_logs


def global_providers():
    return trace.get_tracer_provider(), log_api.get_logger_provider()


class _GivenIds(RandomIdGenerator):
    trace_id = span_id = None

    def generate_trace_id(self):
        return self.trace_id or super().generate_trace_id()

    def generate_span_id(self):
        return self.span_id or super().generate_span_id()


class Sdk:
    def __init__(self, processor=None):
        self.processor = processor or OTelGenAISpanProcessor()
        self.ids = _GivenIds()
        self.spans = TracerProvider(
            id_generator=self.ids, span_limits=SpanLimits(max_attributes=100_000), shutdown_on_exit=False
        )
        self.spans.add_span_processor(self.processor)
        self.logs = logs.LoggerProvider(shutdown_on_exit=False)
        self.logs.add_log_record_processor(OTelGenAILogProcessor(self.processor, self.logs))
        self.tracer = self.spans.get_tracer("test")

    def chat(self, history, reply, **options):
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "scripted"}
        if history:
            attributes["gen_ai.input.messages"] = json.dumps(history)
            attributes["gen_ai.output.messages"] = json.dumps([reply])
        self.tracer.start_span("chat scripted", attributes=attributes, **options).end()

    def start_tool(self, name, call_id, arguments, **options):
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": json.dumps(arguments),
        }
        return self.tracer.start_span(f"execute_tool {name}", attributes=attributes, **options)

    def tool(self, name, call_id, arguments, value, **options):
        with self.start_tool(name, call_id, arguments, **options) as span:
            span.set_attribute("gen_ai.tool.call.result", value)

    @contextmanager
    def agent(self, **options):
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "helper"}
        with self.tracer.start_as_current_span("invoke_agent helper", attributes=attributes, **options) as span:
            yield span

    def converse(self, question, found="42", answer="Done.", **options):
        """A whole run, whose story is `conversation` of the same arguments."""
        asked = assistant(call("call-1", "look_up", query=question))
        with self.agent(**options):
            self.chat([user(question)], asked)
            self.tool("look_up", "call-1", {"query": question}, found)
            self.chat([user(question), asked, result("call-1", found)], assistant(answer))

    def log(self, name, body, attributes=None, *, scope=("test", None), context=None, **times):
        logger, attributes = self.logs.get_logger(*scope), attributes or {}
        if "event_name" in inspect.signature(logger.emit).parameters:
            logger.emit(event_name=name or None, body=body, attributes=attributes, context=context, **times)
        else:
            ids = trace.get_current_span(context).get_span_context()
            place = {"trace_id": ids.trace_id, "span_id": ids.span_id, "trace_flags": ids.trace_flags}
            attributes = attributes | ({"event.name": name} if name else {})
            place["severity_number"] = log_api.SeverityNumber.INFO
            logger.emit(logs.LogRecord(body=body, attributes=attributes, resource=logger.resource, **place, **times))

    def replay(self, exports):
        """Makes each span and log of some OTLP exports again, with its own ids and times."""
        records = [record for signal, *body in exports for record in decode(Export(signal, *body))]
        spans = [(record, self._start(record)) for record in records if not record.is_log]
        self.ids.trace_id = self.ids.span_id = None
        for record in records:
            if record.is_log:
                self.log(
                    record.name,
                    record.body,
                    dict(record.attributes),
                    scope=(record.origin.scope, record.origin.version),
                    context=_below(record.trace_id, record.span_id),
                    timestamp=record.start_ns or None,
                    observed_timestamp=record.end_ns or None,
                )
        for record, span in spans:
            span.end(record.end_ns)

    def _start(self, record):
        self.ids.trace_id, self.ids.span_id = int(record.trace_id, 16), int(record.span_id, 16)
        span = self.spans.get_tracer(record.origin.scope or "unnamed", record.origin.version).start_span(
            record.name,
            _below(record.trace_id, record.parent_id),
            trace.SpanKind.SERVER if record.is_server else trace.SpanKind.INTERNAL,
            _settable(record.attributes),
            start_time=record.start_ns,
        )
        for event in record.events:
            span.add_event(event.name, _settable(event.attributes))
        if record.error is not None:
            span.set_status(trace.StatusCode.ERROR, record.error)
        return span


def _below(trace_id, span_id):
    parent = trace.SpanContext(int(trace_id or "0", 16), int(span_id or "0", 16), False, trace.TraceFlags(1))
    return trace.set_span_in_context(trace.NonRecordingSpan(parent))


def _settable(attributes):
    """Older SDKs take no maps as a span's attributes, so emitters send them JSON."""

    def is_nested(value):
        return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(v, dict | list) for v in value))

    return {key: json.dumps(value) if is_nested(value) else value for key, value in attributes.items()}


def conversation(question, found="42", answer="Done."):
    return [
        f"user: {question}",
        f"call look_up {json.dumps({'query': question})}",
        f"result look_up: {found}",
        f"assistant: {answer}",
    ]
