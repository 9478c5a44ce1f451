"""OTLP's message classes, copied from opentelemetry-proto's descriptors so that they can be adjusted."""

from collections.abc import Callable
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto
from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

from otel_bridge.otlp.exports import Signal

_EVENT_NAME = 12


def message_classes(adjust: Callable[[DescriptorProto], None] = lambda message: None) -> Callable[[str], type[Message]]:
    """Gives each class by its full name."""
    pool = descriptor_pool.DescriptorPool()

    def add(file: Any) -> None:
        for dependency in file.dependencies:
            add(dependency)
        copy = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
        for message in (inner for outer in copy.message_type for inner in (outer, *outer.nested_type)):
            # Agents send it whatever we have installed, and opentelemetry-proto 1.34 doesn't know it.
            if message.name == "LogRecord" and all(field.number != _EVENT_NAME for field in message.field):
                kind, label = FieldDescriptorProto.TYPE_STRING, FieldDescriptorProto.LABEL_OPTIONAL
                message.field.add(name="event_name", number=_EVENT_NAME, type=kind, label=label)
            adjust(message)
        pool.Add(copy)

    add(trace_service_pb2.DESCRIPTOR)
    add(logs_service_pb2.DESCRIPTOR)
    return lambda name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


_classes = message_classes()


def _named(name: str) -> type[Message]:
    return _classes(f"opentelemetry.proto.{name}")


RESOURCE, SCOPE = _named("resource.v1.Resource"), _named("common.v1.InstrumentationScope")
RECORDS: dict[Signal, type[Message]] = {"traces": _named("trace.v1.Span"), "logs": _named("logs.v1.LogRecord")}
REQUESTS: dict[Signal, type[Message]] = {
    "traces": _named("collector.trace.v1.ExportTraceServiceRequest"),
    "logs": _named("collector.logs.v1.ExportLogsServiceRequest"),
}
GRPC_SERVICES: dict[Signal, str] = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
}
