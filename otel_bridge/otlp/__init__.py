"""Decodes OTLP, in protobuf or JSON, into records."""

from otel_bridge.otlp.decoding import Export, UndecodableError, decode

__all__ = ["Export", "UndecodableError", "decode"]
