"""Parses a protobuf export; where need be one record at a time, since one bad string makes the parser refuse it all."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto
from google.protobuf.message import DecodeError, Message

from otel_bridge.otlp.exports import Damaged, Export, Group, UndecodableError, counted_groups
from otel_bridge.otlp.protos import RECORDS, REQUESTS, RESOURCE, SCOPE, message_classes

# A parsed message can take a hundred times its size, so a larger export is parsed one record at a time.
_WHOLE_PARSE_BYTES = 2 << 20
_RECORD_LISTS = ("spans", "log_records")


def groups(export: Export) -> Iterator[Group]:
    """Raises UndecodableError."""
    request_type = REQUESTS[export.signal]
    try:
        whole = request_type.FromString(export.body) if len(export.body) <= _WHOLE_PARSE_BYTES else None
    except DecodeError:
        whole = None
    if whole is not None:
        yield from counted_groups(whole, export)
        return
    try:
        for resource, scope, bodies in counted_groups(parse_leniently(request_type, export.body), export):
            messages = (_record(RECORDS[export.signal], body) for body in bodies)
            yield Group(_strictly(RESOURCE, resource), _strictly(SCOPE, scope), messages)
    except DecodeError:
        raise UndecodableError(f"the body is not an OTLP protobuf export of {export.signal}") from None


def _record(record_type: type[Message], body: bytes) -> Any:
    with suppress(DecodeError):
        return record_type.FromString(body)
    with suppress(DecodeError):
        return Damaged(_strictly(record_type, parse_leniently(record_type, body)))
    # A failed merge leaves the fields that came before the fault.
    with suppress(DecodeError):
        (partial := record_type()).MergeFromString(body)
    return Damaged(partial, "it is corrupt or nested too deeply", zlib.crc32(body))


def _loosen(message: DescriptorProto) -> None:
    """Gives it bytes for its strings, and leaves each record unparsed."""
    for field in message.field:
        if field.type == field.TYPE_STRING or field.name in _RECORD_LISTS:
            field.type = field.TYPE_BYTES
            field.ClearField("type_name")


_lenient_classes = cache(lambda: message_classes(_loosen))


@cache
def _lenient_type(full_name: str) -> type[Message]:
    return _lenient_classes()(full_name)


def parse_leniently(message_type: type[Message], body: bytes) -> Any:
    """A message whose strings are bytes, as are a request's records. Raises DecodeError."""
    return _lenient_type(message_type.DESCRIPTOR.full_name).FromString(body)


def _mend(message: Any, descriptor: Any) -> None:
    for loose, value in message.ListFields():
        field = descriptor.fields_by_number[loose.number]
        if field.type == FieldDescriptor.TYPE_STRING and isinstance(value, bytes):
            setattr(message, field.name, value.decode(errors="replace").encode())
        elif loose.type == FieldDescriptor.TYPE_MESSAGE:
            for part in [value] if isinstance(value, Message) else value:
                _mend(part, field.message_type)


def _strictly(message_type: type[Message], lenient: Message) -> Any:
    """The usual message, with U+FFFD for whatever was not UTF-8."""
    _mend(lenient, message_type.DESCRIPTOR)
    return message_type.FromString(lenient.SerializeToString())
