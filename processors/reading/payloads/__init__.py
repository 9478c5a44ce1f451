"""Providers' and frameworks' message shapes, each parsed in one place, whichever dialect carries them."""

from otel_bridge.processors.reading.payloads.bodies import closing_text, read_request, read_response, token_counts
from otel_bridge.processors.reading.payloads.embedded_json import read_encoded, read_json
from otel_bridge.processors.reading.payloads.histories import Histories, numbered
from otel_bridge.processors.reading.payloads.items import (
    Object,
    count_of,
    first_of,
    is_placeholder,
    list_of,
    make_call,
    make_result,
    make_text,
    object_of,
    text_of,
)
from otel_bridge.processors.reading.payloads.messages import (
    as_choice,
    read_choices,
    read_message,
    read_messages,
    read_system,
)
from otel_bridge.processors.reading.payloads.python_literals import load_repr
from otel_bridge.processors.reading.payloads.tool_definitions import define_tool, read_tools

__all__ = [
    "Histories",
    "Object",
    "as_choice",
    "closing_text",
    "count_of",
    "define_tool",
    "first_of",
    "is_placeholder",
    "list_of",
    "load_repr",
    "make_call",
    "make_result",
    "make_text",
    "numbered",
    "object_of",
    "read_choices",
    "read_encoded",
    "read_json",
    "read_message",
    "read_messages",
    "read_request",
    "read_response",
    "read_system",
    "read_tools",
    "text_of",
    "token_counts",
]
