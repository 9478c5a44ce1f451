"""Providers' and frameworks' message shapes, each parsed in one place, whichever dialect carries them."""

from otel_bridge.processors.payloads.histories import Histories, read_json
from otel_bridge.processors.payloads.items import is_placeholder, make_call, make_result, text_of
from otel_bridge.processors.payloads.messages import read_choices, read_message, read_messages

__all__ = [
    "Histories",
    "is_placeholder",
    "make_call",
    "make_result",
    "read_choices",
    "read_json",
    "read_message",
    "read_messages",
    "text_of",
]
