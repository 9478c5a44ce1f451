"""Parses a protobuf export one record at a time, since one bad string makes the usual parser refuse it all."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor, FileDescriptor
from google.protobuf.message import DecodeError, Message

_RECORD_LISTS = ("spans", "log_records")


@cache
def _lenient(descriptor: Any) -> type[Message]:
    """The same message with bytes for its strings, and with each record left unparsed."""
    pool = descriptor_pool.DescriptorPool()

    def loosen(message: descriptor_pb2.DescriptorProto) -> None:
        for field in message.field:
            if field.type == field.TYPE_STRING or field.name in _RECORD_LISTS:
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
        for nested in message.nested_type:
            loosen(nested)

    def add(file: FileDescriptor) -> None:
        for dependency in file.dependencies:
            add(dependency)
        copy = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
        for message in copy.message_type:
            loosen(message)
        pool.Add(copy)

    add(descriptor.file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(descriptor.full_name))


def parse_leniently(message_type: type[Message], body: bytes) -> Any:
    """A message whose strings are bytes, but valid UTF-8. A request's records are bytes. Raises DecodeError."""
    message = _lenient(message_type.DESCRIPTOR).FromString(body)
    _mend(message, message_type.DESCRIPTOR)
    return message


def _mend(message: Any, descriptor: Any) -> None:
    for loose, value in message.ListFields():
        field = descriptor.fields_by_number[loose.number]
        if field.type == FieldDescriptor.TYPE_STRING and isinstance(value, bytes):
            setattr(message, field.name, value.decode(errors="replace").encode())
        elif loose.type == FieldDescriptor.TYPE_MESSAGE:
            for part in [value] if isinstance(value, Message) else value:
                _mend(part, field.message_type)


def strictly(message_type: type[Message], lenient: Message) -> Any:
    return message_type.FromString(lenient.SerializeToString())


def parse_record(message_type: type[Message], body: bytes) -> tuple[Any, bool]:
    """The record, and whether bad Unicode in it was replaced. Raises DecodeError."""
    try:
        return message_type.FromString(body), False
    except DecodeError:
        return strictly(message_type, parse_leniently(message_type, body)), True
