"""Faithful, redacted evidence from the OpenTelemetry that an AI agent already emits."""
