"""Builds OTLP by hand, for cases that no capture has."""

import base64
import itertools
import json
import random
import re
import string

from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from otel_bridge.otlp.protos import RECORDS, REQUESTS

EPOCH_NS = 1_767_225_600 * 10**9
_span_ids = itertools.count(1)


def fake_password():
    return "Qz7" + "".join(random.choices(string.ascii_letters + string.digits, k=19))


def fake_github_token():
    return "ghp_" + "".join(random.choices(string.ascii_letters + string.digits, k=36))


def any_value(value):
    if isinstance(value, dict):
        return AnyValue(kvlist_value=KeyValueList(values=key_values(value)))
    if isinstance(value, list):
        return AnyValue(array_value=ArrayValue(values=map(any_value, value)))
    field = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}.get(type(value))
    return AnyValue(**{field: value}) if field else AnyValue()


def key_values(attributes):
    return [KeyValue(key=key, value=any_value(value)) for key, value in attributes.items() if value is not None]


def text(content):
    return {"type": "text", "content": content}


def call(call_id, name, **arguments):
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def message(role, *parts):
    return {"role": role, "parts": [text(part) if isinstance(part, str) else part for part in parts]}


def user(*parts):
    return message("user", *parts)


def assistant(*parts):
    return message("assistant", *parts)


def result(call_id, response, **more):
    return message("tool", {"type": "tool_call_response", "id": call_id, "response": response, **more})


def _as_json(value):
    return value if value is None or isinstance(value, str) else json.dumps(value)


class Trace:
    """Times are in seconds. Spans hang from `root` unless they name a parent."""

    def __init__(self, run_id=None, *, root=True, end=10_000):
        self.id = random.randbytes(16)
        self.spans, self.logs = [], []
        self.root = None
        self.root = self.span("request", 0, end, {"aibeat.run_id": run_id})
        if not root:
            self.spans.clear()

    def span(self, name, start, end, attributes=None, *, parent=None, error=None, scope="test", events=(), **fields):
        parent = parent or self.root
        span = Span(
            trace_id=self.id,
            span_id=next(_span_ids).to_bytes(8, "big"),
            parent_span_id=parent.span_id if parent else b"",
            name=name,
            start_time_unix_nano=EPOCH_NS + round(start * 1e9),
            end_time_unix_nano=EPOCH_NS + round(end * 1e9),
            attributes=key_values(attributes or {}),
            events=[Span.Event(name=name, attributes=key_values(values)) for name, values in events],
            status=None if error is None else Status(code=Status.STATUS_CODE_ERROR, message=error),
            **fields,
        )
        self.spans.append((scope, span))
        return span

    def chat(self, start, history=None, reply=None, *, end=None, system=None, response_id=None, more=None, **options):
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "scripted",
            "gen_ai.response.id": response_id,
            "gen_ai.system_instructions": _as_json(system and [text(system)]),
            "gen_ai.input.messages": _as_json(history),
            "gen_ai.output.messages": _as_json([reply] if isinstance(reply, dict) else reply),
        }
        return self.span("chat scripted", start, end or start + 0.5, attributes | (more or {}), **options)

    def tool(self, start, name, call_id=None, arguments=None, value=None, *, end=None, more=None, **options):
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": _as_json(arguments),
            "gen_ai.tool.call.result": _as_json(value),
        }
        return self.span(f"execute_tool {name}", start, end or start + 0.5, attributes | (more or {}), **options)

    def agent(self, start, end, name, *, system=None, history=None, answer=None, **options):
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": name,
            "gen_ai.system_instructions": _as_json(system and [text(system)]),
            "gen_ai.input.messages": _as_json(history),
            "gen_ai.output.messages": _as_json(answer and [assistant(answer)]),
        }
        return self.span(f"invoke_agent {name}", start, end, attributes, **options)

    def log(self, span, name, body=None, attributes=None, *, observed=None):
        record = RECORDS["logs"](trace_id=self.id, span_id=span.span_id, event_name=name)
        record.observed_time_unix_nano = 0 if observed is None else EPOCH_NS + round(observed * 1e9)
        content = LogRecord(body=any_value(body), attributes=key_values(attributes or {}))
        record.MergeFromString(content.SerializeToString())
        self.logs.append(record)
        return record

    def exports(self):
        return [("traces", traces_body(self.spans)), *([("logs", logs_body(self.logs))] if self.logs else [])]


def traces_body(spans, resource=None):
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add(resource={"attributes": key_values(resource or {})})
    for scope, run in itertools.groupby(spans, key=lambda pair: pair[0]):
        group.scope_spans.add(scope={"name": scope}, spans=[span for _, span in run])
    return request.SerializeToString()


def logs_body(logs):
    request = REQUESTS["logs"]()
    request.resource_logs.add().scope_logs.add(scope={"name": "test"}, log_records=logs)
    return request.SerializeToString()


def as_json(signal, body):
    """A protobuf export as OTLP/JSON."""
    request = REQUESTS[signal].FromString(body)
    written = MessageToJson(request, indent=None, use_integers_for_enums=True)
    ids = r'("(?:traceId|spanId|parentSpanId)": ")([^"]*)'
    return re.sub(ids, lambda found: found[1] + base64.b64decode(found[2]).hex(), written).encode()
