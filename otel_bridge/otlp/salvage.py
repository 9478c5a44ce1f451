"""Parses a protobuf export one record at a time, since one bad string makes the usual parser refuse it all."""

from functools import cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto
from google.protobuf.message import DecodeError, Message

from otel_bridge.otlp.protos import message_classes

_RECORD_LISTS = ("spans", "log_records")


def _loosen(message: DescriptorProto) -> None:
    """Gives it bytes for its strings, and leaves each record unparsed."""
    for field in message.field:
        if field.type == field.TYPE_STRING or field.name in _RECORD_LISTS:
            field.type = field.TYPE_BYTES
            field.ClearField("type_name")


_lenient_classes = cache(lambda: message_classes(_loosen))


def parse_leniently(message_type: type[Message], body: bytes) -> Any:
    """A message whose strings are bytes, as are a request's records. Raises DecodeError."""
    return _lenient_classes()(message_type.DESCRIPTOR.full_name).FromString(body)


def _mend(message: Any, descriptor: Any) -> None:
    for loose, value in message.ListFields():
        field = descriptor.fields_by_number[loose.number]
        if field.type == FieldDescriptor.TYPE_STRING and isinstance(value, bytes):
            setattr(message, field.name, value.decode(errors="replace").encode())
        elif loose.type == FieldDescriptor.TYPE_MESSAGE:
            for part in [value] if isinstance(value, Message) else value:
                _mend(part, field.message_type)


def strictly(message_type: type[Message], lenient: Message) -> Any:
    """The usual message, with U+FFFD for whatever was not UTF-8."""
    _mend(lenient, message_type.DESCRIPTOR)
    return message_type.FromString(lenient.SerializeToString())


def parse_record(message_type: type[Message], body: bytes) -> tuple[Any, bool]:
    """The record, and whether bad Unicode in it was replaced. Raises DecodeError."""
    try:
        return message_type.FromString(body), False
    except DecodeError:
        return strictly(message_type, parse_leniently(message_type, body)), True
