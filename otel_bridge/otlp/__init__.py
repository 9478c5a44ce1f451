"""Decodes OTLP, in protobuf or JSON, into records. Importing it loads no protobuf library."""

from otel_bridge.otlp.decoding import decode
from otel_bridge.otlp.exports import Export, Signal, UndecodableError

__all__ = ["Export", "Signal", "UndecodableError", "decode"]
