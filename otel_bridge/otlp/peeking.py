"""Finds the run that an export's first resource names, from its first bytes alone: a refused export is seldom whole."""

import codecs
import re

from otel_bridge.processors.model.ids import CASE_ATTRIBUTE, RUN_ATTRIBUTE

HEAD_BYTES = 1 << 16
_VARINT = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
# The first field of the first field, in an export of traces and of logs alike.
_RESOURCE_START = re.compile(rb"\n%b\n(%b)" % (_VARINT, _VARINT))
_JSON_RESOURCE_END = re.compile(rb'"scope(?:Spans|Logs)"')


def resource_ids(head: bytes) -> dict[str, str]:
    """Those of the resource's attributes that name a run or a case."""
    if start := _RESOURCE_START.match(head):
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(start[1]))
        resource, value_of = head[start.end() : start.end() + size], _protobuf_value
    else:
        is_json = head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")
        resource, value_of = _JSON_RESOURCE_END.split(head, 1)[0] if is_json else b"", _json_value
    return {key: value for key in (RUN_ATTRIBUTE, CASE_ATTRIBUTE) if (value := value_of(resource, key))}


def _protobuf_value(resource: bytes, key: str) -> str | None:
    found = re.search(rb"%b\x12%b\n([\x00-\x7f])" % (re.escape(key.encode()), _VARINT), resource)
    return resource[found.end() : found.end() + found[1][0]].decode(errors="replace") if found else None


def _json_value(resource: bytes, key: str) -> str | None:
    pattern = rb'"%b"\s*,\s*"value"\s*:\s*\{\s*"stringValue"\s*:\s*"([^"\\]*)"' % re.escape(key.encode())
    found = re.search(pattern, resource)
    return found[1].decode(errors="replace") if found else None
