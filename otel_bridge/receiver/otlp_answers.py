"""The bodies of OTLP's answers. Only an export that was not taken whole needs a protobuf library for its answer."""

from typing import Any

from otel_bridge.otlp import Signal
from otel_bridge.receiver.ingest import Outcome
from otel_bridge.receiver.refusals import RefusedError


def success_body(signal: Signal | None, outcome: Outcome, *, is_json: bool = False) -> bytes:
    if not outcome.rejected:
        return b"{}" if is_json else b""
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    if signal == "logs":
        logs = ExportLogsServiceResponse()
        logs.partial_success.rejected_log_records = outcome.rejected
        logs.partial_success.error_message = f"a record was refused: {outcome.reason}"
        return _encoded(logs, is_json)
    traces = ExportTraceServiceResponse()
    traces.partial_success.rejected_spans = outcome.rejected
    traces.partial_success.error_message = f"a span was refused: {outcome.reason}"
    return _encoded(traces, is_json)


def refusal_body(refusal: RefusedError, *, is_json: bool) -> bytes:
    from google.rpc.status_pb2 import Status

    return _encoded(Status(code=refusal.reason.value[1], message=refusal.message), is_json)


def _encoded(message: Any, is_json: bool) -> bytes:
    from google.protobuf.json_format import MessageToJson

    return MessageToJson(message, indent=None).encode() if is_json else bytes(message.SerializeToString())
